"""Which global variables a function reaches, by itself or through its calls."""

from collections import defaultdict

from shader_assets.layout.reflection.declarations import Declarations
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Function, Instruction

_CHAINS = (Op.AccessChain, Op.InBoundsAccessChain)
_DEBUG_SETS = ("NonSemantic.Shader.DebugInfo", "OpenCL.DebugInfo", "DebugInfo")


class Reach:
    def __init__(self, declarations: Declarations, variables: set[int]) -> None:
        self._declarations = declarations
        self._variables = variables
        self._functions = {function.id: function for function in declarations.module.functions}
        self._direct: dict[int, tuple[set[int], list[Instruction]]] = {}
        self._users: defaultdict[int, list[Instruction]] = defaultdict(list)
        self._debug_sets = {
            imported.words[0]
            for imported in declarations.module.imports
            if imported.op == Op.ExtInstImport and imported.string(1).startswith(_DEBUG_SETS)
        }

    def from_entry(self, entry: Instruction) -> set[int]:
        reached: set[int] = set()
        seen: set[int] = set()
        pending = [(entry, entry.words[1])]
        while pending:
            caller, callee = pending.pop()
            if callee in seen:
                continue
            seen.add(callee)
            if callee not in self._functions:
                raise self._declarations.fault(
                    caller, f"refers to function {callee}, which is not in the module"
                )
            if callee not in self._direct:
                self._direct[callee] = self._scan(self._functions[callee])
            variables, calls = self._direct[callee]
            reached |= variables
            pending += [(call, call.words[2]) for call in calls]
        return reached

    def members(self, variable: int, arrays: int) -> set[int] | None:
        """The indexes of the members that the entry points reach in a block inside `arrays` arrays.

        None stands for all of them.
        """
        declared, found = self._declarations.declared, set()
        for user in self._users[variable]:
            is_chain = user.op in _CHAINS and len(user.words) > 3 + arrays
            member = declared.get(user.words[3 + arrays]) if is_chain else None
            if member is None or member.op != Op.Constant:
                return None
            found.add(member.words[2])
        return found

    def _scan(self, function: Function) -> tuple[set[int], list[Instruction]]:
        reached: set[int] = set()
        # A set test rules out nearly every instruction, so few pay for the grammar's walk.
        lacks_all, call = self._variables.isdisjoint, Op.FunctionCall
        for instruction in [i for i in function.instructions if not lacks_all(i.words)]:
            for variable in self._variables.intersection(self._ids(instruction)):
                reached.add(variable)
                self._users[variable].append(instruction)
        return reached, [i for i in function.instructions if i.op == call]

    def _ids(self, instruction: Instruction) -> list[int]:
        """The words that may name a variable. A literal can equal a variable's id."""
        op, words = instruction.op, instruction.words
        if op in (Op.Load, Op.AccessChain):
            return words[2:3]
        if op in (Op.Switch, Op.Line) or (op == Op.ExtInst and words[2] in self._debug_sets):
            return []
        if op not in grammar.INSTRUCTIONS:
            return words
        return [words[position] for position in grammar.id_uses(op, words)]
