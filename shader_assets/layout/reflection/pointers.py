"""What function bodies say about device addresses: which structs they point to, and how far they step."""

from collections.abc import Iterator, Mapping

from shader_assets.layout.reflection.declarations import Declarations
from shader_assets.spirv.enums import Decoration, Op, StorageClass
from shader_assets.spirv.module import Instruction
from shader_assets.spirv.type_names import round_up

_CASTS = (Op.ConvertUToPtr, Op.Bitcast)
_ARITHMETIC = (Op.IAdd, Op.ISub, Op.IMul, Op.ConvertPtrToU)


class Pointers:
    def __init__(self, declarations: Declarations, alignments: Mapping[str, int]) -> None:
        self._declarations, self._alignments = declarations, alignments
        self._targets = {
            each.words[0]: each.words[2]
            for each in declarations.module.globals
            if each.op == Op.TypePointer and each.words[1] == StorageClass.PhysicalStorageBuffer
        }
        """By the pointer type."""
        code = (
            [i for function in declarations.module.functions for i in function.instructions]
            if self._targets
            else []
        )
        self._casts = [i for i in code if i.op in _CASTS and i.words[0] in self._targets]
        self._values = {i.words[1]: i for i in code if i.op in _ARITHMETIC} if self._casts else {}

    def cast_targets(self) -> list[Instruction]:
        """The types that an address is cast to, in an order that does not follow the code."""
        found = {
            self._declarations.operand(self._declarations.declared[cast.words[0]], 2) for cast in self._casts
        }
        return sorted(found, key=lambda target: self._declarations.name(target.words[0]))

    def stride(self, target: int, size: int) -> int | None:
        """How far a pointer to the type `target`, whose members end at `size`, moves for each index."""
        pointers = [pointer for pointer, each in self._targets.items() if each == target]
        stated = (self._declarations.number(pointer, Decoration.ArrayStride) for pointer in pointers)
        if stride := next(filter(None, stated), None):
            return stride
        # glslang states none, and adds to the address.
        for step in self._steps(pointers):
            if step.op == Op.IMul and (factor := self._declarations.declared.get(step.words[3])):
                if factor.op == Op.Constant and factor.words[2] >= size:
                    return factor.words[2]
            elif alignment := self._alignments.get(self._declarations.name(target)):
                return round_up(size, alignment)
        return None

    def _steps(self, pointers: list[int]) -> Iterator[Instruction]:
        """What is added to the address of one of `pointers` to make another."""
        for cast in self._casts:
            moved = self._values.get(cast.words[2])
            if cast.words[0] in pointers and moved and moved.op in (Op.IAdd, Op.ISub):
                start, step = self._values.get(moved.words[2]), moved.words[3]
                if (
                    start
                    and start.op == Op.ConvertPtrToU
                    and (found := self._values.get(step) or self._declarations.declared.get(step))
                ):
                    yield found
