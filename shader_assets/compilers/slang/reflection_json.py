"""Decodes the parts of Slang's reflection JSON that are needed, and lists an entry point's varyings."""

import re
from collections.abc import Iterator
from itertools import product

import msgspec
from msgspec import Struct

from shader_assets.errors import ShaderError


class _Node(Struct, frozen=True, rename="camel"):
    """An object of the JSON, whose keys are in camel case."""


class Binding(_Node, frozen=True):
    """Where Slang has placed a variable, for one kind of slot such as `uniform` or `varyingInput`."""

    kind: str = ""
    index: int = 0
    space: int = 0
    offset: int = 0
    size: int | str = 0
    used: int | bool = True


class Size(_Node, frozen=True):
    """How much of one kind of slot a type takes. For the kind `uniform` that is bytes."""

    kind: str
    value: int | str


class Type(_Node, frozen=True):
    """A scalar, vector, matrix, array, struct or resource type. `kind` says which fields apply."""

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
    name: str = ""
    """A struct's, without its namespaces."""
    result_type: "Type | None" = None
    """The elements of a structured buffer, or the texels of an image."""


class Variable(_Node, frozen=True):
    """A global, a parameter, a struct's field or a function's result, with its type and binding."""

    name: str = ""
    type: Type = Type()
    binding: Binding = Binding()
    bindings: tuple[Binding, ...] = ()
    """In place of `binding`, for a variable that takes several kinds of slot."""
    semantic_name: str = ""
    semantic_index: int = 0

    def bound_as(self, kind: str) -> Binding | None:
        """Returns the variable's binding of one kind, such as `varyingInput`, or None if it has none."""
        return next((binding for binding in (self.binding, *self.bindings) if binding.kind == kind), None)


class EntryPoint(_Node, frozen=True):
    """An entry point with its parameters and result. `bindings` says which globals it uses."""

    name: str
    stage: str = ""
    """Slang leaves out that of a ray tracing shader."""
    parameters: tuple[Variable, ...] = ()
    result: Variable | None = None
    bindings: tuple[Variable, ...] = ()


class Reflection(_Node, frozen=True):
    """A whole reflection document. `parameters` are the global shader parameters."""

    entry_points: tuple[EntryPoint, ...] = ()
    parameters: tuple[Variable, ...] = ()


def without_octal_escapes(text: bytes) -> bytes:
    """Returns Slang's JSON or HLSL with the bytes outside ASCII that it writes as `\\303` in its strings."""
    return re.sub(rb"\\(?:([23][0-7]{2})|.)", lambda m: bytes([int(m[1], 8)]) if m[1] else m[0], text)


def decode(data: bytes) -> Reflection:
    """Parses Slang's reflection JSON. Raises ShaderError if it is malformed."""
    for key in (b"stage", b"result"):  # Slang 2024 writes these two with a colon inside the quotes.
        data = data.replace(b'"%s:"' % key, b'"%s"' % key)
    try:
        return msgspec.json.decode(without_octal_escapes(data), type=Reflection)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ShaderError(f"cannot read Slang's reflection: {error}") from None


class Varying(Struct, frozen=True):
    """A stage's input or output that has a location. A struct counts as one of these for each field."""

    direction: str
    """`input` or `output`."""
    name: str
    """The name of its variable in the SPIR-V module, such as `vertex.uv`."""
    location: int
    variable: Variable

    @property
    def semantic(self) -> str:
        """The HLSL semantic with its index, such as `TEXCOORD0`. It is empty if there is none."""
        name = self.variable.semantic_name
        return name and f"{name}{self.variable.semantic_index}"


def varyings(report: Reflection) -> list[Varying]:
    """Returns the inputs and outputs of the first entry point: its parameters', and then its result's."""
    found: list[Varying] = []
    for entry in report.entry_points[:1]:
        named = [(parameter.name, parameter) for parameter in entry.parameters]
        named += [(f"entryPointParam_{entry.name}", entry.result)] if entry.result else []
        for direction, (name, variable) in product(("input", "output"), named):
            found += _flatten(direction, name, variable, 0)
    return found


def _flatten(direction: str, name: str, variable: Variable, start: int) -> Iterator[Varying]:
    """Yields the varyings that `variable` has in one direction: itself, or for a struct its fields'.

    `start` is the location of the struct around it, from which its own location counts.
    """
    if binding := variable.bound_as(f"varying{direction.title()}"):
        # An array, a patch or a stream of structs is flattened like one of them.
        kind = variable.type
        while kind.element_type and not kind.fields:
            kind = kind.element_type
        if not kind.fields:
            yield Varying(direction, name, start + binding.index, variable)
        for field in kind.fields:
            yield from _flatten(direction, f"{name}.{field.name}", field, start + binding.index)
