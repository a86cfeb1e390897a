"""Builds host structs with exactly the offsets and strides of a shader's blocks."""

from collections.abc import Iterable, Sequence

from msgspec import structs

from shader_assets.layout.model import Member
from shader_assets.outputs.host.layout_names import LayoutNames
from shader_assets.outputs.host.names import Sanitize, Scope
from shader_assets.outputs.host.tree import (
    BYTE,
    SIZE,
    Array,
    ArrayKind,
    BitField,
    Constant,
    ElementAlias,
    ElementSetter,
    Field,
    HostStruct,
    Item,
    Scalar,
    Type,
)
from shader_assets.spirv.type_names import TypeName, parse_type, round_up

ArrayLevel = tuple[int, int]
"""The length and stride of one level of array. A matrix is an array of vectors."""

_NO_LIMIT = 2**64
# How a module decorates a matrix that is stored column by column. HLSL's compilers describe the transpose.
_BY_COLUMNS = {"glsl": "column-major", "hlsl": "row-major", "slang": "row-major"}


def host_scalar(type: TypeName) -> Scalar | None:
    """Returns the host's scalar type for a shader type's components, or None if none has their width.

    Booleans, pointers and floats that the host lacks become unsigned integers with the same bits.
    """
    if type.bits not in (8, 16, 32, 64):
        return None
    if type.scalar in ("float32", "float64"):
        return Scalar("float", type.bits)
    return Scalar("int" if type.scalar.startswith("int") else "uint", type.bits)


class Structs:
    """A builder of one module's host structs. `items` collects their declarations, each before its first use.

    The structs' names come from `scope`. `blocks` has the members of every block that will be added, and
    `language` is that of the module's source. For Slang and DXIL, `names` names the structs. For DXIL, an
    array that ends early gets a method to write its elements.
    """

    def __init__(
        self,
        scope: Scope,
        sanitize: Sanitize,
        blocks: Iterable[Sequence[Member]],
        language: str | None,
        names: LayoutNames | None = None,
        is_dxil: bool = False,
    ) -> None:
        self._names = names
        self._suffix = ""
        """In DXIL, the suffix for the layout of the block that is being declared."""
        self.items: list[Item] = []
        self._scope = scope
        self._is_dxil = is_dxil
        self._sanitize = sanitize
        self._by_columns = _BY_COLUMNS.get(language or "", "unknown")
        self._known: dict[Item, str] = {}
        self._positions: dict[str, int] = {}
        """The index in `items` of each declaration, by its name."""
        self._strides: dict[tuple[str | None, tuple[Member, ...]], int] = {}
        for members in blocks:
            self._note_strides(members)

    def _note_strides(self, members: Sequence[Member]) -> None:
        """Records the array stride of each struct type that is an array's element, at any depth of `members`.

        The struct is then padded to that stride wherever there is room, so that it is one host type both
        alone and in the array.
        """
        for member in members:
            if member.members:
                if member.strides:
                    self._strides.setdefault((member.type_name, member.members), member.strides[-1])
                self._note_strides(member.members)

    def block(
        self,
        type_name: str | None,
        name: str,
        members: Sequence[Member],
        size: int | None = None,
        least: int = 0,
    ) -> HostStruct | None:
        """Declares and returns the struct for `members`, of `size` bytes, or else of `least` or more.

        A block without a `type_name` is named after its variable, `name`. Returns None if the members have no
        bytes before their runtime array.
        """
        if self._is_dxil:
            self._suffix = "_structured" if _is_runtime_array(members[0]) else "_cbuffer"
        return self._struct(type_name, name, members, size or least, size or _NO_LIMIT)

    def add(self, name: str, fields: Sequence[Field], least: int = 0, most: int = _NO_LIMIT) -> HostStruct:
        """Declares and returns a struct of `fields`, with explicit padding, of `least` to `most` bytes.

        The fields are in order and do not overlap. The struct is packed, with a smaller alignment, if its
        natural one would move a field or exceed `most`.
        """
        end = max(least, fields[-1].offset + fields[-1].type.size)
        alignment = max(field.type.alignment for field in fields)
        while alignment > 1 and (
            round_up(end, alignment) > most
            or any(field.offset % min(field.type.alignment, alignment) for field in fields)
        ):
            alignment //= 2
        size = round_up(end, alignment)
        names = Scope(self._sanitize, (field.name for field in fields))
        ends = [0, *(field.offset + field.type.size for field in fields)]
        starts = [*(field.offset for field in fields), size]
        gaps = [(start, stop) for start, stop in zip(ends, starts, strict=True) if stop > start]
        padding = [
            Field(names.claim(f"_pad{n}"), Array(BYTE, stop - start), start, padding=True)
            for n, (start, stop) in enumerate(gaps)
        ]
        padded = tuple(sorted([*fields, *padding], key=lambda field: field.offset))
        wanted = HostStruct(name, padded, size, alignment, self._sanitize(name))
        return structs.replace(wanted, name=self._declare(wanted))

    def _declare(self, item: HostStruct | Constant | ElementAlias) -> str:
        """Adds a declaration to `items` under an unused name, unless it is there, and returns its name."""
        if item not in self._known:
            self._known[item] = self._scope.claim(item.name)
            self._positions[self._known[item]] = len(self.items)
            self.items.append(structs.replace(item, name=self._known[item]))
        return self._known[item]

    def _struct(
        self, type_name: str | None, variable: str, members: Sequence[Member], least: int, most: int
    ) -> HostStruct | None:
        """Declares and returns the struct for a shader's `members`, of between `least` and `most` bytes.

        The struct ends where a runtime array starts, and that array gets declarations of its own. Of two
        members at one offset, the smaller gets only a constant for its offset. Returns None if no field is
        left.
        """
        name = plain = full = type_name or variable
        if self._names:
            name, plain, full = self._names.names(type_name, variable, self._suffix)
        scope = Scope(self._sanitize)
        names = scope.claim_all([member.name for member in members])
        ordered = sorted(zip(names, members, strict=True), key=lambda pair: (pair[1].offset, pair[1].size))
        limits = [*(member.offset for _, member in ordered[1:]), most]
        fields: list[Field] = []
        open_ended = None
        for (field_name, member), limit in zip(ordered, limits, strict=False):
            if _is_runtime_array(member):
                open_ended = member
                least = most = member.offset
                break
            if member.size and limit > member.offset:
                fields += self._fields(field_name, member, limit - member.offset, scope)
            elif member.size:
                note = "shares its bytes with another member"
                self._declare(Constant(f"{name}_{member.name}_offset", member.offset, SIZE, note))
        struct = self.add(name, fields, least, most) if fields else None
        if struct and self._names:
            self._names.note(plain, full, struct.name)
            self._rename(struct.name, plain, full)
            struct = structs.replace(struct, plain_name=self._sanitize(plain))
        if open_ended:
            self._runtime_array(f"{struct.name if struct else name}_{open_ended.name}", open_ended)
        return struct

    def _rename(self, declared: str, plain: str, full: str) -> None:
        """Gives the struct with the identifier `declared` its plain name, and one more full name."""
        struct = self.items[position := self._positions[declared]]
        assert isinstance(struct, HostStruct)
        full_names = tuple(sorted({*struct.full_names, self._sanitize(full)}))
        self.items[position] = structs.replace(
            struct, plain_name=self._sanitize(plain), full_names=full_names
        )

    def _runtime_array(self, name: str, member: Member) -> None:
        """Declares a runtime array's element type `name`, and constants `<name>_offset`, `<name>_stride`."""
        levels = _levels(member)
        stride = levels[0][1] if levels else 0
        if stride:
            element = self._element(member, levels[1:], stride)
            note, array_kind = (
                f"an element of {_note(member, self._is_dxil)}",
                self._array_kind(member, levels),
            )
            self._declare(ElementAlias(name, element, member.offset, note, array_kind))
        self._declare(Constant(f"{name}_offset", member.offset, SIZE))
        self._declare(Constant(f"{name}_stride", stride, SIZE))

    def _fields(self, name: str, member: Member, room: int, scope: Scope) -> list[Field]:
        """Returns the host fields for one member, which has `room` bytes before the next member starts.

        That is one field, unless the next member starts in the padding of this array's last element. No host
        array can end early, so that element then gets a field of its own, `<name>_last`. A member that no
        host type fits becomes an array of bytes.
        """
        fields: list[Field] = []
        offset, levels, note = member.offset, _levels(member), _note(member, self._is_dxil)
        if self._is_dxil and levels and room < member.size:
            last_room = room - sum((length - 1) * stride for length, stride in levels)
            if last_room > 0 and (last := self._type(member, [], 0, last_room)):
                return self._short_array(name, member, last, scope)
        while levels and (levels[0][0] - 1) * levels[0][1] < room < levels[0][0] * levels[0][1]:
            length, stride = levels.pop(0)
            if length > 1:
                head = Array(self._element(member, levels, stride), length - 1)
                head_note, array_kind = f"{note}, but for its last element", self._array_kind(member, levels)
                fields.append(Field(name, head, offset, head_note, array_kind=array_kind))
                name, offset, room = scope.claim(f"{name}_last"), offset + head.size, room - head.size
        type, note = self._type(member, levels, 0, room), f"the last element of {note}" if fields else note
        if type is None:
            return [*fields, Field(name, Array(BYTE, min(member.size, room)), offset, note)]
        bits, array_kind = _bit_fields(member, type, scope), self._array_kind(member, levels)
        return [*fields, Field(name, type, offset, note, array_kind=array_kind, bits=bits)]

    def _short_array(self, name: str, member: Member, last: Type, scope: Scope) -> list[Field]:
        """Returns the fields for an array or matrix of Direct3D that has another member in its last row.

        Every element is a padded struct around the type `last`, so that one setter can write any of them.
        """
        levels, offset, note = _levels(member), member.offset, _note(member, self._is_dxil)
        setter, padded = scope.claim(f"set_{name}"), ""
        fields: list[Field] = []
        parts = []
        for depth, (length, stride) in enumerate(levels):
            parts.append((length, stride, name if length > 1 else ""))
            if length > 1:
                element = self._padded(last, levels[-1][1])
                head: Type = element
                for count, _ in reversed([(length - 1, stride), *levels[depth + 1 :]]):
                    head = Array(head, count)
                fields.append(Field(name, head, offset, f"{note}, but for its last element"))
                name, offset, padded = scope.claim(f"{name}_last"), offset + head.size, element.name
        method = ElementSetter(setter, member.offset, tuple(parts), padded)
        note, array_kind = f"the last element of {note}", self._array_kind(member, [])
        return [*fields, Field(name, last, offset, note, array_kind=array_kind, setter=method)]

    def _array_kind(self, member: Member, levels: Sequence[ArrayLevel]) -> ArrayKind:
        """Returns whether a member's innermost arrays are the columns of matrices, other vectors, or neither.

        `levels` has the length and stride of each array dimension of the host field. It is empty for the
        last column of a matrix that needs a field of its own, which then counts as a vector.
        """
        type = parse_type(member.type)
        if levels and type.columns > 1 and member.matrix_layout == self._by_columns:
            return "matrices"
        return "vectors" if type.rows > 1 else ""

    def _type(self, member: Member, levels: Sequence[ArrayLevel], least: int, most: int) -> Type | None:
        """Returns the host type for a member that has only the array `levels` given, outermost first.

        A struct is padded to at least `least` bytes. Returns None if the type does not fit into `most` bytes.
        """
        name = parse_type(member.type)
        type: Type | None
        if levels:
            length, stride = levels[0]
            type = Array(self._element(member, levels[1:], stride), length) if length and stride else None
        elif member.members is not None:
            stride = self._strides.get((member.type_name, member.members), 0)
            if not least and 0 < stride <= most:
                least = most = stride
            type = self._struct(member.type_name, member.name, member.members, least, most)
        else:
            type = host_scalar(name)
            count = name.columns if name.columns > 1 and member.matrix_layout == "row-major" else name.rows
            if type and count > 1:
                type = Array(type, count)
        return type if type and type.size <= most else None

    def _element(self, member: Member, levels: Sequence[ArrayLevel], stride: int) -> Type:
        """Returns the host type for an element of the array `member`, of exactly `stride` bytes.

        `levels` are the array levels inside the element. A smaller type becomes the field `value` of a padded
        struct.
        """
        type = self._type(member, levels, stride, stride) or Array(BYTE, stride)
        return type if type.size == stride else self._padded(type, stride)

    def _padded(self, type: Type, stride: int) -> HostStruct:
        """Declares and returns the struct of `stride` bytes whose field `value` has the smaller `type`."""
        # The array kind follows from the type alone, since vectors and matrices share one padded struct.
        is_vector = isinstance(type, Array) and isinstance(type.element, Scalar)
        value = Field("value", type, 0, array_kind="vectors" if is_vector else "")
        return self.add(f"{_label(type)}_stride{stride}", [value], stride, stride)


def _is_runtime_array(member: Member) -> bool:
    """Returns whether a member is an array of no fixed length."""
    return parse_type(member.type).lengths[:1] == (None,)


def _bit_fields(member: Member, word: Type, scope: Scope) -> tuple[BitField, ...]:
    """Returns the bit fields inside `member`, whose host type is `word`, with method names from `scope`."""
    return tuple(
        BitField(
            getter=scope.claim(f"get_{bit_field.name}"),
            setter=scope.claim(f"set_{bit_field.name}"),
            type=Scalar("int" if bit_field.signed else "uint", 8 * word.size),
            shift=bit_field.shift,
            width=bit_field.width,
        )
        for bit_field in member.bit_fields
        if bit_field.width
    )


def _levels(member: Member) -> list[ArrayLevel]:
    """Returns the length and stride of each array level of a member, outermost first.

    A matrix adds one level, for its vectors. A length or stride that is not known is 0.
    """
    type = parse_type(member.type)
    strides = member.strides or (0,) * len(type.lengths)
    levels = [(length or 0, stride) for length, stride in zip(type.lengths, strides, strict=False)]
    if type.columns > 1:
        vectors = type.rows if member.matrix_layout == "row-major" else type.columns
        levels.append((vectors, member.matrix_stride or 0))
    return levels


def _label(type: Type) -> str:
    """Returns a type's name for use inside an identifier: an array of three floats is `float32x3`."""
    if isinstance(type, Array):
        return f"{_label(type.element)}x{type.length}"
    if isinstance(type, HostStruct):
        return type.plain_name
    return f"{type.kind}{type.bits}" if isinstance(type, Scalar) else type.name


def _note(member: Member, is_dxil: bool) -> str:
    """Returns the comment for a member's field: its type in the shader, matrix order and specialized length.

    The text has no name from the shader, so it is safe in a comment. A layout has SPIR-V's words for a
    matrix, which are the opposite of HLSL's, so for DXIL it gives the source's keyword.
    """
    keyword = {"row-major": "column_major in HLSL", "column-major": "row_major in HLSL"}
    parts = [member.type, keyword.get(member.matrix_layout or "") if is_dxil else member.matrix_layout]
    if member.spec_ids:
        parts.append(f"length set by specialization id {' and '.join(map(str, member.spec_ids))}")
    return ", ".join(filter(None, parts))
