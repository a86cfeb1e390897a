"""Keeps debug information to version 100 without forward references, which drivers and debuggers all read.

A debugger ignores a version that it does not know, and a forward reference needs a feature of the device.
"""

from shader_assets.compilers.debug_info.instructions import FIRST, MEMBERS, Debug, DebugEditor
from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Instruction, encode_string

_FORWARD_REFERENCES = "SPV_KHR_relaxed_extended_instruction"
_LATER_TYPES = {109: "vector", 110: "coopmat"}


def lower(editor: DebugEditor) -> None:
    """Rewrites a module's debug information as version 100. The types that it lacks become opaque."""
    module = editor.module
    if module.version >= (1, 6) and sum(i.string(1).startswith("NonSemantic.") for i in module.imports) == 1:
        module.extensions[:] = [i for i in module.extensions if i.string(0) != "SPV_KHR_non_semantic_info"]
    editor.imported.words[1:] = encode_string("NonSemantic.Shader.DebugInfo.100")
    for i in editor.find():
        if i.words[3] == Debug.TypeBasic:
            del i.words[FIRST + 4 :]
        elif i.words[3] in _LATER_TYPES:
            i.words[3:] = _opaque(editor, editor.add_text(_LATER_TYPES[i.words[3]]))
        while 0 in i.words[FIRST:]:  # glslang writes this id for a type that it cannot describe.
            i.words[i.words.index(0, FIRST)] = _add_opaque(editor, editor.add_text(""))


def drop_forward_references(editor: DebugEditor) -> None:
    """Breaks the cycles among debug instructions, so that `finish` can put each after those that it names.

    A struct stops listing its methods, and a pointer within the struct that it points to gets an opaque one.
    """
    module, everything = editor.module, editor.find()
    if all(i.op == Op.ExtInst for i in everything):
        return
    for i in everything:
        i.op = Op.ExtInst
    for i in editor.find(Debug.TypeComposite):
        i.words[MEMBERS:] = [m for m in i.words[MEMBERS:] if editor.definitions[m].words[3] != Debug.Function]
    for pointer in editor.find(Debug.TypePointer):
        if _leads_to(editor, base := editor.definitions[pointer.words[FIRST]], pointer):
            name = base.words[FIRST] if base.words[3] == Debug.TypeComposite else editor.add_text("")
            pointer.words[FIRST] = _add_opaque(editor, name)
    if all(i.op != Op.ExtInstWithForwardRefsKHR for i in module.instructions()):
        module.extensions[:] = [i for i in module.extensions if i.string(0) != _FORWARD_REFERENCES]


def drop_unused_pointers(editor: DebugEditor) -> None:
    """Removes the pointer types that describe nothing, of which glslang writes one for every variable.

    Older validation layers refuse a pointer to anything but a scalar.
    """
    while True:
        named = {word for i in editor.find() for word in i.words[FIRST:]}
        if not (unused := {i for i in editor.find(Debug.TypePointer) if i.words[1] not in named}):
            return
        for section in editor.module.sections():
            section[:] = [i for i in section if i not in unused]


def _leads_to(editor: DebugEditor, start: Instruction, goal: Instruction) -> bool:
    """Returns whether one debug instruction names another, directly or by way of others."""
    seen, waiting = {start}, [start]
    while waiting and goal not in seen:
        named = map(editor.definitions.__getitem__, waiting.pop().words[FIRST:])
        waiting += (new := {i for i in named if i.op == Op.ExtInst} - seen)
        seen |= new
    return goal in seen


def _add_opaque(editor: DebugEditor, name: int) -> int:
    """Declares a struct type with no members, and returns its id. `name` is an OpString's id."""
    return editor.add_value(
        Op.ExtInst, editor.type(Op.TypeVoid), editor.imported.words[0], *_opaque(editor, name)
    )


def _opaque(editor: DebugEditor, name: int) -> list[int]:
    """Returns the number and the operands of a struct type with no members. `name` is an OpString's id."""
    unit, zero = editor.unit, editor.zero
    place = unit.words[FIRST + 2], zero, zero, unit.words[1]
    return [Debug.TypeComposite, name, editor.constant(1), *place, name, zero, zero]
