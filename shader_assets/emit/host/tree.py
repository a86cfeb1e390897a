"""Declarations that any host language can print. Every name in them is a finished identifier."""

from msgspec import Struct

Value = bool | int | float | str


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


class Field(Struct, frozen=True):
    name: str
    type: "Type"
    offset: int
    note: str = ""
    default: int | float | None = None
    padding: bool = False


class HostStruct(Struct, frozen=True, cache_hash=True):
    """A struct whose fields cover every byte, so the compiler adds no padding of its own."""

    name: str
    fields: tuple[Field, ...]
    size: int
    alignment: int

    @property
    def packed(self) -> bool:
        return any(field.type.alignment > self.alignment for field in self.fields)


Type = Scalar | Array | HostStruct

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


class TypeAlias(Struct, frozen=True):
    name: str
    type: Type
    note: str = ""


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


Item = HostStruct | Constant | TypeAlias | Table | Namespace | NamespaceAlias

MAP_ENTRY = Row("SpecializationMapEntry", (("id", U32), ("offset", U32), ("size", SIZE)))
BINDING = Row(
    "DescriptorSetLayoutBinding",
    (("binding", U32), ("descriptor_type", U32), ("count", U32), ("stage_flags", U32), ("unbounded", BOOL)),
)
PUSH_RANGE = Row("PushConstantRange", (("stage_flags", U32), ("offset", U32), ("size", U32)))
SLOT = Row(
    "Slot",
    (
        *((name, TEXT) for name in ("name", "role", "kind", "symbol")),
        *((name, I64) for name in ("set", "binding", "slot", "count", "space")),
        *((name, I64) for name in ("sampler_set", "sampler_binding")),
    ),
)
ROWS = (MAP_ENTRY, BINDING, PUSH_RANGE, SLOT)
