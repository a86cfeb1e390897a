"""WGSL has no arrays of resources, so each element that is used becomes a variable."""

import math

from shader_assets.errors import ShaderError
from shader_assets.spirv import grammar
from shader_assets.spirv.changes import forget, trim_interfaces
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.index import ACCESS_CHAINS, ARRAYS
from shader_assets.spirv.module import Instruction, Module, encode_string

Place = tuple[int, int]
"""A set and a binding."""
# Bindings that no real module has.
_FIRST_SPARE = 0xF0000000


class _Splitter:
    def __init__(self, module: Module) -> None:
        self.editor = Editor(module)
        self.bindings: dict[tuple[Place, int], int] = {}
        self._elements: dict[tuple[int, int], int] = {}

    def lengths(self, variable: Instruction) -> list[int]:
        found, kind = [], self.editor.pointee(variable.words[0])
        while kind.op in ARRAYS:
            found.append(len(self.editor.parts(kind.words[0])))
            kind = self.editor.definitions[kind.words[1]]
        return found

    def element(self, array: Instruction, place: Place, index: int) -> int:
        editor, (_, original, storage) = self.editor, array.words[:3]
        if (original, index) not in self._elements:
            pointer = editor.type(Op.TypePointer, storage, editor.element(array.words[0]).words[0])
            new = self._elements[original, index] = editor.add_value(Op.Variable, pointer, storage)
            for annotation in editor.annotations(original):
                if annotation.op == Op.Decorate:
                    editor.decorate(new, *annotation.words[1:])
            if index:
                spare = self.bindings.setdefault((place, index), _FIRST_SPARE + len(self.bindings))
                editor.decorate(new, Decoration.Binding, spare)
            name = f"{editor.names.get(original) or f'resource{original}'}_element{index}"
            editor.module.names.append(Instruction(Op.Name, [new, *encode_string(name)]))
            for entry in editor.module.entry_points:
                if editor.module.version >= (1, 4) and original in editor.ids_used(entry):
                    entry.words.append(new)
        return self._elements[original, index]

    def index(self, array: Instruction, given: int, length: int) -> int:
        found = self.editor.definitions[given]
        if found.op == Op.CopyObject:
            return self.index(array, found.words[2], length)
        if found.op == Op.ConstantNull:
            return 0
        if found.op != Op.Constant:
            raise self.refusal(array, "indexes the array of resources {} with a variable")
        if found.words[2] >= length:
            raise self.refusal(array, "indexes the array of resources {} past its end")
        return found.words[2]

    def refusal(self, array: Instruction, problem: str) -> ShaderError:
        name = self.editor.names.get(array.words[1]) or self.editor.label(
            self.editor.element(array.words[0]).words[0]
        )
        return ShaderError(f"it {problem.format(name)}")

    def follow(
        self, array: Instruction, place: Place, value: int, first: int, lengths: list[int]
    ) -> set[int]:
        """Redirects the uses of a part of an array, or of a pointer to one. Gives the ids left idle."""
        idle = {value}
        for user in self.editor.users(value):
            if user.result_id is None and user.op != Op.Store:
                continue
            if user.op in ACCESS_CHAINS:
                indexes = [self.index(array, *each) for each in zip(user.words[3:], lengths, strict=False)]
            elif user.op in (Op.CompositeExtract, Op.Load, Op.CopyObject):
                indexes = user.words[3:][: len(lengths)] if user.op == Op.CompositeExtract else []
            else:
                raise self.refusal(array, "copies the whole array of resources {}")
            index = first + sum(each * math.prod(lengths[n + 1 :]) for n, each in enumerate(indexes))
            rest = user.words[3 + len(indexes) :]
            if len(indexes) < len(lengths):
                idle |= self.follow(array, place, user.words[1], index, lengths[len(indexes) :])
            elif user.op == Op.CompositeExtract:
                if rest:
                    raise self.refusal(array, "copies the whole array of resources {}")
                user.op, user.words[2:] = Op.Load, [self.element(array, place, index)]
            elif rest:
                user.words[2:] = [self.element(array, place, index), *rest]
            else:
                self.rename(user.words[1], self.element(array, place, index))
                idle.add(user.words[1])
        return idle

    def rename(self, old: int, new: int) -> None:
        for user in self.editor.users(old):
            if user.result_id is not None or user.op == Op.Store:
                for position in grammar.id_uses(user.op, user.words):
                    if user.words[position] == old:
                        user.words[position] = new


def split(spirv: bytes) -> tuple[bytes, dict[tuple[Place, int], int]]:
    """Also gives the binding of each element but the first, which keeps its array's."""
    module = Module.parse(spirv)
    splitter, idle = _Splitter(module), set()
    for variable in [i for i in module.globals if i.op == Op.Variable]:
        if (place := splitter.editor.slot(variable.words[1])) and (lengths := splitter.lengths(variable)):
            idle |= splitter.follow(variable, place, variable.words[1], 0, lengths)
    if not idle:
        return spirv, {}
    forget(module, idle)
    trim_interfaces(module, lambda variable: variable not in idle)
    for section in module.sections():
        section[:] = [i for i in section if i.result_id not in idle]
    return module.to_bytes(), splitter.bindings
