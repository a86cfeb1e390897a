"""Look-ups over a module's ids, for passes and for the mending of Slang's modules.

It is not built on reflection's `Declarations`, which skips function bodies, keeps one decoration of each
kind and refuses a faulty module. A pass needs the bodies and every annotation, and may be there to repair.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from shader_assets.spirv import grammar
from shader_assets.spirv.decorations import (
    ON_IDS,
    ON_MEMBERS,
    decoration_number,
    decoration_operands,
    find_decorations,
)
from shader_assets.spirv.enums import Decoration, LinkageType, Op
from shader_assets.spirv.module import Function, Instruction, Module

ACCESS_CHAINS = (Op.AccessChain, Op.InBoundsAccessChain)
ARRAYS = (Op.TypeArray, Op.TypeRuntimeArray)


def decoration_of(instruction: Instruction) -> tuple[int, list[int]]:
    """The decoration that an annotation applies, and its operands."""
    return decoration_number(instruction), decoration_operands(instruction)


class Index:
    """Each table is built on first use, and does not follow later changes to the module."""

    def __init__(self, module: Module) -> None:
        self.module = module

    @cached_property
    def definitions(self) -> dict[int, Instruction]:
        return {result: i for i in self.module.instructions() if (result := i.result_id) is not None}

    @cached_property
    def functions(self) -> dict[int, Function]:
        return {function.id: function for function in self.module.functions}

    @cached_property
    def names(self) -> dict[int, str]:
        return {i.words[0]: i.string(1) for i in self.module.names if i.op == Op.Name}

    @cached_property
    def member_names(self) -> dict[tuple[int, int], str]:
        return {(i.words[0], i.words[1]): i.string(2) for i in self.module.names if i.op == Op.MemberName}

    @cached_property
    def _annotations(self) -> dict[tuple[int, int | None], list[Instruction]]:
        found = defaultdict(list)
        for i in self.module.annotations:
            if i.op in ON_IDS or i.op in ON_MEMBERS:
                found[i.words[0], i.words[1] if i.op in ON_MEMBERS else None].append(i)
        return found

    def annotations(self, target: int, member: int | None = None) -> list[Instruction]:
        return self._annotations.get((target, member), [])

    def decoration(self, target: int, decoration: int, member: int | None = None) -> Instruction | None:
        return next((i for i in self.annotations(target, member) if decoration_number(i) == decoration), None)

    def number(self, target: int, decoration: int, member: int | None = None) -> int | None:
        """The operand of a decoration such as Binding, or None if `target` lacks it."""
        found = self.decoration(target, decoration, member)
        return found.words[-1] if found else None

    def slot(self, variable: int) -> tuple[int, int] | None:
        """A resource's set and binding."""
        binding = self.number(variable, Decoration.Binding)
        return None if binding is None else (self.number(variable, Decoration.DescriptorSet) or 0, binding)

    @cached_property
    def exports(self) -> dict[int, str]:
        """The name under which each exported id is linked."""
        links = find_decorations(self.module, Decoration.LinkageAttributes)
        return {link.words[0]: link.string(2) for link in links if link.words[-1] != LinkageType.Import}

    @cached_property
    def _users(self) -> dict[int, list[Instruction]]:
        found = defaultdict(list)
        for instruction in self.module.instructions():
            for used in set(self.ids_used(instruction)):
                found[used].append(instruction)
        return found

    def users(self, target: int) -> list[Instruction]:
        return self._users.get(target, [])

    def ids_used(self, instruction: Instruction) -> list[int]:
        """The ids among the operands. For an opcode newer than the grammar, any word may be one."""
        op, words = instruction.op, instruction.words
        if op not in grammar.INSTRUCTIONS:
            return words
        wide = op == Op.Switch and self.type_of(words[0]).words[1] > 32
        return [words[position] for position in grammar.id_uses(op, words, 2 if wide else 1)]

    def type_of(self, value: int) -> Instruction:
        return self.definitions[self.definitions[value].words[0]]

    def pointee(self, type_id: int) -> Instruction:
        """The type itself or, for a pointer, the type that it points to."""
        found = self.definitions[type_id]
        return self.definitions[found.words[2]] if found.op == Op.TypePointer else found

    def element(self, type_id: int) -> Instruction:
        """The type behind any pointer and arrays."""
        found = self.pointee(type_id)
        while found.op in ARRAYS:
            found = self.definitions[found.words[1]]
        return found

    def is_note(self, instruction: Instruction) -> bool:
        """Whether the instruction only informs tools, and changes nothing that runs."""
        if instruction.op == Op.ExtInst:
            return "DebugInfo" in self.definitions[instruction.words[2]].string(1)
        return instruction.op in (Op.Line, Op.NoLine, Op.Nop)

    def calls(self, function: Function) -> Iterator[Instruction]:
        return (i for i in function.instructions if i.op == Op.FunctionCall)

    def label(self, target: int) -> str:
        """What a message calls an id. glslang's function names end in their parameter types."""
        return self.names.get(target, "").partition("(")[0] or self.exports.get(target) or f"%{target}"


def drop_unused_function_types(module: Module, candidates: set[int]) -> None:
    index = Index(module)
    unused = {type_id for type_id in candidates if not index.users(type_id)}
    module.globals[:] = [i for i in module.globals if i.result_id not in unused]
