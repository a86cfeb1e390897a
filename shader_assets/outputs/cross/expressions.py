"""Writing the straight-line code that stands in for one instruction."""

import struct
from collections.abc import Callable

from msgspec import Struct, structs

from shader_assets.spirv import grammar
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import GLSLstd450, Op
from shader_assets.spirv.module import Instruction

_STANDARD = {number: name for name, number in vars(GLSLstd450).items() if not name.startswith("_")}
_FLOATS = {16: "e", 32: "f", 64: "d"}


class Shape(Struct, frozen=True):
    """A scalar or vector type."""

    kind: str
    """float, int, uint or bool."""
    bits: int = 32
    size: int = 1

    def of(self, kind: str, bits: int | None = None) -> "Shape":
        return Shape(kind, 32 if kind == "bool" else bits or self.bits, self.size)

    @property
    def scalar(self) -> "Shape":
        return structs.replace(self, size=1)


class Writer:
    """Values are ids. Each method that computes one appends to `code`."""

    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self.code: list[Instruction] = []
        self._standard = [i.words[0] for i in editor.module.imports if i.string(1) == "GLSL.std.450"]
        self._types: dict[Shape, int] = {}
        self._constants: dict[tuple[Shape, float], int] = {}

    def operation(self, instruction: Instruction) -> tuple[str, list[int]]:
        """An instruction's name, such as OpIAdd or FSign, and the operands after its result."""
        words = instruction.words
        if instruction.op == Op.ExtInst and words[2] in self._standard:
            return _STANDARD.get(words[3], "OpExtInst"), words[4:]
        return grammar.op_name(instruction.op), words[2:]

    def shape_of_type(self, type_id: int) -> Shape:
        found = self.editor.definitions[type_id]
        if found.op == Op.TypeVector:
            return structs.replace(self.shape_of_type(found.words[1]), size=found.words[2])
        if found.op == Op.TypeInt:
            return Shape("int" if found.words[2] else "uint", found.words[1])
        return Shape("float", found.words[1]) if found.op == Op.TypeFloat else Shape("bool")

    def shape(self, value: int) -> Shape:
        return self.shape_of_type(self.editor.definitions[value].words[0])

    def type(self, shape: Shape | int) -> int:
        if isinstance(shape, int):
            return shape
        if shape not in self._types:
            if shape.size > 1:
                found = self.editor.type(Op.TypeVector, self.type(shape.scalar), shape.size)
            elif shape.kind == "bool":
                found = self.editor.type(Op.TypeBool)
            elif shape.kind == "float":
                found = self.editor.type(Op.TypeFloat, shape.bits)
            else:
                found = self.editor.type(Op.TypeInt, shape.bits, int(shape.kind == "int"))
            self._types[shape] = found
        return self._types[shape]

    def constant(self, shape: Shape, number: float) -> int:
        """`number` in every component."""
        if (shape, number) not in self._constants:
            if shape.size > 1:
                op, words = Op.ConstantComposite, [self.constant(shape.scalar, number)] * shape.size
            else:
                bits = int(number)
                if shape.kind == "float":
                    bits = int.from_bytes(struct.pack(f"<{_FLOATS[shape.bits]}", number), "little")
                op, words = Op.Constant, [bits >> low & 0xFFFFFFFF for low in range(0, shape.bits, 32)]
            self._constants[shape, number] = self.editor.add_value(op, self.type(shape), *words)
        return self._constants[shape, number]

    def emit(self, op: int, result: Shape | int, *operands: int) -> int:
        return self.editor.emit(self.code, op, self.type(result), *operands)

    def apply(self, op: int, first: int, *others: int) -> int:
        """An operation whose result has the type of its first operand."""
        return self.emit(op, self.shape(first), first, *others)

    def with_number(self, op: int, value: int, number: float) -> int:
        return self.apply(op, value, self.constant(self.shape(value), number))

    def call(self, number: int, first: int, *others: int) -> int:
        """As `apply`, for GLSL.std.450, which the module must import."""
        return self.emit(Op.ExtInst, self.shape(first), self._standard[0], number, first, *others)

    def compare(self, op: int, a: int, b: int) -> int:
        return self.emit(op, self.shape(a).of("bool"), a, b)

    def select(self, condition: int, yes: int, no: int) -> int:
        return self.emit(Op.Select, self.shape(yes), condition, yes, no)

    def cast(self, value: int, kind: str) -> int:
        """The same bits as another kind."""
        shape = self.shape(value)
        return value if shape.kind == kind else self.emit(Op.Bitcast, shape.of(kind), value)

    def again(self, instruction: Instruction, result: Shape | int, *operands: int) -> int:
        """The operation of `instruction`, with other types."""
        selector = instruction.words[2:4] if instruction.op == Op.ExtInst else []
        return self.emit(instruction.op, result, *selector, *operands)

    def replace(self, rewrite: Callable[[Instruction], int | None]) -> bool:
        """Offers each instruction of each function. `rewrite` gives the value that it wrote in its place.

        Says whether any was replaced.
        """
        changed = False
        for function in self.editor.module.functions:
            self.code = []
            for instruction in function.instructions:
                if (value := rewrite(instruction)) is None:
                    self.code.append(instruction)
                    continue
                # The last step takes over the id, and with it the uses, name and decorations.
                last, changed = self.code[-1], True
                if last.result_id == value:
                    instruction.op, instruction.words[2:] = last.op, self.code.pop().words[2:]
                else:
                    instruction.op, instruction.words[2:] = Op.CopyObject, [value]
                self.code.append(instruction)
            function.instructions = self.code
        return changed
