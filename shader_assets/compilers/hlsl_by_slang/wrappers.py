"""Takes out the structs of one member that Slang puts around arrays, pointers and some constant buffers.

The source has no such structs, and neither has DXC's module. They would show in translations, where
`lights[2]` would be `lights.data[2]`, and in the paths by which passes find members.
"""

from shader_assets.spirv.changes import forget
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.index import ACCESS_CHAINS, decoration_of
from shader_assets.spirv.module import Instruction, Module

_CONSTRUCTORS = (Op.CompositeConstruct, Op.ConstantComposite, Op.SpecConstantComposite)
_FIRST_INDEX = {Op.CompositeExtract: 3, Op.CompositeInsert: 4, Op.PtrAccessChain: 4}
_FIRST_INDEX |= dict.fromkeys(ACCESS_CHAINS, 3)
"""For each instruction that selects a part of a value, the place of its first index among its words."""


def unwrap(module: Module) -> None:
    """Replaces each wrapper struct by the type of its member, in types and in code.

    A constant buffer that was wrapped is left without its `Block` decoration.
    """
    editor = Editor(module)
    wrappers = {i.words[0]: i.words[1] for i in module.globals if _is_wrapper(editor, i)}
    if not wrappers:
        return
    _move_matrix_decorations(editor, wrappers)
    replaced: dict[int, int] = {}
    for wrapper, inner in wrappers.items():
        replaced[wrapper] = replaced.get(inner, inner)
    _merge_equal_types(editor, replaced)
    for instruction in module.instructions():
        if (same := _without_wrappers(editor, instruction, wrappers, replaced)) is not None:
            replaced[instruction.words[1]] = replaced.get(same, same)
    forget(module, set(replaced))
    # Only a pointer to a struct may be declared ahead. `Editor.finish` puts the others in order.
    module.globals[:] = [
        i
        for i in module.globals
        if i.op != Op.TypeForwardPointer or editor.pointee(i.words[0]).words[0] not in wrappers
    ]
    for section in module.sections():
        section[:] = [i for i in section if i.result_id not in replaced]
        for instruction in section:
            if not replaced.keys().isdisjoint(words := instruction.words):
                for position in editor.id_positions(instruction):
                    words[position] = replaced.get(words[position], words[position])


def _is_wrapper(editor: Editor, found: Instruction) -> bool:
    """Returns whether an instruction declares a struct that only wraps an array, a pointer or a struct."""
    if found.op != Op.TypeStruct or len(found.words) != 2:
        return False
    if editor.member_names.get((found.words[0], 0)) == "__member0":
        return editor.definitions[found.words[1]].op == Op.TypeStruct
    name = editor.names.get(found.words[0], "")
    if editor.definitions[found.words[1]].op == Op.TypePointer:
        return "BufferPointer" in name and editor.member_names.get((found.words[0], 0)) == "_ptr"
    return name.startswith("_Array_")


def _move_matrix_decorations(editor: Editor, wrappers: dict[int, int]) -> None:
    """Copies the order and stride of the matrices in each wrapper to the struct members that hold it."""
    for struct in [i for i in editor.module.globals if i.op == Op.TypeStruct]:
        for index, member in enumerate(struct.words[1:]):
            is_pointer = editor.definitions[member].op == Op.TypePointer
            if not is_pointer and (inner := editor.element(member).words[0]) in wrappers:
                for decoration, operands in map(decoration_of, editor.annotations(inner, 0)):
                    if decoration != Decoration.Offset:
                        editor.decorate(struct.words[0], decoration, *operands, member=index)


def _merge_equal_types(editor: Editor, replaced: dict[int, int]) -> None:
    """Adds to `replaced` each pointer or function type that will equal an earlier one, with that one's id."""
    seen: dict[tuple[int | None, ...], int] = {}
    for found in editor.module.globals:
        if found.op in (Op.TypePointer, Op.TypeFunction):
            literals = found.words[1:2] if found.op == Op.TypePointer else []
            types = [replaced.get(word, word) for word in found.words[1 + len(literals) :]]
            key = (found.op, editor.number(found.words[0], Decoration.ArrayStride), *literals, *types)
            if seen.setdefault(key, found.words[0]) != found.words[0]:
                replaced[found.words[0]] = seen[key]


def _without_wrappers(
    editor: Editor, instruction: Instruction, wrappers: dict[int, int], replaced: dict[int, int]
) -> int | None:
    """Removes an instruction's indexes into wrappers. If it then does nothing, returns the id that it equals.

    `replaced` has the new id of each type that goes.
    """
    op, words = instruction.op, instruction.words
    if op in _CONSTRUCTORS and words[0] in wrappers:
        return words[2]
    if op == Op.CopyLogical:
        given = editor.definitions[words[2]].words[0]
        return words[2] if replaced.get(given, given) == replaced.get(words[0], words[0]) else None
    if op not in _FIRST_INDEX:
        return None
    first, is_by_value = _FIRST_INDEX[op], op in (Op.CompositeExtract, Op.CompositeInsert)
    whole = editor.definitions[words[3 if op == Op.CompositeInsert else 2]].words[0]
    current, kept = editor.pointee(whole).words[0], []
    for index in words[first:]:
        if current not in wrappers:
            kept.append(index)
        is_member = is_by_value and editor.definitions[current].op == Op.TypeStruct
        current = editor.parts(current)[index] if is_member else editor.part(current, index)
    is_emptied = words[first:] and not kept and op != Op.PtrAccessChain
    words[first:] = kept
    return words[2] if is_emptied else None
