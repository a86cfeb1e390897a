"""Reads, computes and writes constant numbers, each in the width of its type."""

import math
import operator
import re
import struct
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from shader_assets.compilers.hlsl_by_slang.scalars import (
    BOOL,
    DOUBLE,
    FLOAT,
    HALF,
    INT,
    INT64,
    LITERAL_FLOAT,
    LITERAL_INT,
    UINT,
    UINT64,
    Scalar,
)

Number = int | float

_LOOSEST_FIRST = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
PRECEDENCE = {sign: rank for rank, signs in enumerate(_LOOSEST_FIRST, 1) for sign in signs.split()}
"""How tightly each of C's binary operators binds, from 1 up."""
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}
SHIFTS = ("<<", ">>")
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&&": lambda a, b: bool(a and b),
    "||": lambda a, b: bool(a or b),
}
_INTEGER = re.compile(r"(0x[\da-f]{1,99}|0b[01]{1,99}|0[0-7]{0,99}|[1-9]\d{0,99})(u?l{0,2}|l{1,2}u)")
_REAL = re.compile(r"((?:\d+\.\d*|\.\d+|\d+(?=e))(?:e[-+]?\d+)?|1\.#inf)([fhl]?)")
_CHARACTER = re.compile(r"""'(?:([ -\[\]-~])|\\([0nrt\\'"]))'""")
_ESCAPES = {"0": "\0", "n": "\n", "r": "\r", "t": "\t"}
_FORMATS = {16: "<e", 32: "<f", 64: "<d"}
_SUFFIXES = {INT: "", UINT: "u", INT64: "ll", UINT64: "ull", FLOAT: "f", DOUBLE: "L"}


def integer(token: str) -> tuple[int, str] | None:
    """Returns the value of an integer literal and its suffix in lower case, or None.

    A character, such as `'a'`, has the suffix `'`.
    """
    if character := _CHARACTER.fullmatch(token):
        return ord(character[1] or _ESCAPES.get(character[2], character[2])), "'"
    if not (match := _INTEGER.fullmatch(token.lower())):
        return None
    value = int(match[1], 8 if match[1].isdigit() and match[1][0] == "0" else 0)
    return (value, match[2]) if value < 2**64 else None


@lru_cache(maxsize=4096)
def literal(token: str, types_16bit: bool) -> tuple[Scalar, Number] | None:
    """Returns the type that DXC gives a literal and its value, or None if the token is no literal."""
    if token in ("true", "false"):
        return BOOL, int(token == "true")
    if match := _REAL.fullmatch(token.lower()):
        scalar = {"": LITERAL_FLOAT, "f": FLOAT, "l": DOUBLE, "h": HALF if types_16bit else FLOAT}[match[2]]
        return scalar, fitted(float(match[1].removeprefix("1.#")), scalar)
    if not (found := integer(token)):
        return None
    value, suffix = found
    if "ll" in suffix:
        scalar = UINT64 if "u" in suffix else INT64
    elif suffix:  # One `l` adds no bits, and makes any but a decimal number unsigned. Even 0 is octal.
        scalar = UINT if suffix != "l" or token[0] == "0" else INT
    else:
        scalar = LITERAL_INT
    return scalar, fitted(value, scalar)


def fitted(number: Number, scalar: Scalar) -> Number:
    """Returns a number as a type holds it: wrapped around, or rounded. A literal has 64 bits.

    For an integer type the number must be finite.
    """
    if scalar is BOOL:
        return int(number != 0)
    bits = scalar.bits or 64
    if scalar.family == "float":
        try:
            return float(struct.unpack(_FORMATS[bits], struct.pack(_FORMATS[bits], float(number)))[0])
        except OverflowError:
            return math.copysign(math.inf, number)
    lowest = -(1 << bits - 1) if scalar.family == "int" else 0
    return (int(number) - lowest) % (1 << bits) + lowest


def converted(number: Number, scalar: Scalar) -> Number | None:
    """Returns a number converted to a type, or None for a real number that is out of an integer's range."""
    if isinstance(number, int) or scalar.family in ("float", "bool"):
        return fitted(number, scalar)
    return int(number) if math.isfinite(number) and fitted(number, scalar) == int(number) else None


def unary(sign: str, number: Number | None, scalar: Scalar) -> Number | None:
    """Returns the result of `+`, `-`, `~` or `!` on a number of this type, or None if the number is None."""
    if number is None or sign == "+":
        return number
    return int(not number) if sign == "!" else fitted(-number if sign == "-" else ~int(number), scalar)


def binary(sign: str, left: Number | None, right: Number | None, scalar: Scalar) -> Number | None:
    """Returns the result of a binary operator on two numbers of this type.

    It is None if an operand is, or if C leaves it undefined, as for `1 / 0` and `1 << 64`. It is None too for
    what DXC leaves to the GPU: `%` on real numbers, and a result that is not a number.
    """
    if left is None or right is None:
        return None
    if sign in COMPARISONS:
        return int(COMPARISONS[sign](left, right))
    if scalar.family == "float":
        if sign == "/":
            result = left / right if right else left * math.copysign(math.inf, right)
        else:
            result = _OPERATORS[sign](left, right) if sign in ("+", "-", "*") else math.nan
        return None if math.isnan(result) else fitted(result, scalar)
    if sign in ("/", "%"):
        if not right:
            return None
        quotient = abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
        return fitted(quotient if sign == "/" else left - quotient * right, scalar)
    if sign in SHIFTS and not 0 <= right < (scalar.bits or 64):
        return None
    return fitted(_OPERATORS[sign](left, right), scalar)


def written(number: Number, scalar: Scalar) -> str:
    """Returns Slang code for a number of a type that is no literal's, such as `4u` or `(-0.5f)`."""
    if scalar is BOOL:
        return "true" if number else "false"
    if (suffix := _SUFFIXES.get(scalar)) is None:
        return f"{scalar.spelling}({written(number, FLOAT if scalar is HALF else INT)})"
    if math.isinf(number):
        return f"({math.copysign(1, number)}{suffix} / 0.0{suffix})"
    if scalar.family == "int" and number == -(1 << scalar.bits - 1):  # Its digits alone are out of range.
        return f"({number + 1}{suffix} - 1{suffix})"
    text = f"{number!r}{suffix}"
    return f"({text})" if text[0] == "-" else text
