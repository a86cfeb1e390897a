"""Formats bytes as the elements of a C++ or Rust array literal.

Sets reach hundreds of megabytes, so nothing here loops over words.
"""

from array import array

_BIG_ENDIAN_MAGIC = bytes.fromhex("07230203")
_INDENT = "    "


def words(module: bytes) -> str:
    """Returns the words of a SPIR-V module, of either byte order, as indented lines of ten `0x%08x,`.

    Every line ends with a newline.
    """
    digits = array("I", module)
    if not module.startswith(_BIG_ENDIAN_MAGIC):
        digits.byteswap()
    return _lines(memoryview(digits).hex(), width=8, per_line=10, before="0x", after=",")


def characters(text: bytes) -> str:
    """Returns `text` and a closing NUL as indented lines of C++ character literals in hexadecimal.

    Unlike numbers, such literals fit `char` whether or not it is signed.
    """
    return _lines((text + b"\0").hex(), width=2, per_line=14, before="'\\x", after="',")


def _lines(digits: str, *, width: int, per_line: int, before: str, after: str) -> str:
    """Returns a string of hexadecimal digits as indented lines of `per_line` array elements.

    An element is `width` digits between `before` and `after`. For speed, the text starts as a template of all
    the lines, and one slice assignment fills in a whole column of digits.
    """
    cell, in_a_line = f"{before}{'0' * width}{after} ", width * per_line
    line = f"{_INDENT}{(cell * per_line)[:-1]}\n".encode()
    whole, rest = divmod(len(digits) // width, per_line)
    text = bytearray(line * whole + (f"{_INDENT}{(cell * rest)[:-1]}\n".encode() if rest else b""))
    source, first, cell_step, line_step = digits.encode(), len(_INDENT + before), len(cell), len(line)
    for column in range(min(in_a_line, len(source))):
        text[first + column // width * cell_step + column % width :: line_step] = source[column::in_a_line]
    return text.decode()
