"""Finds what function bodies reveal about device addresses: the structs that they point to, and their
strides.
"""

from collections.abc import Iterator, Mapping

from shader_assets.layout.reflection.declarations import Declarations
from shader_assets.spirv.enums import Capability, Decoration, Op, StorageClass
from shader_assets.spirv.module import Instruction
from shader_assets.spirv.type_names import round_up

_CASTS = (Op.ConvertUToPtr, Op.Bitcast)
_ARITHMETIC = (Op.IAdd, Op.ISub, Op.IMul, Op.ConvertPtrToU)


def heap_blocks(declarations: Declarations) -> list[Instruction]:
    """Returns the types of the buffers that the code takes from a heap of `VK_EXT_descriptor_heap`, by name.

    No variable has those types, and no binding.
    """
    module, declared = declarations.module, declarations.declared
    if all(i.words[:1] != [Capability.DescriptorHeapEXT] for i in module.capabilities):
        return []
    code = [i for function in module.functions for i in function.instructions]
    buffers = {i.words[1]: declarations.operand(i, 0) for i in code if i.op == Op.BufferPointerEXT}
    ids = {pointer.words[2] for pointer in buffers.values() if pointer.op == Op.TypePointer}
    ids |= {i.words[2] for i in code if i.op == Op.UntypedAccessChainKHR and i.words[3] in buffers}
    return sorted(
        (declared[id_] for id_ in sorted(ids & declared.keys())), key=lambda i: declarations.name(i.words[0])
    )


class PointerUse:
    """What one module's code does with physical storage buffer pointers: its casts and address arithmetic."""

    def __init__(self, declarations: Declarations, alignments: Mapping[str, int]) -> None:
        """`alignments` has the `buffer_reference_align` of each GLSL buffer reference, by its name."""
        self._declarations, self._alignments = declarations, alignments
        self._targets = {
            i.words[0]: i.words[2]
            for i in declarations.module.globals
            if i.op == Op.TypePointer and i.words[1] == StorageClass.PhysicalStorageBuffer
        }
        """The id of the type pointed to, by the id of the pointer type."""
        functions = declarations.module.functions if self._targets else []
        code = [i for function in functions for i in function.instructions]
        self._casts = [i for i in code if i.op in _CASTS and i.words[0] in self._targets]
        self._values = {i.words[1]: i for i in code if i.op in _ARITHMETIC} if self._casts else {}

    def cast_targets(self) -> list[Instruction]:
        """Returns the types that an address is cast to a pointer to, by name and not in the code's order."""
        declarations = self._declarations
        found = {declarations.operand(declarations.declared[cast.words[0]], 2) for cast in self._casts}
        return sorted(found, key=lambda target: declarations.name(target.words[0]))

    def stride(self, target: int, size: int) -> int | None:
        """Returns the bytes by which a pointer to the type with the id `target` moves for each index.

        `size` is where that type's members end. The result is None if the module neither states a stride nor
        does arithmetic that shows one.
        """
        pointers = [pointer for pointer, pointee in self._targets.items() if pointee == target]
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
        """Yields the instruction that defines each offset which the code adds to or takes from a pointer.

        It looks for `cast(address(pointer) + offset)`, where the cast gives one of the types `pointers`.
        """
        for cast in self._casts:
            moved = self._values.get(cast.words[2])
            if cast.words[0] in pointers and moved and moved.op in (Op.IAdd, Op.ISub):
                start = self._values.get(moved.words[2])
                step = self._values.get(moved.words[3]) or self._declarations.declared.get(moved.words[3])
                if start and start.op == Op.ConvertPtrToU and step:
                    yield step
