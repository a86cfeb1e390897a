"""Gives the types in buffers the offsets, strides, matrix order and names that DXC gives them."""

import re
from collections.abc import Mapping

from msgspec import Struct

from shader_assets.compilers.hlsl_by_slang.declarations import Declarations, Refusal, Variable
from shader_assets.compilers.hlsl_by_slang.names import Names, struct_name
from shader_assets.compilers.hlsl_by_slang.retype import with_sign
from shader_assets.layout.facts import COLUMNS_OF_MATRIX
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.index import ARRAYS, decoration_of
from shader_assets.spirv.type_names import round_up

_OFFSET = re.compile(r"c(\d+)(?:\.([xyzw]))?")
_LAYOUT = (
    Decoration.Offset,
    Decoration.ArrayStride,
    Decoration.MatrixStride,
    Decoration.RowMajor,
    Decoration.ColMajor,
)
_Decorations = tuple[tuple[int, ...], ...]
"""Each decoration with its operands."""


class Rule(Struct, frozen=True):
    """The packing rules for one kind of buffer. With no flag they are std430, and with `padded` std140."""

    padded: bool = False
    """Whether arrays, structs and a matrix's vectors are aligned to 16 bytes."""
    relaxed: bool = False
    """Whether a vector member may start wherever it crosses no 16-byte boundary."""
    tight: bool = False
    """Whether a vector is aligned like its components."""

    @property
    def fills_gaps(self) -> bool:
        """Whether a member may start in the padding that ends the one before it, as in Direct3D."""
        return self.padded and self.tight


_SCALAR, _DX_CONSTANTS = Rule(tight=True), Rule(padded=True, relaxed=True, tight=True)
RULES = {
    "vulkan": (Rule(padded=True, relaxed=True), Rule(relaxed=True), Rule(relaxed=True)),
    "gl": (Rule(padded=True), Rule(), Rule()),
    "dx": (_DX_CONSTANTS, _DX_CONSTANTS, _SCALAR),
    "scalar": (_SCALAR, _SCALAR, _SCALAR),
}
"""For each value of `packing`: the rules for constant buffers, for texture buffers, and for all others."""


class _TypeLayout(Struct, frozen=True):
    """The id of a type that has been laid out, with its alignment and size in bytes."""

    type: int
    alignment: int
    size: int
    component_size: int | None = None
    """The size of a vector's components. None for other types."""
    matrix: _Decorations = ()
    """The order and stride of a matrix, which SPIR-V puts on the nearest struct member that holds it."""


class Packer:
    """Lays out the types of one module's buffers as DXC would.

    Slang shares a type among members that DXC may lay out or name differently. The first use changes the type
    in place, and a later one that needs another layout or name gets a copy.
    """

    def __init__(self, editor: Editor, found: Declarations, default_order: str) -> None:
        """`default_order` is `row_major` or `column_major`, for matrices whose declaration states neither."""
        self._editor, self._found, self._default_order = editor, found, default_order
        self._final: set[int] = set()
        self._copies: dict[object, int] = {}
        self.names: Names = {}
        """DXC's names for the structs that have been laid out, and for members that Slang names otherwise."""

    def keep(self, type_id: int) -> None:
        """Protects a type and all types within it from being changed, so that they keep Slang's layout."""
        found = self._editor.definitions[type_id]
        self._final.add(type_id)
        for part in found.words[1:2] if found.op in ARRAYS else set(self._editor.parts(type_id)):
            self.keep(part)

    def pack_struct(
        self, type_id: int, variable: Variable, rule: Rule, name: str | None = None, block: int | None = None
    ) -> int:
        """Lays out the struct `type_id` as `variable` declares it, and returns its id, or that of a copy.

        A buffer's own struct has a `name`, and the decoration `block`. For a structured buffer, `variable`
        declares one element. Raises Refusal if DXC's layout cannot be reproduced.
        """
        if self._editor.member_names.get((type_id, 0)) != "__member0":
            return self._struct(type_id, variable, rule, name, block).type
        inner = self._lay_out(self._editor.parts(type_id)[0], variable, rule)
        decorations: dict[int | None, _Decorations] = {0: ((Decoration.Offset, 0), *inner.matrix)}
        packed = self._type_with(type_id, [inner.type], decorations, name, block)
        self.names[packed, 0] = ""
        return packed

    def _lay_out(self, type_id: int, variable: Variable, rule: Rule) -> _TypeLayout:
        """Lays out a type of any kind, and returns the id to use for it with its alignment and size.

        `variable` is the declaration that has this type, and gives the matrix order and a struct's members.
        """
        editor = self._editor
        op, words = (found := editor.definitions[type_id]).op, found.words
        if op == Op.TypeStruct:
            if editor.names.get(type_id, "").startswith("_MatrixStorage_"):
                return self._stored_matrix(type_id, variable, rule)
            return self._struct(type_id, variable, rule)
        if op in ARRAYS:
            return self._array(type_id, variable, rule)
        if op == Op.TypeMatrix:
            return self._matrix(type_id, variable, rule)
        if variable.type.name == "bool" or variable.type.enum or variable.bits:
            is_signed = bool(variable.type.enum) or variable.type.name == "int"
            type_id = with_sign(editor, type_id, is_signed)
        if op == Op.TypeVector:
            size = self._lay_out(words[1], variable, rule).size
            return _TypeLayout(type_id, _vector_alignment(size, words[2], rule), size * words[2], size)
        size = 8 if op == Op.TypePointer else 4 if op == Op.TypeBool else words[1] // 8
        return _TypeLayout(type_id, size, size)

    def _is_row_major(self, variable: Variable) -> bool:
        """Returns whether a variable's matrices are row-major in HLSL's sense, by its type or by default."""
        return (variable.type.order or self._default_order) == "row_major"

    def _matrix(self, type_id: int, variable: Variable, rule: Rule) -> _TypeLayout:
        """Returns the layout of a SPIR-V matrix type, with the order and stride for its struct member."""
        # A row of HLSL is a column of SPIR-V, so the decorations have the opposite names.
        _, row, rows = self._editor.definitions[type_id].words
        _, scalar, columns = self._editor.definitions[row].words
        size, by_rows = self._lay_out(scalar, variable, rule).size, self._is_row_major(variable)
        count, length = (rows, columns) if by_rows else (columns, rows)
        alignment, stride, whole = _matrix_layout(size, length, count, rule)
        order = Decoration.ColMajor if by_rows else Decoration.RowMajor
        return _TypeLayout(type_id, alignment, whole, matrix=((order,), (Decoration.MatrixStride, stride)))

    def _stored_matrix(self, type_id: int, variable: Variable, rule: Rule) -> _TypeLayout:
        """Lays out a matrix that Slang has made a struct around an array of its columns.

        Slang does so behind a pointer, and everywhere before its 2026 releases. Row-major ones are refused.
        """
        if self._is_row_major(variable):
            raise Refusal(f"`{variable.name}`, a row-major matrix in this place,", variable.position)
        (array,) = self._editor.parts(type_id)
        columns = self._editor.parts(array)
        rows = self._editor.parts(columns[0])
        size = self._lay_out(rows[0], variable, rule).size
        alignment, stride, whole = _matrix_layout(size, len(rows), len(columns), rule)
        operands = self._editor.definitions[array].words[1:]
        array = self._type_with(array, operands, {None: ((Decoration.ArrayStride, stride),)})
        return _TypeLayout(self._type_with(type_id, [array], {}, COLUMNS_OF_MATRIX), alignment, whole)

    def _array(self, type_id: int, variable: Variable, rule: Rule) -> _TypeLayout:
        """Lays out an array type and its element, and sets its stride. A runtime array has the length 1."""
        found = self._editor.definitions[type_id]
        count = self._editor.constant_value(found.words[2]) if found.op == Op.TypeArray else 1
        if count is None:
            raise Refusal(f"the length of `{variable.name}`, which is not fixed,", variable.position)
        element = self._lay_out(found.words[1], variable, rule)
        # Both compilers make a matrix of integers an array of its rows.
        if element.component_size and len(variable.type.shape) == 2 and not self._is_row_major(variable):
            raise Refusal(f"`{variable.name}`, a column-major matrix of integers,", variable.position)
        alignment = round_up(element.alignment, 16) if rule.padded else element.alignment
        stride = round_up(element.size, alignment)
        size = stride * (count - 1) + (element.size if rule.fills_gaps else stride)
        array = self._type_with(
            type_id, [element.type, *found.words[2:]], {None: ((Decoration.ArrayStride, stride),)}
        )
        return _TypeLayout(array, alignment, size, matrix=element.matrix)

    def _struct(
        self, type_id: int, variable: Variable, rule: Rule, name: str | None = None, block: int | None = None
    ) -> _TypeLayout:
        """Lays out a struct type and its members, and sets their offsets.

        `vk::offset`, `packoffset` and `register(cN)` place a member, in that order of rank. Any other member
        follows the one before it. `name` and `block` are as for `pack_struct`.
        """
        parts, members = self._editor.parts(type_id), self._members(type_id, variable)
        decorations: dict[int | None, _Decorations] = {}
        alignment, end = 16 if rule.padded else 1, 0
        # Globals with a `register(cN)` come first.
        registers = {
            index: self._byte_offset(member.register, member) for index, member in enumerate(members)
        }
        for index in sorted(registers, key=lambda index: (registers[index] is None, registers[index] or 0)):
            member = members[index]
            layout = self._lay_out(parts[index], member, rule)
            stated = (
                self._found.argument(member, "vk::offset"),
                self._byte_offset(member.packoffset, member),
            )
            offset = next(
                x for x in (*stated, registers[index], _next_offset(end, layout, rule)) if x is not None
            )
            parts[index], decorations[index] = layout.type, ((Decoration.Offset, offset), *layout.matrix)
            alignment, end = max(alignment, layout.alignment), offset + layout.size
        size = end if rule.fills_gaps else round_up(end, alignment)
        packed = self._type_with(type_id, parts, decorations, name or struct_name(variable.type), block)
        for index, member in enumerate(members):
            if member.is_base or member.bits:
                self.names[packed, index] = "" if member.is_base else member.name
        return _TypeLayout(packed, alignment, size)

    def _byte_offset(self, tokens: tuple[str, ...], member: Variable) -> int | None:
        """Returns the byte offset that the tokens of a `packoffset` or `register` name: `c1.y` gives 20.

        Without tokens the result is None. Any other form raises Refusal.
        """
        if not tokens:
            return None
        if not (match := _OFFSET.fullmatch("".join(tokens).lower())):
            raise Refusal(f"`{''.join(tokens)}` as the place of `{member.name}`", member.position)
        return 16 * int(match[1]) + 4 * "xyzw".index(match[2] or "x")

    def _members(self, type_id: int, variable: Variable) -> list[Variable]:
        """Returns the source's declaration of each member of the SPIR-V struct `type_id`, in order.

        Of bit fields that share a word, the first stands for all. Resources are no members. Raises Refusal if
        the names in the module do not match the declarations.
        """
        declared, free, word_type = [], 0, ""
        for member in variable.type.record.members if variable.type.record else ():
            if member.bits:
                bits = self._found.number(member.bits, member.position)
                # DXC's sizes count a typedef as another type.
                if member.type.name not in ("int", "uint") or (free and member.type_word != word_type):
                    raise Refusal(f"the bit field `{member.name}`, for its type,", member.position)
                if bits > free:
                    declared.append(member)
                    free, word_type = 32, member.type_word
                free -= bits
            elif not member.type.is_resource:
                declared.append(member)
                free = 0
        count = len(self._editor.parts(type_id))
        names = [self._editor.member_names.get((type_id, index), "") for index in range(count)]
        wanted = ["$bit_field_backing" if member.bits else member.name for member in declared]
        if [re.sub(r"(\$bit_field_backing)_\d+", r"\1", name) for name in names] != wanted:
            raise Refusal(f"the layout of `{variable.name}`", variable.position)
        return declared

    def _type_with(
        self,
        type_id: int,
        operands: list[int],
        decorations: Mapping[int | None, _Decorations],
        name: str | None = None,
        block: int | None = None,
    ) -> int:
        """Returns the id of a type like `type_id` that has these operands and these layout decorations.

        That is `type_id` itself, changed in place, unless its operands differ or it is in use with another
        layout or name. Then it is a copy. `decorations` are by member index, and under None for the type
        itself. A struct gets the `name`, and a buffer's own the decoration `block`.
        """
        editor, key = self._editor, (type_id, name, block, *operands, *decorations.items())
        if key in self._copies:
            return self._copies[key]
        has_block = block is None or editor.decoration(type_id, block) is not None
        is_free = type_id not in self._final or (
            self.names.get(type_id) == name
            and all(
                self._layout_decorations(type_id, member) == set(wanted)
                for member, wanted in decorations.items()
            )
        )
        is_same = has_block and is_free and editor.definitions[type_id].words[1:] == operands
        result = self._copies[key] = type_id if is_same else editor.copy_type(type_id, *operands)
        if block is not None and not has_block:
            editor.undecorate(result, Decoration.Block)
            editor.decorate(result, block)
        if name is not None:
            self.names[result] = name
        self._final.add(result)
        for member, wanted in decorations.items():
            if self._layout_decorations(result, member) != set(wanted):
                editor.undecorate(result, *_LAYOUT, member=member)
                for decoration in wanted:
                    editor.decorate(result, *decoration, member=member)
        return result

    def _layout_decorations(self, type_id: int, member: int | None) -> set[tuple[int, ...]]:
        """Returns the offset, stride and order decorations of a type or its member, with operands."""
        found = map(decoration_of, self._editor.annotations(type_id, member))
        return {(decoration, *operands) for decoration, operands in found if decoration in _LAYOUT}


def _vector_alignment(size: int, length: int, rule: Rule) -> int:
    """Returns the alignment in bytes of a vector with `length` components of `size` bytes."""
    return size if rule.tight else size * (4 if length == 3 else length)


def _matrix_layout(size: int, length: int, count: int, rule: Rule) -> tuple[int, int, int]:
    """Returns the alignment, stride and size of a matrix, in bytes.

    It is stored as `count` vectors, each with `length` scalars of `size` bytes.
    """
    if rule == _SCALAR:
        return size, size * length, size * length * count
    stride = round_up(_vector_alignment(size, length, Rule()), 16 if rule.padded else 1)
    return stride, stride, 16 * (count - 1) + size * length if rule.fills_gaps else stride * count


def _next_offset(end: int, layout: _TypeLayout, rule: Rule) -> int:
    """Returns the offset of a member with this layout, if the member before it ends at the byte `end`."""
    if not (rule.relaxed and layout.component_size):
        return round_up(end, layout.alignment)
    offset = round_up(end, layout.component_size if layout.component_size <= 4 else layout.alignment)
    return round_up(offset, 16) if offset % 16 + layout.size > 16 else offset
