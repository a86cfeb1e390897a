"""Reads an entry point's inputs and outputs a location at a time, and declares them anew."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from msgspec import Struct, structs

from shader_assets.spirv import grammar
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import BuiltIn, Decoration, ExecutionMode, Op, StorageClass
from shader_assets.spirv.index import ACCESS_CHAINS
from shader_assets.spirv.module import Instruction, Module, decode_string, encode_string
from shader_assets.translate.linking import ORDER, Direction, Interface, Side, Varying
from shader_assets.translate.shader import PreparedShader

INTERPOLATE_AT = {76: "interpolateAtCentroid", 77: "interpolateAtSample", 78: "interpolateAtOffset"}
"""By their numbers in GLSL.std.450."""
_INTERPOLATION = (Decoration.Flat, Decoration.NoPerspective, Decoration.Centroid, Decoration.Sample)
_QUALIFIERS = (*_INTERPOLATION, Decoration.Invariant)
_UNINTERPOLATED = (Decoration.Patch, Decoration.PerVertexKHR)
_PLACING = (Decoration.Location, Decoration.Component, Decoration.Index, Decoration.Block)
_CAPTURE = (Decoration.XfbBuffer, Decoration.XfbStride, Decoration.Offset)
_STORAGE = {"input": StorageClass.Input, "output": StorageClass.Output}
_PASSED = (BuiltIn.ClipDistance, BuiltIn.CullDistance, BuiltIn.Layer, BuiltIn.ViewportIndex)
_PER_VERTEX = {(stage, "input") for stage in ORDER[1:4]} | {("tessellation_control", "output")}


class Leaf(Struct, frozen=True):
    varying: Varying
    path: tuple[int, ...]
    """The indexes that lead to it from its variable."""
    type: int
    relaxed: bool


class Declared(Struct, frozen=True):
    """An input or output variable that is no built-in."""

    id: int
    name: str
    type: int
    """Without an array that counts vertices."""
    leaves: tuple[Leaf, ...]
    is_rigid: bool
    """Whether it cannot be taken apart: it counts vertices, is captured, or has a specializable length."""

    @property
    def is_plain(self) -> bool:
        return not self.leaves[0].path

    def is_narrower(self, wanted: Mapping[tuple[int, int], Varying]) -> bool:
        return any(leaf.varying.width < wanted[leaf.varying.place].width for leaf in self.leaves)


class Varyings:
    """Changes a copy of a shader's module, which `finish` gives."""

    def __init__(self, shader: PreparedShader) -> None:
        self._shader, self.module = shader, Module.parse(shader.spirv)
        self.editor = Editor(self.module)
        self._entry = next(
            i for i in self.module.entry_points if (i.words[0], i.string(2)) == (shader.model, shader.name)
        )
        self._is_split = False

    def declared(self, direction: Direction) -> list[Declared]:
        editor, found = self.editor, []
        listed = self._entry.words[decode_string(self._entry.words, 2)[1] :]
        for variable in (i.words[1] for i in editor.variables(_STORAGE[direction]) if i.words[1] in listed):
            kind = editor.pointee(editor.definitions[variable].words[0])
            marks = self._marks(variable, None)
            if editor.element(kind.words[0]).op == Op.TypeStruct:
                first = self._marks(editor.element(kind.words[0]).words[0], 0)
                marks |= first & {Decoration.Patch, Decoration.BuiltIn, *_CAPTURE}
            if Decoration.BuiltIn in marks:
                continue
            arrayed = (self._shader.stage, direction) in _PER_VERTEX and Decoration.Patch not in marks
            arrayed = arrayed or Decoration.PerVertexKHR in marks
            inner = kind.words[1] if arrayed else kind.words[0]
            leaves = tuple(self._leaves(inner, (), (variable, None), marks, [0, 0]))
            if not leaves:
                continue
            shape = f"{leaves[0].varying.place}{self._shape(inner)}"
            # GLSL can qualify the members of a block, but not those of a struct.
            is_mixed = len({leaf.varying.interpolation for leaf in leaves}) > 1 and not self.block_of(inner)
            facts = {"shape": shape, "reshaped": is_mixed and self._shader.stage == "fragment"}
            leaves = tuple(structs.replace(e, varying=structs.replace(e.varying, **facts)) for e in leaves)
            is_rigid = arrayed or "?" in shape or Decoration.Offset in marks
            name = (
                editor.names.get(variable)
                or editor.names.get(inner)
                or f"location{leaves[0].varying.location}"
            )
            found.append(Declared(variable, name, inner, leaves, is_rigid))
        return found

    def block_of(self, type_id: int) -> Instruction | None:
        element = self.editor.element(type_id)
        return element if self.editor.decoration(element.words[0], Decoration.Block) else None

    def _marks(self, target: int, member: int | None) -> set[int]:
        return {i.words[1 if member is None else 2] for i in self.editor.annotations(target, member)}

    def _length(self, array: Instruction) -> int:
        length = self.editor.definitions[array.words[2]]
        return length.words[2] if length.op in (Op.Constant, Op.SpecConstant) else 1

    def _shape(self, type_id: int) -> str:
        editor, kind = self.editor, self.editor.definitions[type_id]
        if kind.op == Op.TypeArray:
            return f"{self._shape(kind.words[1])}[{editor.constant_value(kind.words[2]) or '?'}]"
        if kind.op in (Op.TypeVector, Op.TypeMatrix):
            return f"{self._shape(kind.words[1])}x{kind.words[2]}"
        if kind.op != Op.TypeStruct:
            return str((kind.op, *kind.words[1:]))
        members = [
            (self._shape(part), editor.number(type_id, Decoration.Location, index))
            for index, part in enumerate(kind.words[1:])
        ]
        if editor.decoration(type_id, Decoration.Block):
            return f"block{members}"
        # OpenGL compares a struct's names too, and they cannot change: a uniform may have this type.
        names = [editor.member_names.get((type_id, index)) for index in range(len(members))]
        return f"{editor.names.get(type_id, type_id)}{names}{members}"

    def _leaves(
        self,
        type_id: int,
        path: tuple[int, ...],
        holder: tuple[int, int | None] | None,
        marks: set[int],
        place: list[int],
    ) -> Iterator[Leaf]:
        """`place` has the next location and component. `holder` is what may state others."""
        editor, kind = self.editor, self.editor.definitions[type_id]
        if holder and (location := editor.number(holder[0], Decoration.Location, holder[1])) is not None:
            place[0] = location
        if holder:
            place[1] = editor.number(holder[0], Decoration.Component, holder[1]) or 0
        if kind.op == Op.TypeStruct:
            for index, part in enumerate(kind.words[1:]):
                inherited = marks | self._marks(type_id, index)
                yield from self._leaves(part, (*path, index), (type_id, index), inherited, place)
        elif kind.op in (Op.TypeArray, Op.TypeMatrix):
            for index in range(self._length(kind) if kind.op == Op.TypeArray else kind.words[2]):
                yield from self._leaves(kind.words[1], (*path, index), None, marks, place)
        else:
            scalar, width = (kind, 1)
            if kind.op == Op.TypeVector:
                scalar, width = editor.definitions[kind.words[1]], kind.words[2]
            bits = scalar.words[1] if scalar.words[1:] else 32
            # Vulkan asks only the fragment stage to say that an integer is flat.
            if (scalar.op != Op.TypeFloat or bits == 64) and marks.isdisjoint(_UNINTERPOLATED):
                marks = marks | {Decoration.Flat}
            if Decoration.Flat in marks:
                marks = marks - {Decoration.Centroid, Decoration.NoPerspective}
            interpolation = tuple(
                int(mark) for mark in (*_INTERPOLATION, Decoration.PerVertexKHR) if mark in marks
            )
            scalar_type = (scalar.op, *scalar.words[1:])
            varying = Varying(
                place[0], place[1], scalar_type, width, interpolation, Decoration.Invariant in marks
            )
            yield Leaf(varying, path, type_id, Decoration.RelaxedPrecision in marks)
            place[0] += 2 if bits * width > 128 else 1

    def passed_builtins(self, direction: Direction) -> tuple[tuple[str, int], ...]:
        editor, found = self.editor, []
        for builtin in filter(self._shader.uses_builtin, _PASSED):
            for variable in editor.variables(_STORAGE[direction]):
                kind = editor.pointee(variable.words[0])
                parts = kind.words[1:] if kind.op == Op.TypeStruct else ()
                holders = [
                    (variable.words[1], None, kind.words[0]),
                    *((kind.words[0], *e) for e in enumerate(parts)),
                ]
                for target, member, part in holders:
                    is_listed = (
                        variable.words[1] in self._entry.words[decode_string(self._entry.words, 2)[1] :]
                    )
                    if is_listed and editor.number(target, Decoration.BuiltIn, member) == builtin:
                        found.append((grammar.name_of("BuiltIn", builtin), len(editor.parts(part)) or 1))
        return tuple(found)

    def is_position_invariant(self) -> bool:
        for mark in self.module.annotations:
            if mark.words[-2:] == [Decoration.BuiltIn, BuiltIn.Position]:
                member = mark.words[1] if mark.op == Op.MemberDecorate else None
                if self.editor.decoration(mark.words[0], Decoration.Invariant, member):
                    return self._shader.stage != "fragment"
        return False

    def drop_depth_promise(self) -> None:
        promises = (ExecutionMode.DepthGreater, ExecutionMode.DepthLess)
        self.module.execution_modes = [i for i in self.module.execution_modes if i.words[1] not in promises]

    def body(self) -> Iterator[Instruction]:
        """The instructions of the functions that the entry point reaches."""
        reached = [self._entry.words[1]]
        for function in map(self.editor.functions.__getitem__, reached):
            reached += {call.words[2] for call in self.editor.calls(function)}.difference(reached)
            yield from function.instructions

    def interpolations(self) -> list[Instruction]:
        """Each use of an interpolateAt function."""
        sets = {i.words[0] for i in self.module.imports if i.string(1) == "GLSL.std.450"}
        calls = (i for i in self.body() if i.op == Op.ExtInst)
        return [i for i in calls if i.words[2] in sets and i.words[3] in INTERPOLATE_AT]

    def qualify(self, variable: Declared, wanted: Mapping[tuple[int, int], Varying]) -> None:
        """Gives a variable, or each member of a block, the qualifiers that its locations are to have."""

        def strictest(leaves: Iterable[Leaf]) -> Varying:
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
        self.editor.undecorate(target, *_QUALIFIERS, member=member)
        for mark in (*varying.interpolation, *([Decoration.Invariant] if varying.invariant else [])):
            if mark in _QUALIFIERS:
                self.editor.decorate(target, mark, member=member)

    def rename(self, target: int, name: str, member: int | None = None) -> None:
        op, key = (Op.Name, [target]) if member is None else (Op.MemberName, [target, member])
        self.module.names = [i for i in self.module.names if (i.op, i.words[: len(key)]) != (op, key)]
        self.module.names.append(Instruction(op, [*key, *encode_string(name)]))

    def pad(self, direction: Direction, varying: Varying, name: str) -> None:
        """Adds an input that is ignored, or an output of zeros. Neither counts as unused."""
        code: list[Instruction] = []
        variable, kind = self._add(direction, varying, name)
        if direction == "input":
            self.editor.emit(code, Op.Load, kind, variable)
        else:
            code.append(Instruction(Op.Store, [variable, self.editor.add_value(Op.ConstantNull, kind)]))
        self._at_start(code)

    def _add(self, direction: Direction, varying: Varying, name: str) -> tuple[int, int]:
        """A new variable, and its type."""
        editor, storage = self.editor, _STORAGE[direction]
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
        variable: Declared,
        wanted: Mapping[tuple[int, int], Varying],
        name: Callable[[Varying], str],
    ) -> list[int]:
        """Makes a variable private, and copies it from or to a new one for each location. Gives those."""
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

    def _make_private(self, variable: Declared) -> dict[int, list[int]]:
        """Gives the indexes that lead to each pointer into it."""
        editor, self._is_split = self.editor, True
        paths: dict[int, list[int]] = {variable.id: []}
        for i in (i for function in self.module.functions for i in function.instructions):
            if i.op in (*ACCESS_CHAINS, Op.CopyObject) and i.words[2] in paths:
                paths[i.words[1]] = [*paths[i.words[2]], *i.words[3:]]
        for pointer in (editor.definitions[each] for each in paths):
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
        return self.editor.type(Op.TypePointer, StorageClass.Private, type_id)

    def _pointer(self, code: list[Instruction], root: int, type_id: int, indexes: Iterable[int]) -> int:
        path = list(indexes)
        return self.editor.emit(code, Op.AccessChain, self._private(type_id), root, *path) if path else root

    def _read(
        self, root: int, variable: Declared, parts: Sequence[tuple[int, int]], call: Instruction | None = None
    ) -> list[Instruction]:
        """Code that fills `root` from the parts, by loading them or by a call like `call`."""
        editor, code = self.editor, list[Instruction]()
        for leaf, (part, kind) in zip(variable.leaves, parts, strict=True):
            if call and leaf.varying.scalar[0] == Op.TypeFloat:
                value = editor.emit(code, Op.ExtInst, kind, *call.words[2:4], part, *call.words[5:])
            else:
                value = editor.emit(code, Op.Load, kind, part)
            if kind != leaf.type and leaf.varying.width == 1:
                value = editor.emit(code, Op.CompositeExtract, leaf.type, value, 0)
            elif kind != leaf.type:
                value = editor.emit(
                    code, Op.VectorShuffle, leaf.type, value, value, *range(leaf.varying.width)
                )
            pointer = self._pointer(code, root, leaf.type, map(editor.constant, leaf.path))
            code.append(Instruction(Op.Store, [pointer, value]))
        return code

    def _write(self, variable: Declared, parts: Sequence[tuple[int, int]]) -> list[Instruction]:
        editor, code = self.editor, list[Instruction]()
        for leaf, (part, kind) in zip(variable.leaves, parts, strict=True):
            pointer = self._pointer(code, variable.id, leaf.type, map(editor.constant, leaf.path))
            value = editor.emit(code, Op.Load, leaf.type, pointer)
            if kind != leaf.type:
                components = editor.parts(kind)
                zeros = [editor.add_value(Op.ConstantNull, each) for each in components[leaf.varying.width :]]
                value = editor.emit(code, Op.CompositeConstruct, kind, value, *zeros)
            code.append(Instruction(Op.Store, [part, value]))
        return code

    def _interpolate_parts(
        self, call: Instruction, path: list[int], variable: Declared, parts: Sequence[tuple[int, int]]
    ) -> None:
        """Only an input can be interpolated. So each part is, into a copy that `path` leads into."""
        copy = self.editor.add_value(Op.Variable, self._private(variable.type), StorageClass.Private)
        if self.module.version >= (1, 4):
            self._entry.words.append(copy)
        code = self._read(copy, variable, parts, call)
        pointer = self._pointer(code, copy, call.words[0], path)
        self.insert_before(call, code)
        call.op, call.words = Op.Load, [*call.words[:2], pointer]

    def insert_before(self, instruction: Instruction, code: list[Instruction]) -> None:
        body = next(each.instructions for each in self.module.functions if instruction in each.instructions)
        body[body.index(instruction) : body.index(instruction)] = code

    def _at_start(self, code: list[Instruction]) -> None:
        body = self.editor.functions[self._entry.words[1]].instructions
        label = next(i for i in body if i.op == Op.Label)
        start = 1 + max(index for index, i in enumerate(body) if i.op == Op.Variable or i is label)
        body[start:start] = code

    def finish(self) -> PreparedShader:
        if self._is_split:  # Another entry point may list a variable that is now private.
            self.module.entry_points = [self._entry]
            modes = self.module.execution_modes
            self.module.execution_modes = [i for i in modes if i.words[0] == self._entry.words[1]]
        return structs.replace(self._shader, spirv=self.editor.finish())


def widen(shader: PreparedShader) -> PreparedShader:
    """Makes each varying as wide as in the stages that it meets. Vulkan lets an input be narrower."""
    direction: Direction = "output" if shader.stage == "vertex" else "input"
    boundary = shader.link.outputs if shader.stage == "vertex" else shader.link.inputs
    if not (boundary and boundary.can_split):
        return shader
    varyings, wanted = Varyings(shader), {each.place: each for each in boundary.varyings}
    for variable in varyings.declared(direction):
        if variable.is_narrower(wanted) and not variable.is_rigid:
            varyings.split(direction, variable, wanted, lambda each: f"varying_{each.location}")
    return varyings.finish()


def interface(shader: PreparedShader) -> Interface | None:
    """None for a shader that is not linked."""
    if shader.entry is None or shader.stage not in ORDER:
        return None
    varyings = Varyings(shader)

    def side(direction: Direction, outer_stage: str) -> Side:
        if shader.stage == outer_stage:
            return Side()
        found = sorted(leaf.varying for each in varyings.declared(direction) for leaf in each.leaves)
        return Side(tuple(found), varyings.passed_builtins(direction))

    return Interface(shader.stage, side("input", "vertex"), side("output", "fragment"))
