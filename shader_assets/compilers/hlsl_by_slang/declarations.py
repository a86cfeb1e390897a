"""The model of what HLSL declares outside function bodies, as the scanner finds it.

An expression is a tuple of tokens.
"""

import math
import re
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from shader_assets.source.integers import value_of

Expression = tuple[str, ...]

ORDERS = ("row_major", "column_major")
OWN = "shader_assets_"
"""The prefix of the names that replace the source's."""
PACK_MATRIX = f"{OWN}pragma_pack_matrix_"
"""With one of `ORDERS` after it, this is the token that stands for a `#pragma pack_matrix`."""

_NUMERIC = re.compile(
    r"(bool|u?int|dword|half|float|double|min1[026](?:float|u?int)|(?:u?int|float)(?:8|16|32|64)_t)"
    r"(?:([1-4])(?:x([1-4]))?)?"
)
_RESOURCE = re.compile(
    r"(RW|RasterizerOrdered|Append|Consume|Feedback)?"
    r"(Texture([123]D|Cube)(MS)?(Array)?|(Structured|ByteAddress|Constant|Texture)?Buffer)"
    r"|Sampler(Comparison)?State|Sampler([123]D|Cube)\w*|SubpassInput(MS)?|RaytracingAccelerationStructure"
    r"|sampler"
)


class Refusal(Exception):
    """An error for a construct that Slang cannot be made to compile with DXC's meaning."""

    def __init__(self, construct: str, position: int | None = None) -> None:
        """Takes the construct as the message is to name it, and the index of its token, if known."""
        super().__init__(construct)
        self.construct, self.position = construct, position


class Type(Struct, frozen=True):
    """An HLSL type, with its typedefs resolved."""

    name: str
    """For a scalar, vector or matrix, this is the scalar's name."""
    shape: tuple[int, ...] = ()
    """A vector's length, or a matrix's rows and columns."""
    order: str | None = None
    """`row_major` or `column_major`, if a keyword or a pragma says."""
    lengths: tuple[Expression, ...] = ()
    """Its array lengths, outermost first."""
    element: "Type | None" = None
    """The first template argument."""
    record: "Record | None" = None
    enum: str = ""
    """If it is an enum, its qualified name. `name` is then that of the underlying type."""
    is_anonymous: bool = False
    """Whether it is a struct that has no name of its own in the source."""

    @property
    def is_numeric(self) -> bool:
        """Whether it is a scalar, a vector or a matrix, or an array of one of those."""
        return self.record is None and bool(_NUMERIC.fullmatch(self.name))

    @property
    def is_resource(self) -> bool:
        """Whether it is a buffer, texture, sampler or other type that takes a binding, or an array of one."""
        return self.name in ("cbuffer", "tbuffer") if self.record else bool(_RESOURCE.fullmatch(self.name))

    def records(self) -> Iterator["Record"]:
        """Yields every struct that the type is or holds, at any depth and also as a template argument."""
        if self.element:
            yield from self.element.records()
        if self.record:
            yield self.record
            for member in self.record.members:
                yield from member.type.records()


@lru_cache(maxsize=4096)
def type_named(name: str) -> Type:
    """Returns the built-in type with this name: `float3x4` gives the scalar `float` with the shape (3, 4)."""
    if match := _NUMERIC.fullmatch(name):
        return Type(match[1], tuple(int(length) for length in match.groups()[1:] if length))
    return Type(name)


class Attribute(Struct, frozen=True):
    """An attribute in square brackets, such as `[[vk::binding(0, 1)]]`."""

    spelling: str
    """The last part of its name, as it was written."""
    position: int
    arguments: tuple[Expression, ...]

    @property
    def text(self) -> str:
        """Its argument without the quotes, if that is a string."""
        return "".join(token.strip('"') for argument in self.arguments for token in argument)


class Variable(Struct, frozen=True):
    """A global, a member, a parameter or a function's result. `position` is the index of its name's token."""

    name: str
    position: int
    type: Type
    modifiers: frozenset[str] = frozenset()
    attributes: dict[str, Attribute] = {}
    """By name in lower case, such as `vk::binding`."""
    semantic: str | None = None
    register: tuple[str, ...] = ()
    """The arguments of `register`, in lower case."""
    packoffset: Expression = ()
    bits: Expression = ()
    """Its width, if it is a bit field."""
    is_base: bool = False
    """Whether it is the base of a derived struct."""
    type_word: str = ""
    """The last word of its type, as it was written."""
    has_default: bool = False
    start: int = 0
    """In an `Initializer`, the index of its declaration's first token."""


class Record(Struct, eq=False):
    """The members of a struct or of a cbuffer. A base struct is a first member with the name `base`."""

    members: list[Variable]
    scope: str = ""
    """The start of the qualified names of a struct's members and methods, such as `fx.Light.`."""


class Function(Struct, frozen=True):
    """A function's definition or prototype."""

    result: Variable
    """With the function's name and attributes."""
    parameters: tuple[Variable, ...]
    scopes: tuple[str, ...] = ()
    """The scopes around it from the outside in, each as the start of its names."""
    body: int | None = None
    """The index of the token that opens its body."""
    start: int = 0
    """The index of its first token, which may be an attribute's."""


class Initializer(Struct, frozen=True):
    """An expression in a declaration: a variable's or an enumerator's value, a default or an array length.

    An enumerator has the modifier `enum`, and also `fixed` if its values do not decide its enum's type. Its
    expression is empty if it states no value.
    """

    start: int
    end: int
    scopes: tuple[str, ...]
    variable: Variable | None
    """What it gives a value to. An array length has None."""
    length: Expression = ()
    """An array length as `Type.lengths` has it."""


class Declarations(Struct):
    """All that a preprocessed HLSL source declares.

    Names are as Slang spells them in a module: all but a variable's have their namespaces, with dots.
    """

    globals: list[Variable] = []
    """The global variables that the host supplies, in order."""
    functions: dict[str, list[Function]] = {}
    """Those that have a body."""
    prototypes: dict[str, list[Function]] = {}
    variables: dict[str, Variable] = {}
    """All variables, members and enumerators, by qualified name."""
    initializers: list[Initializer] = []
    """In the source's order."""
    types: dict[str, Type] = {}
    constants: dict[str, int | None] = {}
    attributes: list[tuple[str, Attribute]] = []
    """Every attribute in the source, each after its name in lower case."""

    def number(self, expression: Expression, position: int | None) -> int:
        """Returns the value of a constant integer expression.

        Raises Refusal at the token `position` if it has none.
        """
        if (value := value_of(expression, self.constants)) is None:
            raise Refusal(f"`{' '.join(expression)}`, where a plain whole number is needed,", position)
        return value

    def element_count(self, variable: Variable) -> int:
        """Returns the product of all of a variable's array lengths, which is 1 if it is no array."""
        return math.prod(self.number(length, variable.position) for length in variable.type.lengths)

    def argument(self, variable: Variable, attribute: str, index: int = 0) -> int | None:
        """Returns the integer at `index` among a variable's attribute's arguments, if there is one."""
        found = variable.attributes.get(attribute)
        if found is None or index >= len(found.arguments):
            return None
        return self.number(found.arguments[index], found.position)
