"""Redirects the loads and stores of a stage's input or output to a variable of another shape.

It works a scalar at a time. That serves to unwrap Slang's structs around matrices and arrays, and to join
several clip distances in one array.
"""

from collections.abc import Mapping

from msgspec import Struct

from shader_assets.compilers.hlsl_by_slang.declarations import Refusal
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Op
from shader_assets.spirv.index import ACCESS_CHAINS
from shader_assets.spirv.module import Instruction


class Move(Struct, frozen=True):
    """Where a variable's scalars go. They keep their indexes, except those into structs, which vanish."""

    variable: int
    """The id of the variable that takes the scalars: the same one, or another that several share."""
    type: int
    """The id of the type that `variable` is to hold."""
    is_transposed: bool = False
    """Whether the last two indexes change places, if they lead into a matrix."""
    first: int | None = None
    """If the scalars join an array, the index of the first."""


class _Pointer(Struct, frozen=True):
    """A pointer into a moved variable, as the access chain's `indexes` that have been applied so far."""

    move: Move
    type: int
    """What it pointed to before the move."""
    indexes: tuple[int, ...] = ()


def redirect(editor: Editor, moves: Mapping[int, Move]) -> None:
    """Gives moved variables their new types, and rewrites every load and store of them to match.

    `moves` is by the id of the old variable. Raises Refusal if one is used in any other way.
    """
    pointers = {
        variable: _Pointer(move, editor.pointee(editor.definitions[variable].words[0]).words[0])
        for variable, move in moves.items()
    }
    for move in moves.values():
        words = editor.definitions[move.variable].words
        words[0] = editor.type(Op.TypePointer, words[2], move.type)
    for function in editor.module.functions if moves else ():
        code: list[Instruction] = []
        for instruction in function.instructions:
            op, words = instruction.op, instruction.words
            if op in ACCESS_CHAINS and words[2] in pointers:
                pointer = pointers[words[2]]
                for index in words[3:]:
                    pointer = _indexed(editor, pointer, index)
                pointers[words[1]] = pointer
            elif op == Op.Load and words[2] in pointers:
                words[2:] = [_load(editor, pointers[words[2]], code)]
                instruction.op = Op.CopyObject
                code.append(instruction)
            elif op == Op.Store and words[0] in pointers:
                _store(editor, pointers[words[0]], words[1], code)
            elif editor.is_debug_info(instruction) or pointers.keys().isdisjoint(
                editor.ids_used(instruction)
            ):
                code.append(instruction)
            else:
                raise Refusal("this use of a clip distance, or of a matrix between stages,")
        function.instructions[:] = code
    gone = pointers.keys() - moves.keys()
    editor.module.names[:] = [i for i in editor.module.names if i.words[0] not in gone]


def _indexed(editor: Editor, pointer: _Pointer, index: int) -> _Pointer:
    """Returns the pointer to one part of what `pointer` points to. `index` is the id of the index."""
    is_wrapper = editor.definitions[pointer.type].op == Op.TypeStruct
    indexes = pointer.indexes if is_wrapper else (*pointer.indexes, index)
    return _Pointer(pointer.move, editor.part(pointer.type, index), indexes)


def _parts(editor: Editor, pointer: _Pointer) -> list[_Pointer]:
    """Returns a pointer to each member, element or component behind `pointer`. A scalar has none."""
    return [
        _indexed(editor, pointer, editor.constant(index)) for index in range(len(editor.parts(pointer.type)))
    ]


def _load(editor: Editor, pointer: _Pointer, code: list[Instruction]) -> int:
    """Appends code that loads a value of the old type from its new place, by scalars. Returns its id."""
    if parts := [_load(editor, part, code) for part in _parts(editor, pointer)]:
        return editor.emit(code, Op.CompositeConstruct, pointer.type, *parts)
    return editor.emit(code, Op.Load, pointer.type, _new_scalar_pointer(editor, pointer, code))


def _store(editor: Editor, pointer: _Pointer, value: int, code: list[Instruction]) -> None:
    """Appends code that stores `value`, which has the old type, in its new place, scalar by scalar."""
    for index, part in enumerate(parts := _parts(editor, pointer)):
        _store(editor, part, editor.emit(code, Op.CompositeExtract, part.type, value, index), code)
    if not parts:
        code.append(Instruction(Op.Store, [_new_scalar_pointer(editor, pointer, code), value]))


def _new_scalar_pointer(editor: Editor, pointer: _Pointer, code: list[Instruction]) -> int:
    """Appends an access chain to the new place of the scalar that `pointer` points to, and returns its id."""
    move, indexes = pointer.move, list(pointer.indexes)
    if move.is_transposed and editor.element(move.type).op == Op.TypeMatrix:
        indexes[-2:] = reversed(indexes[-2:])
    if move.first is not None:
        is_per_vertex = editor.definitions[editor.definitions[move.type].words[1]].op == Op.TypeArray
        if len(indexes) == is_per_vertex:
            indexes.append(editor.constant(move.first))
        elif (fixed := editor.constant_value(indexes[-1])) is not None:
            indexes[-1] = editor.constant(move.first + fixed)
        else:
            unsigned = editor.type(Op.TypeInt, 32, 0)
            indexes[-1] = editor.emit(code, Op.IAdd, unsigned, indexes[-1], editor.constant(move.first))
    storage = editor.definitions[move.variable].words[2]
    result = editor.type(Op.TypePointer, storage, pointer.type)
    return editor.emit(code, Op.AccessChain, result, move.variable, *indexes)
