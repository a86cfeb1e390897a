"""The declarations of host code, in a form that any host language can print.

Every name in them is a finished identifier, and sizes, offsets and alignments are in bytes. A `note` is
printed as a comment.
"""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

Value = bool | int | float | str
"""The value of a constant, or of one cell of a table."""
Path = tuple[str, ...]
"""A declaration's qualified name within its set: the namespaces from the outermost down, and then
its name.
"""
ArrayKind = Literal["", "vectors", "matrices"]
"""What a type's innermost arrays are in the shader: plain arrays, vectors, or the columns of matrices."""


class Scalar(Struct, frozen=True):
    """A number type, or the type of a constant that is no array."""

    kind: str
    """`uint`, `int` or `float`; for a constant also `bool`, `size` or `text`."""
    bits: int = 0

    @property
    def size(self) -> int:
        """The size in bytes. It is 0 for the kinds that only constants have."""
        return self.bits // 8

    @property
    def alignment(self) -> int:
        """The alignment in bytes, which equals the size."""
        return self.size


class Array(Struct, frozen=True):
    """An array type of fixed length, with no gaps between its elements. A vector is an array of scalars."""

    element: "Type"
    length: int

    @property
    def size(self) -> int:
        """The size of the whole array, in bytes."""
        return self.element.size * self.length

    @property
    def alignment(self) -> int:
        """The alignment in bytes, which is that of an element."""
        return self.element.alignment


class MappedType(Struct, frozen=True):
    """One of the host's own types, such as `glm::vec3`, in place of a generated type with the same bytes."""

    name: str
    size: int
    alignment: int
    """That of the generated type which it replaces. The host type's own may be larger."""


class BitField(Struct, frozen=True):
    """A bit field within an integer field. It gets a method to read it and one to write it."""

    getter: str
    setter: str
    type: Scalar
    shift: int
    """The position of the lowest bit in the word."""
    width: int

    @property
    def mask(self) -> int:
        """The word with exactly this field's bits set."""
        return ((1 << self.width) - 1) << self.shift

    @property
    def read_shifts(self) -> tuple[int, int]:
        """How far to shift the word left, and then right, to read the field.

        The field goes to the top of the word and back, so that a signed one keeps its sign.
        """
        return self.type.bits - self.width - self.shift, self.type.bits - self.width


class ElementSetter(Struct, frozen=True):
    """A method that writes one element of an array whose last element has a field of its own.

    It takes an index for each level of the array, and then a value of that field's type.
    """

    name: str
    offset: int
    """Where the array starts."""
    levels: tuple[tuple[int, int, str], ...]
    """Each level's length and stride, and the field with all but its last element. A length of 1 has none."""
    padded: str
    """The struct that pads each element but the last, if there are any."""


class Field(Struct, frozen=True):
    """A member of a host struct."""

    name: str
    type: "Type"
    offset: int
    note: str = ""
    default: int | float | None = None
    """The initial value. Only specialization constants have one."""
    padding: bool = False
    """Whether the field only fills a gap between the shader's members."""
    array_kind: ArrayKind = ""
    bits: tuple[BitField, ...] = ()
    setter: ElementSetter | None = None
    """Only the field for the last element of an array has one."""


class HostStruct(Struct, frozen=True, cache_hash=True):
    """A struct whose fields cover every byte, so the compiler adds no padding of its own."""

    name: str
    fields: tuple[Field, ...]
    size: int
    alignment: int
    plain_name: str
    """The name without the number, as in `Light_2`, that tells it from another struct in its namespace.

    Nor has it the suffix of its layout, as in `Light_std430`.
    """
    full_names: tuple[str, ...] = ()
    """For a struct of Slang or DXIL: its name with the suffix of each layout that it serves."""

    @property
    def packed(self) -> bool:
        """Whether the struct's alignment is below a field's, so that the compiler must be told to pack it."""
        return any(field.type.alignment > self.alignment for field in self.fields)


Type = Scalar | Array | MappedType | HostStruct

BYTE = Scalar("uint", 8)
U32 = Scalar("uint", 32)
I64 = Scalar("int", 64)
BOOL = Scalar("bool")
SIZE = Scalar("size")
TEXT = Scalar("text")


class Constant(Struct, frozen=True):
    """A named compile-time constant."""

    name: str
    value: Value | tuple[int, ...]
    type: Scalar | Array = U32
    note: str = ""


class StringArray(Struct, frozen=True):
    """A constant array of strings."""

    name: str
    values: tuple[str, ...]


class FeatureFunctions(Struct, frozen=True):
    """The functions `enable` and `missing`, which set and test these members of Vulkan's feature structs."""

    features: tuple[str, ...]


class ElementAlias(Struct, frozen=True):
    """A type alias for the element of a block's runtime array."""

    name: str
    type: Type
    offset: int
    """Where the array starts in its block."""
    note: str
    array_kind: ArrayKind


class StructAlias(Struct, frozen=True):
    """Another name for a struct that is defined elsewhere in the set."""

    name: str
    definition: Path


class RowType(Struct, frozen=True):
    """The struct type of a table's rows, with each column's name and type. All sets use the same ones."""

    name: str
    columns: tuple[tuple[str, Scalar], ...]


class Table(Struct, frozen=True):
    """A constant array of structs. Each of `rows` has a value for each column of the type `row`."""

    name: str
    row: RowType
    rows: tuple[tuple[Value, ...], ...]


class Namespace(Struct, frozen=True):
    """A C++ namespace or Rust module, with its declarations in order."""

    name: str
    items: "tuple[Item, ...]"


class NamespaceAlias(Struct, frozen=True):
    """Another name for the namespace `sibling`, which has the same parent."""

    name: str
    sibling: str


Item = (
    HostStruct
    | StructAlias
    | ElementAlias
    | Constant
    | StringArray
    | FeatureFunctions
    | Table
    | Namespace
    | NamespaceAlias
)
"""Any declaration."""


def replace_types(
    namespace: Namespace, replacement: Callable[[Path, HostStruct | ElementAlias], Item], outer: Path = ()
) -> Namespace:
    """Returns a copy of `namespace` with each struct and element alias, at any depth, replaced.

    `replacement` is called in the order of declaration, with the path of the enclosing namespace and the
    declaration. `outer` is the path that leads to `namespace` itself.
    """
    here, items = (*outer, namespace.name), list(namespace.items)
    for index, item in enumerate(items):
        if isinstance(item, Namespace):
            items[index] = replace_types(item, replacement, here)
        elif isinstance(item, (HostStruct, ElementAlias)):
            items[index] = replacement(here, item)
    return Namespace(namespace.name, tuple(items))
