"""Random HLSL expressions of any scalar, vector or matrix type, over the variables and functions in scope."""

import math
from typing import NamedTuple

from tests.support.hlsl_programs.values import (
    FLOATS,
    INPUTS,
    INTEGERS,
    LITERAL_FLOAT,
    LITERAL_INT,
    PRECEDENCE,
    PRIMARY,
    UNARY,
    Value,
    binary,
    cast,
    common,
    computed,
    converted,
    convertible,
    divisor,
    inputs,
    listed,
    number,
    operand,
    storable,
    stored,
    type_name,
    unary,
    within,
)

VECTORS = [(2,), (3,), (4,)]
MATRICES = [(2, 2), (2, 2), (2, 3), (3, 2), (3, 3), (4, 2)]
_SMALL = [0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 10, 16, 24, 31, 32, 33, 40, 100, 255]
_LARGE = [32768, 65535, 65536, 1000000, 16777217, 2**31 - 1, 2**31, 0xFF000000, 2654435761, 2**32 - 1]
_HUGE = [2**32, 2**32 + 5, 2**40, 2**63 - 1]
_OF_ANY_TYPE = ["min", "max", "clamp", "abs", "sign", "mad"]
_OF_FLOATS = ["floor", "ceil", "round", "trunc", "frac", "saturate", "step", "lerp", "fmod", "ldexp"]
_OF_FLOATS += ["f32tof16", "isfinite"]
_OF_BITS = ["countbits", "reversebits", "firstbithigh", "firstbitlow", "asint", "asuint"]
_ALIASES = {
    "int": ["int32_t", "vector<int, 1>"],
    "uint": ["dword", "uint32_t", "unsigned int", "uint1"],
    "float": ["float32_t", "float1"],
    "half": ["min16float"],
    "double": ["float64_t"],
}


class Dialect(NamedTuple):
    """The settings of a program, and whether it may use 64-bit types."""

    version: int
    types_16bit: bool
    types_64bit: bool
    row_major: bool


class Variable(NamedTuple):
    """A variable or a member that an expression may use. It is an array if it has a `length`."""

    value: Value
    is_writable: bool = True
    length: int = 0


class Function(NamedTuple):
    """A function that an expression may call. Each parameter has `in`, `out` or `inout` as its text."""

    result: Value
    parameters: list[Value]


class Expressions:
    """Makes random expressions. `rng` is a `random.Random`."""

    def __init__(self, rng, dialect):
        self.rng, self.dialect = rng, dialect
        self.variables, self.functions = [], []
        self.literals = 0.3
        """The share of literals among the operands."""
        self.effects = 0
        """The weight of assignments and increments among the operations, where arithmetic has 10."""
        self.scalars = ["int"] * 4 + ["uint"] * 3 + ["float"] * 3 + ["bool", "bool", "half"]
        self.scalars += ["int16_t", "uint16_t", "half"] * 2 * dialect.types_16bit
        self.scalars += ["int64_t", "uint64_t", "double"] * 2 * dialect.types_64bit

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, *choices):
        return self.rng.choice(choices)

    def weighted(self, weights):
        """Returns one key of a dictionary of weights."""
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def scalar(self, among=None):
        """Returns a scalar type of the dialect, and of `among` if that is given."""
        return self.rng.choice([name for name in self.scalars if among is None or name in among])

    def component(self, shape):
        """Returns a scalar type for a shape. DXC can do little with a matrix of anything but floats."""
        return "float" if shape[1:] and self.chance(0.85) else self.scalar()

    def shape(self, matrices=0.08):
        return self.rng.choice(MATRICES if self.chance(matrices) else VECTORS if self.chance(0.3) else [()])

    def spelled(self, scalar, shape):
        """Returns one of the names of a type."""
        if not self.chance(0.1):
            return type_name(scalar, shape)
        if shape:
            return f"{'matrix' if shape[1:] else 'vector'}<{scalar}, {', '.join(map(str, shape))}>"
        return self.pick(scalar, *_ALIASES.get(scalar, ()))

    def integer_literal(self):
        is_wide = self.dialect.types_64bit
        value = self.rng.choice(_SMALL if self.chance(0.85) else _LARGE if self.chance(0.9) else _HUGE)
        digits = self.weighted({f"{value}": 12, f"0x{value:X}": 3, f"0X{value:x}": 0.5, f"0{value:o}": 0.5})
        suffixes = {"": 12, "u": 4, "U": 0.5, "l": 0.2, "UL": 0.2, "ll": is_wide, "ULL": is_wide}
        suffix = self.weighted(suffixes)
        scalar = {"": LITERAL_INT, "u": "uint", "l": "int", "ul": "uint", "ll": "int64_t", "ull": "uint64_t"}
        if self.chance(0.01):
            return self.pick(number(97, "'a'"), number(10, r"'\n'"))
        return computed(digits + suffix, scalar[suffix.lower()], (), [value])

    def float_literal(self, value=None):
        value = value or self.pick(0.0, 0.25, 0.5, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 7.75, 10.0, 100.0)
        short = f"{value}".strip("0") if value else "0."
        digits = self.weighted({f"{value}": 8, short: 2, f"{value * 100:.0f}e-2": 1, f"{value:E}": 0.5})
        suffix = self.weighted({"": 8, "f": 5, "F": 0.5, "h": 1, "L": self.dialect.types_64bit})
        scalar = {"": LITERAL_FLOAT, "f": "float", "h": "half", "l": "double"}[suffix.lower()]
        return number(value, digits + suffix, scalar)

    def literal(self, floats=0.3):
        if self.chance(0.06):
            return self.pick(number(1, "true", "bool"), number(0, "false", "bool"))
        value = self.float_literal() if self.chance(floats) else self.integer_literal()
        return unary("-", value) if self.chance(0.15) else value

    def input(self, scalar):
        """Returns a scalar from an input buffer."""
        if scalar in INPUTS:
            return self.rng.choice(inputs(scalar))
        if scalar == "bool":
            return binary(self.input("int"), self.pick("<", ">"), number(2))
        return cast(self.input("float" if scalar == "half" else "int"), scalar)

    def index(self, length, depth):
        """Returns an index below `length`."""
        if depth <= 0 or self.chance(0.5):
            return number(self.rng.randrange(length))
        value = self.integer((), depth - 1)
        if length & (length - 1):
            return binary(within(value, 16, signed=False), "%", number(length))
        return binary(value, "&", number(length - 1))

    def part(self, whole, shape, depth, *, distinct=False):
        """Returns a swizzle, a row or a component of a value. With `distinct`, it can be assigned to."""
        count, text = math.prod(shape), operand(whole, PRIMARY)
        if text.rstrip("»")[-1] not in ")]" and whole.text[0] in "0123456789.'":
            text = f"({text})"
        if whole.shape and whole.shape[1:] == shape and self.chance(0.5):
            text += f"[{self.index(whole.shape[0], depth)}]"
        elif whole.shape[1:] and not shape and self.chance(0.5):
            text += "".join(f"[{self.index(length, depth)}]" for length in whole.shape)
        else:
            if whole.shape[1:]:
                (rows, columns), (prefix, first) = whole.shape, self.pick(("_m", 0), ("_", 1))
                names = [f"{prefix}{r + first}{c + first}" for r in range(rows) for c in range(columns)]
            else:
                names = self.pick("xyzw", "xyzw", "rgba")[: math.prod(whole.shape)]
            text += "." + "".join((self.rng.sample if distinct else self.rng.choices)(names, k=count))
        return whole._replace(text=text, shape=shape, precedence=PRIMARY)

    def place(self, shape, depth, among=None, *, writable=False):
        """Returns a variable or a part of one, or None if there is none with the shape and a type `among`."""
        found = [
            variable
            for variable in self.variables
            if variable.is_writable >= writable
            and (among is None or variable.value.scalar in among)
            and (
                variable.value.shape == shape
                or (not shape[1:] and math.prod(variable.value.shape) >= math.prod(shape))
            )
        ]
        if not found:
            return None
        value, _, length = self.rng.choice(found)
        if length:
            value = value._replace(text=f"{value.text}[{self.index(length, depth)}]")
        if value.shape != shape or (len(shape) == 1 and self.chance(0.3)):
            value = self.part(value, shape, depth, distinct=writable)
        return value

    def leaf(self, shape, depth=0):
        if not shape and self.chance(self.literals):
            return self.literal()
        if self.chance(0.8) and (variable := self.place(shape, depth)):
            return variable
        return self.filled(self.component(shape), shape)

    def filled(self, scalar, shape):
        """Returns a value of a type, from inputs and literals."""
        if not shape:
            return self.literal() if self.literals == 1 else self.input(scalar)
        parts = [
            convertible(
                self.literal() if self.chance(max(0.5, self.literals)) else self.input(scalar), scalar
            )
            for _ in range(math.prod(shape))
        ]
        return converted(f"{type_name(scalar, shape)}({listed(parts)})", scalar, shape, parts)

    def expression(self, shape=(), depth=2):
        """Returns an expression of any scalar type, with operations nested at most `depth` deep."""
        if depth <= 0 or self.chance(0.1):
            return self.leaf(shape, depth)
        rare_for_matrices = 0.1 if shape[1:] else 1
        operations = {
            self._arithmetic: 10,
            self._bits: 5 * (not shape[1:]),
            self._comparison: 3 * rare_for_matrices,
            self._logic: 1.5 * rare_for_matrices,
            self._unary: 3 * rare_for_matrices,
            self._conditional: 3,
            self._conversion: 3,
            self._constructor: 3 * bool(shape),
            self._swizzle: 1.5 * (not shape[1:]),
            self._componentwise: 4,
            self._reduction: 1.2 * (not shape),
            self._product: 2 * len(shape),
            self._effect: self.effects,
            self._call: 8 * bool(self.functions),
        }
        return self.weighted(operations)(shape, depth - 1) or self.leaf(shape, depth)

    def typed(self, scalar, shape, depth):
        """Returns an expression of exactly this type."""
        value = self.expression(shape, depth)
        return value if value.scalar == scalar else cast(value, scalar)

    def assignable(self, target, depth):
        """Returns an expression that converts implicitly to the type of `target`, and that it may hold."""
        shape = () if self.chance(0.1) else target.shape
        if len(shape) == 1 and self.chance(0.01):
            shape = (4,)
        return storable(self.expression(shape, depth), target.scalar)

    def integer(self, shape, depth):
        if depth <= 0 and not shape and self.chance(self.literals):
            return self.literal(floats=0)
        value = self.expression(shape, depth)
        return cast(value, self.scalar(INTEGERS)) if value.is_float else value

    def condition(self, depth):
        return self._comparison((), depth) if self.chance(0.6) else self.expression((), depth)

    def power_of_two(self):
        """Returns a divisor for a float."""
        value = self.float_literal(self.pick(1.0, 2.0, 4.0))
        return self.pick(value, unary("-", value), number(2), inputs("float")[8])

    def _pair(self, make, shape, depth):
        """Returns two operands, of which one may be a scalar that stands for every component."""
        shapes = self.pick((shape, shape), (shape, shape), (shape, ()), ((), shape))
        if len(shape) == 1 and self.chance(0.02):  # The longer vector loses its end.
            longer = make((4,), depth)._replace(shape=shape)
            return self.rng.sample([make(shape, depth), longer], 2)
        return [make(each, depth - self.chance(0.4)) for each in shapes]

    def _arithmetic(self, shape, depth):
        left, right = self._pair(self.expression, shape, depth)
        operator = self.rng.choice("++--**//%")
        if operator in "/%" and common(left, right) in FLOATS:
            left = left if left.shape == shape else right
            operator = "/" if left.scalar == "double" else operator
            right = self.power_of_two()
        return binary(left, operator, right)

    def _bits(self, shape, depth):
        left, right = self._pair(self.integer, shape, depth)
        operator = self.pick("&", "|", "^", "<<", ">>", ">>")
        return binary(left, operator, self._right_of(operator, right))

    def _right_of(self, operator, value):
        """Returns an integer as an operator's right side. A constant seldom shifts by too much."""
        if (
            operator in ("<<", ">>")
            and value.low == value.high
            and not 0 <= value.low < 16
            and self.chance(0.8)
        ):
            return number(self.pick(1, 4, 15, 24, 31))
        return divisor(value) if operator in ("/", "%") else value

    def _comparison(self, shape, depth):
        left, right = self._pair(self.expression, shape, depth)
        return binary(left, self.pick("<", ">", "<=", ">=", "==", "!="), right)

    def _logic(self, shape, depth):
        left, right = self._pair(self.expression, shape, depth)
        if self.dialect.version >= 2021 and (shape or self.chance(0.1)):
            return stored(f"{self.pick('and', 'or')}({listed([left, right])})", "bool", shape)
        return binary(left, self.pick("&&", "||"), right)

    def _unary(self, shape, depth):
        operator = self.rng.choice("---+!" if shape[1:] else "---+~~!!")
        return unary(operator, (self.integer if operator == "~" else self.expression)(shape, depth))

    def branching(self, shape, depth):
        """Returns an expression of which a part may not be evaluated."""
        return self.pick(self._conditional, self._logic)(shape, depth)

    def _conditional(self, shape, depth):
        branches = self._pair(self.expression, shape, depth)
        scalar = common(*branches)
        first, second = branches = [convertible(branch, scalar) for branch in branches]
        test = (
            self._comparison(shape, depth - 1)
            if self.chance(0.05 if shape[1:] else 0.3)
            else self.condition(depth - 1)
        )
        if self.dialect.version >= 2021 and (test.shape or self.chance(0.1)):
            return converted(f"select({listed([test, *branches])})", scalar, shape, branches)
        level = PRECEDENCE["?"]
        text = f"{operand(test, level + 1)} ? {operand(first)} : {operand(second, level)}"
        return converted(text, scalar, shape, branches, level)

    def _conversion(self, shape, depth):
        scalar = self.component(shape)
        larger = [(3, 3), (4, 4)] if shape[1:] else VECTORS
        larger = [each for each in larger if all(a >= b for a, b in zip(each, shape, strict=False))]
        larger += {(4,): [(2, 2)], (2, 2): [(4,)]}.get(shape, [])
        source = self.pick(*[shape] * 6, (), (), self.rng.choice(larger))
        value = convertible(self.expression(source, depth), scalar)
        if source == shape and self.chance(0.3):
            return converted(f"{type_name(scalar, shape)}({operand(value)})", scalar, shape, [value])
        if scalar in ("int", "uint") and self.chance(0.1):
            return cast(
                within(value, 128, 2, signed=scalar == "int"),
                scalar,
                shape,
                type_name(f"min16{scalar}", shape),
            )
        return cast(value, scalar, shape, self.spelled(scalar, shape))

    def pieces(self, count, depth):
        """Returns scalars and vectors that have `count` components together."""
        pieces = []
        while count:
            length = self.rng.randint(1, min(count, 4))
            pieces.append(self.expression((length,) if length > 1 else (), depth - self.chance(0.7)))
            count -= length
        return pieces

    def _constructor(self, shape, depth):
        scalar = self.component(shape)
        if shape[1:] and self.chance(0.7):
            parts = [self.expression(shape[1:], depth - 1) for _ in range(shape[0])]
        else:
            parts = self.pieces(math.prod(shape), depth)
        parts = [convertible(part, scalar) for part in parts]
        return converted(f"{self.spelled(scalar, shape)}({listed(parts)})", scalar, shape, parts)

    def _swizzle(self, shape, depth):
        return self.part(
            self.expression(self.pick((), *VECTORS, *VECTORS, *MATRICES[:3]), depth), shape, depth
        )

    def _arguments(self, shapes, depth, limit=None):
        """Returns an intrinsic's arguments, often of one type, and the scalar type that they convert to.

        With `limit`, they are small enough that sums of a few products are exact.
        """
        if self.chance(0.6):
            scalar = self.component(max(shapes, key=len))
            scalar = "int" if scalar == "bool" else scalar
            arguments = [self.typed(scalar, shape, depth) for shape in shapes]
        else:
            arguments = [self.expression(shape, depth) for shape in shapes]
        scalar = common(*arguments)
        if limit and scalar in FLOATS:
            return [within(argument, limit, 1) for argument in arguments], scalar
        return [convertible(argument, scalar) for argument in arguments], scalar

    def _componentwise(self, shape, depth):
        """Returns a call of an intrinsic that works on each component, and that rounds nothing."""
        name = self.rng.choice([*_OF_ANY_TYPE * 2, *_OF_FLOATS, *_OF_BITS])
        if name in _OF_BITS:
            if shape[1:]:
                return None
            value = (
                self.integer(shape, depth)
                if self.chance(0.5)
                else self.typed(self.pick("int", "uint"), shape, depth)
            )
            return stored(f"{name}({operand(value)})", "int" if name == "asint" else "uint", shape)
        count = {"min": 2, "max": 2, "step": 2, "mad": 3, "lerp": 3}.get(name, 1)
        shapes = [shape, *(self.pick(shape, shape, ()) for _ in range(count - 1))]
        arguments, scalar = self._arguments(shapes, depth - (count > 1), 4 if count == 3 else None)
        if name in _OF_FLOATS:
            scalar = scalar if scalar in FLOATS else "float"
            arguments = [
                within(argument, 4 if count == 3 else 32, 1 if count == 3 else 2) for argument in arguments
            ]
        scalar = "int" if scalar == "bool" else scalar
        if name == "clamp":
            arguments += [number(self.pick(0, 1, 2)), self.pick(number(3), number(9), inputs("int")[6])]
        elif name == "fmod":
            arguments.append(self.power_of_two())
        elif name == "ldexp":
            arguments.append(number(self.pick(0, 1, 2)))
        text = f"{name}({listed(arguments)})"
        known = converted(text, scalar, shape, arguments)
        most = known.magnitude
        if name == "f32tof16":  # Only the sign of a zero is open.
            return binary(stored(text, "uint", shape), "&", number(0x7FFF))
        if name in ("sign", "isfinite"):
            return computed(text, "int" if name == "sign" else "bool", shape, (-1, 1))
        if name in ("min", "max", "clamp"):
            return known
        if count == 3:
            most = 2 * most * most + most
            return computed(text, scalar, shape, (-most, most), 2)
        most = 4 * most if name == "ldexp" else most + 1
        return computed(text, scalar, shape, (0 if name == "abs" else -most, most), known.fraction)

    def _reduction(self, _shape, depth):
        shape = self.rng.choice(VECTORS)
        name = self.pick("any", "all", "dot", "dot", "mul", "determinant", "sizeof")
        if name == "sizeof":
            measured = self.pick(type_name(self.scalar(), self.shape()), self.expression(self.shape(), 1))
            return computed(f"sizeof({measured})", "uint", (), (1, 128))
        if name in ("any", "all"):
            return stored(
                f"{name}({operand(self.expression(self.pick(shape, self.shape(0.3)), depth))})", "bool"
            )
        if name == "determinant":
            matrix = within(self.typed("float", self.pick((2, 2), (3, 3)), depth), 8, 1)
            return computed(f"determinant({operand(matrix)})", "float", (), (-3072, 3072), 3)
        return self._sum_of_products(name, [shape, shape], (), depth)

    def _product(self, shape, depth):
        inner = self.rng.randint(2, 3)
        if shape[1:] and self.chance(0.3):
            matrix = self.expression(shape[::-1], depth)
            return matrix._replace(text=f"transpose({operand(matrix)})", shape=shape, precedence=PRIMARY)
        if shape == (3,) and self.chance(0.2):
            left, right = (within(self.typed("float", shape, depth), 8, 1) for _ in range(2))
            return computed(f"cross({listed([left, right])})", "float", shape, (-128, 128), 2)
        if shape[1:]:
            shapes = [(shape[0], inner), (inner, shape[1])]
        else:
            shapes = self.pick([(inner,), (inner, *shape)], [(*shape, inner), (inner,)])
        return self._sum_of_products("mul", self.pick(shapes, shapes, [(), shape], [shape, ()]), shape, depth)

    def _sum_of_products(self, name, shapes, shape, depth):
        arguments, scalar = self._arguments(shapes, depth - 1, 8)
        most = 4 * arguments[0].magnitude * arguments[1].magnitude
        text = f"{name}({listed(arguments)})"
        return computed(text, "int" if scalar == "bool" else scalar, shape, (-most, most), 2)

    def _effect(self, shape, depth):
        """Returns an expression that changes an integer variable."""
        if shape[1:] or not (target := self.place(shape, depth, INTEGERS.keys() - {"bool"}, writable=True)):
            return None
        form = self.weighted({"after": 3, "before": 2, "assignment": 3, "comma": 1})
        if form == "after":
            return target._replace(text=target.text + self.pick("++", "--"))
        if form == "before":
            return target._replace(text=self.pick("++", "--") + target.text, precedence=UNARY)
        change = target._replace(text=self.integer_assignment(target, depth), precedence=PRECEDENCE["="])
        if form == "assignment":
            return change
        last = self.expression(shape, depth)
        return last._replace(text=f"{change}, {operand(last)}", precedence=PRECEDENCE[","])

    def integer_assignment(self, target, depth):
        """Returns the text of an assignment, plain or compound, of an integer to `target`."""
        operator = self.pick("", "", "+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>")
        value = self.integer(self.pick(target.shape, ()), depth)
        return f"{target.text} {operator}= {operand(self._right_of(operator, value))}"

    def _call(self, shape, depth):
        found = [function for function in self.functions if function.result.shape == shape]
        return self.call(self.rng.choice(found), depth) if found else None

    def call(self, function, depth):
        """Returns a call of a function, or None if no variable suits one of its `out` parameters."""
        arguments = []
        for parameter in function.parameters:
            if parameter.text == "in":
                arguments.append(operand(self.assignable(parameter, depth)))
                continue
            is_loose = self.chance(0.05) and not parameter.is_float
            among = INTEGERS if is_loose else [parameter.scalar]
            if not (target := self.place(parameter.shape, depth, among, writable=True)):
                return None
            arguments.append(target.text)
        return function.result._replace(text=f"{function.result.text}({', '.join(arguments)})")
