"""The `type` strings of a layout: `float32x4x3[2][]`, `struct[4]`, `pointer`, `bool`."""

import re
from functools import lru_cache

from msgspec import Struct

_TYPE = re.compile(r"([a-z_]+?)(\d*)(e\dm\d)?(?:x(\d+))?(?:x(\d+))?((?:\[\d*\])*)")
_IMPLIED_BITS = {"bool": 32, "pointer": 64}


class TypeName(Struct, frozen=True):
    scalar: str
    """Such as `float32`, `uint8`, `bfloat16`, `bool`, `pointer` or `struct`."""
    bits: int
    """Of the scalar, as the host stores it: 32 for `bool`, 0 for `struct`."""
    rows: int
    """The components of a vector, or of a matrix's column. 1 for a scalar."""
    columns: int
    """1 unless it is a matrix."""
    lengths: tuple[int | None, ...]
    """Array lengths from the outside in. None is a runtime array."""

    @property
    def element(self) -> str:
        """The type without its arrays."""
        return self.scalar + "".join(f"x{count}" for count in (self.columns, self.rows) if count > 1)

    def __str__(self) -> str:
        return self.element + "".join(f"[{'' if length is None else length}]" for length in self.lengths)


@lru_cache(maxsize=1024)
def parse_type(text: str) -> TypeName:
    """Takes a `type` string apart. Raises ValueError if it is not one."""
    match = _TYPE.fullmatch(text)
    if not match:
        raise ValueError(f"{text!r} is not a type")
    kind, bits, encoding, first, second, arrays = match.groups("")
    columns, rows = (first, second) if second else (1, first or 1)
    lengths = tuple(int(length) if length else None for length in re.findall(r"\[(\d*)\]", arrays))
    width = int(bits) if bits else _IMPLIED_BITS.get(kind, 0)
    return TypeName(kind + bits + encoding, width, int(rows), int(columns), lengths)


def round_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment
