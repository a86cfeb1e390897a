"""Applies the `host_types` setting: puts the host's own vector and matrix types into finished structs.

A type is used only where it changes no size and no offset.
"""

from collections.abc import Iterator, Sequence
from math import gcd

from msgspec.structs import replace

from shader_assets.outputs.host import tree
from shader_assets.outputs.host.tree import Array, ElementAlias, HostStruct, Namespace, Path, Scalar, Type
from shader_assets.project.model import HostType


def with_host_types(
    namespaces: Sequence[Namespace], types: Sequence[HostType]
) -> tuple[list[Namespace], list[HostType]]:
    """Replaces plain arrays by the host's own `types`, such as `glm::vec3`, wherever no byte moves.

    Returns the changed namespaces, and those of `types` that they use.
    """
    by_shape, allowed = {(host.shape, host.size): host for host in types}, _allowed_alignments(namespaces)
    used: set[HostType] = set()
    declared = (pair for namespace in namespaces for pair in _declarations(namespace, ()))
    aliases = {
        (*here, item.name): item.definition for here, item in declared if isinstance(item, tree.StructAlias)
    }

    def map_type(type: Type, array_kind: tree.ArrayKind, offset: int) -> Type:
        """Returns `type` or its elements as a host type whose alignment divides `offset`, if one fits."""
        if not (array_kind and isinstance(type, Array | HostStruct)):
            return type
        host = by_shape.get((_shape(type, array_kind), type.size))
        if host and offset % host.alignment == 0:
            used.add(host)
            return tree.MappedType(host.name, type.size, type.alignment)
        if isinstance(type, Array):
            return Array(map_type(type.element, array_kind, offset), type.length)
        return type

    def map_item(here: Path, item: HostStruct | ElementAlias) -> tree.Item:
        """Returns a struct or element alias of the namespace `here`, with host types wherever they fit."""
        if isinstance(item, ElementAlias):
            return replace(item, type=map_type(item.type, item.array_kind, item.offset))
        fields = []
        for field in item.fields:
            limit = gcd(allowed[(*here, item.name)], field.offset)
            if field.setter and field.setter.padded:  # All the elements of its array must get one type.
                padded = (*here, field.setter.padded)
                limit = gcd(limit, allowed[aliases.get(padded, padded)])
            fields.append(replace(field, type=map_type(field.type, field.array_kind, limit)))
        return replace(item, fields=tuple(fields))

    mapped = [tree.replace_types(namespace, map_item) for namespace in namespaces]
    return mapped, [host for host in types if host in used]


def _declarations(namespace: Namespace, outer: Path) -> Iterator[tuple[Path, tree.Item]]:
    """Yields (the path of its namespace, the declaration) for each declaration at any depth of `namespace`.

    `outer` is the path that leads to `namespace`.
    """
    here = (*outer, namespace.name)
    for item in namespace.items:
        if isinstance(item, Namespace):
            yield from _declarations(item, here)
        else:
            yield here, item


def _allowed_alignments(namespaces: Sequence[Namespace]) -> dict[Path, int]:
    """Returns, by each struct's path, the number that the struct's alignment must divide.

    A host type can raise the alignment of its struct. Any other alignment would change a size or an offset,
    in the struct itself or in one that contains it. A number of 0 allows any alignment.
    """
    allowed: dict[Path, int] = {}

    def limit(path: Path, *numbers: int) -> int:
        """Makes the alignment of the struct at `path` divide `numbers` too, and returns its new limit."""
        allowed[path] = gcd(allowed.get(path, 0), *numbers)
        return allowed[path]

    def limit_by_offset(here: Path, type: Type, offset: int) -> None:
        """Makes the alignment of a struct, or of an array's element struct, divide its `offset`.

        `here` is the path of the namespace that declares the struct. Other types are left alone.
        """
        while isinstance(type, Array):
            type = type.element
        if isinstance(type, HostStruct):
            limit((*here, type.name), offset)

    # Backwards, every use of a struct comes before its declaration.
    for here, item in reversed([pair for namespace in namespaces for pair in _declarations(namespace, ())]):
        if isinstance(item, tree.StructAlias):
            limit(item.definition, allowed.get((*here, item.name), 0))
        elif isinstance(item, ElementAlias):
            limit_by_offset(here, item.type, item.offset)
        elif isinstance(item, HostStruct):
            own = limit((*here, item.name), item.alignment if item.packed else item.size)
            for field in item.fields:
                limit_by_offset(here, field.type, gcd(own, field.offset))
    return allowed


def _shape(type: Type, array_kind: tree.ArrayKind) -> str:
    """Returns the vector or matrix shape of `type`, such as `float32x3` or `float32x4x4`.

    The result is empty for a type that is neither one vector nor one matrix.
    """
    array = _unpadded(type)
    if not isinstance(array, Array):
        return ""
    if isinstance(array.element, Scalar):
        return f"{array.element.kind}{array.element.bits}x{array.length}"
    column, holds_columns = _unpadded(array.element), array_kind == "matrices" and array is type
    if holds_columns and isinstance(column, Array) and isinstance(column.element, Scalar):
        return f"{column.element.kind}{column.element.bits}x{array.length}x{column.length}"
    return ""


def _unpadded(type: Type) -> Type:
    """Returns the value inside a struct that pads an array element to its stride, or else `type` itself.

    Those are the only structs that occur among vectors and matrices.
    """
    return type.fields[0].type if isinstance(type, HostStruct) else type
