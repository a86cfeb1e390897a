"""Evaluates a module's constants, and finds the specialization constants that each depends on.

A specialization constant has its default value, and expressions of such constants are worked out from those.
"""

import math
import operator
import struct
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from shader_assets.layout.reflection.declarations import Declarations
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.module import Instruction

Value: TypeAlias = "bool | int | float | tuple[Value, ...] | None"
"""A constant's value, with a composite as a tuple. None where it is undefined, or only the device knows it.
"""


class Constant(NamedTuple):
    """A constant's default value, and the ids of the specialization constants that can change it."""

    value: Value
    spec_ids: frozenset[int] = frozenset()


SCALARS = {
    Op.Constant,
    Op.ConstantTrue,
    Op.ConstantFalse,
    Op.SpecConstant,
    Op.SpecConstantTrue,
    Op.SpecConstantFalse,
}
_REPLICATES = {Op.ConstantCompositeReplicateEXT, Op.SpecConstantCompositeReplicateEXT}
_DERIVED = {Op.ConstantComposite, Op.SpecConstantComposite, Op.SpecConstantOp, *_REPLICATES}
_UNKNOWN = Constant(None)
_MOST_PARTS = 4096


def _signed(value: int, bits: int) -> int:
    """Returns the low `bits` bits of `value` as a two's complement number."""
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def _quotient(a: int, b: int) -> int:
    """Returns `a / b` rounded toward zero, as SPIR-V divides. Python's `//` rounds down."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# SPIR-V takes signedness from the operation, not from its operands' types. Shifts are capped
# because a huge one, which SPIR-V leaves undefined, would exhaust memory here.
_ON_SIGNED: dict[int, Callable[..., int]] = {
    Op.SConvert: int,
    Op.SNegate: operator.neg,
    Op.SDiv: _quotient,
    Op.SRem: lambda a, b: a - b * _quotient(a, b),
    Op.SMod: operator.mod,
    Op.ShiftRightArithmetic: operator.rshift,
    Op.SLessThan: operator.lt,
    Op.SLessThanEqual: operator.le,
    Op.SGreaterThan: operator.gt,
    Op.SGreaterThanEqual: operator.ge,
}
_ON_UNSIGNED: dict[int, Callable[..., int]] = {
    Op.UConvert: int,
    Op.Not: operator.invert,
    Op.IAdd: operator.add,
    Op.ISub: operator.sub,
    Op.IMul: operator.mul,
    Op.UDiv: operator.floordiv,
    Op.UMod: operator.mod,
    Op.ShiftRightLogical: operator.rshift,
    Op.ShiftLeftLogical: lambda a, b: a << min(b, 64),
    Op.BitwiseOr: operator.or_,
    Op.BitwiseXor: operator.xor,
    Op.BitwiseAnd: operator.and_,
    Op.IEqual: operator.eq,
    Op.INotEqual: operator.ne,
    Op.ULessThan: operator.lt,
    Op.ULessThanEqual: operator.le,
    Op.UGreaterThan: operator.gt,
    Op.UGreaterThanEqual: operator.ge,
    Op.LogicalOr: operator.or_,
    Op.LogicalAnd: operator.and_,
    Op.LogicalNot: operator.not_,
    Op.LogicalEqual: operator.eq,
    Op.LogicalNotEqual: operator.ne,
}


class ConstantEvaluator:
    """Works out the values of one module's constants, composites and OpSpecConstantOp included."""

    def __init__(self, declarations: Declarations) -> None:
        self._declarations = declarations
        self._derived: dict[int, Constant] | None = None

    def evaluate(self, constant: Instruction) -> Constant:
        """Returns the value of a constant's instruction, and the specialization ids that it depends on.

        The value is None if the instruction is no constant, or cannot be worked out.
        """
        if constant.op in SCALARS:
            spec_id = self._declarations.number(constant.words[1], Decoration.SpecId)
            return Constant(self._literal(constant), frozenset(() if spec_id is None else (spec_id,)))
        if constant.op == Op.ConstantNull:
            return Constant(self._zero(self._declarations.operand(constant, 0)))
        if constant.op not in _DERIVED:
            return _UNKNOWN
        if self._derived is None:
            # One pass in declaration order needs no recursion, however long a chain of expressions is.
            self._derived = {}
            for result, other in self._declarations.declared.items():
                if other.op in _DERIVED:
                    self._derived[result] = self._derive(other)
        return self._derived.get(constant.words[1], _UNKNOWN)

    def count(self, user: Instruction, position: int) -> tuple[int, frozenset[int]]:
        """Returns the length or size in the constant `user.words[position]`, and its specialization ids.

        Raises ModuleError if that constant is no whole number of at least 0.
        """
        value, spec_ids = self.evaluate(self._declarations.operand(user, position))
        if type(value) is not int or value < 0:
            problem = f"needs a count, and id {user.words[position]} does not give one"
            raise self._declarations.malformed(user, problem)
        return value, spec_ids

    def _literal(self, constant: Instruction) -> Value:
        """Returns the value that a scalar constant's instruction states: a bool, an integer or a float."""
        if constant.op not in (Op.Constant, Op.SpecConstant):
            return constant.op in (Op.ConstantTrue, Op.SpecConstantTrue)
        kind, words = self._declarations.operand(constant, 0), constant.words
        if kind.op not in (Op.TypeInt, Op.TypeFloat):
            raise self._declarations.malformed(constant, "has a type that is not a number")
        bits = words[2] | (words[3] << 32 if len(words) > 3 else 0)
        return _as_type(bits, kind) if kind.op == Op.TypeInt else _float(bits, kind)

    def _zero(self, kind: Instruction) -> Value:
        """Returns the value of OpConstantNull for a scalar or vector type, and None for any other type."""
        zeros: dict[int, Value] = {Op.TypeBool: False, Op.TypeInt: 0, Op.TypeFloat: 0.0}
        if kind.op == Op.TypeVector and kind.words[2] <= _MOST_PARTS:
            return (zeros.get(self._declarations.operand(kind, 1).op),) * kind.words[2]
        return zeros.get(kind.op)

    def _derive(self, constant: Instruction) -> Constant:
        """Returns the value of a composite or an OpSpecConstantOp, worked out from its operands."""
        declarations, words = self._declarations, constant.words
        sources = [declarations.operand(constant, i) for i in grammar.id_uses(constant.op, words)[1:]]
        parts = [self.evaluate(source) for source in sources]
        values = tuple(part.value for part in parts)
        spec_ids = frozenset[int]().union(*(part.spec_ids for part in parts))
        kind = declarations.operand(constant, 0)
        if constant.op == Op.SpecConstantOp:
            types = [self._scalar_type(declarations.operand(source, 0)) for source in sources]
            try:
                value = _operate(words[2], values, words[3 + len(values) :], types, self._scalar_type(kind))
            except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError, struct.error):
                # Division by zero, or operands that do not fit. That matters only if the layout needs it.
                value = None
            return Constant(value, spec_ids)
        if constant.op in _REPLICATES:
            count = self._part_count(kind)
            return Constant(values * count if count <= _MOST_PARTS else None, spec_ids)
        return Constant(values, spec_ids)

    def _part_count(self, kind: Instruction) -> int:
        """Returns the number of elements, components, columns or members of a composite type."""
        if kind.op == Op.TypeArray:
            return self.count(kind, 2)[0]
        return kind.words[2] if kind.op in (Op.TypeVector, Op.TypeMatrix) else len(kind.words) - 1

    def _scalar_type(self, kind: Instruction) -> Instruction:
        """Returns the component type of a vector type. Any other type is returned as it is."""
        return self._declarations.operand(kind, 1) if kind.op == Op.TypeVector else kind


def _operate(
    op: int, values: tuple[Value, ...], literals: list[int], types: list[Instruction], result: Instruction
) -> Value:
    """Returns the result of the opcode `op` of an OpSpecConstantOp on `values`. Vectors go by component.

    `literals` are the indexes that follow the operands of an extract, insert or shuffle. `types` has each
    operand's scalar type, and `result` the result's. Operands that do not fit raise one of Python's own
    errors.
    """
    first = values[0]
    if op == Op.CompositeExtract:
        for position in literals:
            first = _parts(first)[position]
        return first
    if op == Op.CompositeInsert:
        return _inserted(first, values[1], literals)
    if op == Op.VectorShuffle:
        both = _parts(first) + _parts(values[1])
        return tuple(both[position] if position < len(both) else None for position in literals)
    if isinstance(first, tuple):
        lanes = zip(*map(_parts, values), strict=True)
        return tuple(_on_scalars(op, lane, types, result) for lane in lanes)
    return _on_scalars(op, values, types, result)


def _on_scalars(op: int, values: tuple[Value, ...], types: list[Instruction], result: Instruction) -> Value:
    """Returns the result of the opcode `op` on scalar `values`, wrapped to the type `result`.

    `types` has each operand's type. The result is None if an integer operand or a condition is unknown.
    """
    if op == Op.Select:
        return None if values[0] is None else values[1 if values[0] else 2]
    if op in (Op.FConvert, Op.QuantizeToF16):
        code = "e" if op == Op.QuantizeToF16 else _FLOAT_CODES[result.words[1]]
        return float(struct.unpack(code, struct.pack(code, values[0]))[0])
    numbers = []
    for value, kind in zip(values, types, strict=True):
        if not isinstance(value, int):
            return None
        bits = min(kind.words[1], 64) if kind.op == Op.TypeInt else 1
        numbers.append(_signed(value, bits) if op in _ON_SIGNED else value % (1 << bits))
    return _as_type((_ON_SIGNED.get(op) or _ON_UNSIGNED[op])(*numbers), result)


def _parts(value: Value) -> tuple[Value, ...]:
    """Returns a composite value's parts. Raises TypeError for a scalar or an unknown value."""
    if not isinstance(value, tuple):
        raise TypeError("not a composite")
    return value


def _inserted(part: Value, composite: Value, path: list[int]) -> Value:
    """Returns a copy of `composite` that has `part` at the indexes `path`, as OpCompositeInsert does."""
    if not path:
        return part
    parts = list(_parts(composite))
    parts[path[0]] = _inserted(part, parts[path[0]], path[1:])
    return tuple(parts)


def _as_type(value: int, kind: Instruction) -> Value:
    """Returns an integer as a value of the type `kind`: a bool, an integer of its width, or else None."""
    if kind.op == Op.TypeBool:
        return bool(value)
    if kind.op != Op.TypeInt or not 0 < kind.words[1] <= 64:
        return None
    return _signed(value, kind.words[1]) if kind.words[2] else value % (1 << kind.words[1])


_FLOAT_CODES = {16: "e", 32: "f", 64: "d"}


def _float(bits: int, kind: Instruction) -> float | None:
    """Returns the number that `bits` encode in the float type `kind`, or None for an unknown width."""
    width = kind.words[1]
    encoding = grammar.name_of("FPEncoding", kind.words[2]) if len(kind.words) > 2 else None
    if encoding == "Float8E4M3EXT":
        exponent, fraction = bits >> 3 & 15, bits & 7
        size = math.ldexp(fraction + (8 if exponent else 0), max(exponent, 1) - 10)
        return math.nan if bits & 0x7F == 0x7F else -size if bits & 0x80 else size
    if encoding in ("BFloat16KHR", "Float8E5M2EXT") and width in (8, 16):
        # Each is the upper half of the IEEE type of twice its width.
        bits, width = bits << width, 2 * width
    if width not in _FLOAT_CODES:
        return None
    data = (bits % (1 << width)).to_bytes(width // 8, "little")
    return float(struct.unpack("<" + _FLOAT_CODES[width], data)[0])


def scalars_of(value: Value) -> list[bool | int | float] | None:
    """Returns a value's scalars as one flat list, or None if one is unknown or there are thousands."""
    found: list[bool | int | float] = []
    pending = [value]
    for _ in range(_MOST_PARTS):
        if not pending:
            return found
        part = pending.pop()
        if part is None:
            break
        if isinstance(part, tuple):
            pending += reversed(part)
        else:
            found.append(part)
    return None
