"""Changes how an entry point declares its inputs and outputs."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec import structs

from shader_assets.outputs.cross.rewrites.simplify import keep_entry_point
from shader_assets.outputs.cross.shader import PreparedShader
from shader_assets.outputs.cross.varyings.linking import Direction, Varying
from shader_assets.outputs.cross.varyings.variables import (
    INTERPOLATION,
    STORAGE,
    InterfaceVariable,
    Leaf,
    StageVariables,
)
from shader_assets.spirv.enums import Decoration, ExecutionMode, Op, StorageClass
from shader_assets.spirv.index import ACCESS_CHAINS
from shader_assets.spirv.module import Instruction, decode_string, encode_string

_QUALIFIERS = (*INTERPOLATION, Decoration.Invariant)
_PLACING = (Decoration.Location, Decoration.Component, Decoration.Index, Decoration.Block)


class VaryingEditor(StageVariables):
    """An editor that requalifies, renames, adds and splits the inputs and outputs of a shader's entry point.

    It changes a copy of the module, which `finish` returns. Each parameter `wanted` has the varying that
    there is to be at each location and component.
    """

    _is_split = False

    def drop_conservative_depth(self) -> None:
        """Removes the DepthGreater and DepthLess execution modes, which are only promises to the driver."""
        dropped = (ExecutionMode.DepthGreater, ExecutionMode.DepthLess)
        self.module.execution_modes = [i for i in self.module.execution_modes if i.words[1] not in dropped]

    def qualify(self, variable: InterfaceVariable, wanted: Mapping[tuple[int, int], Varying]) -> None:
        """Gives a variable, or each member of a block, the interpolation and invariance in `wanted`.

        If it takes several locations and one of those is flat, it is flat.
        """

        def strictest(leaves: Iterable[Leaf]) -> Varying:
            """Returns the wanted varying for the first of `leaves` that is to be flat, else the first."""
            found = (wanted[leaf.varying.place] for leaf in leaves)
            return max(found, key=lambda varying: Decoration.Flat in varying.interpolation)

        if not (block := self.block_of(variable.type)):
            self._qualify(variable.id, None, strictest(variable.leaves))
            return
        self.editor.undecorate(variable.id, *_QUALIFIERS)
        depth, kind = 0, self.editor.definitions[variable.type]
        while kind.op == Op.TypeArray:
            depth, kind = depth + 1, self.editor.definitions[kind.words[1]]
        for member in sorted({leaf.path[depth] for leaf in variable.leaves}):
            leaves = (leaf for leaf in variable.leaves if leaf.path[depth] == member)
            self._qualify(block.words[0], member, strictest(leaves))

    def _qualify(self, target: int, member: int | None, varying: Varying) -> None:
        """Replaces the interpolation and Invariant decorations of an id, or of its member, by `varying`'s."""
        self.editor.undecorate(target, *_QUALIFIERS, member=member)
        for decoration in (*varying.interpolation, *([Decoration.Invariant] if varying.invariant else [])):
            if decoration in _QUALIFIERS:
                self.editor.decorate(target, decoration, member=member)

    def rename(self, target: int, name: str, member: int | None = None) -> None:
        """Sets the debug name of the id `target`, or of one of its members."""
        op, key = (Op.Name, [target]) if member is None else (Op.MemberName, [target, member])
        self.module.names = [i for i in self.module.names if (i.op, i.words[: len(key)]) != (op, key)]
        self.module.names.append(Instruction(op, [*key, *encode_string(name)]))

    def pad(self, direction: Direction, varying: Varying, name: str) -> None:
        """Adds a varying that the shader lacks: an input that is ignored, or an output of zeros.

        The entry point loads or stores it, so that it is not removed as unused.
        """
        code: list[Instruction] = []
        variable, kind = self._add(direction, varying, name)
        if direction == "input":
            self.editor.emit(code, Op.Load, kind, variable)
        else:
            code.append(Instruction(Op.Store, [variable, self.editor.add_value(Op.ConstantNull, kind)]))
        self._at_start(code)

    def _add(self, direction: Direction, varying: Varying, name: str) -> tuple[int, int]:
        """Declares a new input or output for `varying`, and returns its id and the id of its type."""
        editor, storage = self.editor, STORAGE[direction]
        kind = editor.type(*varying.scalar)
        kind = editor.type(Op.TypeVector, kind, varying.width) if varying.width > 1 else kind
        variable = editor.add_value(Op.Variable, editor.type(Op.TypePointer, storage, kind), storage)
        editor.decorate(variable, Decoration.Location, varying.location)
        if varying.component:
            editor.decorate(variable, Decoration.Component, varying.component)
        self._qualify(variable, None, varying)
        self.rename(variable, name)
        self._entry.words.append(variable)
        return variable, kind

    def split(
        self,
        direction: Direction,
        variable: InterfaceVariable,
        wanted: Mapping[tuple[int, int], Varying],
        name: Callable[[Varying], str],
    ) -> list[int]:
        """Replaces an input or output by a new variable for each of its locations, and returns their ids.

        `wanted` has the type and qualifiers of each by its (location, component), and the function `name`
        names it. The old variable becomes private, and is filled from the new inputs at the start, or copied
        to the new outputs before each return.
        """
        editor, parts = self.editor, []
        for leaf in variable.leaves:
            varying = wanted[leaf.varying.place]
            parts.append(self._add(direction, varying, name(varying)))
            if leaf.relaxed:
                editor.decorate(parts[-1][0], Decoration.RelaxedPrecision)
        paths = self._make_private(variable)
        if direction == "input":
            self._at_start(self._read(variable.id, variable, parts))
            for call in (i for i in self.interpolations() if i.words[4] in paths):
                self._interpolate_parts(call, paths[call.words[4]], variable, parts)
        else:
            body = editor.functions[self._entry.words[1]].instructions
            for end in [i for i in body if i.op == Op.Return]:
                body[body.index(end) : body.index(end)] = self._write(variable, parts)
        return [part for part, _ in parts]

    def _make_private(self, variable: InterfaceVariable) -> dict[int, list[int]]:
        """Moves an input or output, and every pointer into it, to the Private storage class.

        Returns, for the id of each such pointer, the ids of the indexes that lead to it from the variable.
        """
        editor, self._is_split = self.editor, True
        paths: dict[int, list[int]] = {variable.id: []}
        for i in (i for function in self.module.functions for i in function.instructions):
            if i.op in (*ACCESS_CHAINS, Op.CopyObject) and i.words[2] in paths:
                paths[i.words[1]] = [*paths[i.words[2]], *i.words[3:]]
        for pointer in (editor.definitions[pointer_id] for pointer_id in paths):
            pointer.words[0] = self._private(editor.pointee(pointer.words[0]).words[0])
        editor.definitions[variable.id].words[2] = StorageClass.Private
        editor.undecorate(variable.id, *_QUALIFIERS, *_PLACING)
        if (struct := editor.element(variable.type)).op == Op.TypeStruct:
            for member in (None, *range(len(struct.words) - 1)):
                editor.undecorate(struct.words[0], *_QUALIFIERS, *_PLACING, member=member)
        if self.module.version < (1, 4):
            first = decode_string(self._entry.words, 2)[1]
            del self._entry.words[self._entry.words.index(variable.id, first)]
        return paths

    def _private(self, type_id: int) -> int:
        """Returns the id of the type of a Private pointer to `type_id`."""
        return self.editor.type(Op.TypePointer, StorageClass.Private, type_id)

    def _pointer(self, code: list[Instruction], root: int, type_id: int, indexes: Iterable[int]) -> int:
        """Returns a pointer to the part at `indexes`, of type `type_id`, of the private variable `root`.

        It appends an access chain to `code`, unless there are no indexes.
        """
        path = list(indexes)
        return self.editor.emit(code, Op.AccessChain, self._private(type_id), root, *path) if path else root

    def _read(
        self,
        root: int,
        variable: InterfaceVariable,
        parts: Sequence[tuple[int, int]],
        call: Instruction | None = None,
    ) -> list[Instruction]:
        """Returns code that fills the private variable `root` from the inputs that `variable` was split into.

        `parts` has the id and the type of each of those. They are loaded or, given an interpolateAt `call`,
        interpolated in the same way. Extra components are dropped.
        """
        editor, code = self.editor, list[Instruction]()
        for leaf, (part, kind) in zip(variable.leaves, parts, strict=True):
            if call and leaf.varying.scalar[0] == Op.TypeFloat:
                value = editor.emit(code, Op.ExtInst, kind, *call.words[2:4], part, *call.words[5:])
            else:
                value = editor.emit(code, Op.Load, kind, part)
            if kind != leaf.type and leaf.varying.width == 1:
                value = editor.emit(code, Op.CompositeExtract, leaf.type, value, 0)
            elif kind != leaf.type:
                kept = range(leaf.varying.width)
                value = editor.emit(code, Op.VectorShuffle, leaf.type, value, value, *kept)
            pointer = self._pointer(code, root, leaf.type, map(editor.constant, leaf.path))
            code.append(Instruction(Op.Store, [pointer, value]))
        return code

    def _write(self, variable: InterfaceVariable, parts: Sequence[tuple[int, int]]) -> list[Instruction]:
        """Returns code that copies a variable to the outputs that it was split into, padding with zeros.

        `parts` has the id and the type of each of those.
        """
        editor, code = self.editor, list[Instruction]()
        for leaf, (part, kind) in zip(variable.leaves, parts, strict=True):
            pointer = self._pointer(code, variable.id, leaf.type, map(editor.constant, leaf.path))
            value = editor.emit(code, Op.Load, leaf.type, pointer)
            if kind != leaf.type:
                extra = editor.parts(kind)[leaf.varying.width :]
                zeros = [editor.add_value(Op.ConstantNull, scalar) for scalar in extra]
                value = editor.emit(code, Op.CompositeConstruct, kind, value, *zeros)
            code.append(Instruction(Op.Store, [part, value]))
        return code

    def _interpolate_parts(
        self,
        call: Instruction,
        path: list[int],
        variable: InterfaceVariable,
        parts: Sequence[tuple[int, int]],
    ) -> None:
        """Rewrites an interpolateAt `call` on a split variable, to interpolate the new inputs in `parts`.

        Only an input can be interpolated. So each part is, into a private copy of the variable, and the call
        becomes a load from that copy at the indexes `path`.
        """
        copy = self.editor.add_value(Op.Variable, self._private(variable.type), StorageClass.Private)
        if self.module.version >= (1, 4):
            self._entry.words.append(copy)
        code = self._read(copy, variable, parts, call)
        pointer = self._pointer(code, copy, call.words[0], path)
        self.insert_before(call, code)
        call.op, call.words = Op.Load, [*call.words[:2], pointer]

    def insert_before(self, instruction: Instruction, code: list[Instruction]) -> None:
        """Inserts `code` just before `instruction`, in whichever function has it."""
        bodies = (function.instructions for function in self.module.functions)
        body = next(body for body in bodies if instruction in body)
        body[body.index(instruction) : body.index(instruction)] = code

    def _at_start(self, code: list[Instruction]) -> None:
        """Inserts `code` at the start of the entry point's function, after its local variables."""
        body = self.editor.functions[self._entry.words[1]].instructions
        label = next(i for i in body if i.op == Op.Label)
        start = 1 + max(index for index, i in enumerate(body) if i.op == Op.Variable or i is label)
        body[start:start] = code

    def finish(self) -> PreparedShader:
        """Returns the shader with the changed module. After a split, that has no other entry points."""
        if self._is_split:  # Another entry point may list a variable that has been made private.
            keep_entry_point(self.module, self._entry)
        return structs.replace(self._shader, spirv=self.editor.finish())
