"""Puts the host's own vector and matrix types into finished structs, where that moves no byte."""

from collections.abc import Iterator, Sequence
from math import gcd

from msgspec.structs import replace

from shader_assets.outputs.host.tree import (
    Array,
    Element,
    Holds,
    HostStruct,
    Item,
    Mapped,
    Namespace,
    Path,
    Scalar,
    StructAlias,
    Type,
)
from shader_assets.project.model import HostType


def with_host_types(
    spaces: Sequence[Namespace], types: Sequence[HostType]
) -> tuple[list[Namespace], list[HostType]]:
    """Also gives the types that were used."""
    mapper = _Mapper(types, _allowed_alignments(spaces))
    return [mapper.namespace(space, ()) for space in spaces], [each for each in types if each in mapper.used]


def _declarations(space: Namespace, outer: Path) -> Iterator[tuple[Path, Item]]:
    """Each item, with the path of its namespace."""
    here = (*outer, space.name)
    for item in space.items:
        if isinstance(item, Namespace):
            yield from _declarations(item, here)
        else:
            yield here, item


def _allowed_alignments(spaces: Sequence[Namespace]) -> dict[Path, int]:
    """The number that each struct's alignment must divide if no size or offset in the set is to change."""
    allowed: dict[Path, int] = {}

    def limit(path: Path, *numbers: int) -> int:
        allowed[path] = gcd(allowed.get(path, 0), *numbers)
        return allowed[path]

    def place(here: Path, type: Type, offset: int) -> None:
        while isinstance(type, Array):
            type = type.element
        if isinstance(type, HostStruct):
            limit((*here, type.name), offset)

    # Backwards, every use of a struct comes before its declaration.
    for here, item in reversed([each for space in spaces for each in _declarations(space, ())]):
        if isinstance(item, StructAlias):
            limit(item.definition, allowed.get((*here, item.name), 0))
        elif isinstance(item, Element):
            place(here, item.type, item.offset)
        elif isinstance(item, HostStruct):
            own = limit((*here, item.name), item.alignment if item.packed else item.size)
            for field in item.fields:
                place(here, field.type, gcd(own, field.offset))
    return allowed


class _Mapper:
    def __init__(self, types: Sequence[HostType], allowed: dict[Path, int]) -> None:
        self._types = {(each.shape, each.size): each for each in types}
        self._allowed = allowed
        self.used: set[HostType] = set()

    def namespace(self, space: Namespace, outer: Path) -> Namespace:
        here = (*outer, space.name)
        return Namespace(space.name, tuple(self._item(item, here) for item in space.items))

    def _item(self, item: Item, here: Path) -> Item:
        if isinstance(item, Namespace):
            return self.namespace(item, here)
        if isinstance(item, Element):
            return replace(item, type=self._type(item.type, item.holds, item.offset))
        if isinstance(item, HostStruct):
            allowed = self._allowed[(*here, item.name)]
            fields = (
                replace(f, type=self._type(f.type, f.holds, gcd(allowed, f.offset))) for f in item.fields
            )
            return replace(item, fields=tuple(fields))
        return item

    def _type(self, type: Type, holds: Holds, offset: int) -> Type:
        if not (holds and isinstance(type, Array | HostStruct)):
            return type
        host = self._types.get((_shape(type, holds), type.size))
        if host and offset % host.alignment == 0:
            self.used.add(host)
            return Mapped(host, type)
        if isinstance(type, Array):
            return Array(self._type(type.element, holds, offset), type.length)
        return type


def _shape(type: Type, holds: Holds) -> str:
    """As `HostType.shape`. Empty for a type that is neither one vector nor one matrix."""
    array = _unpadded(type)
    if not isinstance(array, Array):
        return ""
    if isinstance(array.element, Scalar):
        return f"{array.element.kind}{array.element.bits}x{array.length}"
    column = _unpadded(array.element)
    if (
        holds == "matrices"
        and array is type
        and isinstance(column, Array)
        and isinstance(column.element, Scalar)
    ):
        return f"{column.element.kind}{column.element.bits}x{array.length}x{column.length}"
    return ""


def _unpadded(type: Type) -> Type:
    """The only structs among vectors and matrices are those that pad an element to its stride."""
    return type.fields[0].type if isinstance(type, HostStruct) else type
