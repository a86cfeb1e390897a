"""Formats array elements. Sets reach hundreds of megabytes, so nothing here loops over words."""

from array import array

_BIG_ENDIAN_MAGIC = bytes.fromhex("07230203")
_INDENT = "    "


def words(module: bytes) -> str:
    """A module of either byte order as lines of `0x%08x,` words, each line with its newline."""
    digits = array("I", module)
    if not module.startswith(_BIG_ENDIAN_MAGIC):
        digits.byteswap()
    return _lines(memoryview(digits).hex(), width=8, per_line=10, before="0x", after=",")


def characters(text: bytes) -> str:
    """`text` and a NUL as lines of character literals, which fit `char` whether or not it is signed."""
    return _lines((text + b"\0").hex(), width=2, per_line=14, before="'\\x", after="',")


def _lines(digits: str, *, width: int, per_line: int, before: str, after: str) -> str:
    """Fills in a template of all the lines, one column of digits at a time."""
    cell, in_a_line = f"{before}{'0' * width}{after} ", width * per_line
    line = f"{_INDENT}{(cell * per_line)[:-1]}\n".encode()
    whole, rest = divmod(len(digits) // width, per_line)
    text = bytearray(line * whole + (f"{_INDENT}{(cell * rest)[:-1]}\n".encode() if rest else b""))
    source, first, cell_step, line_step = digits.encode(), len(_INDENT + before), len(cell), len(line)
    for column in range(min(in_a_line, len(source))):
        text[first + column // width * cell_step + column % width :: line_step] = source[column::in_a_line]
    return text.decode()
