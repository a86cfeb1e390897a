"""Rewrites expressions so that they spell out the conversions that DXC makes by itself.

Slang then has no choice of type left: `n & 0xFF000000` becomes `n & (-16777216)` for an `int n`, and
`x * i` becomes `x * float(i)`.
"""

import math
import re

from msgspec import Struct

from shader_assets.compilers.hlsl_by_slang import constants
from shader_assets.compilers.hlsl_by_slang.constants import Number
from shader_assets.compilers.hlsl_by_slang.declarations import OWN, Refusal, Type
from shader_assets.compilers.hlsl_by_slang.effects import Access
from shader_assets.compilers.hlsl_by_slang.scalars import (
    BOOL,
    DOUBLE,
    ENUMS,
    FLOAT,
    HALF,
    INT,
    LITERAL_FLOAT,
    LITERAL_INT,
    LITERALS,
    SCALARS,
    UINT64,
    Scalar,
    can_reshape,
    scalar_of,
    spelled,
)
from shader_assets.compilers.hlsl_by_slang.scanner import Unreadable

IN_32_BITS = {LITERAL_INT: INT, LITERAL_FLOAT: FLOAT}
"""The type in which DXC's module computes with literals, where the compiler has not done so itself."""
_ROUNDING = 2**-20


class Value(Struct, gc=False):
    """An expression that has been read: its type, and its tokens from `start` to before `end`."""

    type: Type
    start: int
    end: int
    number: Number | None = None
    """Its value, if it is a constant scalar. For a conversion DXC computes it, with literals in 64 bits."""
    narrow: Number | None = None
    """That value with literals in 32 bits, as DXC's module has it where there is no conversion."""
    access: Access | None = None
    """The variable that it is, or is a part of."""
    is_exact: bool = False
    """For a literal type with no `number`, as of `c ? 1 : 2`: whether its width makes no difference."""
    is_bit_field: bool = False
    is_float_cast: bool = False
    """Whether it is a cast between integers and floats."""

    @property
    def span(self) -> range:
        """The indexes of its tokens."""
        return range(self.start, self.end)

    @property
    def scalar(self) -> Scalar:
        """Its scalar type. Raises Unreadable unless it is a scalar, a vector or a matrix."""
        if scalar := scalar_of(self.type):
            return scalar
        raise Unreadable("a struct, array or resource in the place of a number", self.start)


class Rewriter:
    """Changes the `words` that Slang gets for a source's tokens. Each keeps its index, and so its line."""

    def __init__(self, words: list[str]) -> None:
        self.words = words
        self.helper_calls = 0
        self.helpers: dict[str, None] = {}
        """The definitions of the functions that the new code calls, in order."""

    def text(self, value: Value) -> str:
        """Returns an expression's code, as it is by now."""
        return " ".join(filter(None, self.words[value.start : value.end]))

    def wrap(self, start: int, end: int, before: str, after: str) -> None:
        """Puts code before and after the tokens from `start` to before `end`."""
        self.words[start] = before + self.words[start]
        self.words[end - 1] += after

    def replace(self, value: Value, code: str) -> None:
        """Puts other code in the place of an expression."""
        self.words[value.start : value.end] = [code, *[""] * (value.end - value.start - 1)]

    def inequality(self, scalar: Scalar, shape: tuple[int, ...]) -> str:
        """Returns the name of a function that is DXC's `!=` on floats, which is false if either is NaN."""
        kind, result, name = spelled(scalar, shape), spelled(BOOL, shape), f"{OWN}differ"
        if len(shape) == 2:
            rows = (f"{self.inequality(scalar, shape[1:])}(a[{row}], b[{row}])" for row in range(shape[0]))
            value = f"{result}({', '.join(rows)})"
        else:
            value = f"spirv_asm {{ result:$${result} = OpFOrdNotEqual $a $b }}"
        self.define(f"{result} {name}({kind} a, {kind} b)", value)
        return name

    def settle(self, value: Value) -> Value:
        """Finishes an expression that is used as it is, and returns it. A literal gets 32 bits."""
        scalar = scalar_of(value.type)
        if scalar is None or (value.number is None and scalar not in LITERALS):
            return value
        settled = IN_32_BITS.get(scalar, scalar)
        if value.number is not None:
            if not _agree(constants.fitted(value.number, settled), value.narrow):
                problem = "arithmetic on literals that needs 64 bits, and has no cast around it,"
                raise Refusal(problem, value.start)
            assert value.narrow is not None
            self.replace(value, constants.written(value.narrow, INT if settled in ENUMS else settled))
        kind = Type(settled.name, value.type.shape)
        return Value(kind, value.start, value.end, value.narrow, value.narrow)

    def to_scalar(self, value: Value, scalar: Scalar) -> Value:
        """Converts an expression to another scalar type in the same shape, and returns the result.

        A constant is only computed, and `settle` writes it.
        """
        have, shape = value.scalar, value.type.shape
        if have is scalar:
            return value
        scalar = INT if scalar in ENUMS else scalar
        result = Value(Type(scalar.name, shape), value.start, value.end, is_exact=value.is_exact)
        if value.number is not None:
            source = constants.fitted(value.number, ENUMS[have]) if have in ENUMS else value.number
            if (number := constants.converted(source, scalar)) is None:
                raise Refusal(f"{value.number:g} as `{scalar.name}`, which cannot hold it,", value.start)
            result.number, result.narrow = number, constants.fitted(number, IN_32_BITS.get(scalar, scalar))
            return result
        if have in LITERALS and scalar.bits in (16, 64) and scalar is not HALF and not value.is_exact:
            problem = f"literals without a suffix as `{scalar.name}`, in an expression that is no constant,"
            raise Refusal(problem, value.start)
        if have.family != "float" and scalar.family == "float" and have.bits > scalar.bits > 0:
            # DXC first cuts the integer to the float's width.
            if have.bits == 64:
                problem = f"`{have.name}` as `{scalar.name}`, of which DXC drops the high bits,"
                raise Refusal(problem, value.start)
            return self.to_scalar(self.to_scalar(value, SCALARS[f"{have.name}16_t"]), scalar)
        if have in ENUMS and scalar is not INT:
            return self.to_scalar(self.to_scalar(value, INT), scalar)
        if have in ENUMS or have.spelling != scalar.spelling:
            self.wrap(value.start, value.end, *self._conversion(have, scalar, shape))
        return result

    def _conversion(self, source: Scalar, target: Scalar, shape: tuple[int, ...]) -> tuple[str, str]:
        """Returns the code before and after an expression that converts it to another scalar type."""
        if source.family == "float" and target is BOOL:
            return f"{self.inequality(source, shape)}(", f", {spelled(source, shape)}(0))"
        result = spelled(target, shape)
        if len(shape) < 2 and (source, target) != (UINT64, DOUBLE):
            return f"{result}(", ")"
        if len(shape) < 2:  # Where Slang can work out the value, it takes it for signed.
            value = f"spirv_asm {{ result:$${result} = OpConvertUToF $a }}"
        else:  # Slang crashes on some conversions of a whole matrix.
            before, after = self._conversion(source, target, shape[1:])
            value = f"{result}({', '.join(f'{before}a[{row}]{after}' for row in range(shape[0]))})"
        self.define(f"{result} {OWN}{result}({spelled(source, shape)} a)", value)
        return f"{OWN}{result}(", ")"

    def define(self, signature: str, value: str) -> None:
        """Adds a function that returns the expression `value` to `helpers`."""
        self.helper_calls += 1
        self.helpers[f"[ForceInline] {signature} {{ return {value}; }}\n"] = None

    def hide_value(self, value: Value, scalar: Scalar) -> None:
        """Keeps Slang from knowing the value of a finished expression of this type, even if it is a constant.

        The passes over the module still fold it.
        """
        kind = scalar.spelling
        self.define(f"{kind} {OWN}hidden({kind} a)", f"spirv_asm {{ result:$${kind} = OpCopyObject $a }}")
        self.wrap(value.start, value.end, f"{OWN}hidden((", "))")

    def operand(self, value: Value, scalar: Scalar, shape: tuple[int, ...]) -> Value:
        """Converts and finishes an operator's operand. A scalar stays one, since Slang repeats it alike."""
        return self.convert(value, scalar, shape if value.type.shape else ())

    def convert(self, value: Value, scalar: Scalar, shape: tuple[int, ...]) -> Value:
        """Converts an expression to a scalar, vector or matrix, finishes it, and returns the result."""
        have = value.type.shape
        value = self.settle(self.to_scalar(value, scalar))
        if have == shape:
            return value
        if not can_reshape(have, shape):
            names = f"`{spelled(value.scalar, have)}` to `{spelled(scalar, shape)}`"
            raise Unreadable(f"a conversion from {names}", value.start)
        if have and math.prod(shape) == 1:
            self.wrap(value.start, value.end, "(", ")" + "[0]" * len(have))
            have = ()
        if len(have) == len(shape) == 1 and have > shape:
            self.wrap(value.start, value.end, "(", f").{'xyzw'[: shape[0]]}")
        elif shape:
            self.wrap(value.start, value.end, f"(({spelled(scalar, shape)})(", "))")
        return Value(Type(value.type.name, shape), value.start, value.end)

    def assign(self, value: Value, target: Type) -> Value:
        """Converts and finishes an expression for a variable, parameter or result of the type `target`."""
        scalar = scalar_of(target)
        # Slang fails on some uses of an enumerator's name, so each becomes a number too.
        if scalar in ENUMS and (value.type.enum != target.enum or value.number is not None):
            value = self.convert(value, INT, ())
            self.wrap(value.start, value.end, f"{_name_in_slang(target.enum)}(", ")")
            return Value(target, value.start, value.end, value.number, value.narrow)
        return self.convert(value, scalar, target.shape) if scalar else self.settle(value)


def is_exact(value: Value) -> bool:
    """Returns whether an expression of a literal type has the same value in 32 bits as in 64."""
    return value.is_exact if value.number is None else value.number == value.narrow


def _name_in_slang(qualified_name: str) -> str:
    """Returns a type's name for Slang code. The scopes inside a function have no names."""
    return re.sub(r".*\{\w*\.", "", qualified_name).replace(".", "::")


def _agree(wide: Number, narrow: Number | None) -> bool:
    """Returns whether a result in 64 bits and that in 32 are the same, but for a float's last bits."""
    if narrow is None or isinstance(wide, int):
        return wide == narrow
    return math.isclose(wide, narrow, rel_tol=_ROUNDING)
