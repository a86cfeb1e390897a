"""Gathers the declarations of one variant's sources, and looks them up by name."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence

from shader_assets.compilers.causes.files import SourceFiles
from shader_assets.compilers.unit import Unit
from shader_assets.source.directives import CODE, Source
from shader_assets.source.macros import reached
from shader_assets.source.places import Declaration, declarations

_WRITTEN = re.compile(r"out|inout|\w+Stream|Output(?:Vertices|Primitives)")
"""The words that make a parameter an output."""


def declared_in(unit: Unit, files: SourceFiles) -> list[Declaration]:
    """Returns the sources' declarations: first those in the branches of `#if` that a unit takes, then all."""
    taken: dict[str, set[int]] = {}

    def follow(path: str, macros: dict[str, str | None]) -> None:
        """Notes the first line of each stretch of code that is reached in a file and its includes."""
        if path in taken:
            return
        taken[path] = set()
        for directive, _ in reached(files.source(path), macros):
            if directive.word == CODE:
                taken[path].add(directive.line)
            for name in directive.names if directive.word == "include" else ():
                for other in files.paths:
                    if f"/{other}".endswith("/" + name.lstrip("./")):
                        follow(other, macros)

    for path in (unit.path, *files.paths):  # An imported module starts with the defines alone.
        follow(path, {"VULKAN": "100", **dict(unit.options.defines)})
    texts = [(path, "\n".join(_rows(files.source(path), taken[path]))) for path in taken]
    texts += [(path, files.source(path).body) for path in taken]
    return [found for path, text in texts for found in declarations(text, path)]


def _rows(source: Source, taken: set[int]) -> Iterator[str]:
    """Yields a file's lines of code, empty but for those in a stretch that starts on a line in `taken`."""
    starts = [stretch.line for stretch in source.having(CODE)]
    for number, row in enumerate(source.body.split("\n"), 1):
        yield row if starts and starts[bisect(starts, number) - 1] in taken else ""


def named(declared: Sequence[Declaration], name: str) -> Declaration | None:
    """Returns the declaration of a name such as `fog` or `scene.fog`.

    A member of the struct or block that the name's start leads to comes first, and then one at the top level.
    """
    outer, _, last = name.replace("::", ".").rpartition(".")
    scopes = []
    if outer and (owner := named(declared, outer)):
        # The name of a GLSL block's instance has no type before it, but the block's last member.
        scopes = [owner.name, *(owner.words or [declared[declared.index(owner) - 1].scope])]
    same = (found for found in declared if found.name == last)
    return min(same, key=lambda d: (not (d.scope and d.scope in scopes), bool(d.scope)), default=None)


def entry_points(declared: Sequence[Declaration], unit: Unit) -> list[Declaration]:
    """Returns the declarations of functions that have the name of a unit's entry point."""
    return [found for found in declared if found.name == (unit.entry or "main").rpartition(".")[2]]


def varyings(declared: Sequence[Declaration], unit: Unit, *, is_output: bool) -> list[Declaration]:
    """Returns the parameters, results and members that make the inputs or outputs of HLSL or Slang."""
    functions = entry_points(declared, unit)
    names, found = {entry.name for entry in functions}, functions * is_output
    found += (d for d in declared if d.scope in names and any(map(_WRITTEN.fullmatch, d.words)) == is_output)
    for outer in found:
        found += (d for d in declared if d.scope in outer.words and d not in found)
    return found
