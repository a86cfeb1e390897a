"""Tells whether Slang and DXC agree on a type's `sizeof`, and on its layout in a ByteAddressBuffer."""

import math

from shader_assets.compilers.hlsl_by_slang.declarations import Declarations, Type

_OF_FOUR_BYTES = ("bool", "int", "uint", "dword", "float", "int32_t", "uint32_t", "float32_t")


def _scalars(kind: Type) -> set[str]:
    """Returns the names of the scalar types that a type is made of."""
    if kind.record is None:
        return {kind.name}
    return {name for member in kind.record.members for name in _scalars(member.type)}


def has_an_array(kind: Type) -> bool:
    """Returns whether a type is an array, or a struct with one at any depth."""
    return bool(kind.lengths) or any(
        member.type.lengths for record in kind.records() for member in record.members
    )


def has_the_same_size(kind: Type) -> bool:
    """Returns whether `sizeof` a type is sure to be the same in Slang and DXC.

    Slang counts a bool as one byte, and pads no struct at its end.
    """
    scalars = _scalars(kind)
    return "bool" not in scalars and (len(scalars) == 1 or scalars <= set(_OF_FOUR_BYTES))


def has_the_same_layout(kind: Type, found: Declarations, is_aligned: bool) -> bool:
    """Returns whether Slang and DXC lay a type out alike in a ByteAddressBuffer.

    Slang leaves no gaps, and DXC places members as in a structured buffer. `is_aligned` says that the packing
    rule aligns vectors there.
    """
    if kind.lengths and is_aligned:
        size, alignment = _size_and_alignment(kind, found)
        if size % alignment:
            return False
    if kind.record is None:
        return len(kind.shape) < {"bool": 1, "int": 2, "uint": 2}.get(kind.name, 3)
    offset = 0
    for member in kind.record.members:
        inner = member.type
        if member.bits or member.attributes or not _scalars(inner) <= set(_OF_FOUR_BYTES):
            return False
        size, alignment = _size_and_alignment(inner, found)
        if len(inner.shape) == 1 and not inner.lengths:
            fits = offset % 16 + size <= 16
        else:
            fits = offset % alignment == size % alignment == 0 and 3 not in inner.shape
        if not (has_the_same_layout(inner, found, is_aligned) and (fits or not is_aligned)):
            return False
        offset += size * found.element_count(member)
    return True


def _size_and_alignment(kind: Type, found: Declarations) -> tuple[int, int]:
    """Returns the size in bytes, with no gaps, and the alignment of one element of a type of 4-byte scalars.

    The alignment is at least that of std430.
    """
    if kind.record is None:
        return 4 * math.prod(kind.shape), min(16, 4 * 2 ** (max(kind.shape, default=1) - 1))
    parts = [
        (_size_and_alignment(member.type, found), found.element_count(member))
        for member in kind.record.members
    ]
    size = sum(size * count for (size, _), count in parts)
    return size, max((alignment for (_, alignment), _ in parts), default=4)
