"""Finds the line of the source that an instruction comes from.

Code has its line in the module's debug information. No two compilers give that for declarations alike, so
those are looked up in the source by name. What has neither, such as a type, is placed where it is first used.
"""

import posixpath
import re
from functools import cached_property

from shader_assets.compilers.causes.files import SourceFiles
from shader_assets.compilers.unit import Unit
from shader_assets.source.places import Declaration
from shader_assets.spirv import grammar
from shader_assets.spirv.decorations import ON_MEMBERS
from shader_assets.spirv.enums import Decoration, Op, StorageClass
from shader_assets.spirv.index import Index
from shader_assets.spirv.module import Instruction
from shader_assets.steps.invalid.declared import declared_in, entry_points, named, varyings

Place = tuple[str, int]
"""A file and a line."""

_DEBUG_LINE = 103
"""The number of DebugLine in NonSemantic.Shader.DebugInfo.100."""
_IN_ASSEMBLY = rb'(?s);[^\n]*|"(?:[^"\\]|\\.)*"|%\S+|\b(Op[A-Z])'


def line_in_assembly(text: bytes, position: int) -> int:
    """Returns the line of an instruction in SPIR-V assembly, by its number from 1, or else line 1."""
    starts = [match.start() for match in re.finditer(_IN_ASSEMBLY, text) if match[1]]
    return text.count(b"\n", 0, starts[position - 1]) + 1 if 0 < position <= len(starts) else 1


def owner(index: Index, instruction: Instruction | None) -> str | None:
    """Returns which of a module's several entry points has an execution mode or a variable, or None."""
    module = index.module
    if not instruction or len(module.entry_points) < 2:
        return None
    is_about_id = instruction in module.execution_modes or instruction in module.annotations
    subject = instruction.words[0] if is_about_id else instruction.result_id
    owners = (e for e in module.entry_points if e is instruction or subject in index.ids_used(e))
    return next((index.names.get(entry.words[1]) or entry.string(2) for entry in owners), None)


class Origins:
    """The places in a unit's source `files` of the instructions of its module."""

    def __init__(self, index: Index, unit: Unit, files: SourceFiles) -> None:
        self._index, self._unit, self._files = index, unit, files
        self._all = declared_in(unit, files)
        self._entry_points = entry_points(self._all, unit)

    def place(self, instruction: Instruction | None, member: int | None) -> Place | None:
        """Returns the place of an instruction, or of one `member` of a struct, or else of the entry point."""
        module = self._index.module
        if instruction in module.annotations and instruction:
            member = instruction.words[1] if instruction.op in ON_MEMBERS else None
            instruction = self._index.definitions.get(instruction.words[0])
        if instruction in self._lines:
            return self._lines[instruction]
        found, seen = [instruction] if instruction else [], set[Instruction]()
        for current in found:
            if declared := self._declaration(current, member if current is instruction else None):
                return declared.path, declared.line
            users = self._index.users(current.result_id) if current.result_id in self._globals else ()
            found += (user for user in users if user not in seen and not self._index.is_debug_info(user))
            seen.update(users)
        uses = (
            place
            for user, place in self._lines.items()
            if user in seen and not self._index.is_debug_info(user)
        )
        return next(uses, None) or next(((entry.path, entry.line) for entry in self._entry_points), None)

    @cached_property
    def _globals(self) -> set[int]:
        """The ids of the module's types, constants and global variables."""
        return {instruction.result_id for instruction in self._index.module.globals if instruction.result_id}

    @cached_property
    def _lines(self) -> dict[Instruction, Place]:
        """The place of each instruction in a function: the last line before it, or the function's own."""
        found = {}
        for function in self._index.module.functions:
            declared = self._declaration(function.instructions[0], None)
            place = (declared.path, declared.line) if declared else None
            for instruction in function.instructions:
                if place := self._stated_place(instruction) or place:
                    found[instruction] = place
        return found

    def _stated_place(self, instruction: Instruction) -> Place | None:
        """Returns the place that an OpLine or a DebugLine gives, if that is in one of the sources."""
        definitions, words = self._index.definitions, instruction.words
        if instruction.op == Op.Line:
            file, line = words[:2]
        elif (
            instruction.op == Op.ExtInst
            and words[3] == _DEBUG_LINE
            and self._index.is_debug_info(instruction)
        ):
            file, line = definitions[words[4]].words[4], definitions[words[5]].words[2]
        else:
            return None
        # A compiler's program gives the path of a temporary copy.
        name = "/" + posixpath.normpath(definitions[file].string(1).replace("\\", "/"))
        fitting = (path for path in self._files.paths if name.endswith("/" + path.lstrip("./")))
        path = max(fitting, key=len, default=None)
        return (path, line) if path and line else None

    def name(self, instruction: Instruction | None, member: int | None) -> str | None:
        """Returns the source's name for what an instruction declares, or for one `member` of a struct."""
        if not instruction:
            return None
        declared, result = self._declaration(instruction, member), instruction.result_id or 0
        name = declared.name if declared else self._index.names.get(result)
        if member is None:
            return name
        if declared and declared.scope:
            return f"{declared.scope}.{name}"
        if instruction.op != Op.TypeStruct:
            return name
        # A macro declares the member, or the module is prebuilt.
        return f"{name or f'%{result}'}.{self._index.member_names.get((result, member), member)}"

    def _declaration(self, instruction: Instruction, member: int | None) -> Declaration | None:
        """Returns the source's declaration of a global, a function, a struct or one `member` of that."""
        result = instruction.result_id or 0
        name = self._index.names.get(result, "").partition("(")[0]
        if instruction.op == Op.TypeStruct:
            # Compilers add to a struct's name, as in `type.ConstantBuffer.Light` and `Light_std140`.
            scopes = {
                d.scope for d in self._all if d.scope and f"_{d.scope}_" in f"_{name}_".replace(".", "_")
            }
            if name.startswith("EntryPointParams"):  # Slang's block of an entry point's uniforms.
                scopes = {entry.name for entry in self._entry_points}
            scope = max(scopes, key=len, default="")
            own = self._index.member_names.get((result, member)) if member is not None else None
            return next((d for d in self._all if (d.name, d.scope) == (own, scope)), None) or named(
                self._all, scope
            )
        is_global = result in self._globals
        if is_global and instruction.op == Op.Variable:
            if (
                instruction.words[2] in (StorageClass.Input, StorageClass.Output)
                and self._unit.language != "glsl"
            ):
                return self._varying(result, is_output=instruction.words[2] == StorageClass.Output)
            if not name:  # A block with no instance name.
                return self._declaration(self._index.element(instruction.words[0]), None)
        return named(self._all, name) if is_global or instruction.op == Op.Function else None

    def _varying(self, variable: int, *, is_output: bool) -> Declaration | None:
        """Returns the parameter, result or member in HLSL or Slang that an input or output is made from."""
        found = varyings(self._all, self._unit, is_output=is_output)
        name = self._index.names.get(variable, "")
        if match := re.fullmatch(r"(?:in|out)\.var\.(\w+)", name):
            return next((d for d in found if d.semantic.upper() == match[1].upper()), None)
        if (number := self._index.number(variable, Decoration.BuiltIn)) is not None:
            built_in = grammar.name_of("BuiltIn", number).upper()  # `FragDepth` is `SV_Depth`.
            return next((d for d in found if d.semantic[3:] and d.semantic[3:].upper() in built_in), None)
        return next(
            (d for d in found if d.name == name.removeprefix("entryPointParam_").split(".")[-1]), None
        )
