"""The pass `specialize-length`, which turns the length of some arrays into a specialization constant."""

from collections.abc import Iterator

from shader_assets.edits import places
from shader_assets.edits.context import PassContext
from shader_assets.edits.parameters import SpecializeLength
from shader_assets.errors import ShaderError
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.index import ACCESS_CHAINS, ARRAYS, Index
from shader_assets.spirv.module import Instruction, Module, encode_string

_WHOLE_VALUES = (Op.CompositeConstruct, Op.ConstantComposite, Op.SpecConstantComposite)
_DEBUG_TYPE_ARRAY = 5


def run(module: Module, parameters: SpecializeLength, context: PassContext) -> None:
    """Turns the constant that is the listed arrays' length into a specialization constant, in place.

    Raises ShaderError if the arrays do not share one length, the id is taken, or anything else in the module
    relies on that length. Warns of unlisted arrays that have the same type.
    """
    index = Index(module)
    arrays, listed = _arrays(index, parameters, context)
    if not arrays:
        return
    lengths = {index.definitions[array].words[2] for array in arrays}
    if len(lengths) > 1:
        raise ShaderError(f"{', '.join(arrays.values())} do not share one length: they have {len(lengths)}")
    length, first = index.definitions[lengths.pop()], next(iter(arrays.values()))
    length_id = length.words[1]
    if length.op != Op.Constant:
        raise ShaderError(f"the length of {first} is a specialization constant already")
    for other in module.globals:
        if index.number(other.result_id or 0, Decoration.SpecId) == parameters.id:
            raise ShaderError(f"SpecId {parameters.id} already belongs to {index.label(other.words[1])}")
    default = parameters.default or length.words[2]
    _, width, signed = index.definitions[length.words[0]].words
    if default >> (width - signed):
        raise ShaderError(f"the default {default} does not fit the length's {width}-bit type")
    if problem := next(_obstacles(index, set(arrays), length, default), None):
        raise ShaderError(f"the length of {first} cannot change alone: {problem}")
    for name in _resized_too(index, set(arrays), listed):
        context.report("warning", f"{name} has the same type as {first}, and is resized with it")

    _keep_debug_numbers(index, length)
    length.op, length.words[2] = Op.SpecConstant, default
    module.annotations.append(Instruction(Op.Decorate, [length_id, Decoration.SpecId, parameters.id]))
    if parameters.name:
        module.names[:] = [i for i in module.names if i.words[0] != length_id]
        module.names.append(Instruction(Op.Name, [length_id, *encode_string(parameters.name)]))


def _keep_debug_numbers(index: Index, length: Instruction) -> None:
    """Gives a copy of the constant `length` to debug instructions that use it as a line or a flag."""
    module, old = index.module, length.words[1]
    users = [i for i in index.users(old) if index.is_debug_info(i) and i.words[3] != _DEBUG_TYPE_ARRAY]
    if users:
        copy = Instruction(Op.Constant, [length.words[0], module.new_id(), *length.words[2:]])
        module.globals.insert(module.globals.index(length), copy)
        for user in users:
            user.words[4:] = [copy.words[1] if word == old else word for word in user.words[4:]]


def _arrays(
    index: Index, parameters: SpecializeLength, context: PassContext
) -> tuple[dict[int, str], set[places.Place]]:
    """Looks up the arrays that the user listed.

    Returns the user's name for each array type by the type's id, and the set of variables, parameters and
    members that were listed. Raises ShaderError for one that is no array of fixed length.
    """
    arrays: dict[int, str] = {}
    listed = set()
    for name in parameters.arrays:
        found = places.find(index, name)
        if not found:
            context.report_missing(f"the module has no array `{name}`")
        for place in found:
            kind = index.pointee(places.type_at(index, place))
            if kind.op != Op.TypeArray:
                raise ShaderError(
                    f"{name} is not an array of fixed length: its type is {grammar.op_name(kind.op)}"
                )
            arrays.setdefault(kind.words[0], name)
            listed.add(place)
    return arrays, listed


def _obstacles(index: Index, arrays: set[int], length: Instruction, default: int) -> Iterator[str]:
    """Yields each reason why the array types with the ids `arrays` cannot get a specializable length.

    `length` is the constant that they share, and `default` the value that it is to have.
    """
    module = index.module
    describing = {*module.names, *module.annotations}
    for user in index.users(length.words[1]):
        if user.op == Op.TypeArray and user.words[0] not in arrays:
            yield f"another array type, %{user.words[0]}, has the same length id"
        elif user.op != Op.TypeArray and user not in describing and not index.is_debug_info(user):
            owner = next((f" in {index.label(f.id)}" for f in module.functions if user in f.instructions), "")
            yield f"{grammar.op_name(user.op)}{owner} uses the same constant"
    growing = set(arrays)
    for instruction in module.globals:
        op, words = instruction.op, instruction.words
        if op in (*ARRAYS, Op.TypeStruct) and not growing.isdisjoint(words[1:]):
            growing.add(words[0])
            if index.decoration(words[0], Decoration.ArrayStride):
                yield "it is part of the element of an array with a fixed stride"
            offsets = [index.number(words[0], Decoration.Offset, n) or 0 for n in range(len(words) - 1)]
            if any(
                m in growing and offset < max(offsets) for m, offset in zip(words[1:], offsets, strict=True)
            ):
                yield f"a member of {index.label(words[0])} follows it at a fixed offset"
    for instruction in module.instructions():
        if instruction.op in _WHOLE_VALUES and instruction.words[0] in arrays:
            yield f"{grammar.op_name(instruction.op)} lists its elements one by one"
        for element in _fixed_elements(index, instruction, arrays):
            if element >= default:
                yield f"the code uses element {element}, which an array of {default} lacks"


def _fixed_elements(index: Index, instruction: Instruction, arrays: set[int]) -> Iterator[int]:
    """Yields each constant index with which an instruction reaches into one of the array types `arrays`."""
    op, words = instruction.op, instruction.words
    steps: list[int | None]
    if op in ACCESS_CHAINS:
        indexes = (index.definitions[word] for word in words[3:])
        base, steps = words[2], [i.words[2] if i.op == Op.Constant else None for i in indexes]
    elif op == Op.CompositeExtract:
        base, steps = words[2], [*words[3:]]
    elif op == Op.CompositeInsert:
        base, steps = words[3], [*words[4:]]
    else:
        return
    kind = index.pointee(index.type_of(base).words[0])
    for step in steps:
        if kind.words[0] in arrays and step is not None:
            yield step
        kind = index.definitions[kind.words[1 + (step or 0) if kind.op == Op.TypeStruct else 1]]


def _resized_too(index: Index, arrays: set[int], listed: set[places.Place]) -> Iterator[str]:
    """Yields the name of each unlisted global, exported parameter or struct member with a type in `arrays`.

    Those are resized with the listed arrays, and others can see it. Locals are expected to follow.
    """
    module = index.module
    seen = [(index.label(i.words[1]), i) for i in module.globals if i.op == Op.Variable]
    seen += [
        (f"{index.label(function.id)}.{index.names.get(parameter.words[1]) or position}", parameter)
        for function in module.functions
        if function.id in index.exports
        for position, parameter in enumerate(function.parameters)
    ]
    for name, holder in seen:
        if index.pointee(holder.words[0]).words[0] in arrays and places.Place(holder.words[1]) not in listed:
            yield name
    for struct in module.globals:
        for member, kind in enumerate(struct.words[1:] if struct.op == Op.TypeStruct else ()):
            if kind in arrays and places.Place(struct.words[0], member) not in listed:
                known = index.member_names.get((struct.words[0], member), member)
                yield f"{index.label(struct.words[0])}.{known}"
