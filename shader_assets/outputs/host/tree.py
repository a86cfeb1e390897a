"""Declarations that any host language can print. Every name in them is a finished identifier."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

Value = bool | int | float | str
Path = tuple[str, ...]
"""The namespaces from a set's own down to a declaration, and then its name."""
ArrayKind = Literal["", "vectors", "matrices"]
"""Whether a type's innermost arrays are vectors, and whether those are the columns of matrices."""


class Scalar(Struct, frozen=True):
    kind: str
    """`uint`, `int` or `float`; for a constant also `bool`, `size` or `text`."""
    bits: int = 0

    @property
    def size(self) -> int:
        return self.bits // 8

    @property
    def alignment(self) -> int:
        return self.size


class Array(Struct, frozen=True):
    element: "Type"
    length: int

    @property
    def size(self) -> int:
        return self.element.size * self.length

    @property
    def alignment(self) -> int:
        return self.element.alignment


class MappedType(Struct, frozen=True):
    """One of the host's own types, in the place of a generated one with the same bytes."""

    name: str
    size: int
    alignment: int
    """That of the generated type which it replaces. The host type's own may be larger."""


class BitField(Struct, frozen=True):
    """A bit field, which gets a method to read it and one to write it."""

    getter: str
    setter: str
    type: Scalar
    shift: int
    width: int

    @property
    def mask(self) -> int:
        return ((1 << self.width) - 1) << self.shift

    @property
    def read_shifts(self) -> tuple[int, int]:
        """How far to shift the word left, and then right, to read the field.

        The field goes to the top of the word and back, so that a signed one keeps its sign.
        """
        return self.type.bits - self.width - self.shift, self.type.bits - self.width


class Field(Struct, frozen=True):
    name: str
    type: "Type"
    offset: int
    note: str = ""
    default: int | float | None = None
    padding: bool = False
    array_kind: ArrayKind = ""
    bits: tuple[BitField, ...] = ()


class HostStruct(Struct, frozen=True, cache_hash=True):
    """A struct whose fields cover every byte, so the compiler adds no padding of its own."""

    name: str
    fields: tuple[Field, ...]
    size: int
    alignment: int
    plain_name: str
    """Its name without the number that tells it from another in its namespace."""

    @property
    def packed(self) -> bool:
        return any(field.type.alignment > self.alignment for field in self.fields)


Type = Scalar | Array | MappedType | HostStruct

BYTE = Scalar("uint", 8)
U32 = Scalar("uint", 32)
I64 = Scalar("int", 64)
BOOL = Scalar("bool")
SIZE = Scalar("size")
TEXT = Scalar("text")


class Constant(Struct, frozen=True):
    name: str
    value: Value | tuple[int, ...]
    type: Scalar | Array = U32
    note: str = ""


class StringArray(Struct, frozen=True):
    """An array of strings."""

    name: str
    values: tuple[str, ...]


class FeatureFunctions(Struct, frozen=True):
    """What sets and tests these members of Vulkan's feature structs, in a language that can."""

    features: tuple[str, ...]


class ElementAlias(Struct, frozen=True):
    """A name for the element type of a runtime array."""

    name: str
    type: Type
    offset: int
    """Where the array starts."""
    note: str
    array_kind: ArrayKind


class StructAlias(Struct, frozen=True):
    name: str
    definition: Path


class RowType(Struct, frozen=True):
    """The type of a table's rows. All sets use the same ones."""

    name: str
    columns: tuple[tuple[str, Scalar], ...]


class Table(Struct, frozen=True):
    name: str
    row: RowType
    rows: tuple[tuple[Value, ...], ...]


class Namespace(Struct, frozen=True):
    name: str
    items: "tuple[Item, ...]"


class NamespaceAlias(Struct, frozen=True):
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
