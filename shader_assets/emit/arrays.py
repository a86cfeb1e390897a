"""Formats array elements. Sets reach hundreds of megabytes, so nothing here loops over words."""

from array import array

_BIG_ENDIAN_MAGIC = bytes.fromhex("07230203")


def words(module: bytes, per_line: int = 10, indent: str = "    ") -> str:
    """A module of either byte order as lines of `0x%08x,` words, each line with its newline."""
    digits = array("I", module)
    if not module.startswith(_BIG_ENDIAN_MAGIC):
        digits.byteswap()
    return _lines(memoryview(digits).hex(), 8, per_line, indent, "0x", ",")


def characters(text: bytes) -> str:
    """`text` and a NUL as lines of character literals, which fit `char` whether or not it is signed."""
    return _lines((text + b"\0").hex(), 2, 14, "    ", "'\\x", "',")


def _lines(digits: str, width: int, per_line: int, indent: str, before: str, after: str) -> str:
    """Fills in a template of all the lines, one column of digits at a time."""
    cell, in_a_line = f"{before}{'0' * width}{after} ", width * per_line
    line = f"{indent}{(cell * per_line)[:-1]}\n".encode()
    whole, rest = divmod(len(digits) // width, per_line)
    text = bytearray(line * whole + f"{indent}{(cell * rest)[:-1]}\n".encode() * bool(rest))
    source = digits.encode()
    for column in range(min(in_a_line, len(source))):
        start = len(indent) + column // width * len(cell) + len(before) + column % width
        text[start :: len(line)] = source[column::in_a_line]
    return text.decode()
