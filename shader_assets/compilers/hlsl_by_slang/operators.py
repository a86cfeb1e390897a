"""Gives the operands of HLSL's operators the types that DXC does, and works out each result."""

from shader_assets.compilers.hlsl_by_slang import constants
from shader_assets.compilers.hlsl_by_slang.constants import COMPARISONS, SHIFTS
from shader_assets.compilers.hlsl_by_slang.conversions import IN_32_BITS, Rewriter, Value, is_exact
from shader_assets.compilers.hlsl_by_slang.declarations import Refusal, Type
from shader_assets.compilers.hlsl_by_slang.effects import Effects
from shader_assets.compilers.hlsl_by_slang.scalars import (
    BOOL,
    ENUMS,
    INT,
    LITERAL_INT,
    LITERALS,
    UINT,
    UINT64,
    Scalar,
    common_scalar,
    common_shape,
    scalar_of,
)
from shader_assets.compilers.hlsl_by_slang.scanner import Unreadable

_LOGICAL = ("&&", "||")
_ON_INTEGERS = ("&", "|", "^", "~", *SHIFTS)
_BLIND_TO_SIGN = ("+", "-", "*", "&", "|", "^", "==", "!=")


def unary(code: Rewriter, sign: str, start: int, operand: Value) -> Value:
    """Returns the result of `+`, `-`, `~` or `!`, whose token has the index `start`."""
    have = operand.scalar
    scalar = BOOL if sign == "!" else INT if have in (BOOL, *ENUMS) else have
    kind = Type(have.name if have in ENUMS and sign != "!" else scalar.name, operand.type.shape)
    _refuse_floats(sign, scalar, start)
    operand = code.to_scalar(operand, scalar)
    number = constants.unary(sign, operand.number, scalar)
    narrow = constants.unary(sign, operand.narrow, IN_32_BITS.get(scalar, scalar))
    if sign == "+":
        code.words[start] = ""
    return Value(kind, start, operand.end, number, narrow, is_exact=operand.is_exact)


def binary(code: Rewriter, effects: Effects, sign: str, left: Value, right: Value) -> Value:
    """Returns the result of a binary operator that assigns nothing."""
    scalar = _computed_in(sign, left, right)
    shape = common_shape(left.type.shape, right.type.shape)
    if sign == "*" and shape and not left.type.shape:  # DXC evaluates the vector or matrix first.
        effects.keep_apart(left.span, right.span)
    elif sign not in _LOGICAL:
        effects.keep_in_order(left.span, right.span)
    if len(shape) == 2 and scalar.family != "float" and (sign in COMPARISONS or scalar is BOOL):
        raise Refusal(f"`{sign}` on matrices that hold no floats", left.end)
    stays_enum = (
        left.scalar in ENUMS and (sign in SHIFTS or right.scalar is left.scalar) and scalar is not BOOL
    )
    name = "bool" if sign in COMPARISONS else left.type.name if stays_enum else scalar.name
    is_unsigned_enum = stays_enum and ENUMS[left.scalar] is UINT
    left, right = code.to_scalar(left, scalar), code.to_scalar(right, scalar)
    if is_unsigned_enum and sign not in _BLIND_TO_SIGN and min(left.number or 0, right.number or 0) < 0:
        raise Refusal(
            f"`{sign}` on an enumerator of 2^31 or more", left.end
        )  # DXC is signed only at run time.
    result = Value(Type(name, shape), left.start, right.end)
    result.number = constants.binary(sign, left.number, right.number, scalar)
    if result.number is not None:
        result.narrow = constants.binary(sign, left.narrow, right.narrow, IN_32_BITS.get(scalar, scalar))
        return result
    if scalar.family != "float" and left.number is not None and right.number is not None:
        raise Refusal(f"`{left.number} {sign} {right.number}`, which has no defined value,", left.end)
    if sign == "!=" and scalar.family == "float":
        code.convert(left, scalar, shape)
        code.convert(right, scalar, shape)
        code.words[left.end] = ","
        code.wrap(left.start, right.end, f"{code.inequality(scalar, shape)}(", ")")
        return result
    code.operand(left, scalar, shape)
    if scalar is UINT64 and sign in COMPARISONS and not shape:  # Slang would fold it as signed.
        code.hide_value(left, scalar)
    (_shift_amount if sign in SHIFTS else Rewriter.operand)(code, right, scalar, shape)
    return result


def _computed_in(sign: str, left: Value, right: Value) -> Scalar:
    """Returns the scalar type to which DXC converts both operands of a binary operator."""
    if sign in _LOGICAL:
        return BOOL
    scalar = common_scalar(left.scalar, right.scalar)
    _refuse_floats(sign, scalar, left.end)
    if sign in SHIFTS:
        scalar = left.scalar
        if scalar is LITERAL_INT and right.scalar is not LITERAL_INT:
            return UINT if right.scalar is UINT else INT
    return INT if scalar in ENUMS or (scalar is BOOL and sign not in ("==", "!=")) else scalar


def _refuse_floats(sign: str, scalar: Scalar, position: int) -> None:
    """Raises Unreadable if an operator that works on bits is given a float."""
    if scalar.family == "float" and sign in _ON_INTEGERS:
        raise Unreadable(f"`{sign}` on a float", position)


def _shift_amount(code: Rewriter, amount: Value, scalar: Scalar, shape: tuple[int, ...]) -> None:
    """Converts and finishes the right operand of a shift, of which HLSL takes only the low bits."""
    amount, width = code.operand(amount, scalar, shape), scalar.bits or 32
    if amount.number is None or not 0 <= amount.number < width:
        if scalar is LITERAL_INT and amount.number is not None:
            raise Refusal(f"a literal that is shifted by {amount.number}", amount.start)
        mask = constants.written(width - 1, IN_32_BITS.get(scalar, scalar))
        code.wrap(amount.start, amount.end, "((", f") & {mask})")


def assignment(code: Rewriter, effects: Effects, sign: str, left: Value, right: Value) -> Value:
    """Returns the result of `=`, or of an operator such as `+=`. `sign` is without the `=`."""
    effects.keep_apart(left.span, right.span, but=left.access)
    if not sign:
        code.assign(right, left.type)
    else:
        effects.keep_unchanged(left.access, right.span)
        _compound_assignment(code, effects, sign, left, right)
    effects.write(left.access, by_operator=True)
    return Value(left.type, left.start, right.end)


def _compound_assignment(code: Rewriter, effects: Effects, sign: str, left: Value, right: Value) -> None:
    """Rewrites `a *= b` and its like. DXC computes in the common type, and converts only the result."""
    scalar, shape = _computed_in(sign, left, right), left.type.shape
    is_integer = scalar.family != "float" and left.scalar.bits > 0
    if scalar is left.scalar or (is_integer and sign in _BLIND_TO_SIGN):
        right = code.to_scalar(code.to_scalar(right, scalar), left.scalar)
        (_shift_amount if sign in SHIFTS else Rewriter.operand)(code, right, left.scalar, shape)
        return
    effects.keep_apart(left.span, left.span, but=left.access)  # It is about to be evaluated twice.
    target = code.text(left)
    code.words[left.end] = sign
    code.wrap(right.start, right.end, "(", ")")
    code.assign(binary(code, Effects(), sign, left, right), left.type)
    code.wrap(left.start, right.end, f"{target} = ", "")


def conditional(code: Rewriter, condition: Value, first: Value, second: Value) -> Value:
    """Returns the result of `condition ? first : second`."""
    condition = code.to_scalar(condition, BOOL)
    result = Value(first.type, condition.start, second.end)
    if not (scalar_of(first.type) and scalar_of(second.type)):
        code.settle(condition)
        return result
    scalar, shape = (
        common_scalar(first.scalar, second.scalar),
        common_shape(first.type.shape, second.type.shape),
    )
    shape = shape or condition.type.shape
    result.type, scalar = Type(scalar.name, shape), INT if scalar in ENUMS else scalar
    first, second = code.to_scalar(first, scalar), code.to_scalar(second, scalar)
    if None not in (condition.number, first.number, second.number):
        result.number = (first if condition.number else second).number
        result.narrow = (first if condition.narrow else second).narrow
        return result
    result.is_exact = scalar in LITERALS and is_exact(first) and is_exact(second)
    code.settle(condition)
    code.convert(first, scalar, shape)
    code.convert(second, scalar, shape)
    return result
