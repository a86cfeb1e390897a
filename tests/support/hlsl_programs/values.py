"""HLSL expressions with bounds on their values, and the operations that keep them defined and exact.

Integers wrap, so only a divisor or an index needs a bound. A float is always a small multiple of a power of
two, so that no sum or product is rounded, in whichever order a compiler computes it.
"""

import math
from typing import NamedTuple

LITERAL_INT, LITERAL_FLOAT = "literal int", "literal float"
INTEGERS = {
    "bool": (0, 1),
    LITERAL_INT: (-(2**63), 2**63 - 1),
    "int16_t": (-(2**15), 2**15 - 1),
    "uint16_t": (0, 2**16 - 1),
    "int": (-(2**31), 2**31 - 1),
    "uint": (0, 2**32 - 1),
    "int64_t": (-(2**63), 2**63 - 1),
    "uint64_t": (0, 2**64 - 1),
}
"""The range of each integer type. An operator converts its operands to the later of their types."""
FLOATS = {LITERAL_FLOAT: 22, "half": 10, "float": 22, "double": 22}
"""The binary digits that a float of each type may use."""
_RANKS = [*INTEGERS, *FLOATS]

INPUTS = {
    "int": (0, 1, -1, 2, 3, -7, 5, 33, -100, 65537, -16777217, 2**31 - 1, -(2**31)),
    "uint": (0, 1, 2, 3, 7, 12, 33, 255, 65536, 2**31, 0xDEADBEEF, 2**32 - 1),
    "float": (0, 1, -1, 0.5, 1.5, 2.5, -2.5, -0.75, 4, 7.25, -12, 3),
    "int64_t": (0, 1, -1, 5, -9, 2**31, 2**32 + 3, -(2**40) - 1, 2**63 - 1),
    "uint64_t": (0, 1, 6, 35, 2**32, 2**63 + 5, 2**64 - 1),
    "double": (0, 1, -1.5, 0.25, 2.5, -6),
}
"""The contents of the input buffer of each type."""

_LEVELS = [",", "=", "?", "||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %", "unary"]
PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators.split()}
UNARY, PRIMARY = PRECEDENCE["unary"], len(_LEVELS)


class Value(NamedTuple):
    """An expression, its type, and the bounds of each of its components.

    In an f-string it gives its text between the marks that the reducer reads.
    """

    text: str
    scalar: str
    shape: tuple[int, ...]
    low: float
    high: float
    fraction: int = 0
    """The binary digits after the point."""
    precedence: int = PRIMARY

    def __format__(self, _):
        return f"«{self[1:]!r}¦{self.text}»"

    @property
    def is_float(self):
        return self.scalar in FLOATS

    @property
    def magnitude(self):
        return max(-self.low, self.high)

    def fits(self, scalar):
        """Returns whether the float type `scalar` holds every value exactly."""
        return self.magnitude * 2**self.fraction <= 2 ** FLOATS[scalar]


def optional(text, name=""):
    """Marks text that the reducer may remove. If it declares `name`, only once nothing else uses that."""
    return f"«{name!r}¦{text}»"


def type_name(scalar, shape):
    """Returns the name of a scalar, vector or matrix type, such as `float2x3`."""
    return scalar + "x".join(map(str, shape))


def stored(text, scalar, shape=()):
    """Returns the value of a variable or a function's result: any integer, or a float that is `storable`."""
    return Value(text, scalar, shape, *INTEGERS.get(scalar, (-32, 32, 2)))


def computed(text, scalar, shape, bounds, fraction=0, precedence=PRIMARY):
    """Returns a value between the least and the greatest of `bounds`, or any integer if it may wrap."""
    low, high = min(bounds), max(bounds)
    if scalar in INTEGERS:
        least, greatest = INTEGERS[scalar]
        low, high = (int(low), int(high)) if least <= low and high <= greatest else (least, greatest)
        fraction = 0
    return Value(text, scalar, shape, low, high, fraction, precedence)


def number(value, text=None, scalar=LITERAL_INT):
    """Returns a constant, such as a literal or an element of an input buffer."""
    fraction = value.as_integer_ratio()[1].bit_length() - 1
    precedence = UNARY if value < 0 and not text else PRIMARY
    return Value(text or str(value), scalar, (), value, value, fraction, precedence)


def buffer_name(scalar):
    """Returns the name of the input buffer of a type, such as `ints` or `uint64s`."""
    return scalar.removesuffix("_t") + "s"


def inputs(scalar):
    """Returns each element of the input buffer of a type."""
    return [number(value, f"{buffer_name(scalar)}[{at}]", scalar) for at, value in enumerate(INPUTS[scalar])]


def operand(value, precedence=PRECEDENCE["="]):
    """Returns a value's text, in parentheses if it binds less tightly than `precedence`.

    The default suits an argument or an initializer.
    """
    return f"{value}" if value.precedence >= precedence else f"({value})"


def listed(values):
    """Returns the text of an argument list."""
    return ", ".join(map(operand, values))


def common(*values):
    """Returns the scalar type to which an operator converts its operands."""
    scalars = {value.scalar for value in values}
    highest = max(scalars, key=_RANKS.index)
    if highest == LITERAL_FLOAT and not scalars <= {LITERAL_INT, LITERAL_FLOAT}:
        return "float"
    return "int" if scalars == {"bool", LITERAL_INT} else highest


def within(value, limit, fraction=0, *, signed=True):
    """Returns the value, changed if need be to stay within ±`limit`, which is a power of two."""
    if not value.is_float:
        if value.magnitude <= limit and (signed or value.low >= 0):
            return value
        return binary(value, "%", number(limit)) if signed else binary(value, "&", number(limit - 1))
    if value.fraction > fraction:
        low, high = math.floor(value.low), math.floor(value.high)
        value = Value(f"floor({operand(value)})", value.scalar, value.shape, low, high)
    if value.magnitude > limit:
        text = f"clamp({operand(value)}, -{limit}.0, {limit}.0)"
        value = value._replace(text=text, low=-limit, high=limit, precedence=PRIMARY)
    if value.low < 0 and not signed:
        value = value._replace(text=f"abs({operand(value)})", low=0, high=value.magnitude, precedence=PRIMARY)
    return value


def convertible(value, scalar):
    """Returns the value, changed if need be so that its conversion to a scalar type is defined."""
    if scalar == "half" and not value.fits(scalar):
        return within(value, 128, 2)
    if value.is_float and scalar in INTEGERS and scalar != "bool":
        return within(value, 2**14, value.fraction, signed=INTEGERS[scalar][0] < 0)
    return value


def storable(value, scalar):
    """Returns the value, changed if need be for a variable of a scalar type. See `stored`."""
    return within(value, 32, 2) if scalar in FLOATS else convertible(value, scalar)


def converted(text, scalar, shape, sources, precedence=PRIMARY):
    """Returns the value of `text`, which is made of components of `sources`, converted to a type."""
    bounds = [bound for source in sources for bound in (source.low, source.high)]
    fraction = max(source.fraction for source in sources)
    return computed(text, scalar, shape, (0, 1) if scalar == "bool" else bounds, fraction, precedence)


def cast(value, scalar, shape=None, spelling=None):
    """Returns `(type)value`. The shape is the value's own by default."""
    value, shape = convertible(value, scalar), value.shape if shape is None else shape
    text = f"({spelling or type_name(scalar, shape)}){operand(value, UNARY)}"
    return converted(text, scalar, shape, [value], UNARY)


def divisor(value):
    """Returns an integer value, changed if need be so that it is neither 0 nor -1 in any type."""
    if value.magnitude < 2**15 and (value.low > 0 or value.high < -1):
        return value
    return binary(binary(value, "&", number(7)), "+", number(1))


def unary(operator, value):
    """Returns `-value`, `+value`, `~value` or `!value`."""
    inner = operand(value, PRIMARY if operator in "+-" else UNARY)
    scalar = "bool" if operator == "!" else "int" if value.scalar == "bool" else value.scalar
    low, high = value.low, value.high
    bounds = {"-": (-high, -low), "+": (low, high), "~": (-high - 1, -low - 1), "!": (0, 1)}[operator]
    return computed(operator + inner, scalar, value.shape, bounds, value.fraction, UNARY)


def binary(left, operator, right):
    """Returns `left operator right`, with the operands changed if need be.

    The bit operators need integers. A float's divisor must be a constant power of two.
    """
    scalar, level = common(left, right), PRECEDENCE[operator]
    is_test = operator in ("||", "&&", "==", "!=", "<", ">", "<=", ">=")
    if is_test:
        left, right = convertible(left, scalar), convertible(right, scalar)
    elif scalar in INTEGERS and operator in "/%":
        right = divisor(right)
    shape = left.shape or right.shape
    text = f"{operand(left, level)} {operator} {operand(right, level + 1)}"
    if is_test:
        return Value(text, "bool", shape, 0, 1, 0, level)
    if operator in ("<<", ">>") and left.scalar != LITERAL_INT:
        scalar = left.scalar
    scalar = "int" if scalar == "bool" else scalar
    a, b = (converted("", scalar, (), [value]) for value in (left, right))
    result = computed(text, scalar, shape, *_bounds(a, operator, b), level)
    if scalar in FLOATS and not all(value.fits(scalar) for value in (left, right, result)):
        return binary(within(left, 16, 1), operator, right if operator in "/%" else within(right, 16, 1))
    return result


def _bounds(a, operator, b):
    """Returns numbers between which an arithmetic result lies, and its digits after the point."""
    ends = [(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
    fraction = max(a.fraction, b.fraction)
    if operator in "+-":
        return [x + y if operator == "+" else x - y for x, y in ends], fraction
    if operator == "*":
        return [x * y for x, y in ends], a.fraction + b.fraction
    if operator == "/" and a.is_float:
        return [x / y for x, y in ends], a.fraction + int(b.magnitude).bit_length() - 1
    if operator == "/":
        return [-a.magnitude if min(a.low, b.low) < 0 else 0, a.magnitude], 0
    if operator == "%":
        most = b.magnitude - (not a.is_float)
        return [-most if a.low < 0 else 0, most], fraction
    if operator == "&" and (masks := [value.high for value in (a, b) if value.low >= 0]):
        return [0, min(masks)], 0
    return [-math.inf, math.inf], 0
