"""Formats bytes as the elements of a C++ or Rust array literal.

Sets reach hundreds of megabytes, so nothing here loops over words.
"""

from array import array
from binascii import hexlify

from shader_assets.base.memo import Memo
from shader_assets.outputs.host.model import Load

_BIG_ENDIAN_MAGIC = bytes.fromhex("07230203")
_WORDS = Memo[bytes](32 * 2**20)


def stored_words(digest: str, load: Load) -> bytes:
    """Returns the `words` of a stored module. They are kept, since one edit prints its neighbours again."""
    return _WORDS.get_or_make(digest, lambda: words(load(digest)))


def words(module: bytes) -> bytes:
    """Returns the words of a SPIR-V module, of either byte order, as indented lines of ten `0x%08x,`.

    Every line ends with a newline. DXIL is read as little-endian words, and zeros fill up its last one.
    """
    digits = array("I", module + bytes(-len(module) % 4))
    if not module.startswith(_BIG_ENDIAN_MAGIC):
        digits.byteswap()
    return _lines(digits.tobytes(), size=4, per_line=10, before=b"0x", after=b",")


def characters(text: bytes) -> bytes:
    """Returns `text` and a closing NUL as indented lines of C++ character literals in hexadecimal.

    Unlike numbers, such literals fit `char` whether or not it is signed.
    """
    return _lines(text + b"\0", size=1, per_line=14, before=b"'\\x", after=b"',")


def _lines(data: bytes, *, size: int, per_line: int, before: bytes, after: bytes) -> bytes:
    """Returns bytes as indented lines of `per_line` array elements.

    An element is `size` bytes in hexadecimal, between `before` and `after`.
    """
    text, line = bytearray(hexlify(data, b" ", size)), (2 * size + 1) * per_line
    text[line - 1 :: line] = b"\n" * (len(text) // line)
    start, end = b"    " + before, after + b"\n"
    return b"".join((start, text.replace(b" ", after + b" " + before).replace(b"\n", end + start), end))
