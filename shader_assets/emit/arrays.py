"""Formats array elements. Sets reach hundreds of megabytes, so nothing here loops in Python."""

from array import array

_BIG_ENDIAN_MAGIC = bytes.fromhex("07230203")


def words(module: bytes, per_line: int = 10, indent: str = "    ") -> str:
    """A module of either byte order as lines of `0x%08x,` words, each line with its newline."""
    digits = array("I", module)
    if not module.startswith(_BIG_ENDIAN_MAGIC):
        digits.byteswap()
    return _lines(memoryview(digits).hex(" ", 4), 8, per_line, indent, "0x", ",")


def characters(text: bytes) -> str:
    """`text` and a NUL as lines of character literals, which fit `char` whether or not it is signed."""
    return _lines((text + b"\0").hex(" "), 2, 14, "    ", "'\\x", "',")


def _lines(digits: str, width: int, per_line: int, indent: str, before: str, after: str) -> str:
    text = bytearray(digits, "ascii")
    step = (width + 1) * per_line
    text[step - 1 :: step] = b"\n" * (len(text) // step)
    body = text.decode().replace(" ", f"{after} {before}").replace("\n", f"{after}\n{indent}{before}")
    return f"{indent}{before}{body}{after}\n"
