"""The values of constant expressions of whole numbers, in HLSL and Slang."""

import ast
import operator
import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence

_INTEGER = re.compile(r"(0x[0-9a-f]+|\d+)u?l{0,2}", re.IGNORECASE)
_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.Mod: operator.mod,
    ast.LShift: lambda value, bits: value << bits if bits < 32 else -1,
    ast.RShift: lambda value, bits: value >> bits if bits < 32 else -1,
    ast.BitOr: operator.or_,
    ast.BitAnd: operator.and_,
}

Constants = Mapping[str, int | None]
"""By whole name, with dots after namespaces. None if the value is no plain whole number."""


def whole_name(name: str, scopes: Iterable[str], known: Container[str]) -> str | None:
    """What `name` means in the first of `scopes` that has it. Scopes end in a dot, but for the outermost."""
    paths = [name[1:]] if name.startswith(".") else (scope + name for scope in scopes)
    return next((path for path in paths if path in known), None)


def with_whole_names(tokens: Sequence[str], scopes: Sequence[str], constants: Constants) -> tuple[str, ...]:
    """Each constant becomes one token, which means the same in any scope."""
    words: list[str] = []
    for index, token in enumerate(tokens):
        before = tokens[index - 1] if index else ""
        if before == "::" or (token == "::" and before.isidentifier()):
            words[-1] += token.replace("::", ".")
        else:
            words.append("." if token == "::" else token)
    return tuple(whole_name(word, scopes, constants) or word for word in words)


def value_of(expression: Sequence[str], constants: Constants) -> int | None:
    """`expression` has whole names. None if it takes more than whole numbers and the common operators."""
    try:
        text = " ".join(_in_python(word, constants) for word in expression)
        return _value(ast.parse(text, mode="eval").body)
    except (SyntaxError, ValueError, KeyError, ZeroDivisionError, RecursionError):
        return None


def _in_python(word: str, constants: Constants) -> str:
    if match := _INTEGER.fullmatch(word):
        return str(int(match[1], 8 if re.fullmatch(r"0\d+", match[1]) else 0))
    return word if word in "+-*/%<<>>|&()" else str(constants[word])


def _value(node: ast.expr) -> int:
    if isinstance(node, ast.Constant) and type(node.value) is int:
        result = node.value
    elif isinstance(node, ast.BinOp):
        result = _OPERATORS[type(node.op)](_value(node.left), _value(node.right))
    else:
        raise ValueError
    # Outside this range, C's arithmetic and Python's differ.
    if not 0 <= result < 2**31:
        raise ValueError
    return result
