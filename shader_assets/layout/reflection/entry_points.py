"""Reflects an entry point: its stage, execution modes, workgroup size, inputs and outputs."""

from collections.abc import Sequence

from shader_assets.layout.model import EntryPoint, Mode, Range
from shader_assets.layout.reflection.constants import SCALARS
from shader_assets.layout.reflection.declarations import VARIABLES
from shader_assets.layout.reflection.payloads import payloads
from shader_assets.layout.reflection.types import TypeReader, is_from_slang
from shader_assets.layout.reflection.varyings import Varyings
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import BuiltIn, Decoration, ExecutionMode, Op, StorageClass
from shader_assets.spirv.module import Instruction, decode_string
from shader_assets.spirv.target import STAGE_OF_MODEL

_STAGES = STAGE_OF_MODEL | {"Kernel": "kernel"}
_HAVE_WORKGROUPS = ("compute", "kernel", "task", "mesh")

_Axis = tuple[int, frozenset[int], int | None]
"""One axis of a workgroup: its default size, the ids of the specialization constants that can change it, and
the id of the constant that is the size itself, if there is one.
"""


def entry_point(
    types: TypeReader,
    entry: Instruction,
    modes: Sequence[Instruction],
    uses: tuple[tuple[int, int], ...],
    push_range: Range | None,
    used_payloads: Sequence[Instruction],
) -> EntryPoint:
    """Returns the `EntryPoint` for the OpEntryPoint instruction `entry`.

    `modes` are its execution modes. The rest is what its code was found to use: the set and binding of each
    descriptor, the range of push constants, and the payload variables.
    """
    declarations = types.declarations
    stage = _STAGES.get(grammar.name_of("ExecutionModel", entry.words[0]))
    if stage is None:
        raise declarations.malformed(entry, f"has the unknown execution model {entry.words[0]}")
    name, first = decode_string(entry.words, 2)
    listed = [declarations.operand(entry, position) for position in range(first, len(entry.words))]
    if is_from_slang(declarations) and len(declarations.module.entry_points) == 1:
        # With -preserve-params, Slang declares the unused inputs too, but does not list them.
        listed += declarations.module.globals
    function = declarations.name(entry.words[1])
    inputs, outputs = Varyings(types, stage, "input", function), Varyings(types, stage, "output", function)
    for variable in dict.fromkeys(listed):
        if variable.op in VARIABLES and variable.words[2] in (StorageClass.Input, StorageClass.Output):
            (inputs if variable.words[2] == StorageClass.Input else outputs).add(variable)
    axes = _workgroup_axes(types, modes) if stage in _HAVE_WORKGROUPS else None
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
        modes=tuple(sorted([_mode(types, mode) for mode in modes])),
        payloads=payloads(types, used_payloads, stage),
        uses=uses,
        push_constant_range=push_range,
    )


def _mode(types: TypeReader, mode: Instruction) -> Mode:
    """Returns the `Mode` for an execution mode instruction, with constants' values in place of their ids."""
    operands = mode.words[2:]
    if mode.op == Op.ExecutionModeId:
        # Ids mean nothing outside the module: give constants' values, and leave out other operands.
        declared = types.declarations.declared
        values = [types.constants.evaluate(declared[word]).value for word in operands if word in declared]
        operands = [int(value) for value in values if isinstance(value, int)]
    return Mode(grammar.name_of("ExecutionMode", mode.words[1]), tuple(operands))


def _workgroup_axes(types: TypeReader, modes: Sequence[Instruction]) -> list[_Axis] | None:
    """Returns the x, y and z axes of an entry point's workgroup, or None if the module gives no size.

    `modes` are the entry point's execution modes.
    """
    declarations = types.declarations
    # A constant that is decorated WorkgroupSize overrides the execution modes.
    for target, _ in declarations.decorated(Decoration.BuiltIn):
        constant = declarations.declared.get(target)
        is_size = declarations.number(target, Decoration.BuiltIn) == BuiltIn.WorkgroupSize
        if not is_size or constant is None or constant.op in VARIABLES:
            continue
        if constant.op in (Op.ConstantComposite, Op.SpecConstantComposite):
            return [_axis(types, constant, position) for position in (2, 3, 4)]
        value, spec_ids = types.constants.evaluate(constant)
        sizes = [size for size in value if type(size) is int] if isinstance(value, tuple) else []
        if len(sizes) != 3:
            raise declarations.malformed(constant, "is the workgroup size, but is not three integers")
        return [(size, spec_ids, None) for size in sizes]
    for mode in modes:
        if mode.words[1] == ExecutionMode.LocalSizeId:
            return [_axis(types, mode, position) for position in (2, 3, 4)]
        if mode.words[1] == ExecutionMode.LocalSize:
            if len(mode.words) != 5:
                raise declarations.malformed(mode, "needs three sizes for LocalSize")
            return [(size, frozenset(), None) for size in mode.words[2:]]
    return None


def _axis(types: TypeReader, user: Instruction, position: int) -> _Axis:
    """Returns the workgroup axis whose size is the constant with the id `user.words[position]`."""
    size, spec_ids = types.constants.count(user, position)
    is_direct = spec_ids and types.declarations.operand(user, position).op in SCALARS
    return size, spec_ids, min(spec_ids) if is_direct else None
