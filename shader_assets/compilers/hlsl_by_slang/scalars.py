"""HLSL's scalar types, with DXC's rules for mixing them and for choosing among overloads.

In DXC a number without a suffix has a type of its own, `literal int` or `literal float`. It gives way to the
other operand's type, so `n & 0xFF000000` is signed if `n` is.
"""

import math
from typing import Literal

from msgspec import Struct

from shader_assets.compilers.hlsl_by_slang.declarations import Type


class Scalar(Struct, frozen=True, eq=False):
    """A scalar type. There is one object for each, in `SCALARS`."""

    name: str
    family: Literal["bool", "int", "uint", "float"]
    bits: int
    """0 for a type that takes its width from the other operand: `bool`, an enum or a literal."""
    spelling: str
    """The type that stands for it in Slang."""


BOOL = Scalar("bool", "bool", 0, "bool")
LITERAL_INT = Scalar("literal int", "int", 0, "int")
LITERAL_FLOAT = Scalar("literal float", "float", 0, "float")
INT = Scalar("int", "int", 32, "int")
UINT = Scalar("uint", "uint", 32, "uint")
FLOAT = Scalar("float", "float", 32, "float")
HALF = Scalar("half", "float", 16, "half")
DOUBLE = Scalar("double", "float", 64, "double")
INT64 = Scalar("int64_t", "int", 64, "int64_t")
UINT64 = Scalar("uint64_t", "uint", 64, "uint64_t")
LITERALS = (LITERAL_INT, LITERAL_FLOAT)
ENUMS = {Scalar(f"enum {scalar.name}", "int", 0, scalar.name): scalar for scalar in (INT, UINT)}
"""The types of enums, each with its underlying type. DXC's module computes with both as `int`."""

_SHORT = (Scalar("int16_t", "int", 16, "int16_t"), Scalar("uint16_t", "uint", 16, "uint16_t"))
_SIZED = {(each.family, each.bits): each for each in (INT, UINT, FLOAT, HALF, DOUBLE, INT64, UINT64, *_SHORT)}
SCALARS = {scalar.name: scalar for scalar in (BOOL, *ENUMS, *LITERALS, *_SIZED.values())}

_WIDE = {"half": "float", "min16float": "float", "min10float": "float"}
_WIDE |= {"min16int": "int", "min12int": "int", "min16uint": "uint"}
_NARROW = {name: "half" if wide == "float" else f"{wide}16_t" for name, wide in _WIDE.items()}
_SAME = {"dword": "uint", "float32_t": "float", "float64_t": "double", "int32_t": "int", "uint32_t": "uint"}
_SAME |= {"float16_t": "half"}


def aliases(types_16bit: bool) -> dict[str, str]:
    """Returns the type in `SCALARS` that each other scalar name means, such as `uint` for `dword`."""
    return _SAME | (_NARROW if types_16bit else _WIDE)


def is_stand_in(declared: Type, plain: Type) -> bool:
    """Returns whether a declared `half` or `min16` type has become another, `plain`, by `aliases`.

    The two compute alike, but DXC ranks them apart when it chooses among overloads.
    """
    return declared.name != plain.name and declared.name in _WIDE


def scalar_of(kind: Type) -> Scalar | None:
    """Returns the scalar type of a scalar, vector or matrix, and None for any other type."""
    return None if kind.lengths or kind.record else SCALARS.get(kind.name)


def spelled(scalar: Scalar, shape: tuple[int, ...]) -> str:
    """Returns Slang's name for a scalar, vector or matrix, such as `float3x4`."""
    return scalar.spelling + "x".join(map(str, shape))


def common_scalar(left: Scalar, right: Scalar) -> Scalar:
    """Returns the type to which DXC converts two operands. Unlike in C, it is unsigned if either is."""
    if left is right:
        return left
    if left in LITERALS and right in LITERALS:
        return LITERAL_FLOAT
    if floats := [scalar.bits for scalar in (left, right) if scalar.family == "float"]:
        return _SIZED["float", max(floats) or 32]
    return _SIZED[
        "uint" if "uint" in (left.family, right.family) else "int", max(left.bits, right.bits) or 32
    ]


def can_reshape(source: tuple[int, ...], target: tuple[int, ...]) -> bool:
    """Returns whether HLSL converts one shape to another, by repeating a scalar or by dropping components."""
    if math.prod(source) == 1 or math.prod(target) == 1:
        return True
    if len(source) != len(target):
        return math.prod(source) == math.prod(target)
    return all(have >= need for have, need in zip(source, target, strict=True))


def common_shape(left: tuple[int, ...], right: tuple[int, ...]) -> tuple[int, ...]:
    """Returns the shape to which DXC converts two operands: a scalar is repeated, a longer vector is cut."""
    if left == right or not right:
        return left
    larger, smaller = (left, right) if math.prod(left) >= math.prod(right) else (right, left)
    return larger if can_reshape(smaller, larger) else smaller


def conversion_cost(source: Type, target: Type) -> int | None:
    """Returns DXC's cost of passing a `source` for a parameter of type `target`, or None if it cannot be.

    DXC calls the overload with the lowest sum. From the cheapest, the steps are to repeat a scalar, to widen,
    to give a literal a type, to convert, and to drop components. Any number of cheap ones beat one dearer.
    """
    have, need = scalar_of(source), scalar_of(target)
    if have is None or need is None:
        return _cost_without_numbers(source, target)
    if not can_reshape(source.shape, target.shape) or (need in ENUMS and source.enum != target.enum):
        return None
    common = common_scalar(have, need)
    steps = [math.prod(source.shape) < math.prod(target.shape), *[False] * 6]
    for side, (start, end) in enumerate([(common, need), (have, common)]):
        if start is end:
            continue
        is_alike = (start.family == "float") == (end.family == "float")
        if is_alike and 0 < start.bits < end.bits:
            steps[1 + side] = True
        elif is_alike and start in LITERALS:
            continue
        elif is_alike and start.bits == end.bits:
            steps[3 + side] = True
        else:
            steps[5 + side] = True
    steps.append(math.prod(source.shape) > math.prod(target.shape))
    return sum(step << 6 * rank for rank, step in enumerate(steps))


def _cost_without_numbers(source: Type, target: Type) -> int | None:
    """Returns `conversion_cost` where either type is a struct, an array or a resource."""
    if len(source.lengths) != len(target.lengths):
        return None
    if source.record is target.record:
        elements = [kind.element and (kind.element.name, kind.element.shape) for kind in (source, target)]
        is_same = (source.name, source.shape) == (target.name, target.shape)
        return int(elements[0] != elements[1]) if is_same else None
    bases = [member.type for member in source.record.members if member.is_base] if source.record else []
    cost = _cost_without_numbers(bases[0], target) if bases else None
    return None if cost is None else cost + 1
