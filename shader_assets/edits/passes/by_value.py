"""The pass `by-value`, which makes functions take values in place of pointers to Function storage."""

from shader_assets.edits import places
from shader_assets.edits.context import PassContext
from shader_assets.edits.parameters import ByValue
from shader_assets.edits.pointer_flow import PointerFlow
from shader_assets.spirv.decorations import decoration_number
from shader_assets.spirv.enums import Decoration, Op, StorageClass
from shader_assets.spirv.index import Index, drop_unused_function_types
from shader_assets.spirv.module import Function, Instruction, Module

# What a decoration on the pointer means for the value.
_CARRIED = {
    Decoration.RelaxedPrecision: Decoration.RelaxedPrecision,
    Decoration.AliasedPointer: Decoration.Aliased,
    Decoration.RestrictPointer: Decoration.Restrict,
}


def run(module: Module, parameters: ByValue, context: PassContext) -> None:
    """Turns each pointer parameter into a value parameter, in place, where no caller can tell the difference.

    Callers load the argument, and the function copies it into a local variable.
    """
    index = Index(module)
    listed = _listed(index, parameters, context)
    flow = PointerFlow(index, listed.__contains__)
    # Every decision is made before any change, since the analysis reads the unedited functions.
    lowered = {
        function.id: positions
        for function in module.functions
        if _only_called(index, function) and (positions := _lowerable(flow, function, listed, context))
    }
    old_types = {index.functions[function].instructions[0].words[3] for function in lowered}
    types = {tuple(i.words[1:]): i.words[0] for i in module.globals if i.op == Op.TypeFunction}
    for function in module.functions:
        _load_arguments(index, function, lowered)
    values: dict[int, int] = {}
    for function_id, positions in lowered.items():
        function = index.functions[function_id]
        values |= _take_values(index, function, positions)
        signature = (function.instructions[0].words[0], *(p.words[0] for p in function.parameters))
        if signature not in types:
            types[signature] = module.new_id()
            module.globals.append(Instruction(Op.TypeFunction, [types[signature], *signature]))
        function.instructions[0].words[3] = types[signature]
    for name in module.names:
        name.words[0] = values.get(name.words[0], name.words[0])
    drop_unused_function_types(module, old_types)


def _listed(index: Index, parameters: ByValue, context: PassContext) -> set[int]:
    """Returns the ids of the parameters that the pass's `functions` list names, singly or by their function.

    By listing them, the user promises that no caller outside the module reads them back.
    """
    listed: set[int] = set()
    for name in parameters.functions:
        found = list(index.functions) if name == "*" else [place.id for place in places.find(index, name)]
        found = [i for i in found if index.definitions[i].op in (Op.Function, Op.FunctionParameter)]
        if not found and name != "*":
            context.report_missing(f"the module has no function or parameter `{name}`")
        for target in found:
            function = index.functions.get(target)
            listed.update([parameter.words[1] for parameter in function.parameters] if function else [target])
    return listed


def _only_called(index: Index, function: Function) -> bool:
    """Returns whether a function has a body and is only ever called, so that its signature may change."""
    harmless = (Op.FunctionCall, Op.Name, Op.Decorate)
    return any(i.op == Op.Label for i in function.instructions) and all(
        user.op in harmless or index.is_debug_info(user) for user in index.users(function.id)
    )


def _lowerable(flow: PointerFlow, function: Function, listed: set[int], context: PassContext) -> list[int]:
    """Returns the indexes of a function's pointer parameters that can safely become values.

    `listed` has the ids of the parameters that the user named. One that must stay a pointer gets a warning or
    a note, unless it is unlisted and plainly `out` or `inout`.
    """
    positions = []
    for position, instruction in enumerate(function.parameters):
        parameter = instruction.words[1]
        if not flow.is_local_pointer(parameter):
            continue
        name = flow.index.names.get(parameter) or position
        stays = f"{flow.index.label(function.id)}.{name} stays a pointer"
        if flow.escapes(parameter) or flow.overlaps(parameter):
            context.report("warning", f"{stays}, since its memory can be reached in another way")
        elif not flow.written(parameter) or not flow.read_back(parameter):
            positions.append(position)
        elif parameter in listed:
            context.report("warning", f"{stays}, since it is written and a caller reads it back")
        elif not flow.read_back_here(parameter):
            context.report("note", f"{stays}; if it is not `out` or `inout`, list it in `functions`")
    return positions


def _load_arguments(index: Index, caller: Function, lowered: dict[int, list[int]]) -> None:
    """Makes each call in `caller` load and pass the value for the parameters that stop being pointers.

    `lowered` has those parameters' indexes, by the id of their function.
    """
    body = []
    for instruction in caller.instructions:
        if instruction.op == Op.FunctionCall:
            for position in lowered.get(instruction.words[2], ()):
                pointer, value = instruction.words[3 + position], index.module.new_id()
                body.append(Instruction(Op.Load, [index.type_of(pointer).words[2], value, pointer]))
                instruction.words[3 + position] = value
        body.append(instruction)
    caller.instructions[:] = body


def _take_values(index: Index, function: Function, positions: list[int]) -> dict[int, int]:
    """Turns the pointer parameters at `positions` into values, and returns each new id by the old one.

    The old id goes to a new local variable that is set to the value, so the function's body needs no change.
    """
    module, body, parameters = index.module, function.instructions, function.parameters
    values, variables, stores = {}, [], []
    for position in positions:
        pointer_type, pointer = parameters[position].words
        values[pointer] = value = module.new_id()
        parameters[position].words = [index.definitions[pointer_type].words[2], value]
        variables.append(Instruction(Op.Variable, [pointer_type, pointer, StorageClass.Function]))
        stores.append(Instruction(Op.Store, [pointer, value]))
        for annotation in index.annotations(pointer):
            if (carried := _CARRIED.get(decoration_number(annotation))) is not None:
                module.annotations.append(Instruction(Op.Decorate, [value, carried]))
    # A function's variables all stand at the start of its first block.
    start = next(n for n, i in enumerate(body) if i.op == Op.Label) + 1
    end = max((n + 1 for n, i in enumerate(body) if i.op == Op.Variable), default=start)
    body[end:end] = stores
    body[start:start] = variables
    return values
