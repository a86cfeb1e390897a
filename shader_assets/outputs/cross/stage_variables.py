"""Reads an entry point's inputs and outputs a location at a time."""

from collections.abc import Iterator, Mapping
from itertools import islice

from msgspec import Struct, structs

from shader_assets.errors import ShaderError
from shader_assets.outputs.cross.linking import ORDER, Direction, Interface, Side, Varying
from shader_assets.outputs.cross.shader import PreparedShader
from shader_assets.spirv import grammar
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import BuiltIn, Decoration, Op, StorageClass
from shader_assets.spirv.module import Instruction, Module, decode_string

INTERPOLATE_AT = {76: "interpolateAtCentroid", 77: "interpolateAtSample", 78: "interpolateAtOffset"}
"""By their numbers in GLSL.std.450."""
INTERPOLATION = (Decoration.Flat, Decoration.NoPerspective, Decoration.Centroid, Decoration.Sample)
_UNINTERPOLATED = (Decoration.Patch, Decoration.PerVertexKHR)
_CAPTURE = (Decoration.XfbBuffer, Decoration.XfbStride, Decoration.Offset)
STORAGE = {"input": StorageClass.Input, "output": StorageClass.Output}
_MOST = 1024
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


class StageVariables:
    def __init__(self, shader: PreparedShader) -> None:
        self._shader, self.module = shader, Module.parse(shader.spirv)
        self.editor = Editor(self.module)
        self._entry = next(
            i for i in self.module.entry_points if (i.words[0], i.string(2)) == (shader.model, shader.name)
        )

    def declared(self, direction: Direction) -> list[Declared]:
        editor, found = self.editor, []
        for variable, kind in self._variables(direction):
            marks = self._marks(variable, None)
            if editor.element(kind.words[0]).op == Op.TypeStruct:
                first = self._marks(editor.element(kind.words[0]).words[0], 0)
                marks |= first & {Decoration.Patch, Decoration.BuiltIn, *_CAPTURE}
            if Decoration.BuiltIn in marks:
                continue
            arrayed = (self._shader.stage, direction) in _PER_VERTEX and Decoration.Patch not in marks
            arrayed = arrayed or Decoration.PerVertexKHR in marks
            inner = kind.words[1] if arrayed else kind.words[0]
            leaves = tuple(islice(self._leaves(inner, (), (variable, None), marks, [0, 0]), _MOST + 1))
            name = editor.names.get(variable) or editor.label(inner)
            if len(leaves) > _MOST:
                raise ShaderError(f"{name} takes more than {_MOST} locations")
            if not leaves:
                continue
            shape = f"{leaves[0].varying.place}{self._shape(inner)}"
            # GLSL can qualify the members of a block, but not those of a struct.
            is_mixed = len({leaf.varying.interpolation for leaf in leaves}) > 1 and not self.block_of(inner)
            facts = {"shape": shape, "reshaped": is_mixed and self._shader.stage == "fragment"}
            leaves = tuple(structs.replace(e, varying=structs.replace(e.varying, **facts)) for e in leaves)
            is_rigid = arrayed or "?" in shape or Decoration.Offset in marks
            found.append(Declared(variable, name, inner, leaves, is_rigid))
        return found

    def _variables(self, direction: Direction) -> list[tuple[int, Instruction]]:
        """The id and the type of each that the entry point lists."""
        listed = self._entry.words[decode_string(self._entry.words, 2)[1] :]
        found = (i.words for i in self.editor.variables(STORAGE[direction]) if i.words[1] in listed)
        return [(words[1], self.editor.pointee(words[0])) for words in found]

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
                int(mark) for mark in (*INTERPOLATION, Decoration.PerVertexKHR) if mark in marks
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
            for variable, kind in self._variables(direction):
                members = enumerate(kind.words[1:] if kind.op == Op.TypeStruct else ())
                holders = [(variable, None, kind.words[0]), *((kind.words[0], *each) for each in members)]
                for target, member, part in holders:
                    if editor.number(target, Decoration.BuiltIn, member) == builtin:
                        found.append((grammar.name_of("BuiltIn", builtin), len(editor.parts(part)) or 1))
        return tuple(found)

    def is_position_invariant(self) -> bool:
        for mark in self.module.annotations:
            if mark.words[-2:] == [Decoration.BuiltIn, BuiltIn.Position]:
                member = mark.words[1] if mark.op == Op.MemberDecorate else None
                if self.editor.decoration(mark.words[0], Decoration.Invariant, member):
                    return self._shader.stage != "fragment"
        return False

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


def interface(shader: PreparedShader) -> Interface | None:
    """None for a shader that is not linked."""
    if shader.entry is None or shader.stage not in ORDER:
        return None
    variables = StageVariables(shader)

    def side(direction: Direction, outer_stage: str) -> Side:
        if shader.stage == outer_stage:
            return Side()
        found = sorted(leaf.varying for each in variables.declared(direction) for leaf in each.leaves)
        return Side(tuple(found), variables.passed_builtins(direction))

    return Interface(shader.stage, side("input", "vertex"), side("output", "fragment"))
