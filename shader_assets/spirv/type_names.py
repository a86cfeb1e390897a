"""Parses the `type` strings of a layout, such as `float32x4x3[2][]`, `struct[4]`, `pointer` and `bool`."""

import re
from functools import lru_cache

from msgspec import Struct

_TYPE = re.compile(r"([a-z_]+?)(\d*)(e\dm\d)?(?:x(\d+))?(?:x(\d+))?((?:\[\d*\])*)")
_IMPLIED_BITS = {"bool": 32, "pointer": 64}


class TypeName(Struct, frozen=True):
    """A layout's `type` string, taken apart. `str()` gives the string back."""

    scalar: str
    """Such as `float32`, `uint8`, `bfloat16`, `bool`, `pointer` or `struct`."""
    bits: int
    """The scalar's width as the host stores it: 32 for `bool`, 0 for `struct`."""
    rows: int
    """The components of a vector, or of a matrix's column. 1 for a scalar."""
    columns: int
    """The columns of a matrix. 1 for any other type."""
    lengths: tuple[int | None, ...]
    """Array lengths from the outside in. None is a runtime array."""

    @property
    def element(self) -> str:
        """The type string without its arrays: `float32x3[4]` gives `float32x3`."""
        return self.scalar + "".join(f"x{count}" for count in (self.columns, self.rows) if count > 1)

    def __str__(self) -> str:
        return self.element + array_suffix(self.lengths)


def array_suffix(lengths: tuple[int | None, ...]) -> str:
    """Returns array lengths as a type string spells them: `(2, None)` gives `[2][]`."""
    return "".join(["[]" if length is None else f"[{length}]" for length in lengths])


@lru_cache(maxsize=1024)
def parse_type(text: str) -> TypeName:
    """Returns the parts of a layout's `type` string. Raises ValueError if `text` is not one.

    `float32x4x3[2]` gives the scalar `float32`, 4 columns, 3 rows and the lengths `(2,)`.
    """
    match = _TYPE.fullmatch(text)
    if not match:
        raise ValueError(f"{text!r} is not a type")
    kind, bits, encoding, first, second, arrays = match.groups("")
    columns, rows = (first, second) if second else (1, first or 1)
    lengths = tuple(int(length) if length else None for length in re.findall(r"\[(\d*)\]", arrays))
    width = int(bits) if bits else _IMPLIED_BITS.get(kind, 0)
    return TypeName(kind + bits + encoding, width, int(rows), int(columns), lengths)


def round_up(size: int, alignment: int) -> int:
    """Returns the smallest multiple of `alignment` that is at least `size`."""
    return -(-size // alignment) * alignment
