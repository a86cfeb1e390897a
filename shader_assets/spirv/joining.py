"""Joins modules that were compiled from one source, an entry point each, into one module with all of them.

A type, constant, resource or function that several modules have alike is kept once. SPIRV-Tools' linker would
keep each resource and function once for every module.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import lru_cache

from shader_assets.base.grouping import grouped
from shader_assets.errors import ShaderError
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import BuiltIn, Decoration, Op, StorageClass
from shader_assets.spirv.index import ARRAYS, Index
from shader_assets.spirv.module import Function, Instruction, Module

_MAY_REPEAT = (Op.TypeStruct, Op.TypePointer, *ARRAYS)
"""The types of which a module may have several that are alike. It must declare each other type once."""
_WITH_LITERALS = ("OpenCL.DebugInfo.100", "DebugInfo")
"""The extended instruction sets in which only some operands are ids."""
_CONSTANTS = (Op.Constant, Op.ConstantComposite, Op.ConstantNull)
_COUNTER_LINK = (Op.DecorateId, Decoration.CounterBuffer)


def joined(modules: Sequence[Module]) -> Module:
    """Returns one module with the entry points of all `modules`, in their order.

    Raises ShaderError if they have different memory models, or if one has what cannot be shared.
    """
    first = modules[0]
    whole = Module(first.version, first.generator, 1, 0, "<", [], [], [], [], [], [], [], [], [], [], [], [])
    shared = _Shared()
    for module in modules:
        _refuse_unfit(module, first)
        wrong: set[int] = set()
        while (part := _Part(module, whole.bound, shared, wrong)).wrong_guesses:
            wrong |= part.wrong_guesses
        part.add_to(whole)
    addressing = max(module.memory_model[0].words[0] for module in modules)
    whole.memory_model = [Instruction(Op.MemoryModel, [addressing, first.memory_model[0].words[1]])]
    return whole


def _refuse_unfit(module: Module, first: Module) -> None:
    """Raises ShaderError if a module has a property of the whole module that the others cannot share."""
    names = [one.entry_points[0].string(2) for one in (first, module)]
    models = [grammar.name_of("MemoryModel", one.memory_model[0].words[1]) for one in (first, module)]
    if models[0] != models[1]:
        raise ShaderError(f"{names[0]} has the {models[0]} memory model, and {names[1]} has {models[1]}")
    size = [Decoration.BuiltIn, BuiltIn.WorkgroupSize]
    if any(i.op == Op.Decorate and i.words[1:] == size for i in module.annotations):
        raise ShaderError(f"{names[1]} has a WorkgroupSize constant, which would hold for every entry point")
    for imported in (i.string(1) for i in module.imports if i.string(1) in _WITH_LITERALS):
        raise ShaderError(f'{imported} cannot be joined; `debug = "source"` gives a kind that can')


class _Shared:
    """What the joined module has so far, for later modules to use."""

    def __init__(self) -> None:
        self.ids: dict[tuple[Hashable, int], int] = {}
        """The id of each definition, by its content and the number of equal ones before it in its module."""
        self.pointees: dict[int, int] = {}
        self.statements: set[Hashable] = set()
        """The instructions without a result, such as capabilities."""


class _Part:
    """One module's instructions with the joined module's ids, less those that it has already.

    Of two alike definitions in one module, only types and constants become one: code tells variables apart.
    A pointer that is declared before its target is matched by the target's name. If that proves wrong, the
    pointer is in `wrong_guesses`, and the caller must try again with it in `unshared`.
    """

    def __init__(self, module: Module, bound: int, shared: _Shared, unshared: set[int]) -> None:
        self._module, self._index, self._bound, self._shared = module, Index(module), bound, shared
        # DXC links a buffer to its counter only if this entry point counts, and it is the same buffer anyway.
        notes = (i for i in module.annotations if (i.op, i.words[1]) != _COUNTER_LINK)
        self._notes = grouped((*module.names, *notes), lambda i: i.words[0])
        self._ids: dict[int, int] = {}
        self._added: dict[tuple[Hashable, int], int] = {}
        self._counts = Counter[Hashable]()
        self._first_new = bound
        self._functions: dict[int, Function | None] = {}
        guesses = {}
        for pointer in (i.words[0] for i in module.globals if i.op == Op.TypeForwardPointer):
            if pointer not in self._ids:
                self._match(pointer, self._pointer_key(pointer), may_share=pointer not in unshared)
                guesses[pointer] = self._ids[pointer]
        self._entry_functions = {entry.words[1] for entry in module.entry_points}
        self._imports, self._sources, self._globals = (
            [i for i in section if self._is_kept(i)]
            for section in (module.imports, module.debug_sources, module.globals)
        )
        self.wrong_guesses = {
            pointer
            for pointer, guess in guesses.items()
            if guess < bound and shared.pointees[guess] != self._id(self._index.definitions[pointer].words[2])
        }

    def _id(self, own: int) -> int:
        """Returns the joined module's id for one of this module's. One with no match yet gets a new id."""
        if own not in self._ids:
            self._ids[own], self._bound = self._bound, self._bound + 1
        return self._ids[own]

    def _is_new(self, own: int) -> bool:
        """Returns whether the joined module lacks the definition of an id."""
        return self._id(own) >= self._first_new

    def _match(self, own: int, key: Hashable, *, may_share: bool = True) -> None:
        """Gives a definition with the content `key` the id of its like in the joined module, or a new one."""
        numbered = key, self._counts[key]
        self._counts[key] += 1
        if may_share and own not in self._ids and numbered in self._shared.ids:
            self._ids[own] = self._shared.ids[numbered]
        elif may_share:
            self._added[numbered] = self._id(own)
        self._id(own)

    def _positions(self, instruction: Instruction) -> Sequence[int]:
        """Returns the indexes of all ids among an instruction's words, its result included."""
        op, words = instruction.op, instruction.words
        if op not in grammar.INSTRUCTIONS:
            raise ShaderError(f"the compiler has written {grammar.op_name(op)}, whose operands are not known")
        if (positions := _fixed_positions(op, len(words))) is not None:
            return positions
        result = [] if instruction.result_id is None else [0 if instruction.type_id is None else 1]
        return [*result, *self._index.id_positions(instruction)]

    def _renumbered(self, instruction: Instruction, local: dict[int, int] | None = None) -> list[int]:
        """Returns an instruction's words with the joined module's ids, or with the `local` stand-ins."""
        words = list(instruction.words)
        for position in self._positions(instruction):
            own = words[position]
            words[position] = local[own] if local and own in local else self._id(own)
        return words

    def _content(self, instructions: Sequence[Instruction], *, named: bool = True) -> Hashable:
        """Returns a key that is equal for definitions with the same instructions, names and decorations."""
        results = [result for i in instructions if (result := i.result_id) is not None]
        local = {result: -number for number, result in enumerate(results)}
        notes = (i for result in results for i in self._notes.get(result, ()) if named or i.op != Op.Name)
        return (
            tuple([(i.op, *self._renumbered(i, local)) for i in instructions]),
            frozenset([(i.op, *self._renumbered(i, local)) for i in notes]),
        )

    def _pointer_key(self, pointer: int) -> Hashable:
        """Returns what can be told of a pointer type before its target has been matched."""
        target = self._index.pointee(pointer)
        notes = frozenset(tuple(i.words[1:]) for i in self._index.annotations(pointer))
        return target.op, self._index.names.get(target.words[0]), notes

    def _is_kept(self, instruction: Instruction) -> bool:
        """Matches an instruction before the functions, and returns whether the joined module lacks it."""
        op, result = instruction.op, instruction.result_id
        if result is None:
            return op != Op.TypeForwardPointer or self._is_new(instruction.words[0])
        if op == Op.TypePointer and result in self._ids:
            return self._is_new(result)
        is_type = grammar.op_name(op).startswith("OpType")
        key = self._content([instruction], named=not is_type or op in _MAY_REPEAT)
        if (is_type or op in _CONSTANTS) and self._counts[key] and result not in self._ids:
            # Slang repeats these, and each entry point's copy of a function or resource may take another.
            self._ids[result] = self._shared.ids.get((key, 0)) or self._added[key, 0]
            return False
        self._match(result, key, may_share=not self._is_varying(instruction))
        return self._is_new(result)

    def _is_varying(self, instruction: Instruction) -> bool:
        """Returns whether an instruction declares an output, or an input that is not built in."""
        storage = instruction.words[2] if instruction.op == Op.Variable else None
        if storage == StorageClass.Input:
            return not self._index.decoration(instruction.words[1], Decoration.BuiltIn)
        return storage == StorageClass.Output

    def _match_function(self, function: Function) -> None:
        """Matches a function, after all that it calls, and keeps it if the joined module lacks it."""
        if function.id in self._functions:
            return
        self._functions[function.id] = None
        for call in self._index.calls(function):
            self._match_function(self._index.functions[call.words[2]])
        if function.id not in self._entry_functions:
            self._match(function.id, self._content(function.instructions))
        if self._is_new(function.id):
            self._functions[function.id] = Function(self._copies(function.instructions))

    def _copies(self, instructions: Sequence[Instruction]) -> list[Instruction]:
        """Returns instructions with the joined module's ids."""
        return [Instruction(self._opcode(i), self._renumbered(i)) for i in instructions]

    def _opcode(self, instruction: Instruction) -> int:
        """Returns an instruction's opcode, or a plain copy's if it converts between types now merged."""
        if instruction.op == Op.CopyLogical:
            source = self._index.type_of(instruction.words[2]).words[0]
            if self._id(source) == self._id(instruction.words[0]):
                return Op.CopyObject
        return instruction.op

    def _unseen(self, instructions: Sequence[Instruction]) -> list[Instruction]:
        """Returns copies of the instructions that no earlier module has.

        An OpSourceContinued goes with the instruction before it.
        """
        found, is_new = [], True
        for copy in self._copies(instructions):
            if copy.op != Op.SourceContinued:
                is_new = (key := (copy.op, *copy.words)) not in self._shared.statements
                self._shared.statements.add(key)
            found += [copy] * is_new
        return found

    def add_to(self, whole: Module) -> None:
        """Adds to the joined module what it lacks."""
        module = self._module
        for function in module.functions:
            self._match_function(function)
        whole.functions += filter(None, (self._functions[function.id] for function in module.functions))
        whole.capabilities += self._unseen(module.capabilities)
        whole.extensions += self._unseen(module.extensions)
        whole.imports += self._copies(self._imports)
        whole.entry_points += self._copies(module.entry_points)
        whole.execution_modes += self._copies(module.execution_modes)
        whole.debug_sources += self._unseen(self._sources)
        whole.processes += self._unseen(module.processes)
        whole.globals += (added := self._copies(self._globals))
        names = [i for i in module.names if self._ids.get(i.words[0], 0) >= self._first_new]
        whole.names += self._unseen(names)
        whole.annotations += self._unseen([i for i in module.annotations if i.words[0] in self._ids])
        whole.version, whole.bound = max(whole.version, module.version), self._bound
        self._shared.ids = self._added | self._shared.ids
        self._shared.pointees |= {i.words[0]: i.words[2] for i in added if i.op == Op.TypePointer}


@lru_cache(maxsize=4096)
def _fixed_positions(op: int, length: int) -> tuple[int, ...] | None:
    """Returns the indexes of the ids in any instruction with this opcode and length, or None if they vary."""
    kinds = [kind.rstrip("?*") for kind in grammar.INSTRUCTIONS[op].operands]
    if not all(kind[:2] == "Id" or kind.startswith(("LiteralInteger", "LiteralExtInst")) for kind in kinds):
        return None
    return tuple(index for kind, index in grammar.operands(op, [0] * length) if kind[:2] == "Id")
