"""Adding types, constants, decorations and capabilities to a module."""

from shader_assets.spirv import grammar
from shader_assets.spirv.changes import require_extension
from shader_assets.spirv.decorations import decoration_number
from shader_assets.spirv.enums import Op
from shader_assets.spirv.index import Index
from shader_assets.spirv.module import Instruction


class Editor(Index):
    """An index whose definitions and decorations follow the changes made through it. Call `finish` last."""

    def variables(self, *storage: int) -> list[Instruction]:
        return [i for i in self.module.globals if i.op == Op.Variable and i.words[2] in storage]

    def add_type(self, op: int, *operands: int) -> int:
        """A new type, even if the module has one like it."""
        return self._declare(Instruction(op, [self.module.new_id(), *operands]))

    def type(self, op: int, *operands: int) -> int:
        same = (i for i in self.module.globals if i.op == op and i.words[1:] == list(operands))
        return found.words[0] if (found := next(same, None)) else self.add_type(op, *operands)

    def add_value(self, op: int, type_id: int, *operands: int) -> int:
        """A new constant or global variable."""
        return self._declare(Instruction(op, [type_id, self.module.new_id(), *operands]))

    def _declare(self, instruction: Instruction) -> int:
        self.definitions[self.module.bound - 1] = instruction
        self.module.globals.append(instruction)
        return self.module.bound - 1

    def emit(self, code: list[Instruction], op: int, type_id: int, *operands: int) -> int:
        """Appends an instruction with a result to `code`, and gives the result."""
        result = self.module.new_id()
        self.definitions[result] = Instruction(op, [type_id, result, *operands])
        code.append(self.definitions[result])
        return result

    def constant(self, number: int) -> int:
        """An unsigned one of 32 bits."""
        unsigned = self.type(Op.TypeInt, 32, 0)
        for i in self.module.globals:
            if i.op == Op.Constant and i.words[0] == unsigned and i.words[2] == number:
                return i.words[1]
        return self.add_value(Op.Constant, unsigned, number)

    def constant_value(self, value: int) -> int | None:
        found = self.definitions[value]
        return found.words[2] if found.op == Op.Constant else None

    def parts(self, type_id: int) -> list[int]:
        """The type of each member, element, column or component. Other types have none."""
        found = self.definitions[type_id]
        if found.op == Op.TypeStruct:
            return found.words[1:]
        if found.op in (Op.TypeVector, Op.TypeMatrix):
            return [found.words[1]] * found.words[2]
        if found.op == Op.TypeArray:
            return [found.words[1]] * (self.constant_value(found.words[2]) or 0)
        return []

    def part(self, type_id: int, index: int) -> int:
        """The type that an access chain's `index`, which is an id, leads to."""
        found = self.definitions[type_id]
        return found.words[1 + self.definitions[index].words[2] if found.op == Op.TypeStruct else 1]

    def decorate(self, target: int, decoration: int, *operands: int, member: int | None = None) -> None:
        """Replaces any earlier decoration of that kind."""
        self.undecorate(target, decoration, member=member)
        if member is None:
            added = Instruction(Op.Decorate, [target, decoration, *operands])
        else:
            added = Instruction(Op.MemberDecorate, [target, member, decoration, *operands])
        self._annotations.setdefault((target, member), []).append(added)
        self.module.annotations.append(added)

    def undecorate(self, target: int, *decorations: int, member: int | None = None) -> None:
        found = self.annotations(target, member)
        for annotation in [i for i in found if decoration_number(i) in decorations]:
            found.remove(annotation)
            self.module.annotations.remove(annotation)

    def copy_type(self, original: int, *operands: int) -> int:
        """A new type with the names and decorations of `original`."""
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
        """Declares what an enumerant needs, such as a built-in or a capability, and gives its number."""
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
        """The module's bytes, with each global after those that it refers to."""
        unplaced = {id(i) for i in self.module.globals}
        ordered: list[Instruction] = []

        def place(instruction: Instruction) -> None:
            unplaced.remove(id(instruction))
            for used in () if instruction.op == Op.TypeForwardPointer else self.ids_used(instruction):
                if used not in forward and id(self.definitions.get(used)) in unplaced:
                    place(self.definitions[used])
            ordered.append(instruction)

        forward = {i.words[0] for i in self.module.globals if i.op == Op.TypeForwardPointer}
        for instruction in self.module.globals:
            if id(instruction) in unplaced:
                place(instruction)
        self.module.globals[:] = ordered
        return self.module.to_bytes()
