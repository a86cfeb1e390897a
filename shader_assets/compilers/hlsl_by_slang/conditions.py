"""Evaluates the condition of an `#if` as C does: in 64 bits, and unsigned where either operand is."""

from collections.abc import Sequence

from shader_assets import limits
from shader_assets.compilers.hlsl_by_slang import constants
from shader_assets.compilers.hlsl_by_slang.constants import COMPARISONS, PRECEDENCE, SHIFTS, Number
from shader_assets.compilers.hlsl_by_slang.scalars import INT64, UINT64, Scalar, common_scalar

_Operand = tuple[Number | None, Scalar]
"""A number and its type. The number is None after `1 / 0`, which is an error only if it is used."""


def holds(tokens: Sequence[str]) -> bool:
    """Returns whether a condition with no macros left is true. Raises ValueError, with the reason."""
    rest = ["", *reversed(tokens)]
    number, _ = _conditional(rest, 0)
    _expect(rest, "")
    if number is None:
        raise ValueError("this condition divides by zero, or shifts by 64 bits or more")
    return bool(number)


def _expect(rest: list[str], token: str) -> None:
    """Takes the last of `rest`, and raises ValueError unless it is `token`."""
    if (found := rest.pop()) != token:
        raise _unexpected(found)


def _unexpected(token: str) -> ValueError:
    """Returns the error for a token that cannot stand where it does. An empty one is the condition's end."""
    return ValueError(f"syntax error in this condition, at {f'`{token}`' if token else 'its end'}")


def _conditional(rest: list[str], depth: int) -> _Operand:
    """Takes an expression, which may be a `?:`, from the end of `rest`. `depth` is its nesting."""
    condition = _binary(rest, 1, depth)
    if rest[-1] != "?":
        return condition
    rest.pop()
    first = _conditional(rest, depth + 1)
    _expect(rest, ":")
    second = _conditional(rest, depth + 1)
    scalar, chosen = common_scalar(first[1], second[1]), first[0] if condition[0] else second[0]
    return None if condition[0] is None else _fitted(chosen, scalar), scalar


def _fitted(number: Number | None, scalar: Scalar) -> Number | None:
    """Returns a number converted to a type, or None for None."""
    return None if number is None else constants.fitted(number, scalar)


def _binary(rest: list[str], loosest: int, depth: int) -> _Operand:
    """Takes an operand, and all the operators that bind at least as tightly as `loosest`."""
    number, scalar = _unary(rest, depth)
    while (rank := PRECEDENCE.get(rest[-1], 0)) >= loosest:
        sign = rest.pop()
        right, right_scalar = _binary(rest, rank + 1, depth + 1)
        if sign in ("&&", "||"):
            is_decided = number is not None and bool(number) == (sign == "||")
            number, scalar = constants.binary(sign, number, number if is_decided else right, INT64), INT64
        elif sign in SHIFTS:
            number = constants.binary(sign, number, right, scalar)
        else:
            scalar = common_scalar(scalar, right_scalar)
            number = constants.binary(sign, _fitted(number, scalar), _fitted(right, scalar), scalar)
            scalar = INT64 if sign in COMPARISONS else scalar
    return number, scalar


def _unary(rest: list[str], depth: int) -> _Operand:
    """Takes a number, a name or brackets, with any operators before it. A name is 0, unless it is `true`."""
    if depth > limits.CODE_NESTING:
        raise ValueError(f"this condition is nested deeper than the limit of {limits.CODE_NESTING}")
    token = rest.pop()
    if token in ("+", "-", "~", "!"):
        number, scalar = _unary(rest, depth + 1)
        return constants.unary(token, number, scalar), INT64 if token == "!" else scalar
    if token == "(":
        operand = _conditional(rest, depth + 1)
        _expect(rest, ")")
        return operand
    if token.isidentifier():
        return int(token == "true"), INT64
    if not (found := constants.integer(token)):
        raise _unexpected(token)
    return found[0], UINT64 if "u" in found[1] or found[0] >= 2**63 else INT64
