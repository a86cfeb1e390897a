"""Reflects a module's specialization constants, with their defaults."""

import math
import struct
from collections import defaultdict

from shader_assets.layout.model import Scalar, SpecConstant
from shader_assets.layout.reflection.constants import SCALARS, scalars_of
from shader_assets.layout.reflection.declarations import unique_names
from shader_assets.layout.reflection.types import TypeReader
from shader_assets.spirv.enums import BuiltIn, Decoration, Op
from shader_assets.spirv.module import Instruction

_COMPOSITES = {Op.SpecConstantComposite, Op.SpecConstantCompositeReplicateEXT}
_MOST_BYTES = 2**32


def spec_constants(types: TypeReader) -> tuple[SpecConstant, ...]:
    """Returns a module's specialization constants: the scalars by id, then the composites by name.

    An id that is declared twice is listed once.
    """
    declarations = types.declarations
    by_id: defaultdict[int, list[Instruction]] = defaultdict(list)
    for target, _ in declarations.decorated(Decoration.SpecId):
        constant, spec_id = declarations.declared.get(target), declarations.number(target, Decoration.SpecId)
        if constant is not None and constant.op in SCALARS and spec_id is not None:
            by_id[spec_id].append(constant)
    found: list[tuple[int | None, str, Instruction]] = []
    for spec_id, constants in sorted(by_id.items()):
        # `local_size_x_id` declares a nameless constant, often beside the author's own with that id.
        named = ((declarations.name(constant.words[1]), constant) for constant in constants)
        name, constant = min(named, key=lambda pair: (not pair[0], pair[0]))
        found.append((spec_id, name or f"constant{spec_id}", constant))
    composites = [
        (None, _composite_name(types, constant), constant)
        for constant in declarations.module.globals
        if constant.op in _COMPOSITES
    ]
    found += sorted(composites, key=lambda item: item[1])
    names = unique_names(name for _, name, _ in found)
    return tuple(_spec_constant(types, id_, name, c) for (id_, _, c), name in zip(found, names, strict=True))


def _composite_name(types: TypeReader, constant: Instruction) -> str:
    """Returns a composite constant's debug name, or else `workgroup_size` or `composite`."""
    id_ = constant.words[1]
    is_workgroup_size = types.declarations.number(id_, Decoration.BuiltIn) == BuiltIn.WorkgroupSize
    return types.declarations.name(id_) or ("workgroup_size" if is_workgroup_size else "composite")


def _spec_constant(types: TypeReader, spec_id: int | None, name: str, constant: Instruction) -> SpecConstant:
    """Returns the `SpecConstant` for a constant's instruction. `spec_id` is None for a composite."""
    kind = types.declarations.operand(constant, 0)
    info = types.read(kind)
    value, spec_ids = types.constants.evaluate(constant)
    scalars = scalars_of(value)
    default: Scalar | tuple[Scalar, ...] | None = None
    if scalars:
        values = tuple(_json_scalar(scalar, info.element.startswith("float32")) for scalar in scalars)
        default = values if spec_id is None else values[0]
    size = _packed_size(types, kind, 1)
    if size > _MOST_BYTES:
        raise types.declarations.over_limit(constant, "the constant is larger than 4 GiB")
    parts = tuple(sorted(spec_ids)) if spec_id is None else ()
    return SpecConstant(id=spec_id, name=name, type=info.text, size=size, default=default, spec_ids=parts)


def _packed_size(types: TypeReader, kind: Instruction, depth: int) -> int:
    """Returns the size in bytes of the type `kind` without padding. `depth` is how deeply it is nested."""
    info = types.read(kind)
    size = info.scalar_bytes * info.rows * info.columns
    if info.base.op == Op.TypeStruct:
        indexes = types.member_indexes(info.base, depth)
        members = [types.declarations.operand(info.base, i + 1) for i in indexes]
        size = sum(_packed_size(types, member, depth + 1) for member in members)
    return size * math.prod(length or 0 for length in info.lengths)


def _json_scalar(value: bool | int | float, is_single: bool) -> Scalar:
    """Returns a scalar as a manifest stores it: NaN and infinities as text, and a float in few digits.

    `is_single` says that the value is a 32-bit float, which gets the shortest decimal that has the same bits.
    """
    if not isinstance(value, float):
        return value
    if not math.isfinite(value):
        return "nan" if math.isnan(value) else "inf" if value > 0 else "-inf"
    if is_single and abs(value) < 3e38:
        # The shortest decimal that gives the same 32 bits: 0.1, not 0.10000000149011612.
        for digits in range(2, 10):
            short = float(f"{value:.{digits}g}")
            if struct.pack("f", short) == struct.pack("f", value):
                return short
    return value
