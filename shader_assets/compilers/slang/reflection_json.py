"""The parts of Slang's reflection JSON that are read."""

from collections.abc import Iterator
from itertools import product

import msgspec
from msgspec import Struct

from shader_assets.errors import ShaderError


class _Node(Struct, frozen=True, rename="camel"):
    pass


class Binding(_Node, frozen=True):
    kind: str = ""
    index: int = 0
    space: int = 0
    offset: int = 0
    size: int | str = 0
    used: int | bool = True


class Size(_Node, frozen=True):
    kind: str
    value: int | str


class Type(_Node, frozen=True):
    kind: str = ""
    scalar_type: str = ""
    element_type: "Type | None" = None
    element_count: int | str = 0
    row_count: int = 0
    column_count: int = 0
    fields: "tuple[Variable, ...]" = ()
    base_shape: str = ""
    access: str = "read"
    array: bool = False
    multisample: bool = False
    combined: bool = False
    element_var_layout: "Variable | None" = None
    sizes: tuple[Size, ...] = ()


class Variable(_Node, frozen=True):
    name: str = ""
    type: Type = Type()
    binding: Binding = Binding()
    bindings: tuple[Binding, ...] = ()
    """In place of `binding`, for a variable that takes several kinds of slot."""
    semantic_name: str = ""
    semantic_index: int = 0

    def bound_as(self, kind: str) -> Binding | None:
        return next((each for each in (self.binding, *self.bindings) if each.kind == kind), None)


class EntryPoint(_Node, frozen=True):
    name: str
    stage: str
    parameters: tuple[Variable, ...] = ()
    result: Variable | None = None
    bindings: tuple[Variable, ...] = ()


class Reflection(_Node, frozen=True):
    entry_points: tuple[EntryPoint, ...]
    parameters: tuple[Variable, ...] = ()


def decode(data: bytes) -> Reflection:
    for key in (b"stage", b"result"):  # Slang 2024 writes these two with a colon inside the quotes.
        data = data.replace(b'"%s:"' % key, b'"%s"' % key)
    try:
        return msgspec.json.decode(data, type=Reflection)
    except msgspec.DecodeError as error:
        raise ShaderError(f"cannot read Slang's reflection: {error}") from None


class Varying(Struct, frozen=True):
    """An input or output that is no struct and has a location."""

    direction: str
    name: str
    """Of its variable in the module."""
    location: int
    variable: Variable

    @property
    def semantic(self) -> str:
        name = self.variable.semantic_name
        return name and f"{name}{self.variable.semantic_index}"


def varyings(report: Reflection) -> list[Varying]:
    """Of the first entry point, parameters first."""
    found: list[Varying] = []
    for entry in report.entry_points[:1]:
        named = [(each.name, each) for each in entry.parameters]
        named += [(f"entryPointParam_{entry.name}", entry.result)] if entry.result else []
        for direction, (name, variable) in product(("input", "output"), named):
            found += _leaves(direction, name, variable, 0)
    return found


def _leaves(direction: str, name: str, variable: Variable, start: int) -> Iterator[Varying]:
    if binding := variable.bound_as(f"varying{direction.title()}"):
        # An array, a patch or a stream of structs is flattened like one of them.
        kind = variable.type
        while kind.element_type and not kind.fields:
            kind = kind.element_type
        if not kind.fields:
            yield Varying(direction, name, start + binding.index, variable)
        for field in kind.fields:
            yield from _leaves(direction, f"{name}.{field.name}", field, start + binding.index)
