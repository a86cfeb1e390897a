"""Analyses pointers to Function storage: which parameters a function writes, and who sees the write.

A root is the id of a local variable or pointer parameter, from which access chains derive other pointers.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import combinations

from shader_assets.spirv.enums import Decoration, Op, StorageClass
from shader_assets.spirv.index import ACCESS_CHAINS, Index
from shader_assets.spirv.module import Function, Instruction

_DERIVING = (*ACCESS_CHAINS, Op.CopyObject)
_BRANCHES = (Op.Branch, Op.BranchConditional, Op.Switch)


class PointerFlow:
    """An analysis of a module's pointer parameters, which tells whether one can be passed by value.

    Each question takes a parameter's id. `written` says whether the function or its callees may write through
    the pointer, `escapes` whether the pointer goes where it cannot be followed, and `read_back` whether a
    caller may read what was written. Where the module leaves doubt, the answer is the one that forbids an
    edit. `owners` has each parameter's function.

    `private` says of a parameter of an exported function that no caller outside the module reads it back.
    """

    def __init__(self, index: Index, private: Callable[[int], bool] = lambda _: False) -> None:
        self.index, self._private = index, private
        self._parameters = {f.id: [p.words[1] for p in f.parameters] for f in index.module.functions}
        self.owners = {p: index.functions[f] for f, ids in self._parameters.items() for p in ids}
        self._roots: dict[int, int] = {}
        self._touches: dict[int, list[Instruction]] = defaultdict(list)
        self._sites: dict[int, list[tuple[Function, int]]] = defaultdict(list)
        for function in index.module.functions:
            self._scan(function)
        self.written = _assuming_true_in_cycles(self._written)
        self.escapes = _assuming_true_in_cycles(self._escapes)
        self.read_back = _assuming_true_in_cycles(self._read_back)
        self._labels = cache(self._label_positions)
        self._overlaps = self._find_overlaps()

    def is_local_pointer(self, value: int) -> bool:
        """Returns whether the value with this id is a pointer to Function storage."""
        kind = self.index.type_of(value)
        return kind.op == Op.TypePointer and kind.words[1] == StorageClass.Function

    def overlaps(self, parameter: int) -> bool:
        """Returns whether another parameter may point to the same variable, with one of the two written."""
        return any(self.written(parameter) or self.written(other) for other in self._overlaps[parameter])

    def _scan(self, function: Function) -> None:
        """Records a function's calls, and the instructions that use each local and pointer parameter.

        A use of a pointer that an access chain derives from one counts as a use of that variable or
        parameter.
        """
        body = function.instructions
        for position, instruction in enumerate(body):
            op, words = instruction.op, instruction.words
            if op in (Op.FunctionParameter, Op.Variable) and self.is_local_pointer(words[1]):
                self._roots[words[1]] = words[1]
            elif op in _DERIVING and words[2] in self._roots:
                self._roots[words[1]] = self._roots[words[2]]
            elif op == Op.FunctionCall:
                self._sites[words[2]].append((function, position))
        for instruction in body:
            if instruction.op not in _DERIVING and not self.index.is_debug_info(instruction):
                for root in {self._roots.get(used) for used in self.index.ids_used(instruction)}:
                    if root:
                        self._touches[root].append(instruction)

    def _receivers(self, call: Instruction, root: int) -> Iterator[int]:
        """Yields the callee's parameters to which `call` passes the pointer `root`, or a part of it."""
        pairs = zip(self._parameters[call.words[2]], call.words[3:], strict=False)
        return (parameter for parameter, argument in pairs if self._roots.get(argument) == root)

    def _is_imported(self, root: int) -> bool:
        """Returns whether `root` is a parameter of a function that has no body in this module."""
        return root in self.owners and not self._labels(self.owners[root])

    def _written(self, root: int) -> bool:
        """Returns whether anything may write through the pointer `root`, in its function or in a callee."""

        def writes(use: Instruction) -> bool:
            """Returns whether one instruction that uses `root` may write through it."""
            if use.op == Op.FunctionCall:
                return any(map(self.written, self._receivers(use, root)))
            if use.op == Op.CopyMemory:
                return self._roots.get(use.words[0]) == root
            return use.op != Op.Load

        return self._is_imported(root) or any(map(writes, self._touches[root]))

    def _escapes(self, root: int) -> bool:
        """Returns whether the pointer `root` is stored, returned or selected, and so cannot be followed."""

        def escapes(use: Instruction) -> bool:
            """Returns whether one instruction that uses `root` lets the pointer escape."""
            if use.op == Op.FunctionCall:
                return any(map(self.escapes, self._receivers(use, root)))
            if use.op == Op.Store:
                return self._roots.get(use.words[1]) == root
            # modf and frexp, the extended instructions that take a pointer, only write through it.
            return use.op not in (Op.Load, Op.CopyMemory, Op.ExtInst)

        return any(map(escapes, self._touches[root]))

    def _read_back(self, parameter: int) -> bool:
        """Returns whether any caller, even in another module, may read what is left in `parameter`."""
        function = self.owners[parameter]
        if function.id in self.index.exports and not self._private(parameter):
            return True
        return self.read_back_here(parameter)

    def read_back_here(self, parameter: int) -> bool:
        """Returns whether a caller in this module may read what its callee leaves in pointer `parameter`."""
        function = self.owners[parameter]
        position = self._parameters[function.id].index(parameter)
        for caller, site in self._sites[function.id]:
            root = self._roots.get(caller.instructions[site].words[3 + position])
            if (
                root is None
                or self.escapes(root)
                or self._overlaps[root]
                or self._live_after(caller, site, root)
            ):
                return True
        return False

    def _live_after(self, function: Function, site: int, root: int) -> bool:
        """Returns whether `function` may read the variable `root` after its instruction at the index `site`.

        A path that first overwrites the whole variable does not count. If `root` is a parameter, a read by
        the function's own callers does.
        """
        body, labels, touches = function.instructions, self._labels(function), set(self._touches[root])
        pending, seen = [site + 1], set[int]()
        while pending:
            for position in range(pending.pop(), len(body)):
                instruction = body[position]
                op, words = instruction.op, instruction.words
                if instruction in touches:
                    if op not in (Op.Store, Op.CopyMemory) or self._roots.get(words[1]) == root:
                        return True
                    if words[0] == root:
                        break
                elif op in _BRANCHES:
                    targets = {labels[used] for used in self.index.ids_used(instruction) if used in labels}
                    pending += targets - seen
                    seen |= targets
                    break
                elif op in (Op.Return, Op.ReturnValue) and root in self.owners and self.read_back(root):
                    return True
                elif op == Op.Label:
                    break
        return False

    def _label_positions(self, function: Function) -> dict[int, int]:
        """Returns, by label id, the index of the instruction after each label in a function."""
        return {i.words[0]: n + 1 for n, i in enumerate(function.instructions) if i.op == Op.Label}

    def _find_overlaps(self) -> dict[int, set[int]]:
        """Returns, for each pointer parameter, the other parameters of its function that may alias it.

        That is so if both are decorated `Aliased`, or if a call may pass one variable for both.
        """
        overlaps: dict[int, set[int]] = defaultdict(set)
        for parameters in self._parameters.values():
            aliased = {p for p in parameters if self.index.decoration(p, Decoration.Aliased)}
            overlaps.update({parameter: aliased - {parameter} for parameter in aliased})
        growing = True
        while growing:
            growing = False
            for callee, sites in self._sites.items():
                for caller, site in sites:
                    pairs = zip(self._parameters[callee], caller.instructions[site].words[3:], strict=False)
                    pointers = [
                        (p, self._roots.get(argument, 0)) for p, argument in pairs if p in self._roots
                    ]
                    for (first, a), (second, b) in combinations(pointers, 2):
                        if (a == b or not a or not b or b in overlaps[a]) and second not in overlaps[first]:
                            overlaps[first].add(second)
                            overlaps[second].add(first)
                            growing = True
        return overlaps


def _assuming_true_in_cycles(question: Callable[[int], bool]) -> Callable[[int], bool]:
    """Returns a memoised form of the recursive predicate `question`, which cannot recurse for ever.

    A nested call for an id whose answer is still being worked out gives True. Shaders cannot recurse, but a
    library is not checked for that.
    """
    answers: dict[int, bool] = {}

    def ask(subject: int) -> bool:
        """Returns the remembered answer for the id `subject`, which is True while it is being worked out."""
        if subject not in answers:
            answers[subject] = True
            answers[subject] = question(subject)
        return answers[subject]

    return ask
