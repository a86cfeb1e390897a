"""An entry point's inputs, outputs and builtins."""

import math
from collections.abc import Iterable
from itertools import product
from typing import Literal

from msgspec import structs

from shader_assets import limits
from shader_assets.layout.model import Builtin, Variable
from shader_assets.layout.reflection.declarations import IdOrMember, distinct
from shader_assets.layout.reflection.shapes import Shape, Shapes, array_suffix
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.module import Instruction

Direction = Literal["input", "output"]

_INTERPOLATION = {
    Decoration.Flat: "flat",
    Decoration.NoPerspective: "noperspective",
    Decoration.Centroid: "centroid",
    Decoration.Sample: "sample",
}
_PER_VERTEX = {
    ("tessellation_control", "input"),
    ("tessellation_control", "output"),
    ("tessellation_evaluation", "input"),
    ("geometry", "input"),
    ("mesh", "output"),
}
_MOST_LOCATIONS = 2**32


def locations_taken(bits: int, rows: int, columns: int, lengths: Iterable[int | None]) -> int:
    """A location holds 128 bits, so a 64-bit vector of three or four takes two."""
    return (2 if bits * rows > 128 else 1) * columns * math.prod(length or 1 for length in lengths)


class Varyings:
    """Collects an entry point's inputs, or its outputs, one variable at a time."""

    def __init__(self, shapes: Shapes, stage: str, direction: Direction) -> None:
        self._shapes = shapes
        self._declarations = shapes.declarations
        self._direction = direction
        self._per_vertex = (stage, direction) in _PER_VERTEX
        self._found: list[Variable] = []
        self.builtins: list[Builtin] = []

    def variables(self) -> tuple[Variable, ...]:
        found = sorted(self._found, key=lambda v: (v.location, v.component, v.index, v.name))
        names = distinct(v.name or f"{self._direction}{v.location}" for v in found)
        return tuple(
            v if v.name == name else structs.replace(v, name=name)
            for v, name in zip(found, names, strict=True)
        )

    def add(self, variable: Instruction) -> None:
        declarations, own = self._declarations, variable.words[1]
        kind = declarations.pointee(variable)
        if kind is None:
            return
        shape = self._shapes.of(kind)
        marks = set(declarations.decorations(own))
        if shape.base.op == Op.TypeStruct:
            # glslang marks the members of a `patch` or `taskNV` block, not its variable.
            first = declarations.decorations((shape.base.words[0], 0))
            marks.update(first.keys() & {Decoration.Patch, Decoration.PerTaskNV})
        if Decoration.PerTaskNV in marks:
            return  # Laid out by offset: it has no locations.
        arrayed = Decoration.PerVertexKHR in marks or (self._per_vertex and Decoration.Patch not in marks)
        outer = shape.lengths[:1] if arrayed else ()
        inner = structs.replace(shape, lengths=shape.lengths[1:]) if outer else shape
        self._visit(own, declarations.name(own), inner, outer, marks, None, 1)

    def _visit(
        self,
        place: IdOrMember,
        name: str,
        shape: Shape,
        outer: tuple[int | None, ...],
        marks: set[int],
        location: int | None,
        depth: int,
    ) -> int | None:
        """Records a variable or member that starts at `location` unless it has its own. Gives the next."""
        declarations = self._declarations
        if (builtin := declarations.number(place, Decoration.BuiltIn)) is not None:
            text = shape.element + array_suffix(outer + shape.lengths)
            self.builtins.append(Builtin(self._direction, grammar.name_of("BuiltIn", builtin), text))
            return location
        if (own := declarations.number(place, Decoration.Location)) is not None:
            location = own
        if shape.base.op == Op.TypeStruct:
            return self._visit_struct(name, shape, outer, marks, location, depth)
        if location is None:
            return None
        semantic = self._shapes.facts.semantics.get(f"{self._direction} {name}")
        self._found.append(
            Variable(
                name=name,
                location=location,
                type=shape.element + array_suffix(outer + shape.lengths),
                component=declarations.number(place, Decoration.Component) or 0,
                index=declarations.number(place, Decoration.Index) or 0,
                arrayed=bool(outer),
                patch=Decoration.Patch in marks,
                per_primitive=Decoration.PerPrimitiveEXT in marks,
                interpolation=tuple([text for mark, text in _INTERPOLATION.items() if mark in marks]),
                spec_ids=shape.spec_ids,
                semantic=semantic.text if semantic else None,
                located=bool(semantic and semantic.is_located),
                assigned_as=self._assigned_as(name),
            )
        )
        location += locations_taken(8 * shape.scalar_bytes, shape.rows, shape.columns, shape.lengths)
        if location > _MOST_LOCATIONS:
            raise declarations.refusal(shape.base, "the variable runs past the last location")
        return location

    def _assigned_as(self, path: str) -> str | None:
        variable = path.partition(".")[0].partition("[")[0]
        linked = self._shapes.facts.assigned.get(f"{self._direction} {variable}")
        return linked and linked + path.removeprefix(variable)

    def _visit_struct(
        self,
        name: str,
        shape: Shape,
        outer: tuple[int | None, ...],
        marks: set[int],
        location: int | None,
        depth: int,
    ) -> int | None:
        declarations, struct = self._declarations, shape.base
        owner = struct.words[0]
        lengths = [min(length or 1, limits.MEMBERS) for length in shape.lengths]
        shift, first = 0, len(self._found)
        for element in product(*map(range, lengths)):
            start, prefix = len(self._found), name + array_suffix(element)
            end = location
            for i in self._shapes.enter(struct, depth):
                member = declarations.name((owner, i))
                path = f"{prefix}.{member or f'member{i}'}" if name else member
                inner = self._shapes.of(declarations.operand(struct, i + 1))
                inherited = marks.union(declarations.decorations((owner, i)))
                end = self._visit((owner, i), path, inner, outer, inherited, end, depth + 1 + len(lengths))
            # Members may have locations of their own, so each element is read like the first, then moved.
            if shift:
                self._found[start:] = [
                    structs.replace(v, location=v.location + shift) for v in self._found[start:]
                ]
            if end is not None and start < len(self._found):
                begin = min(v.location for v in self._found[start:]) - shift
                shift += max(end - begin, 0)
        if first == len(self._found):
            return location
        return min(v.location for v in self._found[first:]) + shift
