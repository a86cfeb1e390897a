"""What an `#if` comes to, as far as that can be told without the compiler."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from itertools import islice

Macros = Mapping[str, str | None]
"""Each macro's text, or None if it is undefined. So is any other name, unless it may be a compiler's own."""

UNSURE = "\0"
"""The text of a macro that may or may not be defined."""

_TOKEN = re.compile(r"defined\s*(?:\(\s*(\w+)\s*\)|\s(\w+))|\w+|&&|\|\||<<|>>|[=!<>]=|\S")
_NUMBER = re.compile(r"(0[xX][\da-fA-F]+|[1-9]\d*|0)[uUlL]*")
_MOST_TOKENS = 200
_LOOSEST_FIRST: tuple[dict[str, Callable[[int, int], int]], ...] = (
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"|": operator.or_},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    {"<<": lambda a, b: a << b % 64, ">>": lambda a, b: a >> b % 64},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul},
)
_BINARY = {sign: (rank, apply) for rank, row in enumerate(_LOOSEST_FIRST) for sign, apply in row.items()}


def holds(condition: str, macros: Macros) -> bool | None:
    """None if it takes more than whole numbers, plain macros and the common operators."""
    try:
        tokens = tuple(islice(_expanded(condition, macros), _MOST_TOKENS))
        return _is_true(tokens) if len(tokens) < _MOST_TOKENS else None
    except (ValueError, IndexError, RecursionError):
        return None


@lru_cache(maxsize=4096)
def _is_true(tokens: tuple[str, ...]) -> bool | None:
    value = _value(rest := list(reversed(tokens)), 0)
    return None if rest else bool(value)


@lru_cache(maxsize=4096)
def _tokens(text: str) -> list[tuple[str, str]]:
    """Each token, and the name that it asks about if it is a `defined`."""
    return [(token[0], token[1] or token[2]) for token in _TOKEN.finditer(text)]


def _text_of(name: str, macros: Macros) -> str | None:
    text = macros.get(name, UNSURE if name.startswith("__") or name == "true" else None)
    if text == UNSURE:
        raise ValueError(name)
    return text


def _expanded(text: str, macros: Macros) -> Iterator[str]:
    for token, name in _tokens(text):
        if name:
            yield "0" if _text_of(name, macros) is None else "1"
        elif token.isidentifier():
            yield from _expanded(_text_of(token, macros) or "0", macros)
        else:
            yield token


def _value(tokens: list[str], loosest: int) -> int:
    """Takes an expression from the end of `tokens`, which are in reverse."""
    token = tokens.pop()
    if token == "(":
        value = _value(tokens, 0)
        if tokens.pop() != ")":
            raise ValueError(token)
    elif token in ("!", "-"):
        operand = _value(tokens, len(_LOOSEST_FIRST))
        value = -operand if token == "-" else not operand
    elif number := _NUMBER.fullmatch(token):
        value = int(number[1], 0)
    else:
        raise ValueError(token)
    while tokens and tokens[-1] in _BINARY and _BINARY[tokens[-1]][0] >= loosest:
        rank, apply = _BINARY[tokens.pop()]
        value = apply(value, _value(tokens, rank + 1))
    return value
