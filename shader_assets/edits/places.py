"""Finds the variable, constant, function, type or member that a user names in a pass's parameters.

Such a thing is called a place here. "Naming things" in docs/reference/edits.md lists the forms of a name.
"""

import re
from collections.abc import Iterator

from msgspec import Struct

from shader_assets.errors import ShaderError
from shader_assets.spirv.enums import Op
from shader_assets.spirv.index import Index

_SLOT = re.compile(r"(\d+)\.(\d+)")


class Place(Struct, frozen=True):
    """Something in a module that can be named and decorated: a result id, or a member of a struct type."""

    id: int
    member: int | None = None
    """The member's index, if the place is a member of the struct type `id`."""


def find_one(index: Index, path: str) -> Place | None:
    """Returns the one thing in the module that `path` names, as `find` reads it, or None if there is none.

    Raises ShaderError if it names several.
    """
    found = find(index, path)
    if len(found) > 1:
        ids = ", ".join(f"%{place.id}" for place in found)
        raise ShaderError(
            f"`{path}` names more than one thing ({ids}); use a variable, `set.binding` or an id"
        )
    return found[0] if found else None


def find(index: Index, path: str) -> list[Place]:
    """Returns everything in the module that a user's `path` names, such as `scene.sun.color` or `1.4`.

    A path starts with a name, `set.binding` or `%id`. Then come any `.member`, `.parameter` or `.N`. Names
    may contain dots themselves, as DXC's do, so the longest name that fits is taken.
    """
    parts = path.split(".")
    for count in range(len(parts), 0, -1):
        for roots in _roots(index, ".".join(parts[:count])):
            found = [place for root in roots for place in _descend(index, root, parts[count:])]
            if found:
                return list(dict.fromkeys(found))
    return []


def type_at(index: Index, place: Place) -> int:
    """Returns the id of the type of a variable, constant, function or member. A type gives its own id."""
    definition = index.definitions[place.id]
    if place.member is not None:
        return definition.words[1 + place.member]
    return definition.type_id or place.id


def functions_named(index: Index, name: str) -> list[int]:
    """Returns the ids of the functions that `name` fits, as debug name, plain name, export name or `%id`."""
    return [
        function
        for function in index.functions
        if name
        in (index.names.get(function), index.label(function), index.exports.get(function), f"%{function}")
    ]


def _roots(index: Index, name: str) -> Iterator[list[Place]]:
    """Yields lists of what the first part of a user's path may name, one list for each kind, likeliest first.

    The kinds are an id, a set and binding, variables and constants, functions, blocks, members of blocks
    without an instance name, and types.
    """
    if name[:1] == "%" and name[1:].isdecimal():
        yield [Place(int(name[1:]))] if int(name[1:]) in index.definitions else []
        return
    variables = [i for i in index.module.globals if i.op == Op.Variable]
    if slot := _SLOT.fullmatch(name):
        yield [Place(v.words[1]) for v in variables if index.slot(v.words[1]) == (int(slot[1]), int(slot[2]))]
    named = [i for i in index.module.globals if name and index.names.get(i.result_id or 0) == name]
    yield [Place(i.words[1]) for i in named if i.type_id]
    yield [Place(function) for function in functions_named(index, name)]
    blocks = [(v.words[1], index.element(v.words[0]).words[0]) for v in variables]
    blocks = [(variable, block) for variable, block in blocks if index.is_block(block)]
    # In GLSL a block without an instance name goes by the block's name, and its members by their own.
    yield [Place(variable) for variable, block in blocks if name and index.names.get(block) == name]
    anonymous = {block for variable, block in blocks if not index.names.get(variable)}
    yield [
        Place(*key) for key, member in index.member_names.items() if member == name and key[0] in anonymous
    ]
    yield [Place(i.words[0]) for i in named if not i.type_id]


def _descend(index: Index, place: Place, parts: list[str]) -> list[Place]:
    """Returns what the remaining `parts` of a user's path name inside `place`.

    A part is a struct's member or a function's parameter, by name or index, or a function's local by name.
    """
    if not parts:
        return [place]
    if function := index.functions.get(place.id):
        parameters = [parameter.words[1] for parameter in function.parameters]
        results = [result for i in function.instructions[1:] if (result := i.result_id)]
        if parts[0].isdecimal():
            inner, rest = parameters[int(parts[0]) : int(parts[0]) + 1], parts[1:]
        elif inner := [result for result in results if index.names.get(result) == ".".join(parts)]:
            rest = []
        else:
            inner, rest = [result for result in results if index.names.get(result) == parts[0]], parts[1:]
        return [found for result in inner for found in _descend(index, Place(result), rest)]
    struct = index.element(type_at(index, place))
    members = range(len(struct.words) - 1) if struct.op == Op.TypeStruct else ()
    return [
        found
        for member in members
        if parts[0] in (str(member), index.member_names.get((struct.words[0], member)))
        for found in _descend(index, Place(struct.words[0], member), parts[1:])
    ]
