"""An entry point's stage, execution modes, workgroup size and interface."""

from collections.abc import Sequence

from shader_assets.layout.model import EntryPoint, Mode, Range
from shader_assets.layout.reflection.constants import SCALARS
from shader_assets.layout.reflection.payloads import payloads
from shader_assets.layout.reflection.shapes import Shapes, is_from_slang
from shader_assets.layout.reflection.varyings import Varyings
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import BuiltIn, Decoration, ExecutionMode, Op, StorageClass
from shader_assets.spirv.module import Instruction, decode_string
from shader_assets.spirv.target import STAGE_OF_MODEL

VARIABLES = (Op.Variable, Op.UntypedVariableKHR)

_STAGES = STAGE_OF_MODEL | {"Kernel": "kernel"}
_HAVE_WORKGROUPS = ("compute", "kernel", "task", "mesh")

_Axis = tuple[int, frozenset[int], int | None]
"""A size, the ids that can change it, and the id that is that size."""


def entry_point(
    shapes: Shapes,
    entry: Instruction,
    modes: Sequence[Instruction],
    uses: tuple[tuple[int, int], ...],
    push_range: Range | None,
    handed_on: Sequence[Instruction],
) -> EntryPoint:
    declarations = shapes.declarations
    stage = _STAGES.get(grammar.name_of("ExecutionModel", entry.words[0]))
    if stage is None:
        raise declarations.fault(entry, f"has the unknown execution model {entry.words[0]}")
    name, first = decode_string(entry.words, 2)
    listed = [declarations.operand(entry, position) for position in range(first, len(entry.words))]
    if is_from_slang(declarations) and len(declarations.module.entry_points) == 1:
        # With -preserve-params, Slang declares the unused inputs too, but does not list them.
        listed += declarations.module.globals
    inputs, outputs = Varyings(shapes, stage, "input"), Varyings(shapes, stage, "output")
    for variable in dict.fromkeys(listed):
        if variable.op in VARIABLES and variable.words[2] in (StorageClass.Input, StorageClass.Output):
            (inputs if variable.words[2] == StorageClass.Input else outputs).add(variable)
    axes = _workgroup(shapes, modes) if stage in _HAVE_WORKGROUPS else None
    size = size_ids = None
    spec_ids: frozenset[int] = frozenset()
    if axes:
        x, y, z = axes
        size, spec_ids = (x[0], y[0], z[0]), x[1] | y[1] | z[1]
        size_ids = (x[2], y[2], z[2]) if spec_ids else None
    return EntryPoint(
        name=name,
        stage=stage,
        workgroup_size=size,
        spec_ids=tuple(sorted(spec_ids)),
        workgroup_size_ids=size_ids,
        inputs=inputs.variables(),
        outputs=outputs.variables(),
        builtins=tuple(sorted({*inputs.builtins, *outputs.builtins})),
        modes=tuple(sorted([_mode(shapes, mode) for mode in modes])),
        payloads=payloads(shapes, handed_on, stage),
        uses=uses,
        push_constant_range=push_range,
    )


def _mode(shapes: Shapes, mode: Instruction) -> Mode:
    operands = mode.words[2:]
    if mode.op == Op.ExecutionModeId:
        # Ids mean nothing outside the module: give constants' values, and leave out other operands.
        declared = shapes.declarations.declared
        values = [shapes.constants.of(declared[word]).value for word in operands if word in declared]
        operands = [int(value) for value in values if isinstance(value, int)]
    return Mode(grammar.name_of("ExecutionMode", mode.words[1]), tuple(operands))


def _workgroup(shapes: Shapes, modes: Sequence[Instruction]) -> list[_Axis] | None:
    declarations = shapes.declarations
    # A constant that is decorated WorkgroupSize overrides the execution modes.
    for target, _ in declarations.decorated(Decoration.BuiltIn):
        constant = declarations.declared.get(target)
        is_size = declarations.number(target, Decoration.BuiltIn) == BuiltIn.WorkgroupSize
        if not is_size or constant is None or constant.op in VARIABLES:
            continue
        if constant.op in (Op.ConstantComposite, Op.SpecConstantComposite):
            return [_axis(shapes, constant, position) for position in (2, 3, 4)]
        value, spec_ids = shapes.constants.of(constant)
        sizes = [size for size in value if type(size) is int] if isinstance(value, tuple) else []
        if len(sizes) != 3:
            raise declarations.fault(constant, "is the workgroup size, but is not three integers")
        return [(size, spec_ids, None) for size in sizes]
    for mode in modes:
        if mode.words[1] == ExecutionMode.LocalSizeId:
            return [_axis(shapes, mode, position) for position in (2, 3, 4)]
        if mode.words[1] == ExecutionMode.LocalSize:
            if len(mode.words) != 5:
                raise declarations.fault(mode, "needs three sizes for LocalSize")
            return [(size, frozenset(), None) for size in mode.words[2:]]
    return None


def _axis(shapes: Shapes, user: Instruction, position: int) -> _Axis:
    size, spec_ids = shapes.constants.count(user, position)
    is_direct = spec_ids and shapes.declarations.operand(user, position).op in SCALARS
    return size, spec_ids, min(spec_ids) if is_direct else None
