"""Declarations that any host language can print. Every name in them is a finished identifier."""

from typing import Literal

from msgspec import Struct

from shader_assets.project.model import HostType

Value = bool | int | float | str
Path = tuple[str, ...]
"""The namespaces from a set's own down to a declaration, and then its name."""
Holds = Literal["", "vectors", "matrices"]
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


class Mapped(Struct, frozen=True):
    """One of the host's own types, in the place of a generated one with the same bytes."""

    host: HostType
    plain: "Array | HostStruct"

    @property
    def size(self) -> int:
        return self.plain.size

    @property
    def alignment(self) -> int:
        return self.plain.alignment


class Bits(Struct, frozen=True):
    """A bit field, which gets a method to read it and one to write it."""

    getter: str
    setter: str
    type: Scalar
    shift: int
    width: int

    @property
    def mask(self) -> int:
        return ((1 << self.width) - 1) << self.shift


class Field(Struct, frozen=True):
    name: str
    type: "Type"
    offset: int
    note: str = ""
    default: int | float | None = None
    padding: bool = False
    holds: Holds = ""
    bits: tuple[Bits, ...] = ()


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


Type = Scalar | Array | Mapped | HostStruct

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


class Texts(Struct, frozen=True):
    """An array of strings."""

    name: str
    values: tuple[str, ...]


class FeatureFunctions(Struct, frozen=True):
    """What sets and tests these members of Vulkan's feature structs, in a language that can."""

    features: tuple[str, ...]


class Element(Struct, frozen=True):
    """A name for the element type of a runtime array."""

    name: str
    type: Type
    offset: int
    """Where the array starts."""
    note: str
    holds: Holds


class StructAlias(Struct, frozen=True):
    name: str
    definition: Path


class Row(Struct, frozen=True):
    """The type of a table's rows. All sets use the same ones."""

    name: str
    columns: tuple[tuple[str, Scalar], ...]


class Table(Struct, frozen=True):
    name: str
    row: Row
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
    | Element
    | Constant
    | Texts
    | FeatureFunctions
    | Table
    | Namespace
    | NamespaceAlias
)
