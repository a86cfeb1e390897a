"""Random HLSL declarations, statements and functions, and the statements that store results.

In their text, `@` stands for the number of the case, which keeps global names apart, and `$3` for the index
of the case's fourth result.
"""

import contextlib
import itertools
import math

from tests.support.hlsl_programs.expressions import Expressions, Function, Variable
from tests.support.hlsl_programs.values import (
    INTEGERS,
    binary,
    cast,
    converted,
    convertible,
    number,
    operand,
    optional,
    storable,
    stored,
    type_name,
    within,
)

RESULTS_PER_CASE = 64


def lines(parts):
    return "\n".join(parts)


class Statements(Expressions):
    """Makes the parts of one case. A declaration puts its variable or function in scope."""

    def __init__(self, rng, dialect):
        super().__init__(rng, dialect)
        self._names, self._results = itertools.count(), itertools.count()

    def name(self, prefix="v"):
        return f"{prefix}{next(self._names)}"

    @contextlib.contextmanager
    def scope(self):
        """Forgets afterwards the variables that were declared meanwhile."""
        outer = list(self.variables)
        yield
        self.variables = outer

    def result(self, buffer="Int"):
        """Returns the next free element of an output buffer, such as `outInt[$0]`."""
        return f"out{buffer}[${next(self._results) % RESULTS_PER_CASE}]"

    def show(self, value):
        """Returns statements that store a value. A float result shows whether an integer was signed."""
        outputs = {"Float": "float", "Int": "int", "Uint": "uint"}
        weights = {"Float": 6, "Int": 1 if value.is_float else 3, "Uint": 0.3 if value.is_float else 2}
        if self.dialect.types_64bit:
            outputs |= {"Double": "double", "Int64": "int64_t"}
            weights |= {"Double": 4, "Int64": 1 if value.is_float else 6}
            weights["Float"] = 1 if "64" in value.scalar else 6
        buffer = self.weighted(weights)
        scalar = outputs[buffer]
        value = convertible(value, scalar)
        if not value.shape:
            # The reducer may put any part of the expression in its place.
            limits = (0, 2**14) if scalar == "uint" else (-(2**14), 2**14)
            low, high = limits if value.is_float and scalar in INTEGERS else (-(2**64), 2**64)
            anything = value._replace(text=operand(value), scalar="", low=low, high=high, precedence=1)
            return optional(f"{self.result(buffer)} = {anything};")
        indices = ["".join(f"[{i}]" for i in at) for at in itertools.product(*map(range, value.shape))]
        indices = sorted(self.rng.sample(indices, min(3, len(indices))))
        stores = " ".join(optional(f"{self.result(buffer)} = r{at};") for at in indices)
        return optional(f"{{ {type_name(scalar, value.shape)} r = {operand(value)}; {stores} }}")

    def show_variables(self, most=4):
        """Returns statements that store some of the variables that may have changed."""
        values = [
            value._replace(text=f"{value.text}[{at}]") if length else value
            for value, is_writable, length in self.variables
            if is_writable
            for at in range(length or 1)
        ]
        return lines(map(self.show, self.rng.sample(values, min(most, len(values)))))

    def initializer_list(self, scalars, depth):
        """Returns a list in braces for components of these types, with vectors and inner braces anywhere."""
        parts, vectors = [], 0.5 * self.chance(0.08)
        while scalars:
            alike = len(list(next(itertools.groupby(scalars))[1]))
            length = self.rng.randint(1, min(alike, 4)) if self.chance(vectors) else 1
            value = storable(self.expression((length,) if length > 1 else (), depth), scalars[0])
            if "bool" in (value.scalar, scalars[0]) and self.chance(0.9):  # DXC often fails to convert it.
                value = cast(value, scalars[0])
            parts.append(operand(value))
            scalars = scalars[length:]
        if len(parts) > 2 and self.chance(0.04):
            start = self.rng.randrange(len(parts) - 1)
            parts[start : start + 2] = [f"{{ {parts[start]}, {parts[start + 1]} }}"]
        return f"{{ {', '.join(parts)}{self.pick('', '', '', ',')} }}"

    def declaration(self, scalar=None, shape=None, *, name=None, prefix="", depth=1, length=None):
        """Returns the declaration of a variable with its first value. It hides any other of its name."""
        shape = self.shape() if shape is None else shape
        scalar = scalar or self.component(shape)
        name = name or self.name()
        self.variables = [variable for variable in self.variables if variable.value.text != name]
        target = stored(name, scalar, shape)
        if length is None:
            length = self.rng.randint(2, 4) if math.prod(shape) < 3 and self.chance(0.15) else 0
        is_constant = "const" in prefix
        if length or (shape and self.chance(0.15)):
            text = self.initializer_list([scalar] * math.prod(shape) * (length or 1), 0)
        else:
            value = self.assignable(target, depth)
            text = operand(value)
            target = converted(name, scalar, shape, [value]) if is_constant else target
        self.variables.append(Variable(target, not is_constant, length))
        brackets = f"[{self.pick(length, length, '')}]" if length else ""
        return optional(f"{prefix}{self.spelled(scalar, shape)} {name}{brackets} = {text};", name)

    def declarations(self, count, depth=0):
        return lines(
            self.declaration(prefix=self.pick("", "", "", "const "), depth=depth) for _ in range(count)
        )

    def assignment(self, depth):
        """Returns an assignment of any kind. A float is brought back within its bounds afterwards."""
        shape = self.pick((), *(variable.value.shape for variable in self.variables))
        if not (target := self.place(shape, depth, writable=True)):
            return ""
        # DXC has no compound assignment for a bool, and few for a matrix of integers.
        if self.chance(0.35) or target.scalar == "bool" or (shape[1:] and not target.is_float):
            return f"{target.text} = {operand(self.assignable(target, depth))};"
        if not target.is_float and self.chance(0.7):
            if self.chance(0.2):
                return self.pick(f"{target.text}++;", f"--{target.text};")
            return f"{self.integer_assignment(target, depth)};"
        # The target is named more than once, so it may have no side effect.
        target = self.place(shape, 0, [target.scalar], writable=True)
        is_signed = target.low < 0
        operator = self.rng.choice("+-*/%" if is_signed else "+*/%")
        if operator in "/%":
            operator = "/" if target.scalar == "double" else operator
            value = within(self.power_of_two(), 4, signed=is_signed)
        else:
            value = within(self.expression(self.pick(shape, ()), depth), 4, 1, signed=is_signed)
        place = target.text
        if not target.is_float:
            # A side effect of the value could make the target large again.
            value = self.float_literal(2.0) if self.effects or self.functions else value
            return f"{{ {place} = {place} % 32; {place} {operator}= {operand(value)}; }}"
        change = self.pick(*[f"{place} {operator}= {operand(value)}"] * 4, f"{place}++", f"--{place}")
        return f"{{ {change}; {place} = clamp(floor({place} * 4) / 4, -32, 32); }}"

    def block(self, depth, in_loop=False):
        """Returns statements in braces, of which the first may hide a variable."""
        with self.scope():
            names = [variable.value.text for variable in self.variables if variable.value.text.isalnum()]
            first = [self.declaration(name=self.rng.choice(names))] if names and self.chance(0.15) else []
            rest = [self.statement(depth, in_loop) for _ in range(self.rng.randint(1, 2))]
            return lines(["{", *first, *rest, "}"])

    def statement(self, depth, in_loop=False):
        """Returns a statement that holds others at most `depth` deep."""
        forms = {"assignment": 5, "call": 3 * bool(self.functions), "jump": 1.5 * in_loop}
        if depth > 0:
            forms |= {"if": 2, "loop": 2, "switch": 1.5, "block": 0.5}
        match self.weighted(forms):
            case "call":
                call = self.call(self.rng.choice(self.functions), 1)
                text = f"{call.text};" if call else ""
            case "jump":
                text = f"if ({self.condition(0)}) {self.pick('break', 'continue')};"
            case "if":
                text = f"{self.pick('', '', '[branch] ', '[flatten] ')}if ({self.condition(1)}) "
                text += self.block(depth - 1, in_loop)
                text += optional(f" else {self.block(depth - 1, in_loop)}") if self.chance(0.4) else ""
            case "loop":
                text = self._loop(depth - 1)
            case "switch":
                text = self._switch(depth - 1, in_loop)
            case "block":
                text = self.block(depth - 1, in_loop)
            case _:
                text = self.assignment(self.pick(1, 1, 2))
        return optional(text)

    def _loop(self, depth):
        counter, scalar = self.name("i"), self.pick("int", "int", "uint", "float")
        end = self.pick(number(3), number(2), within(self.input("int"), 4, signed=False))
        with self.scope():
            self.variables.append(Variable(converted(counter, scalar, (), [number(0), number(5)]), False))
            body = self.block(depth, in_loop=True)
        end = f"({end.text})"
        return self.pick(
            f"{self.pick('', '[loop] ')}for ({scalar} {counter} = 0; {counter} < {end}; {counter}++) {body}",
            f"[unroll] for ({scalar} {counter} = 3; {counter} > 0; --{counter}) {body}",
            f"{{ {scalar} {counter} = 0; while ({counter}++ < {end}) {body} }}",
            f"{{ {scalar} {counter} = 0; do {body} while (++{counter} < {end}); }}",
        )

    def _switch(self, depth, in_loop):
        selector = self.integer((), 1)
        if selector.scalar not in ("int", "uint"):
            selector = cast(selector, self.pick("int", "uint"))
        selector = binary(selector, "%", number(4))
        labels = self.rng.sample(["0", "1", "2u", "1 + 2", "-1", "-3"], 3)
        labels = [f"case {label}:" for label in labels] + ["default:"] * self.chance(0.7)
        self.rng.shuffle(labels)
        ends = ["break;"] * 5 + [""] + ["continue;"] * in_loop
        arms = [
            label
            if self.chance(0.15)
            else f"{label} {self.statement(depth, in_loop)} {self.rng.choice(ends)}"
            for label in labels
        ]
        return lines([f"switch ({selector}) {{", *map(optional, arms), "break; }"])

    def function(self, directions=("in",), *, name=None, result=None, statements=1, like=()):
        """Returns the definition of a function whose parameters have some of these `directions`.

        A parameter that is written takes the type of one of the values in `like`, so that a call is possible.
        """
        name = name or self.name("f") + "_@"
        result = result or stored(name, self.scalar(), self.pick((), self.shape()))
        parameters, declared, body, outputs = [], [], [], []
        with self.scope():
            for _ in range(self.rng.randint(1, 3)):
                direction = self.rng.choice(directions)
                scalar, shape = self.scalar(), self.pick((), self.shape())
                if direction != "in":
                    scalar, shape = self.rng.choice(like)[1:3]
                parameter = stored(self.name("p"), scalar, shape)
                parameters.append(parameter._replace(text=direction))
                keyword = self.pick("", "", "in ") if direction == "in" else f"{direction} "
                declared.append(f"{keyword}{type_name(scalar, shape)} {parameter.text}")
                (outputs if direction == "out" else self.variables).append(Variable(parameter))
            for output in outputs:
                body.append(f"{output.value.text} = {operand(self.assignable(output.value, 1))};")
                self.variables.append(output)
            body += [self.statement(self.chance(0.2)) for _ in range(statements)]
            if self.chance(0.2):
                body.append(optional(f"if ({self.condition(0)}) return {self.assignable(result, 0)};"))
            body.append(f"return {self.assignable(result, 1)};")
        self.functions.append(Function(result._replace(text=name), parameters))
        head = f"{type_name(result.scalar, result.shape)} {name}({', '.join(declared)}) {{"
        return optional(lines([head, *body, "}"]), name)
