"""Evaluates integer expressions: the conditions of `#if`, and the constant expressions of HLSL and Slang.

The compilers compute in different widths, and signed or unsigned. So an expression has a value here only
if they all agree on it.
"""

import operator
import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence

Constants = Mapping[str, int | None]
"""The values of named constants, by qualified name. None is for one whose value is no plain integer.

A qualified name starts with its namespaces and structs, and has dots between them: `fx.Blur.TAPS`.
"""

_LOOSEST_FIRST: tuple[dict[str, Callable[[int, int], int]], ...] = (
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"|": operator.or_},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    {"<<": operator.lshift, ">>": operator.rshift},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": operator.floordiv, "%": operator.mod},
)
_BINARY = {sign: (rank, apply) for rank, row in enumerate(_LOOSEST_FIRST) for sign, apply in row.items()}


def value_of(expression: Sequence[str], constants: Constants, *, signed: bool = False) -> int | None:
    """Returns the value of an integer expression, given as tokens, or None if it cannot be told.

    It may hold integer literals, qualified names of `constants`, brackets and C's common operators. Every
    value along the way must fit in 31 bits. It may be negative only if the arithmetic is `signed`.
    """
    rest = list(reversed(expression))

    def checked(value: int | None) -> int:
        """Returns a value if it is known and in range, and otherwise raises ValueError."""
        if value is None or not (-(2**31) if signed else 0) <= value < 2**31:
            raise ValueError(value)
        return int(value)

    def take(loosest: int) -> int:
        """Takes from `rest` an operand and all the operators that bind at least as tightly as this rank."""
        token = rest.pop()
        if token == "(":
            value = take(0)
            if rest.pop() != ")":
                raise ValueError(token)
        elif token in ("!", "-"):
            operand = take(len(_LOOSEST_FIRST))
            value = checked(-operand if token == "-" else not operand)
        elif number := re.fullmatch(r"(?i)(?:(0\d+)|(0x[\da-f]+|\d+))[ul]*", token):
            value = checked(int(number[1], 8) if number[1] else int(number[2], 0))
        else:
            value = checked(constants.get(token))
        while rest and rest[-1] in _BINARY and _BINARY[rest[-1]][0] >= loosest:
            rank, apply = _BINARY[sign := rest.pop()]
            right = take(rank + 1)
            # C and Python round negative quotients differently, and C leaves a wide shift undefined.
            if (sign in ("/", "%") and min(value, right) < 0) or (sign in ("<<", ">>") and right >= 32):
                raise ValueError(sign)
            value = checked(apply(value, right))
        return value

    try:
        value = take(0)
    except (ValueError, IndexError, ZeroDivisionError, RecursionError):
        return None
    return None if rest else value


def qualified_name(name: str, scopes: Iterable[str], known: Container[str]) -> str | None:
    """Returns the qualified name that `name` has in the first of `scopes` where it is `known`, if any.

    A scope is the start of its names, such as `fx.Blur.`, and the global one is empty. A name that starts
    with a dot is global, as `::name` is.
    """
    paths = [name[1:]] if name.startswith(".") else (scope + name for scope in scopes)
    return next((path for path in paths if path in known), None)


def with_qualified_names(
    tokens: Sequence[str], scopes: Sequence[str], constants: Constants
) -> tuple[str, ...]:
    """Returns an expression in which each constant is one token, its qualified name, for use in any scope.

    Inside the namespace `fx`, the tokens of `Blur::TAPS + 1` give `fx.Blur.TAPS`, `+` and `1`.
    """
    words: list[str] = []
    for index, token in enumerate(tokens):
        before = tokens[index - 1] if index else ""
        if before == "::" or (token == "::" and before.isidentifier()):
            words[-1] += token.replace("::", ".")
        else:
            words.append("." if token == "::" else token)
    return tuple(qualified_name(word, scopes, constants) or word for word in words)


def add_enumerators(
    constants: dict[str, int | None], items: Iterable[Sequence[str]], scopes: Sequence[str], is_scoped: bool
) -> None:
    """Adds the values of an enum's items to `constants`. An item is the tokens of `A` or of `A = 1 << 2`.

    `scopes` are the enum's own and then those around it. Unless the enum `is_scoped`, as an `enum class`
    is, its items get a name in the scope around it too.
    """
    following: tuple[str, ...] = ("0",)
    for item in filter(None, items):
        stated = item[item.index("=") + 1 :] if "=" in item else ()
        value = value_of(with_qualified_names(stated, scopes, constants) or following, constants)
        for scope in scopes[: 1 if is_scoped else 2]:
            constants[scope + item[0]] = value
        following = (str(value), "+", "1")
