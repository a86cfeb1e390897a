"""Finds the variable, constant, function, type or member that a user names in a pass's parameters.

Such a thing is called a place here. "Naming things" in docs/reference/edits.md lists the forms of a name.
"""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache

from msgspec import Struct

from shader_assets.base.grouping import grouped
from shader_assets.errors import ShaderError
from shader_assets.spirv.enums import Op
from shader_assets.spirv.index import Index
from shader_assets.spirv.module import Instruction

_SLOT = re.compile(r"(\d+)\.(\d+)")
_INDEX = re.compile(r"0|[1-9][0-9]{0,8}")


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
    return _tables(index).functions.get(name, [])


def forget_slots(index: Index) -> None:
    """Has `set.binding` be looked up afresh, after a set or a binding has changed in the index's module."""
    vars(_tables(index)).pop("slots", None)


class _Tables:
    """The things that a path may start with, by name, so that no path needs a search of the module."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._variables = [i for i in index.module.globals if i.op == Op.Variable]

    @cached_property
    def functions(self) -> dict[str | None, list[int]]:
        """The ids of the functions, under each name that they go by."""
        index, found = self._index, dict[str | None, list[int]]()
        for function in index.functions:
            for name in {
                index.names.get(function),
                index.label(function),
                index.exports.get(function),
                f"%{function}",
            }:
                found.setdefault(name, []).append(function)
        return found

    @cached_property
    def slots(self) -> dict[tuple[int, int] | None, list[Instruction]]:
        """The global variables, by set and binding."""
        return grouped(self._variables, lambda variable: self._index.slot(variable.words[1]))

    @cached_property
    def globals(self) -> dict[str | None, list[Instruction]]:
        """The types, constants and global variables, by name."""
        return grouped(self._index.module.globals, lambda i: self._index.names.get(i.result_id or 0) or None)

    @cached_property
    def _block_types(self) -> dict[int, int]:
        """The struct type of each variable that is a block, by the variable's id."""
        types = {v.words[1]: self._index.element(v.words[0]).words[0] for v in self._variables}
        return {variable: block for variable, block in types.items() if self._index.is_block(block)}

    @cached_property
    def blocks(self) -> dict[str | None, list[int]]:
        """The ids of the variables that are blocks, by the name of the block."""
        return grouped(
            self._block_types, lambda variable: self._index.names.get(self._block_types[variable]) or None
        )

    @cached_property
    def members(self) -> dict[tuple[int, str], list[tuple[int, int]]]:
        """The struct and index of each member that has a name, by its struct and that name."""
        names = self._index.member_names
        return grouped(names, lambda key: (key[0], names[key]))

    @cached_property
    def bare_members(self) -> dict[str, list[tuple[int, int]]]:
        """The struct and index of each member of a block that has no instance name, by the member's name."""
        names, members = self._index.names, self._index.member_names
        anonymous = {block for variable, block in self._block_types.items() if not names.get(variable)}
        return grouped((key for key in members if key[0] in anonymous), members.__getitem__)


# A pass looks up all its paths in one index.
_tables = lru_cache(maxsize=1)(_Tables)


def _roots(index: Index, name: str) -> Iterator[list[Place]]:
    """Yields lists of what the first part of a user's path may name, one list for each kind, likeliest first.

    The kinds are an id, a set and binding, variables and constants, functions, blocks, members of blocks
    without an instance name, and types.
    """
    if name[:1] == "%" and name[1:].isdecimal():
        yield [Place(int(name[1:]))] if int(name[1:]) in index.definitions else []
        return
    tables = _tables(index)
    if slot := _SLOT.fullmatch(name):
        yield [Place(variable.words[1]) for variable in tables.slots.get((int(slot[1]), int(slot[2])), ())]
    named = tables.globals.get(name, ())
    yield [Place(i.words[1]) for i in named if i.type_id]
    yield [Place(function) for function in functions_named(index, name)]
    # In GLSL a block without an instance name goes by the block's name, and its members by their own.
    yield [Place(variable) for variable in tables.blocks.get(name, ())]
    yield [Place(*key) for key in tables.bare_members.get(name, ())]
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
    named = {member for _, member in _tables(index).members.get((struct.words[0], parts[0]), ())}
    numbered = {int(parts[0])} if _INDEX.fullmatch(parts[0]) else set()
    return [
        found
        for member in sorted(named | numbered)
        if member in members
        for found in _descend(index, Place(struct.words[0], member), parts[1:])
    ]
