"""Reflects an entry point's inputs, outputs and builtins."""

import math
from collections.abc import Iterable
from itertools import product
from typing import Literal

from msgspec import structs

from shader_assets import limits
from shader_assets.layout.model import Builtin, Variable
from shader_assets.layout.reflection.declarations import IdOrMember, unique_names
from shader_assets.layout.reflection.types import TypeInfo, TypeReader
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.module import Instruction
from shader_assets.spirv.type_names import array_suffix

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
"""The stages and directions whose variables are arrays with an element for each vertex or primitive."""
_MOST_LOCATIONS = 2**32


def locations_taken(bits: int, rows: int, columns: int, lengths: Iterable[int | None]) -> int:
    """Returns how many locations an input or output takes, from its scalar's width, its shape and its arrays.

    A location holds 128 bits, so a 64-bit vector of three or four takes two.
    """
    return (2 if bits * rows > 128 else 1) * columns * math.prod(length or 1 for length in lengths)


class Varyings:
    """Collects an entry point's inputs, or its outputs: call `add` for each variable, then read the results.

    Blocks and structs are flattened to their members. `variables()` gives those with locations, and
    `builtins` has the built-in ones.
    """

    def __init__(self, types: TypeReader, stage: str, direction: Direction, function: str) -> None:
        """`function` is the debug name of the entry point's function."""
        self._types, self._function = types, function
        self._declarations = types.declarations
        self._direction = direction
        self._per_vertex = (stage, direction) in _PER_VERTEX
        self._found: list[Variable] = []
        self.builtins: list[Builtin] = []
        self._outer: tuple[int | None, ...] = ()
        """The length of the per-vertex array around the variable that is being added, if it has one."""

    def variables(self) -> tuple[Variable, ...]:
        """Returns the collected inputs or outputs, sorted by location and with unique names."""
        found = sorted(self._found, key=lambda v: (v.location, v.component, v.index, v.name))
        names = unique_names(v.name or f"{self._direction}{v.location}" for v in found)
        named = zip(found, names, strict=True)
        return tuple(v if v.name == name else structs.replace(v, name=name) for v, name in named)

    def add(self, variable: Instruction) -> None:
        """Records an Input or Output variable: itself, or each member if it is a block or a struct."""
        declarations, id_ = self._declarations, variable.words[1]
        kind = declarations.pointee(variable)
        if kind is None:
            return
        info = self._types.read(kind)
        flags = set(declarations.decorations(id_))
        if info.base.op == Op.TypeStruct:
            # glslang decorates the members of a `patch` or `taskNV` block, not its variable.
            first = declarations.decorations((info.base.words[0], 0))
            flags.update(first.keys() & {Decoration.Patch, Decoration.PerTaskNV})
        if Decoration.PerTaskNV in flags:
            return  # Laid out by offset: it has no locations.
        arrayed = Decoration.PerVertexKHR in flags or (self._per_vertex and Decoration.Patch not in flags)
        self._outer = info.lengths[:1] if arrayed else ()
        inner = structs.replace(info, lengths=info.lengths[1:]) if self._outer else info
        self._visit(id_, declarations.name(id_), inner, flags, None, 1)

    def _visit(
        self, place: IdOrMember, name: str, info: TypeInfo, flags: set[int], location: int | None, depth: int
    ) -> int | None:
        """Records the variable or struct member `place` under `name`, and returns the location after it.

        It starts at `location` unless it has a Location of its own. With neither, it is skipped and the
        result is None. `flags` are its decorations, such as Flat and Patch, with those of the variable and
        structs around it. `depth` is how deeply it is nested.
        """
        declarations = self._declarations
        if (builtin := declarations.number(place, Decoration.BuiltIn)) is not None:
            text = info.element + array_suffix(self._outer + info.lengths)
            self.builtins.append(Builtin(self._direction, grammar.name_of("BuiltIn", builtin), text))
            return location
        if (stated := declarations.number(place, Decoration.Location)) is not None:
            location = stated
        if info.base.op == Op.TypeStruct:
            return self._visit_struct(name, info, flags, location, depth)
        if location is None:
            return None
        semantics, key = self._types.facts.semantics, f"{self._direction} {name}"
        semantic = semantics.get(key) or semantics.get(f"{self._function} {key}")
        self._found.append(
            Variable(
                name=name,
                location=location,
                type=info.element + array_suffix(self._outer + info.lengths),
                component=declarations.number(place, Decoration.Component) or 0,
                index=declarations.number(place, Decoration.Index) or 0,
                arrayed=bool(self._outer),
                patch=Decoration.Patch in flags,
                per_primitive=Decoration.PerPrimitiveEXT in flags,
                interpolation=tuple([text for key, text in _INTERPOLATION.items() if key in flags]),
                spec_ids=info.spec_ids,
                semantic=semantic.text if semantic else None,
                located=bool(semantic and semantic.is_located),
                assigned_as=self._assigned_as(name),
            )
        )
        location += locations_taken(8 * info.scalar_bytes, info.rows, info.columns, info.lengths)
        if location > _MOST_LOCATIONS:
            raise declarations.over_limit(info.base, "the variable runs past the last location")
        return location

    def _assigned_as(self, path: str) -> str | None:
        """Returns the name by which GLSL matches an input or output that `auto_bind` numbered, or None.

        `path` is its flattened name. For the member `v.uv` of a block `Data v`, the result is `Data.uv`.
        """
        variable = path.partition(".")[0].partition("[")[0]
        linked = self._types.facts.assigned.get(f"{self._direction} {variable}")
        return linked and linked + path.removeprefix(variable)

    def _visit_struct(
        self, name: str, info: TypeInfo, flags: set[int], location: int | None, depth: int
    ) -> int | None:
        """Records each member of a struct or an array of structs, and returns the location after the last.

        The members get names such as `lights[1].colour`. They start at `location` unless they have their own,
        and inherit the decorations in `flags`. `depth` is how deeply the struct is nested.
        """
        declarations, struct = self._declarations, info.base
        owner = struct.words[0]
        lengths = [min(length or 1, limits.MEMBERS) for length in info.lengths]
        shift, first = 0, len(self._found)
        for element in product(*map(range, lengths)):
            start, prefix = len(self._found), name + array_suffix(element)
            end = location
            for i in self._types.member_indexes(struct, depth):
                member = declarations.name((owner, i))
                path = f"{prefix}.{member or f'member{i}'}" if name else member
                inner = self._types.read(declarations.operand(struct, i + 1))
                inherited = flags.union(declarations.decorations((owner, i)))
                end = self._visit((owner, i), path, inner, inherited, end, depth + 1 + len(lengths))
            # Members may have locations of their own, so each element is read like the first, then moved.
            if shift:
                moved = (structs.replace(v, location=v.location + shift) for v in self._found[start:])
                self._found[start:] = moved
            if end is not None and start < len(self._found):
                begin = min(v.location for v in self._found[start:]) - shift
                shift += max(end - begin, 0)
        if first == len(self._found):
            return location
        return min(v.location for v in self._found[first:]) + shift
