"""Copies a declaration from one module to another."""

from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Op, StorageClass
from shader_assets.spirv.index import Index
from shader_assets.spirv.module import Instruction

_DECLARED_ONCE = (Op.TypeBool, Op.TypeInt, Op.TypeFloat, Op.TypeVector, Op.TypeMatrix)


def copy_global(editor: Editor, source: Index, original: int, copies: dict[int, int]) -> int:
    """Copies a global of another module with its types, names and decorations, and returns the copy's id.

    `copies` has the id of each copy that has been made, by the original's.
    """
    if original in copies:
        return copies[original]
    found, module = source.definitions[original], editor.module
    words = list(found.words)
    if found.op == Op.TypePointer:  # What it points to may hold this very pointer.
        copy = copies[original] = editor.add_type(Op.TypePointer, words[1], 0)
        if words[1] == StorageClass.PhysicalStorageBuffer:
            module.globals.insert(0, Instruction(Op.TypeForwardPointer, [copy, words[1]]))
        editor.definitions[copy].words[2] = copy_global(editor, source, words[2], copies)
        return copy
    for position in source.id_positions(found):
        words[position] = copy_global(editor, source, words[position], copies)
    if found.op in _DECLARED_ONCE:
        return editor.type(found.op, *words[1:])
    if found.type_id is None:
        copy = copies[original] = editor.add_type(found.op, *words[1:])
    else:
        copy = copies[original] = editor.add_value(found.op, words[0], *words[2:])
    for ours, theirs in (
        (module.names, source.module.names),
        (module.annotations, source.module.annotations),
    ):
        ours += [Instruction(i.op, [copy, *i.words[1:]]) for i in theirs if i.words[0] == original]
    return copy
