"""Gives global variables other types of the same shape, and updates the code that uses them."""

from collections.abc import Mapping

from shader_assets.compilers.hlsl_by_slang.declarations import Refusal
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Op
from shader_assets.spirv.index import ACCESS_CHAINS, ARRAYS
from shader_assets.spirv.module import Instruction

_PASSED_ON = (Op.FunctionCall, Op.Phi, Op.Select, Op.ReturnValue)


def with_element(editor: Editor, type_id: int, element: int) -> int:
    """Returns the array type `type_id` with another innermost element, or `element` if it is no array."""
    found = editor.definitions[type_id]
    if found.op not in ARRAYS:
        return element
    inner = with_element(editor, found.words[1], element)
    return type_id if inner == found.words[1] else editor.copy_type(type_id, inner, *found.words[2:])


def with_sign(editor: Editor, type_id: int, is_signed: bool) -> int:
    """Returns the signed or the unsigned form of an integer type, or of a vector or array of integers.

    Any other type is returned as it is.
    """
    found = editor.definitions[type_id]
    if found.op == Op.TypeInt:
        return editor.type(Op.TypeInt, found.words[1], int(is_signed))
    if found.op == Op.TypeVector:
        return editor.type(Op.TypeVector, with_sign(editor, found.words[1], is_signed), found.words[2])
    if found.op in ARRAYS:
        return with_element(editor, type_id, with_sign(editor, editor.element(type_id).words[0], is_signed))
    return type_id


def retype(editor: Editor, types: Mapping[int, int]) -> None:
    """Changes the types of global variables, and of the access chains, loads and stores that use them.

    `types` has the id of the new pointer type by the variable's id. A new type may differ in layout, image
    format, storage class or the sign of integers, but not in shape. Raises Refusal if such a variable is
    chosen at run time, or passed to or from a function.
    """
    changed = {
        variable: new for variable, new in types.items() if editor.definitions[variable].words[0] != new
    }
    for variable, new in changed.items():
        editor.definitions[variable].words[0] = new
        editor.definitions[variable].words[2] = editor.definitions[new].words[1]
    for function in editor.module.functions if changed else ():
        code: list[Instruction] = []
        for instruction in function.instructions:
            _retype_instruction(editor, changed, instruction, code)
        function.instructions[:] = code


def _retype_instruction(
    editor: Editor, changed: dict[int, int], instruction: Instruction, code: list[Instruction]
) -> None:
    """Appends an instruction to `code`, adapted to the new types of its operands, after any conversion.

    `changed` has the new type of each pointer and image by id, and gains the result if its type changes.
    """
    op, words = instruction.op, instruction.words
    if op in _PASSED_ON and not changed.keys().isdisjoint(words):
        raise Refusal("a buffer or image that is chosen or passed on while the shader runs")
    if op == Op.Store and words[0] in changed:
        words[1] = _converted(editor, words[1], editor.pointee(changed[words[0]]).words[0], code)
    elif op in (*ACCESS_CHAINS, Op.CopyObject, Op.Load) and words[2] in changed:
        new = changed[words[2]]
        if op in ACCESS_CHAINS:
            _, storage, target = editor.definitions[new].words
            for index in words[3:]:
                target = editor.part(target, index)
            new = editor.type(Op.TypePointer, storage, target)
        elif op == Op.Load:
            new = editor.pointee(new).words[0]
            if new != words[0] and editor.element(new).op != Op.TypeImage:
                loaded = editor.emit(code, Op.Load, new, *words[2:])
                instruction.op, words[2:] = Op.CopyObject, [_converted(editor, loaded, words[0], code)]
                new = words[0]
        if new != words[0]:
            words[0] = changed[words[1]] = new
    code.append(instruction)


def _converted(editor: Editor, value: int, wanted: int, code: list[Instruction]) -> int:
    """Returns the id of `value` as the type `wanted`, which has the same shape.

    If the types differ, code that copies the value part by part is appended to `code`.
    """
    given = editor.definitions[value].words[0]
    if given == wanted:
        return value
    if editor.definitions[given].op in (Op.TypeInt, Op.TypeVector):
        return editor.emit(code, Op.Bitcast, wanted, value)
    parts = [
        _converted(editor, editor.emit(code, Op.CompositeExtract, old, value, index), new, code)
        for index, (old, new) in enumerate(zip(editor.parts(given), editor.parts(wanted), strict=True))
    ]
    return editor.emit(code, Op.CompositeConstruct, wanted, *parts)
