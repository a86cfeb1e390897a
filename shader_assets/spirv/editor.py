"""Adds types, constants, decorations and capabilities to a module, and keeps an index of it current."""

from shader_assets.spirv import grammar
from shader_assets.spirv.changes import find_type, require_extension
from shader_assets.spirv.decorations import decoration_number
from shader_assets.spirv.enums import Op, StorageClass
from shader_assets.spirv.index import Index
from shader_assets.spirv.module import Instruction


class Editor(Index):
    """An `Index` that can also change its module. Call `finish` last, for the module's bytes.

    Its `definitions` and its decorations follow the changes that are made through it. Its other tables, such
    as `names` and `users`, do not.
    """

    def variables(self, *storage: int) -> list[Instruction]:
        """Returns the global OpVariable instructions that have any of the storage classes in `storage`."""
        return [i for i in self.module.globals if i.op == Op.Variable and i.words[2] in storage]

    def add_type(self, op: int, *operands: int) -> int:
        """Declares a new type, even if the module has an equal one, and returns its id."""
        return self._declare(Instruction(op, [self.module.new_id(), *operands]))

    def type(self, op: int, *operands: int) -> int:
        """Returns the id of the type with this opcode and these operands, and declares it if it is new."""
        return find_type(self.module, op, *operands) or self.add_type(op, *operands)

    def add_value(self, op: int, type_id: int, *operands: int) -> int:
        """Declares a new constant or global variable of the type `type_id`, and returns its id."""
        return self._declare(Instruction(op, [type_id, self.module.new_id(), *operands]))

    def _declare(self, instruction: Instruction) -> int:
        """Appends a global instruction whose result is the module's newest id, and returns that id."""
        self.definitions[self.module.bound - 1] = instruction
        self.module.globals.append(instruction)
        return self.module.bound - 1

    def emit(self, code: list[Instruction], op: int, type_id: int, *operands: int) -> int:
        """Appends an instruction to the list `code`, and returns its new result id, of the type `type_id`."""
        result = self.module.new_id()
        self.definitions[result] = Instruction(op, [type_id, result, *operands])
        code.append(self.definitions[result])
        return result

    def constant(self, number: int) -> int:
        """Returns the id of the 32-bit unsigned constant `number`. Declares it if the module lacks it."""
        unsigned = self.type(Op.TypeInt, 32, 0)
        for i in self.module.globals:
            if i.op == Op.Constant and i.words[0] == unsigned and i.words[2] == number:
                return i.words[1]
        return self.add_value(Op.Constant, unsigned, number)

    def constant_value(self, value: int) -> int | None:
        """Returns the low word of the OpConstant with the id `value`, or None if that id is no OpConstant."""
        found = self.definitions[value]
        return found.words[2] if found.op == Op.Constant else None

    def parts(self, type_id: int) -> list[int]:
        """Returns the type id of each member, element, column or component of a composite type.

        A `vec3` gives the id of `float` three times. The list is empty for other types, and for an array
        whose length is no plain constant.
        """
        found = self.definitions[type_id]
        if found.op == Op.TypeStruct:
            return found.words[1:]
        if found.op in (Op.TypeVector, Op.TypeMatrix):
            return [found.words[1]] * found.words[2]
        if found.op == Op.TypeArray:
            return [found.words[1]] * (self.constant_value(found.words[2]) or 0)
        return []

    def part(self, type_id: int, index: int) -> int:
        """Returns the id of the type that one access chain index selects in the composite type `type_id`.

        `index` is the id of the index's value. It matters only for a struct, where it must be a constant.
        """
        found = self.definitions[type_id]
        return found.words[1 + self.definitions[index].words[2] if found.op == Op.TypeStruct else 1]

    def decorate(self, target: int, decoration: int, *operands: int, member: int | None = None) -> None:
        """Decorates the id `target`, or one `member` of that struct, replacing a decoration of that kind."""
        self.undecorate(target, decoration, member=member)
        if member is None:
            added = Instruction(Op.Decorate, [target, decoration, *operands])
        else:
            added = Instruction(Op.MemberDecorate, [target, member, decoration, *operands])
        self.annotate(added, member)

    def annotate(self, annotation: Instruction, member: int | None) -> None:
        """Adds a decorating instruction. `member` is the index of the struct member that it is for."""
        self._annotations.setdefault((annotation.words[0], member), []).append(annotation)
        self.module.annotations.append(annotation)

    def undecorate(self, target: int, *decorations: int, member: int | None = None) -> None:
        """Removes any of `decorations` from the id `target`, or from one `member` of that struct."""
        found = self.annotations(target, member)
        for annotation in [i for i in found if decoration_number(i) in decorations]:
            found.remove(annotation)
            self.module.annotations.remove(annotation)

    def make_private(self, variable: int) -> None:
        """Turns a global variable that no code uses any more into a private integer, without decorations.

        It cannot simply be removed, since debug information may name it.
        """
        words = self.definitions[variable].words
        words[0] = self.type(Op.TypePointer, StorageClass.Private, self.type(Op.TypeInt, 32, 0))
        words[2] = StorageClass.Private
        self.undecorate(variable, *map(decoration_number, self.annotations(variable)))

    def copy_type(self, original: int, *operands: int) -> int:
        """Declares a copy of the type `original` with other operands, and returns the copy's id.

        The copy has the original's opcode, debug names and decorations, those of its members included.
        """
        copy = self.add_type(self.definitions[original].op, *operands)
        self.module.names += [
            Instruction(i.op, [copy, *i.words[1:]]) for i in self.module.names if i.words[0] == original
        ]
        for member in (None, *range(len(operands))):
            added = [Instruction(i.op, [copy, *i.words[1:]]) for i in self.annotations(original, member)]
            self._annotations[copy, member] = added
            self.module.annotations += added
        return copy

    def require(self, kind: str, name: str) -> int:
        """Declares the capability and extension that an enumerant needs, and returns the enumerant's number.

        `kind` and `name` are spelled as in SPIR-V's grammar: `require("BuiltIn", "Layer")`, or
        `require("Capability", "Int64")` for a capability itself. Where several would do and the module has
        none of them, the first is declared.
        """
        number = grammar.values_of(kind)[name]
        entry = grammar.KINDS[kind][number]
        declared = {grammar.name_of("Capability", i.words[0]) for i in self.module.capabilities}
        if kind == "Capability":
            if entry.name not in declared:
                self.module.capabilities.append(Instruction(Op.Capability, [number]))
        elif entry.capabilities and declared.isdisjoint(entry.capabilities):
            self.require("Capability", entry.capabilities[0])
        if not entry.is_core(self.module.version):
            require_extension(self.module, entry.extensions)
        return number

    def finish(self) -> bytes:
        """Returns the module's bytes, after moving each global behind the globals that it refers to."""
        unplaced = set(self.module.globals)
        forward_declared = {i.words[0] for i in self.module.globals if i.op == Op.TypeForwardPointer}
        ordered: list[Instruction] = []

        def place(instruction: Instruction) -> None:
            """Appends a global to `ordered`, after any that it refers to and that are not yet there."""
            unplaced.remove(instruction)
            for used in () if instruction.op == Op.TypeForwardPointer else self.ids_used(instruction):
                if used not in forward_declared and self.definitions.get(used) in unplaced:
                    place(self.definitions[used])
            ordered.append(instruction)

        for instruction in self.module.globals:
            if instruction in unplaced:
                place(instruction)
        self.module.globals[:] = ordered
        return self.module.to_bytes()
