"""Reads a SPIR-V type as a layout spells it: arrays around a scalar, vector, matrix or struct."""

from msgspec import Struct

from shader_assets import limits
from shader_assets.layout.facts import SourceFacts
from shader_assets.layout.reflection.constants import Constants
from shader_assets.layout.reflection.declarations import Declarations
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.module import Instruction

_ENCODED_FLOATS = {"BFloat16KHR": "bfloat16", "Float8E4M3EXT": "float8e4m3", "Float8E5M2EXT": "float8e5m2"}
_OTHERS = {
    Op.TypeVoid: ("void", 0),
    Op.TypeBool: ("bool", 4),
    Op.TypeStruct: ("struct", 0),
    Op.TypeFunction: ("function", 0),
    Op.TypePointer: ("pointer", 8),
    Op.TypeUntypedPointerKHR: ("pointer", 8),
    # In memory these are 64-bit bindless handles.
    Op.TypeImage: ("image", 8),
    Op.TypeSampler: ("sampler", 8),
    Op.TypeSampledImage: ("sampled_image", 8),
    Op.TypeAccelerationStructureKHR: ("acceleration_structure", 8),
}
# Slang wraps each array in a block, and some matrices, in a struct that the source does not have.
_SLANG_WRAPPERS = ("_Array_", "_MatrixStorage_")
_SLANG = 40


class Shape(Struct, frozen=True, gc=False):
    base: Instruction
    """The type inside all the arrays."""
    element: str
    scalar_bytes: int
    rows: int = 1
    columns: int = 1
    lengths: tuple[int | None, ...] = ()
    strides: tuple[int | None, ...] = ()
    spec_ids: tuple[int, ...] = ()
    wrapper: int | None = None
    """The innermost of Slang's wrappers, whose member carries a matrix's decorations."""

    @property
    def text(self) -> str:
        return self.element + array_suffix(self.lengths) if self.lengths else self.element


def array_suffix(lengths: tuple[int | None, ...]) -> str:
    return "".join(["[]" if length is None else f"[{length}]" for length in lengths])


def is_from_slang(declarations: Declarations) -> bool:
    return declarations.module.generator >> 16 == _SLANG


class Shapes:
    def __init__(self, declarations: Declarations, facts: SourceFacts | None = None) -> None:
        self.declarations = declarations
        self.facts = facts or SourceFacts()
        self.constants = Constants(declarations)
        self._known: dict[Instruction, Shape] = {}
        self._unwraps = is_from_slang(declarations)
        self._members = 0

    def of(self, kind: Instruction) -> Shape:
        shape = self._known.get(kind)
        if shape is None:
            shape = self._known[kind] = self._read(kind)
        return shape

    def enter(self, struct: Instruction, depth: int) -> range:
        """The indexes of a struct's members, once they are counted against the limits."""
        self._members += len(struct.words)
        if depth > limits.TYPE_NESTING:
            raise self._too_deep(struct)
        if self._members > limits.MEMBERS:
            raise self.declarations.refusal(struct, f"the interface has more than {limits.MEMBERS:,} members")
        return range(len(struct.words) - 1)

    def _too_deep(self, kind: Instruction) -> Exception:
        return self.declarations.refusal(kind, f"types nest deeper than the limit of {limits.TYPE_NESTING}")

    def _read(self, kind: Instruction) -> Shape:
        declarations = self.declarations
        lengths: list[int | None] = []
        strides: list[int | None] = []
        spec_ids: set[int] = set()
        wrapper = None
        for _ in range(limits.TYPE_NESTING + 1):
            if kind.op in (Op.TypeArray, Op.TypeRuntimeArray):
                length, ids = self.constants.count(kind, 2) if kind.op == Op.TypeArray else (None, ())
                lengths.append(length)
                strides.append(declarations.number(kind.words[0], Decoration.ArrayStride))
                spec_ids.update(ids)
            elif self._unwraps and self._is_wrapper(kind):
                wrapper = kind.words[0]
            else:
                arrays = tuple(lengths), tuple(strides), tuple(sorted(spec_ids))
                return Shape(kind, *self._element(kind), *arrays, wrapper)
            kind = declarations.operand(kind, 1)
        raise self._too_deep(kind)

    def _is_wrapper(self, kind: Instruction) -> bool:
        return (
            kind.op == Op.TypeStruct
            and len(kind.words) == 2
            and self.declarations.name(kind.words[0]).startswith(_SLANG_WRAPPERS)
        )

    def _element(self, kind: Instruction) -> tuple[str, int, int, int]:
        """Its text, the bytes of one scalar, its rows and its columns."""
        suffix, rows, columns = "", 1, 1
        if kind.op == Op.TypeMatrix:
            columns, suffix = kind.words[2], f"x{kind.words[2]}"
            column = self.declarations.operand(kind, 1)
            if column.op != Op.TypeVector or columns < 2:
                raise self.declarations.fault(kind, "needs two or more columns that are vectors")
            kind = column
        if kind.op in (Op.TypeVector, Op.TypeVectorIdEXT):
            rows = kind.words[2] if kind.op == Op.TypeVector else self.constants.count(kind, 2)[0]
            suffix += f"x{rows}"
            component = self.declarations.operand(kind, 1)
            if component.op not in (Op.TypeInt, Op.TypeFloat, Op.TypeBool, Op.TypePointer) or not rows:
                raise self.declarations.fault(kind, "needs components that are scalars")
            kind = component
        scalar, size = self._scalar(kind)
        return scalar + suffix, size, rows, columns

    def _scalar(self, kind: Instruction) -> tuple[str, int]:
        words = kind.words
        if kind.op == Op.TypeInt:
            return f"{'int' if words[2] else 'uint'}{words[1]}", words[1] // 8
        if kind.op == Op.TypeFloat:
            encoded = len(words) > 2 and _ENCODED_FLOATS.get(grammar.name_of("FPEncoding", words[2]))
            return encoded or f"float{words[1]}", words[1] // 8
        if not grammar.op_name(kind.op).startswith("OpType"):
            raise self.declarations.fault(kind, "is used as a type")
        return _OTHERS.get(kind.op, ("opaque", 0))
