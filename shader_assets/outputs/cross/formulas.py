"""Operations that a language lacks, or that SPIRV-Cross writes wrongly, in terms of others.

Each takes the instruction and its operands, and gives the value to use, or None to keep the instruction.
"""

from collections.abc import Callable
from functools import partial, reduce

from shader_assets.outputs.cross.expressions import Shape, Writer
from shader_assets.spirv.enums import GLSLstd450, Op
from shader_assets.spirv.module import Instruction

Formula = Callable[..., int | None]
_SIGN, _EXPONENT = 0x80000000, 0x7F800000


def _sign(w: Writer, _: Instruction, x: int) -> int:
    """HLSL's `sign` gives an integer, which SPIRV-Cross goes on to use as if it were a float."""
    whole = w.emit(Op.ConvertFToS, w.shape(x).of("int", 32), w.call(GLSLstd450.FSign, x))
    return w.emit(Op.ConvertSToF, w.shape(x), whole)


def _normalize(w: Writer, instruction: Instruction, x: int) -> int | None:
    return _sign(w, instruction, x) if w.shape(x).size == 1 else None


def _reflect(w: Writer, _: Instruction, incident: int, normal: int) -> int | None:
    if w.shape(incident).size > 1:
        return None
    twice = w.with_number(Op.FMul, w.apply(Op.FMul, normal, incident), 2)
    return w.apply(Op.FSub, incident, w.apply(Op.FMul, twice, normal))


def _area(w: Writer, x: int, offset: int) -> int:
    root = w.call(GLSLstd450.Sqrt, w.with_number(Op.FAdd, w.apply(Op.FMul, x, x), offset))
    return w.call(GLSLstd450.Log, w.apply(Op.FAdd, x, root))


def _asinh(w: Writer, instruction: Instruction, x: int) -> int:
    """By the magnitude, since for a negative x the sum under the logarithm cancels."""
    return w.apply(Op.FMul, _sign(w, instruction, x), _area(w, w.call(GLSLstd450.FAbs, x), 1))


def _acosh(w: Writer, _: Instruction, x: int) -> int:
    return _area(w, x, -1)


def _atanh(w: Writer, _: Instruction, x: int) -> int:
    one = w.constant(w.shape(x), 1)
    ratio = w.apply(Op.FDiv, w.apply(Op.FAdd, one, x), w.apply(Op.FSub, one, x))
    return w.with_number(Op.FMul, w.call(GLSLstd450.Log, ratio), 0.5)


def _shift_left(w: Writer, instruction: Instruction, x: int, count: int) -> int | None:
    """WGSL rejects a shift of constants that loses a bit, and Slang works out only those of scalars."""
    if w.shape(x).size == 1:
        return None
    power = w.apply(Op.ShiftLeftLogical, w.constant(w.shape(x).of("uint"), 1), count)
    return w.cast(w.apply(Op.IMul, w.cast(x, "uint"), power), w.shape_of_type(instruction.words[0]).kind)


def _ldexp(w: Writer, _: Instruction, x: int, exponent: int) -> int:
    """HLSL multiplies by a power of two, which can overflow where the product would not."""
    exponent = w.cast(exponent, "int")
    half = w.with_number(Op.ShiftRightArithmetic, exponent, 1)
    return w.call(GLSLstd450.Ldexp, w.call(GLSLstd450.Ldexp, x, half), w.apply(Op.ISub, exponent, half))


def _frexp(w: Writer, instruction: Instruction, x: int) -> int | None:
    """HLSL's gives the exponent as a float."""
    if w.shape(x).bits != 32:
        return None
    bits = w.cast(x, "uint")
    field = w.with_number(Op.BitwiseAnd, bits, _EXPONENT)
    is_zero = w.compare(Op.IEqual, field, w.constant(w.shape(bits), 0))
    scaled = w.with_number(Op.BitwiseOr, w.with_number(Op.BitwiseAnd, bits, 0x807FFFFF), 0x3F000000)
    fraction = w.cast(w.select(is_zero, w.with_number(Op.BitwiseAnd, bits, _SIGN), scaled), "float")
    power = w.with_number(Op.ISub, w.cast(w.with_number(Op.ShiftRightLogical, field, 23), "int"), 126)
    exponent = w.select(is_zero, w.constant(w.shape(power), 0), power)
    wanted = w.shape_of_type(w.editor.parts(instruction.words[0])[1])
    return w.emit(Op.CompositeConstruct, instruction.words[0], fraction, _resized(w, exponent, wanted))


def _quantize(w: Writer, _: Instruction, x: int) -> int:
    """Rounds to the nearest even. What no normal 16-bit float can hold becomes zero or infinite."""
    bits = w.cast(x, "uint")
    number = partial(w.constant, w.shape(bits))
    size = w.with_number(Op.BitwiseAnd, bits, _SIGN - 1)
    odd = w.with_number(Op.BitwiseAnd, w.with_number(Op.ShiftRightLogical, size, 13), 1)
    near = w.with_number(
        Op.BitwiseAnd, w.apply(Op.IAdd, w.with_number(Op.IAdd, size, 0xFFF), odd), 0xFFFFE000
    )
    near = w.select(w.compare(Op.UGreaterThan, near, number(0x477FE000)), number(_EXPONENT), near)
    near = w.select(w.compare(Op.ULessThan, near, number(0x38800000)), number(0), near)
    near = w.select(w.compare(Op.UGreaterThan, size, number(_EXPONENT)), size, near)
    return w.cast(w.apply(Op.BitwiseOr, near, w.with_number(Op.BitwiseAnd, bits, _SIGN)), "float")


def _less_or_greater(w: Writer, _: Instruction, a: int, b: int) -> int:
    """Compilers disagree on what `!=` says of a NaN."""
    return w.apply(Op.LogicalOr, w.compare(Op.FOrdLessThan, a, b), w.compare(Op.FOrdGreaterThan, a, b))


def _equal_or_unordered(w: Writer, instruction: Instruction, a: int, b: int) -> int:
    return w.apply(Op.LogicalNot, _less_or_greater(w, instruction, a, b))


def _not_equal(w: Writer, _: Instruction, a: int, b: int) -> int:
    return w.apply(Op.LogicalNot, w.compare(Op.FOrdEqual, a, b))


def _signed_msb(w: Writer, instruction: Instruction, x: int) -> int:
    """HLSL's compilers disagree on the type of `firstbithigh` of a signed number."""
    x = w.cast(x, "int")
    positive = w.apply(Op.BitwiseXor, x, w.with_number(Op.ShiftRightArithmetic, x, 31))
    found = w.call(GLSLstd450.FindUMsb, w.cast(positive, "uint"))
    return w.cast(found, w.shape_of_type(instruction.words[0]).kind)


def _one_if_less(w: Writer, a: int, b: int) -> int:
    return w.select(w.compare(Op.ULessThan, a, b), w.constant(w.shape(a), 1), w.constant(w.shape(a), 0))


def _add_carry(w: Writer, instruction: Instruction, a: int, b: int) -> int:
    total = w.apply(Op.IAdd, a, b)
    return w.emit(Op.CompositeConstruct, instruction.words[0], total, _one_if_less(w, total, a))


def _subtract_borrow(w: Writer, instruction: Instruction, a: int, b: int) -> int:
    return w.emit(Op.CompositeConstruct, instruction.words[0], w.apply(Op.ISub, a, b), _one_if_less(w, a, b))


def _wide_product(w: Writer, instruction: Instruction, a: int, b: int) -> int:
    """Long multiplication, with two digits to a number."""
    shape = w.shape(a)

    def high(value: int) -> int:
        return w.with_number(Op.ShiftRightLogical, value, shape.bits // 2)

    def low(value: int) -> int:
        return w.with_number(Op.BitwiseAnd, value, (1 << shape.bits // 2) - 1)

    x, y = w.cast(a, "uint"), w.cast(b, "uint")
    x0, x1, y0, y1 = low(x), high(x), low(y), high(y)
    first = w.apply(Op.IAdd, w.apply(Op.IMul, x1, y0), high(w.apply(Op.IMul, x0, y0)))
    second = w.apply(Op.IAdd, w.apply(Op.IMul, x0, y1), low(first))
    upper = w.apply(Op.IAdd, w.apply(Op.IAdd, w.apply(Op.IMul, x1, y1), high(first)), high(second))
    if instruction.op == Op.SMulExtended:
        # Read as unsigned, a negative factor adds the other one to the upper half.
        for factor, other in ((x, y), (y, x)):
            is_negative = w.with_number(Op.ShiftRightLogical, factor, shape.bits - 1)
            upper = w.apply(Op.ISub, upper, w.apply(Op.IMul, is_negative, other))
    return w.emit(
        Op.CompositeConstruct, instruction.words[0], w.apply(Op.IMul, a, b), w.cast(upper, shape.kind)
    )


def _resized(w: Writer, value: int, wanted: Shape) -> int:
    """An integer at another width, extended as its own type says."""
    shape = w.shape(value)
    if shape.bits != wanted.bits:
        op = Op.SConvert if shape.kind == "int" else Op.UConvert
        value = w.emit(op, shape.of(shape.kind, wanted.bits), value)
    return w.cast(value, wanted.kind)


def _components(w: Writer, value: int, kind: str) -> list[int]:
    """Those of a vector, or the bytes of a scalar."""
    value = w.cast(value, kind)
    shape = w.shape(value)
    if shape.size > 1:
        return [w.emit(Op.CompositeExtract, shape.scalar, value, n) for n in range(shape.size)]
    down = Op.ShiftRightArithmetic if kind == "int" else Op.ShiftRightLogical
    return [w.with_number(down, w.with_number(Op.ShiftLeftLogical, value, n), 24) for n in (24, 16, 8, 0)]


def _dot(kinds: tuple[str, str], w: Writer, instruction: Instruction, a: int, b: int, *_: int) -> int:
    result = w.shape_of_type(instruction.words[0])
    pairs = zip(_components(w, a, kinds[0]), _components(w, b, kinds[1]), strict=True)
    products = [w.apply(Op.IMul, _resized(w, x, result), _resized(w, y, result)) for x, y in pairs]
    return reduce(partial(w.apply, Op.IAdd), products)


def _saturated_dot(
    kinds: tuple[str, str], w: Writer, instruction: Instruction, a: int, b: int, start: int, *_: int
) -> int:
    dot, result = w.cast(_dot(kinds, w, instruction, a, b), kinds[0]), w.shape(start)
    start, number = w.cast(start, kinds[0]), partial(w.constant, w.shape(dot))
    total = w.apply(Op.IAdd, start, dot)
    if kinds[0] == "uint":
        overflows, limit = w.compare(Op.ULessThan, total, start), number((1 << result.bits) - 1)
    else:
        falls, most = w.compare(Op.SLessThan, dot, number(0)), number((1 << result.bits - 1) - 1)
        overflows = w.apply(Op.LogicalNotEqual, falls, w.compare(Op.SLessThan, total, start))
        limit = w.select(falls, w.apply(Op.Not, most), most)
    return w.cast(w.select(overflows, limit, total), result.kind)


_DOTS = {"OpSDot": ("int", "int"), "OpUDot": ("uint", "uint"), "OpSUDot": ("int", "uint")}
_HLSL = ("hlsl", "wgsl")
_NOT_MSL = ("glsl", "essl", *_HLSL)
LANGUAGES = (*_NOT_MSL, "msl")
FORMULAS: dict[str, tuple[Formula, tuple[str, ...]]] = {
    "OpQuantizeToF16": (_quantize, _NOT_MSL),
    "OpFOrdNotEqual": (_less_or_greater, _NOT_MSL),
    "OpFUnordEqual": (_equal_or_unordered, _NOT_MSL),
    "OpFUnordNotEqual": (_not_equal, _HLSL),
    "OpIAddCarry": (_add_carry, _HLSL),
    "OpISubBorrow": (_subtract_borrow, _HLSL),
    "OpUMulExtended": (_wide_product, _HLSL),
    "OpSMulExtended": (_wide_product, _HLSL),
    "FSign": (_sign, _HLSL),
    "Normalize": (_normalize, _HLSL),
    "Asinh": (_asinh, _HLSL),
    "Acosh": (_acosh, _HLSL),
    "Atanh": (_atanh, _HLSL),
    "FrexpStruct": (_frexp, _HLSL),
    "FindSMsb": (_signed_msb, _HLSL),
    "Ldexp": (_ldexp, ("hlsl",)),
    "OpShiftLeftLogical": (_shift_left, ("wgsl",)),
    "Reflect": (_reflect, ("wgsl",)),
}
"""By the operation's name, with the languages that need each."""
for _name, _kinds in _DOTS.items():
    FORMULAS[_name] = partial(_dot, _kinds), LANGUAGES
    FORMULAS[f"{_name}AccSat"] = partial(_saturated_dot, _kinds), LANGUAGES
