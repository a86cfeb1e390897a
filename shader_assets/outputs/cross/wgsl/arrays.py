"""Splits arrays of resources, which WGSL lacks, into a variable for each element that is used."""

import math
from functools import partial

from shader_assets.errors import ShaderError
from shader_assets.spirv import grammar
from shader_assets.spirv.changes import forget, trim_interfaces
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.index import ACCESS_CHAINS, ARRAYS
from shader_assets.spirv.module import Instruction, Module, encode_string

BindingPoint = tuple[int, int]
"""A descriptor set and a binding."""
# Bindings that no real module has.
_FIRST_SPARE = 0xF0000000


class _Splitter:
    """An editor that replaces the uses of arrays of resources in one module by a variable for each element.

    An `array` is its OpVariable instruction. Elements are numbered as if the array had one dimension.
    """

    def __init__(self, module: Module) -> None:
        self.editor = Editor(module)
        self.bindings: dict[tuple[BindingPoint, int], int] = {}
        self._elements: dict[tuple[int, int], int] = {}

    def lengths(self, variable: Instruction) -> list[int]:
        """Returns the length of each dimension of a variable, outermost first. It is empty for no array."""
        found, kind = [], self.editor.pointee(variable.words[0])
        while kind.op in ARRAYS:
            found.append(len(self.editor.parts(kind.words[0])))
            kind = self.editor.definitions[kind.words[1]]
        return found

    def element(self, array: Instruction, point: BindingPoint, index: int) -> int:
        """Returns the id of the variable for one element of `array`, declaring it on first use.

        The first element keeps the array's binding, `point`. Any other gets a spare one, which is noted in
        `bindings`.
        """
        editor, (_, original, storage) = self.editor, array.words[:3]
        if (original, index) not in self._elements:
            pointer = editor.type(Op.TypePointer, storage, editor.element(array.words[0]).words[0])
            new = self._elements[original, index] = editor.add_value(Op.Variable, pointer, storage)
            for annotation in editor.annotations(original):
                if annotation.op == Op.Decorate:
                    editor.decorate(new, *annotation.words[1:])
            if index:
                spare = self.bindings.setdefault((point, index), _FIRST_SPARE + len(self.bindings))
                editor.decorate(new, Decoration.Binding, spare)
            name = f"{editor.names.get(original) or f'resource{original}'}_element{index}"
            editor.module.names.append(Instruction(Op.Name, [new, *encode_string(name)]))
            for entry in editor.module.entry_points:
                if editor.module.version >= (1, 4) and original in editor.ids_used(entry):
                    entry.words.append(new)
        return self._elements[original, index]

    def constant_index(self, array: Instruction, given: int, length: int) -> int:
        """Returns the value of the id `given`, which indexes `array`.

        Raises ShaderError unless it is a constant below `length`.
        """
        found = self.editor.definitions[given]
        if found.op == Op.CopyObject:
            return self.constant_index(array, found.words[2], length)
        if found.op == Op.ConstantNull:
            return 0
        if found.op != Op.Constant:
            raise self.error(array, "indexes the array of resources {} with a variable")
        if found.words[2] >= length:
            raise self.error(array, "indexes the array of resources {} past its end")
        return found.words[2]

    def error(self, array: Instruction, problem: str) -> ShaderError:
        """Returns the error "it <problem>", with the array's name in place of the `{}` in `problem`."""
        element_type = self.editor.element(array.words[0]).words[0]
        name = self.editor.names.get(array.words[1]) or self.editor.label(element_type)
        return ShaderError(f"it {problem.format(name)}")

    def redirect(
        self, array: Instruction, point: BindingPoint, value: int, first: int, lengths: list[int]
    ) -> set[int]:
        """Points the uses of `value` at the elements' own variables, and returns the ids left unused.

        `value` is `array`, a part of it, or a pointer to one. That part starts at the element `first`, and
        has the dimensions `lengths`. Raises ShaderError if it is indexed by a variable, or copied whole.
        """
        unused = {value}
        for user in self.editor.users(value):
            if user.result_id is None and user.op != Op.Store:
                continue
            if user.op in ACCESS_CHAINS:
                indexes = list(map(partial(self.constant_index, array), user.words[3:], lengths))
            elif user.op in (Op.CompositeExtract, Op.Load, Op.CopyObject):
                indexes = user.words[3:][: len(lengths)] if user.op == Op.CompositeExtract else []
            else:
                raise self.error(array, "copies the whole array of resources {}")
            index = first + sum(at * math.prod(lengths[n + 1 :]) for n, at in enumerate(indexes))
            rest = user.words[3 + len(indexes) :]
            if len(indexes) < len(lengths):
                unused |= self.redirect(array, point, user.words[1], index, lengths[len(indexes) :])
            elif user.op == Op.CompositeExtract:
                if rest:
                    raise self.error(array, "copies the whole array of resources {}")
                user.op, user.words[2:] = Op.Load, [self.element(array, point, index)]
            elif rest:
                user.words[2:] = [self.element(array, point, index), *rest]
            else:
                self.replace_uses(user.words[1], self.element(array, point, index))
                unused.add(user.words[1])
        return unused

    def replace_uses(self, old: int, new: int) -> None:
        """Replaces the id `old` by `new` in the operands of the code that uses it.

        Names and decorations stay.
        """
        for user in self.editor.users(old):
            if user.result_id is not None or user.op == Op.Store:
                for position in grammar.id_uses(user.op, user.words):
                    if user.words[position] == old:
                        user.words[position] = new


def split(spirv: bytes) -> tuple[bytes, dict[tuple[BindingPoint, int], int]]:
    """Replaces each array of resources by a variable for each element that is used.

    Returns the new module, and the binding of each element by its array's (set, binding) and its index. The
    first element is not listed, and keeps its array's binding.
    """
    module = Module.parse(spirv)
    splitter, unused = _Splitter(module), set()
    for variable in [i for i in module.globals if i.op == Op.Variable]:
        if (point := splitter.editor.slot(variable.words[1])) and (lengths := splitter.lengths(variable)):
            unused |= splitter.redirect(variable, point, variable.words[1], 0, lengths)
    if not unused:
        return spirv, {}
    forget(module, unused)
    trim_interfaces(module, lambda variable: variable not in unused)
    for section in module.sections():
        section[:] = [i for i in section if i.result_id not in unused]
    return module.to_bytes(), splitter.bindings
