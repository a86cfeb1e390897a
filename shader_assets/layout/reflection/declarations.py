"""Looks up a module's global declarations, names and decorations by id, and reports malformed ones.

Its errors give a word offset. `spirv.index.Index` is the counterpart for code that changes a module.
"""

from collections import defaultdict
from collections.abc import Iterable

from shader_assets.spirv import grammar
from shader_assets.spirv.decorations import ON_IDS, ON_MEMBERS, decoration_operands
from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Instruction, Module, ModuleError

IdOrMember = int | tuple[int, int]
"""An id, or a struct's id and a member's index."""

VARIABLES = (Op.Variable, Op.UntypedVariableKHR)
_NONE: dict[int, Instruction] = {}


def unique_names(names: Iterable[str]) -> list[str]:
    """Returns the names in order, with `_2`, `_3` and so on after each repeat: `a, a` gives `a, a_2`."""
    result = list(names)
    taken = set(result)
    if len(taken) == len(result):
        return result
    last: dict[str, int] = {}
    for position, name in enumerate(result):
        number = last.get(name, 0) + 1
        if number > 1:
            while f"{name}_{number}" in taken:
                number += 1
            result[position] = f"{name}_{number}"
            taken.add(result[position])
        last[name] = number
    return result


class Declarations:
    """A module's types, constants and global variables by id, with all its debug names and decorations.

    Making one raises ModuleError if a global id is defined twice, or a decoration stands among the globals.
    """

    def __init__(self, module: Module) -> None:
        self.module = module
        self.declared: dict[int, Instruction] = {}
        self._names: dict[IdOrMember, Instruction] = {}
        self._decorations: defaultdict[IdOrMember, dict[int, Instruction]] = defaultdict(dict)
        for instruction in module.globals:
            result = instruction.result_id
            if result is None:
                if instruction.op in ON_IDS or instruction.op in ON_MEMBERS:
                    raise self.malformed(instruction, "stands after a declaration")
            elif self.declared.setdefault(result, instruction) is not instruction:
                raise self.malformed(instruction, f"defines id {result} a second time")
        for instruction in module.names:
            if instruction.op == Op.Name:
                self._names[instruction.words[0]] = instruction
            elif instruction.op == Op.MemberName:
                self._names[instruction.words[0], instruction.words[1]] = instruction
        self._read_decorations()

    def _read_decorations(self) -> None:
        """Fills the table of decorations by id or member, and applies decoration groups to their targets."""
        found = self._decorations
        groups: list[tuple[int, Iterable[IdOrMember]]] = []
        for instruction in self.module.annotations:
            op, words = instruction.op, instruction.words
            if op in ON_MEMBERS:
                found[words[0], words[1]][words[2]] = instruction
            elif op in ON_IDS:
                found[words[0]][words[1]] = instruction
            elif op == Op.GroupDecorate:
                groups.append((words[0], words[1:]))
            elif op == Op.GroupMemberDecorate:
                groups.append((words[0], zip(words[1::2], words[2::2], strict=False)))
        for group, targets in groups:
            for target in targets:
                found[target].update(found[group])

    def malformed(self, instruction: Instruction, problem: str) -> ModuleError:
        """Returns the error to raise for a malformed instruction. `problem` follows the opcode's name."""
        return ModuleError.at_word(self.offset(instruction), f"{grammar.op_name(instruction.op)} {problem}")

    def over_limit(self, instruction: Instruction, problem: str) -> ModuleError:
        """Returns the error to raise for an instruction that may be valid, but passes a limit of ours."""
        return ModuleError(f"cannot reflect the SPIR-V at word {self.offset(instruction)}: {problem}")

    def offset(self, instruction: Instruction) -> int:
        """Returns an instruction's offset in words from the module's start, by searching the whole module."""
        return next(offset for offset, other in self.module.offsets() if other is instruction)

    def operand(self, user: Instruction, position: int) -> Instruction:
        """Returns the declaration of the type, constant or global whose id is `user.words[position]`.

        Raises ModuleError if there is no such word or declaration.
        """
        try:
            return self.declared[user.words[position]]
        except IndexError:
            raise self.malformed(user, "lacks operands") from None
        except KeyError as missing:
            raise self.malformed(user, f"refers to id {missing}, which is not declared") from None

    def pointee(self, variable: Instruction) -> Instruction | None:
        """Returns the declaration of the type that a variable holds. An untyped variable may have none."""
        if variable.op == Op.UntypedVariableKHR:
            return self.operand(variable, 3) if len(variable.words) > 3 else None
        pointer = self.operand(variable, 0)
        if pointer.op != Op.TypePointer:
            raise self.malformed(variable, "has a type that is not a pointer")
        return self.operand(pointer, 2)

    def name(self, target: IdOrMember) -> str:
        """Returns the debug name of an id or a struct member, or "" if it has none."""
        found = self._names.get(target)
        return "" if found is None else found.string(1 if found.op == Op.Name else 2)

    def decorations(self, target: IdOrMember) -> dict[int, Instruction]:
        """Returns the instructions that decorate an id or a struct member, by their `Decoration` number."""
        return self._decorations.get(target, _NONE)

    def decorated(self, decoration: int) -> list[tuple[int, Instruction]]:
        """Returns each id that has `decoration`, with the instruction that gives it. Members are left out."""
        return [
            (target, found[decoration])
            for target, found in self._decorations.items()
            if decoration in found and isinstance(target, int)
        ]

    def decorated_ids(self) -> list[int]:
        """Returns the sorted ids that have any decoration."""
        return sorted(target for target in self._decorations if isinstance(target, int))

    def number(self, target: IdOrMember, decoration: int) -> int | None:
        """Returns the value of a decoration such as Offset on an id or a struct member, or None if absent."""
        found = self._decorations.get(target, _NONE).get(decoration)
        if found is None:
            return None
        operands = decoration_operands(found)
        if not operands:
            raise self.malformed(found, f"gives {grammar.name_of('Decoration', decoration)} no value")
        return operands[0]
