"""Reflects the members of constant buffers, structured buffers and payloads.

LLVM's types give the arrays and the nesting. DXC's *annotations* add what those lack: names, signs, the order
of matrices, bit fields, and the offsets in a constant buffer. The results have the names and the shape that
the same HLSL has in SPIR-V, so that host code is the same for both APIs.
"""

import re
from collections.abc import Container, Iterator

from msgspec import Struct

from shader_assets import limits
from shader_assets.dxil.module import Module, Node, Type, tagged
from shader_assets.errors import ShaderError
from shader_assets.layout.model import BitField, Member, end_of
from shader_assets.spirv.type_names import array_suffix, round_up

COMPONENTS = dict(
    enumerate(
        "bool int16 uint16 int32 uint32 int64 uint64 float16 float32 float64 "  # noqa: SIM905
        "float16 float16 float32 float32 float64 float64 uint32 uint32 int8 uint8".split(),
        start=1,
    )
)
"""The scalar for each of DXIL's component types. The later ones are `snorm`, `unorm` and packed types."""
_MATRIX, _OFFSET, _NAME, _COMPONENT, _USED, _BIT_FIELDS, _BIT_WIDTH, _VECTOR_SIZE = 2, 3, 6, 7, 9, 11, 12, 13
_ROW_MAJOR = 1
_REGISTER = 16
"""The bytes of a constant buffer's row, at which each array element and each vector of a matrix starts."""
_AROUND_NAME = re.compile(r"^(hostlayout\.|dx\.alignment\.legacy\.)*(struct\.|class\.)?|(\.base|\.\d+)+$")
_ARGUMENTS = re.compile(r"<[^<>]*>")
RESOURCE_TYPE = (
    r"(RW|RasterizerOrdered|Append|Consume|Feedback)?"
    r"(Texture([123]D|Cube)(MS)?(Array)?|(Structured|ByteAddress|Constant|Texture)?Buffer)"
    r"|Sampler(Comparison)?State|RaytracingAccelerationStructure|dx\.types\.Handle"
)
"""The pattern of the name of a resource's type. A `cbuffer` may declare resources, which take no bytes."""

Annotation = dict[int, Node]


class Field(Struct, frozen=True):
    """A member as the source declares it, before it has a place in memory."""

    name: str
    """Empty for a base struct."""
    lengths: tuple[int, ...]
    struct: Type | None
    scalar: str
    rows: int
    """As HLSL counts them: a vector has one row."""
    columns: int
    annotation: Annotation


def source_name(struct: Type) -> str:
    """Returns a struct's name without namespaces and template arguments: `struct.a::B<int>` gives `B`.

    A struct without a name gives nothing.
    """
    name, count = _AROUND_NAME.sub("", struct.name), 1
    while count:
        name, count = _ARGUMENTS.subn("", name)
    name = name.rpartition("::")[2]
    return "" if name == "anon" else name


def without_arrays(type_: Type) -> tuple[Type, list[int]]:
    """Returns the type inside any arrays, and their lengths from the outside in."""
    lengths = []
    while type_.kind == "array":
        lengths.append(type_.count)
        type_ = type_.parts[0]
    return type_, lengths


class StructReader:
    """Reads the structs of one module."""

    def __init__(self, module: Module, derived: Container[str]) -> None:
        """`derived` names the structs that have a base."""
        self._derived = derived
        self._has_16_bit_types = module.has_16_bit_types
        self._annotations: dict[Type, Node] = {
            value.type: annotation
            for node in module.metadata.get("dx.typeAnnotations", ())
            if node[0] == 0
            for value, annotation in tagged(node[1:]).items()
        }
        """For each struct, its size in a constant buffer and then the annotation of each member."""
        self._count = 0

    def is_described(self, struct: Type) -> bool:
        """Returns whether the module has the names and offsets of a struct, as a stripped one has not."""
        return struct in self._annotations

    def size(self, struct: Type) -> int | None:
        """Returns the bytes that a struct takes in a constant buffer, or None if the module does not say."""
        return self._annotations[struct][0] if self.is_described(struct) else None

    def scalar(self, component: int) -> str:
        """Returns the scalar that a component type is stored as: `min16float` takes 32 bits."""
        scalar = COMPONENTS[component]
        return scalar if self._has_16_bit_types else scalar.replace("16", "32")

    def fields(self, struct: Type, depth: int = 1) -> list[Field]:
        """Returns a struct's members. `depth` is how deeply it is nested."""
        self._count += len(struct.parts)
        if depth > limits.TYPE_NESTING:
            raise ShaderError(f"structs are nested more than {limits.TYPE_NESTING} deep")
        if self._count > limits.MEMBERS:
            raise ShaderError(f"the module's buffers have more than {limits.MEMBERS:,} members")
        nodes = self._annotations.get(struct)
        fields: list[Field] = []
        for index, type_ in enumerate(struct.parts):
            annotation = tagged(nodes[index + 1]) if nodes else {}
            name = annotation.get(_NAME, "")
            if bits := annotation.get(_BIT_FIELDS):
                name = tagged(bits[0]).get(_NAME, "")
            elif not index and source_name(struct) in self._derived and name == source_name(type_):
                name = ""  # DXC names a base struct after its type.
            fields.append(self._field(name, type_, annotation))
        return fields

    def _field(self, name: str, type_: Type, annotation: Annotation) -> Field:
        """Returns a member with its type taken apart."""
        base, lengths = without_arrays(type_)
        rows = columns = 1
        if base.name.startswith("class.matrix."):
            base, (rows,) = without_arrays(base.parts[0])
            base, columns = base.parts[0], base.count
        elif base.kind == "struct":
            return Field(name, tuple(lengths), base, "struct", 1, 1, annotation)
        else:
            if base.kind == "vector":
                base, columns = base.parts[0], base.count
            elif annotation.get(_VECTOR_SIZE) or _MATRIX in annotation:
                columns = lengths.pop()
            # A matrix in a buffer is an array of vectors, unless it has only one.
            if (matrix := annotation.get(_MATRIX)) and matrix[0] * matrix[1] != columns:
                lengths.pop()
        rows, columns, _ = annotation.get(_MATRIX) or (rows, columns, None)
        if _COMPONENT in annotation:
            scalar = self.scalar(annotation[_COMPONENT])
        else:
            scalar = {"int": "uint", "float": "float"}[base.kind] + str(base.count)
        return Field(name, tuple(lengths), None, scalar, rows, columns, annotation)

    def constants(self, struct: Type, depth: int = 1) -> tuple[Member, ...]:
        """Returns the members of a struct in a constant buffer, with the offsets that DXC gave them."""
        members = []
        for index, field in enumerate(self.fields(struct, depth) if self.is_described(struct) else ()):
            inner, size = None, 0
            if field.struct and re.fullmatch(RESOURCE_TYPE, source_name(field.struct)):
                continue
            if field.struct:
                inner = self.constants(field.struct, depth + 1)
                size = self.size(field.struct) or 0
            members.append(_member(field, index, field.annotation[_OFFSET], _REGISTER, inner, size))
        return tuple(members)

    def packed(self, struct: Type, depth: int = 1) -> tuple[tuple[Member, ...], int, int]:
        """Returns the members, the size and the alignment of a struct in a structured buffer.

        As in C, each member starts at a multiple of its widest scalar.
        """
        members, end, widest = [], 0, 1
        for index, field in enumerate(self.fields(struct, depth)):
            inner, size, alignment = None, 0, _bytes(field.scalar)
            if field.struct:
                inner, size, alignment = self.packed(field.struct, depth + 1)
            members.append(member := _member(field, index, round_up(end, alignment), 1, inner, size))
            end = member.offset + (size if field.struct and not field.lengths else member.size)
            widest = max(widest, alignment)
        return tuple(members), round_up(end, widest), widest

    def unused(self, buffer: Type) -> tuple[str, ...]:
        """Returns the scalars and vectors of a `cbuffer` that DXC has not marked as read.

        Other members always count as read: for an index such as `7 - i`, DXC marks the wrong member.
        """
        fields = self.fields(buffer)
        unmarked = [field for field in fields if not field.annotation.get(_USED)]
        if len(unmarked) == len(fields):
            return ()  # Old validators allow no marks.
        return tuple(f.name for f in unmarked if not (f.lengths or f.struct or _MATRIX in f.annotation))

    def flattened(
        self, struct: Type, path: str = "", outer: tuple[int, ...] = (), depth: int = 1
    ) -> Iterator[tuple[str, str]]:
        """Yields the dotted path and the type of each member of a payload that is no struct itself.

        `path` leads to `struct`, and `outer` has the lengths of the arrays around it.
        """
        for field in self.fields(struct, depth):
            name, lengths = ".".join(filter(None, [path, field.name])), outer + field.lengths
            if field.struct:
                yield from self.flattened(field.struct, name, lengths, depth + 1)
            else:
                yield name, type_text(field.scalar, field.rows, field.columns) + array_suffix(lengths)


def type_text(scalar: str, *counts: int) -> str:
    """Returns the manifest's name of a scalar, vector or matrix: `float32, 1, 3` gives `float32x3`."""
    return scalar + "".join(f"x{count}" for count in counts if count > 1)


def _bytes(scalar: str) -> int:
    """Returns the size of a scalar in a buffer."""
    return {"8": 1, "16": 2, "64": 8}.get(scalar.lstrip("afilnotu"), 4)


def _member(
    field: Field, index: int, offset: int, row: int, inner: tuple[Member, ...] | None, struct_size: int
) -> Member:
    """Returns the member that `field` is at `offset`. It has the `index` in its struct.

    Array elements and the vectors of a matrix start at multiples of `row`. For a struct, `inner` has the
    members and `struct_size` the bytes that one takes.
    """
    scalar, lengths = field.scalar.replace("bool", "uint32"), field.lengths
    text, matrix_stride = type_text(scalar, field.rows, field.columns), None
    by_rows = _MATRIX not in field.annotation or field.annotation[_MATRIX][2] == _ROW_MAJOR
    vectors, length = (field.rows, field.columns) if by_rows else (field.columns, field.rows)
    size = struct_size if field.struct else length * _bytes(scalar)
    if vectors > 1 and length == 1 and row == 1:
        size *= vectors  # A vector, whichever way it is stored.
    elif vectors > 1 and (length == 1 or (by_rows and not scalar.startswith("float"))):
        text, lengths = type_text(scalar, length), (*lengths, vectors)  # SPIR-V has no such matrix.
    elif vectors > 1:
        matrix_stride = round_up(size, row)
        size = vectors * matrix_stride
    strides: list[int] = []
    for count in reversed(lengths):
        strides.insert(0, round_up(size, row))
        size = strides[0] * count
    return Member(
        name=field.name or f"member{index}",
        offset=offset,
        size=size if inner is None or lengths else end_of(inner),
        type=text + array_suffix(lengths),
        type_name=(source_name(field.struct) or None) if field.struct else None,
        array_stride=strides[0] if strides else None,
        inner_strides=tuple(strides[1:]),
        matrix_stride=matrix_stride,
        # A row of HLSL is a column of SPIR-V.
        matrix_layout=("column-major" if by_rows else "row-major") if matrix_stride else None,
        members=inner,
        bit_fields=tuple(_bit_fields(field.annotation)) if _BIT_FIELDS in field.annotation else (),
    )


def _bit_fields(integer: Annotation) -> Iterator[BitField]:
    """Yields the named bit fields that an integer holds, from its lowest bit."""
    shift = 0
    for annotation in map(tagged, integer[_BIT_FIELDS]):
        width = annotation.get(_BIT_WIDTH, 0)
        if name := annotation.get(_NAME):
            yield BitField(name, shift, width, COMPONENTS[annotation[_COMPONENT]].startswith("int"))
        shift += width
