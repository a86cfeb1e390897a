"""Specialization constants, with their defaults."""

import math
import struct

from shader_assets.layout.model import Scalar, SpecConstant
from shader_assets.layout.reflection.constants import SCALARS, scalars_of
from shader_assets.layout.reflection.declarations import distinct
from shader_assets.layout.reflection.shapes import Shapes
from shader_assets.spirv.enums import BuiltIn, Decoration, Op
from shader_assets.spirv.module import Instruction

_COMPOSITES = {Op.SpecConstantComposite, Op.SpecConstantCompositeReplicateEXT}
_MOST_BYTES = 2**32


def spec_constants(shapes: Shapes) -> tuple[SpecConstant, ...]:
    """The scalars by id, then the composites by name."""
    declarations = shapes.declarations
    by_id: dict[int, Instruction] = {}
    for target, _ in declarations.decorated(Decoration.SpecId):
        constant, spec_id = declarations.declared.get(target), declarations.number(target, Decoration.SpecId)
        if constant is None or constant.op not in SCALARS or spec_id is None:
            continue
        # `local_size_x_id` declares a nameless constant, often beside the author's own with that id.
        rival = by_id.get(spec_id)
        if rival is None or _preference(shapes, constant) < _preference(shapes, rival):
            by_id[spec_id] = constant
    found: list[tuple[int | None, str, Instruction]] = [
        (spec_id, declarations.name(constant.words[1]) or f"constant{spec_id}", constant)
        for spec_id, constant in sorted(by_id.items())
    ]
    composites = [
        (None, _composite_name(shapes, constant), constant)
        for constant in declarations.module.globals
        if constant.op in _COMPOSITES
    ]
    found += sorted(composites, key=lambda item: item[1])
    names = distinct(name for _, name, _ in found)
    return tuple(_describe(shapes, id_, name, c) for (id_, _, c), name in zip(found, names, strict=True))


def _preference(shapes: Shapes, constant: Instruction) -> tuple[bool, str]:
    name = shapes.declarations.name(constant.words[1])
    return not name, name


def _composite_name(shapes: Shapes, constant: Instruction) -> str:
    own = constant.words[1]
    is_workgroup_size = shapes.declarations.number(own, Decoration.BuiltIn) == BuiltIn.WorkgroupSize
    return shapes.declarations.name(own) or ("workgroup_size" if is_workgroup_size else "composite")


def _describe(shapes: Shapes, spec_id: int | None, name: str, constant: Instruction) -> SpecConstant:
    kind = shapes.declarations.operand(constant, 0)
    shape = shapes.of(kind)
    value, spec_ids = shapes.constants.of(constant)
    scalars = scalars_of(value)
    default: Scalar | tuple[Scalar, ...] | None = None
    if scalars:
        printable = tuple(_printable(scalar, shape.element.startswith("float32")) for scalar in scalars)
        default = printable if spec_id is None else printable[0]
    size = _packed_size(shapes, kind, 1)
    if size > _MOST_BYTES:
        raise shapes.declarations.refusal(constant, "the constant is larger than 4 GiB")
    parts = tuple(sorted(spec_ids)) if spec_id is None else ()
    return SpecConstant(id=spec_id, name=name, type=shape.text, size=size, default=default, spec_ids=parts)


def _packed_size(shapes: Shapes, kind: Instruction, depth: int) -> int:
    shape = shapes.of(kind)
    size = shape.scalar_bytes * shape.rows * shape.columns
    if shape.base.op == Op.TypeStruct:
        members = [shapes.declarations.operand(shape.base, i + 1) for i in shapes.enter(shape.base, depth)]
        size = sum(_packed_size(shapes, member, depth + 1) for member in members)
    return size * math.prod(length or 0 for length in shape.lengths)


def _printable(value: bool | int | float, is_single: bool) -> Scalar:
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
