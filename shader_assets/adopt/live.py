"""Finds the code that one compile of a shader would see, and the entry points in it, for `init`.

A wrapper such as `#define COMPILE_PS` and `#include "object.hlsli"` has the one `main` that its macros leave
alive in the header. No compiler runs, so where only a compiler can decide an `#if`, every branch counts.
"""

import posixpath
import re
from collections.abc import Iterable

from msgspec import Struct

from shader_assets import limits
from shader_assets.adopt import clues
from shader_assets.errors import ShaderError
from shader_assets.source.attributes import declares
from shader_assets.source.directives import CODE, Source, parse
from shader_assets.source.includes import Search, Walker, with_name
from shader_assets.source.macros import UNSURE, Macros, reached
from shader_assets.spirv.target import stage_named


class Live(Struct, frozen=True):
    """What is left of a shader and its includes when the branches of `#if` that are not taken are gone."""

    sources: dict[str, Source]
    """The code of each file that is reached, without directives. The shader's own comes first."""
    macros: Macros
    """Those that are defined at the end."""

    @property
    def code(self) -> str:
        """The code of all the files."""
        return "\n".join(source.body for source in self.sources.values())

    def attributed(self) -> set[str]:
        """Returns the functions with an attribute such as `[numthreads]`, which a build takes by default."""
        sources = self.sources.values()
        return {self._expanded(found.function) for source in sources for found in source.entry_attributes}

    def entries(self, sources: Iterable[Source], whole: str, named: str | None) -> clues.Functions:
        """Returns the name and stage of each HLSL or Slang entry point in some of this shader's `sources`.

        `whole` is all the code that may call them, and `named` the stage that the shader's name suggests.
        """
        sources = list(sources)
        found = dict(clues.hlsl_entries(sources, whole, named))
        for attribute in (attribute for source in sources for attribute in source.entry_attributes):
            if attribute.generic and not attribute.stated:
                found.pop(attribute.function, None)
            elif (stage := stage_named(attribute.stage)) and (
                attribute.stated or attribute.function not in found
            ):
                found[attribute.function] = stage
        if named and not found and any(declares(source.body, "main") for source in sources):
            found["main"] = named
        pairs = ((self._expanded(name), stage) for name, stage in found.items())
        return tuple((name, stage) for name, stage in pairs if re.fullmatch(r"(?a)(?!\d)[\w.]+", name))

    def _expanded(self, name: str) -> str:
        """Returns the text of a macro that stands for a function's name, or any other name as it is."""
        for _ in range(limits.INCLUDE_DEPTH):
            name = self.macros.get(name) or name
        return name


def live_code(walker: Walker, search: Search) -> Live:
    """Returns the live code of the search's main file and of what it includes. It follows no `import`."""
    pieces: dict[str, list[str]] = {}
    macros: dict[str, str | None] = {"__cplusplus": None, **search.macros}
    visits = 0

    def visit(path: str, near: tuple[str, ...], depth: int, is_sure: bool) -> None:
        """Goes through one inclusion of a file. `is_sure` is false if a compile may never come to it."""
        nonlocal visits
        source, visits = walker.source_if_readable(path), visits + 1
        is_once = source.has_pragma_once or macros.get(source.guard or "") is not None
        if (path in pieces and is_once) or depth > limits.INCLUDE_DEPTH or visits > limits.INCLUSIONS:
            return
        own = pieces.setdefault(path, [])
        for directive, is_taken in reached(source, macros):
            if directive.word == CODE:
                own.append(directive.text)
            elif directive.word in ("define", "undef") and not is_sure:
                macros[directive.definition()[0]] = UNSURE
            elif directive.word in ("include", "__include"):
                named = directive if directive.names else with_name(directive, macros)
                try:
                    found = walker.find(named.names, search.folders_for(named, near))
                except ShaderError:  # The trial build reports a file that cannot be read.
                    continue
                if found and (named.word == "include" or found not in pieces):
                    visit(found, search.near(found, named, near), depth + 1, is_sure and is_taken)

    visit(search.mains[0], (posixpath.dirname(search.mains[0]),), 0, True)
    return Live({path: parse("\n".join(code).encode()) for path, code in pieces.items()}, macros)
