"""Reads SPIR-V types in the form that a layout has: arrays around a scalar, vector, matrix or struct."""

from msgspec import Struct

from shader_assets import limits
from shader_assets.layout.facts import SourceFacts
from shader_assets.layout.reflection.constants import ConstantEvaluator
from shader_assets.layout.reflection.declarations import Declarations
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.module import Instruction
from shader_assets.spirv.type_names import array_suffix

_ENCODED_FLOATS = {"BFloat16KHR": "bfloat16", "Float8E4M3EXT": "float8e4m3", "Float8E5M2EXT": "float8e5m2"}
_NON_NUMERIC = {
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
_SLANG_GENERATOR = 40


class TypeInfo(Struct, frozen=True, gc=False):
    """A SPIR-V type, split into its array levels and the scalar, vector, matrix or struct inside."""

    base: Instruction
    """The declaration of the type inside all the arrays."""
    element: str
    """That type as a layout spells it, such as `float32x4` or `struct`."""
    scalar_bytes: int
    rows: int = 1
    columns: int = 1
    lengths: tuple[int | None, ...] = ()
    """Array lengths from the outside in. None is a runtime array."""
    strides: tuple[int | None, ...] = ()
    """The ArrayStride of each of those arrays, or None where it has none."""
    spec_ids: tuple[int, ...] = ()
    """The specialization constants that can change the lengths."""
    wrapper: int | None = None
    """The id of the innermost of Slang's wrapper structs, whose member has a matrix's decorations."""

    @property
    def text(self) -> str:
        """The whole type as a layout spells it, such as `float32x4[2]`."""
        return self.element + array_suffix(self.lengths) if self.lengths else self.element


def is_from_slang(declarations: Declarations) -> bool:
    """Returns whether the module's header names Slang as the tool that wrote it."""
    return declarations.module.generator >> 16 == _SLANG_GENERATOR


class TypeReader:
    """Reads and caches the types of one module, within the limits on nesting and on the number of members.

    It also carries what the other parts of reflection share: the module's `declarations`, the `constants`
    evaluator and the source's `facts`.
    """

    def __init__(self, declarations: Declarations, facts: SourceFacts | None = None) -> None:
        self.declarations = declarations
        self.facts = facts or SourceFacts()
        self.constants = ConstantEvaluator(declarations)
        self._known: dict[Instruction, TypeInfo] = {}
        self._has_wrappers = is_from_slang(declarations)
        self._members_seen = 0

    def read(self, kind: Instruction) -> TypeInfo:
        """Returns the parts of the type that the instruction `kind` declares. Raises ModuleError."""
        info = self._known.get(kind)
        if info is None:
            info = self._known[kind] = self._take_apart(kind)
        return info

    def member_indexes(self, struct: Instruction, depth: int) -> range:
        """Returns the indexes of a struct's members, and counts those members toward the module's limit.

        `depth` is how deeply the struct is nested. Raises ModuleError if that or the count is past its limit.
        """
        self._members_seen += len(struct.words)
        if depth > limits.TYPE_NESTING:
            raise self._too_deep(struct)
        if self._members_seen > limits.MEMBERS:
            problem = f"the interface has more than {limits.MEMBERS:,} members"
            raise self.declarations.over_limit(struct, problem)
        return range(len(struct.words) - 1)

    def _too_deep(self, kind: Instruction) -> Exception:
        """Returns the error for a type that nests deeper than the limit."""
        problem = f"types nest deeper than the limit of {limits.TYPE_NESTING}"
        return self.declarations.over_limit(kind, problem)

    def _take_apart(self, kind: Instruction) -> TypeInfo:
        """Returns a type's parts, by peeling off its arrays and Slang's wrapper structs."""
        if kind.op not in (Op.TypeArray, Op.TypeRuntimeArray) and not self._has_wrappers:
            return TypeInfo(kind, *self._element(kind))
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
            elif self._has_wrappers and self._is_wrapper(kind):
                wrapper = kind.words[0]
            else:
                arrays = tuple(lengths), tuple(strides), tuple(sorted(spec_ids))
                return TypeInfo(kind, *self._element(kind), *arrays, wrapper)
            kind = declarations.operand(kind, 1)
        raise self._too_deep(kind)

    def _is_wrapper(self, kind: Instruction) -> bool:
        """Returns whether a type is a one-member struct that Slang has put around an array or matrix."""
        return (
            kind.op == Op.TypeStruct
            and len(kind.words) == 2
            and self.declarations.name(kind.words[0]).startswith(_SLANG_WRAPPERS)
        )

    def _element(self, kind: Instruction) -> tuple[str, int, int, int]:
        """Returns the text, the bytes of one scalar, the rows and the columns of a type that is no array.

        A `mat4x3` gives `("float32x4x3", 4, 3, 4)`.
        """
        suffix, rows, columns = "", 1, 1
        if kind.op == Op.TypeMatrix:
            columns, suffix = kind.words[2], f"x{kind.words[2]}"
            column = self.declarations.operand(kind, 1)
            if column.op != Op.TypeVector or columns < 2:
                raise self.declarations.malformed(kind, "needs two or more columns that are vectors")
            kind = column
        if kind.op in (Op.TypeVector, Op.TypeVectorIdEXT):
            rows = kind.words[2] if kind.op == Op.TypeVector else self.constants.count(kind, 2)[0]
            suffix += f"x{rows}"
            component = self.declarations.operand(kind, 1)
            if component.op not in (Op.TypeInt, Op.TypeFloat, Op.TypeBool, Op.TypePointer) or not rows:
                raise self.declarations.malformed(kind, "needs components that are scalars")
            kind = component
        scalar, size = self._scalar(kind)
        return scalar + suffix, size, rows, columns

    def _scalar(self, kind: Instruction) -> tuple[str, int]:
        """Returns the name and the size in bytes of a type that is no vector, matrix or array.

        A float gives `("float32", 4)`. A struct, and any other type without a fixed size, has the size 0.
        """
        words = kind.words
        if kind.op == Op.TypeInt:
            return f"{'int' if words[2] else 'uint'}{words[1]}", words[1] // 8
        if kind.op == Op.TypeFloat:
            encoded = len(words) > 2 and _ENCODED_FLOATS.get(grammar.name_of("FPEncoding", words[2]))
            return encoded or f"float{words[1]}", words[1] // 8
        if not grammar.op_name(kind.op).startswith("OpType"):
            raise self.declarations.malformed(kind, "is used as a type")
        return _NON_NUMERIC.get(kind.op, ("opaque", 0))
