"""Makes each ByteAddressBuffer one array of 32-bit words, as DXC does.

Slang declares such a buffer once for each type that the code loads or stores, such as `uint2` or `half`.
Those variables are called views here.
"""

from collections.abc import Mapping

from msgspec import Struct

from shader_assets.base.grouping import grouped
from shader_assets.compilers.hlsl_by_slang.declarations import Refusal
from shader_assets.compilers.hlsl_by_slang.resources import Resource
from shader_assets.compilers.hlsl_by_slang.retype import with_element
from shader_assets.spirv.changes import forget, trim_interfaces
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Decoration, Op, StorageClass
from shader_assets.spirv.index import ACCESS_CHAINS
from shader_assets.spirv.module import Instruction

_ATOMICS = dict.fromkeys(range(Op.AtomicIAdd, Op.AtomicXor + 1), 5)
_ATOMICS |= {Op.AtomicExchange: 5, Op.AtomicCompareExchange: 6}
"""For each atomic on integers, the place of its first value among its words."""


class _Place(Struct, frozen=True):
    """A pointer into a view, as the ids of the access chains' `indexes` that have been applied so far."""

    buffer: int
    """The id of the variable that takes the view's place."""
    size: int
    """The size of the view's elements in bytes."""
    indexes: tuple[int, ...] = ()
    is_non_uniform: bool = False


def merge_views(editor: Editor, resources: Mapping[str, Resource]) -> None:
    """Replaces all views of a raw buffer by one of `uint`, and rewrites their loads and stores to match.

    Raises Refusal if a view of another type is used in any other way, as by a 64-bit atomic.
    """
    raw = {
        name for name, found in resources.items() if found.variable.type.name.endswith("ByteAddressBuffer")
    }
    variables = editor.variables(StorageClass.Uniform, StorageClass.StorageBuffer) if raw else []
    places: dict[int, _Place] = {}
    for name, views in grouped(variables, lambda view: editor.names.get(view.words[1], "")).items():
        if name in raw:
            of_words = [view for view in views if _holds_words(editor, view)]
            kept = (of_words or views)[0]
            for view in views:
                if view is not kept or not of_words:
                    places[view.words[1]] = _Place(kept.words[1], _element_size(editor, view))
            if not of_words:
                kept.words[0] = _pointer_to_words(editor, kept)
    merged = {view for view, place in places.items() if view != place.buffer}
    for function in editor.module.functions if places else ():
        code: list[Instruction] = []
        for instruction in function.instructions:
            _Rewriter(editor, code).add(instruction, places)
        function.instructions[:] = code
    for variable in merged:
        editor.make_private(variable)
    forget(editor.module, places.keys() - {place.buffer for place in places.values()})
    trim_interfaces(editor.module, lambda variable: variable not in merged)


def _element_size(editor: Editor, view: Instruction) -> int:
    """Returns the size in bytes of a view's elements, by which Slang has divided each address.

    That is not always their stride, which for a `uint3` is 16.
    """
    element = editor.element(editor.element(view.words[0]).words[1]).words[0]
    return sum(editor.definitions[scalar].words[1] // 8 for scalar in editor.parts(element) or [element])


def _holds_words(editor: Editor, view: Instruction) -> bool:
    """Returns whether a view's elements are `uint`."""
    element = editor.element(editor.element(view.words[0]).words[1])
    return element.op == Op.TypeInt and element.words[1:] == [32, 0]


def _pointer_to_words(editor: Editor, view: Instruction) -> int:
    """Returns the id of the type that a view would have if its elements were `uint`."""
    words = editor.add_type(Op.TypeRuntimeArray, editor.type(Op.TypeInt, 32, 0))
    editor.decorate(words, Decoration.ArrayStride, 4)
    block = editor.copy_type(editor.element(view.words[0]).words[0], words)
    whole = with_element(editor, editor.pointee(view.words[0]).words[0], block)
    return editor.type(Op.TypePointer, view.words[2], whole)


class _Rewriter:
    """Appends instructions to a function's code, with accesses to words in place of those to views."""

    def __init__(self, editor: Editor, code: list[Instruction]) -> None:
        self._editor, self._code = editor, code
        self._uint = editor.type(Op.TypeInt, 32, 0)

    def add(self, instruction: Instruction, places: dict[int, _Place]) -> None:
        """Appends an instruction, or what takes its place. `places` gains any pointer that it gives."""
        editor, op, words = self._editor, instruction.op, instruction.words
        if op in (*ACCESS_CHAINS, Op.CopyObject) and (old := places.get(words[2])):
            is_non_uniform = old.is_non_uniform or bool(editor.decoration(words[1], Decoration.NonUniform))
            places[words[1]] = _Place(old.buffer, old.size, (*old.indexes, *words[3:]), is_non_uniform)
            return
        if op == Op.Store and words[0] in places:
            self._store(places[words[0]], words[1])
            return
        if op == Op.Load and words[2] in places:
            instruction.op, words[2:] = Op.CopyObject, [self._load(places[words[2]], words[0], 0)]
        elif op in _ATOMICS and words[2] in places and editor.definitions[words[0]].words[1] == 32:
            values = [self._emit(Op.Bitcast, self._uint, value) for value in words[_ATOMICS[op] :]]
            pointer = self._word(places[words[2]], 0)[0]
            was = self._emit(op, self._uint, pointer, *words[3 : _ATOMICS[op]], *values)
            instruction.op, words[2:] = Op.Bitcast, [was]
        elif not (
            places.keys().isdisjoint(editor.ids_used(instruction)) or editor.is_debug_info(instruction)
        ):
            raise Refusal("this use of a raw buffer")
        self._code.append(instruction)

    def _emit(self, op: int, type_id: int, *operands: int) -> int:
        """Appends an instruction, and returns its result."""
        return self._editor.emit(self._code, op, type_id, *operands)

    def _with_constant(self, op: int, value: int, number: int) -> int:
        """Appends arithmetic on a 32-bit integer and a number, and returns its result."""
        return self._emit(op, self._uint, value, self._editor.constant(number))

    def _word(self, place: _Place, offset: int) -> tuple[int, int]:
        """Returns a pointer to the word that holds the byte `offset` of a view's element, and its address."""
        editor = self._editor
        start = self._with_constant(Op.IMul, place.indexes[-1], place.size)
        address = self._with_constant(Op.IAdd, start, offset)
        index = self._with_constant(Op.ShiftRightLogical, address, 2)
        kind = editor.type(Op.TypePointer, editor.definitions[place.buffer].words[2], self._uint)
        pointer = self._emit(Op.AccessChain, kind, place.buffer, *place.indexes[:-1], index)
        if place.is_non_uniform:
            editor.decorate(pointer, Decoration.NonUniform)
        return pointer, address

    def _first_bit(self, address: int) -> int:
        """Returns the place in its word of the first bit at a byte address."""
        return self._with_constant(Op.IMul, self._with_constant(Op.BitwiseAnd, address, 3), 8)

    def _narrow(self, width: int) -> int:
        """Returns the unsigned integer type of 8 or 16 bits, and declares its capability."""
        self._editor.require("Capability", f"Int{width}")
        return self._editor.type(Op.TypeInt, width, 0)

    def _load(self, place: _Place, type_id: int, offset: int) -> int:
        """Loads a scalar or vector that starts at the byte `offset` of a view's element, and returns it."""
        editor = self._editor
        if parts := editor.parts(type_id):
            size = editor.definitions[parts[0]].words[1] // 8
            values = [self._load(place, part, offset + size * index) for index, part in enumerate(parts)]
            return self._emit(Op.CompositeConstruct, type_id, *values)
        if (width := editor.definitions[type_id].words[1]) == 64:
            bits = self._load(place, editor.type(Op.TypeVector, self._uint, 2), offset)
        else:
            pointer, address = self._word(place, offset)
            bits = self._emit(Op.Load, self._uint, pointer)
            if width < 32:
                bits = self._emit(Op.ShiftRightLogical, self._uint, bits, self._first_bit(address))
                bits = self._emit(Op.UConvert, self._narrow(width), bits)
        return self._cast(bits, type_id)

    def _store(self, place: _Place, value: int, offset: int = 0) -> None:
        """Stores a scalar or vector from the byte `offset` of a view's element on."""
        editor = self._editor
        kind = editor.type_of(value)
        if parts := editor.parts(kind.words[0]):
            size = editor.definitions[parts[0]].words[1] // 8
            for index, part in enumerate(parts):
                self._store(place, self._emit(Op.CompositeExtract, part, value, index), offset + size * index)
        elif (width := kind.words[1]) == 64:
            self._store(place, self._cast(value, editor.type(Op.TypeVector, self._uint, 2)), offset)
        else:
            pointer, address = self._word(place, offset)
            if width < 32:
                bits = self._emit(Op.UConvert, self._uint, self._cast(value, self._narrow(width)))
                field = (self._first_bit(address), editor.constant(width))
                value = self._emit(
                    Op.BitFieldInsert, self._uint, self._emit(Op.Load, self._uint, pointer), bits, *field
                )
            self._code.append(Instruction(Op.Store, [pointer, self._cast(value, self._uint)]))

    def _cast(self, value: int, type_id: int) -> int:
        """Returns a value's bits as another type of the same size."""
        is_same = self._editor.type_of(value).words[0] == type_id
        return value if is_same else self._emit(Op.Bitcast, type_id, value)
