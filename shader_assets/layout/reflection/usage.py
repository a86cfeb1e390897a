"""Finds which global variables, and which members of their blocks, each entry point's code uses."""

from collections import defaultdict
from collections.abc import Sequence

from shader_assets.layout.reflection.declarations import Declarations
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Function, Instruction

_CHAINS = (Op.AccessChain, Op.InBoundsAccessChain)
_DEBUG_SETS = ("NonSemantic.Shader.DebugInfo", "OpenCL.DebugInfo", "DebugInfo")


class VariableUsage:
    """The static use of some global variables by a module's entry points, directly or through calls.

    A mention in debug information is no use.
    """

    def __init__(
        self, declarations: Declarations, variables: set[int], entries: Sequence[Instruction]
    ) -> None:
        """Scans the code of each OpEntryPoint in `entries` for the ids in `variables`."""
        self._declarations = declarations
        self._variables = variables
        self._functions = {function.id: function for function in declarations.module.functions}
        self._scanned: dict[int, tuple[set[int], list[Instruction]]] = {}
        self._users: defaultdict[int, list[Instruction]] = defaultdict(list)
        self._debug_sets = {
            imported.words[0]
            for imported in declarations.module.imports
            if imported.op == Op.ExtInstImport and imported.string(1).startswith(_DEBUG_SETS)
        }
        self.functions_by_entry: list[list[Function]] = []
        """For each entry point, its own function and all that it calls."""
        self.by_entry = [self._used_from(entry) for entry in entries]
        """For each entry point, the ids of the variables that it uses."""

    def _used_from(self, entry: Instruction) -> set[int]:
        """Returns the variables that an entry point's function uses, or any function that it calls."""
        used: set[int] = set()
        seen: set[int] = set()
        pending = [(entry, entry.words[1])]
        while pending:
            caller, callee = pending.pop()
            if callee in seen:
                continue
            seen.add(callee)
            if callee not in self._functions:
                problem = f"refers to function {callee}, which is not in the module"
                raise self._declarations.malformed(caller, problem)
            if callee not in self._scanned:
                self._scanned[callee] = self._scan(self._functions[callee])
            variables, calls = self._scanned[callee]
            used |= variables
            pending += [(call, call.words[2]) for call in calls]
        self.functions_by_entry.append([self._functions[function] for function in seen])
        return used

    def used_members(self, variable: int, arrays: int) -> set[int] | None:
        """Returns the indexes of the members that any entry point accesses in the block of `variable`.

        `arrays` is the number of array levels around the block. The result is None if any member may be used,
        as when the whole block is loaded.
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
        """Returns the variables that one function's own body uses, and its OpFunctionCall instructions.

        It also records each instruction that uses a variable.
        """
        used: set[int] = set()
        # A set test rules out nearly every instruction, so few pay for the grammar's walk.
        lacks_all, call = self._variables.isdisjoint, Op.FunctionCall
        for instruction in [i for i in function.instructions if not lacks_all(i.words)]:
            for variable in self._variables.intersection(self._variable_operands(instruction)):
                used.add(variable)
                self._users[variable].append(instruction)
        return used, [i for i in function.instructions if i.op == call]

    def _variable_operands(self, instruction: Instruction) -> list[int]:
        """Returns the operands of an instruction that may be the id of a global variable.

        Literals are left out, since one can equal a variable's id. So is all of a debug instruction.
        """
        op, words = instruction.op, instruction.words
        if op in (Op.Load, Op.AccessChain):
            return words[2:3]
        if op in (Op.Switch, Op.Line) or (op == Op.ExtInst and words[2] in self._debug_sets):
            return []
        if op not in grammar.INSTRUCTIONS:
            return words
        return [words[position] for position in grammar.id_uses(op, words)]
