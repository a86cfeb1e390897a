"""Finds one list of include folders and one value for each macro, for an editor that can hold no more."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from graphlib import CycleError, TopologicalSorter

from msgspec import Struct

from shader_assets.builder import Plan
from shader_assets.editors.compiles import Compiles, macros
from shader_assets.errors import Diagnostic, ShaderError, first_few
from shader_assets.project.lineage import Lineage
from shader_assets.source import lexer
from shader_assets.source.directives import parse
from shader_assets.source.text import clean


class Consensus(Struct, frozen=True):
    """The include folders and macros that suit most shaders, with a note on each that does not suit all."""

    include: list[str]
    defines: dict[str, str]
    notes: list[Diagnostic]


def consensus(planned: Plan, shaders: Sequence[Compiles], variant: Sequence[str]) -> Consensus:
    """Returns all the shaders' include folders, and for each macro the value that most of them have.

    A shader counts with its first variant, or the first that has the most words of `variant`. Where shaders
    disagree on a macro, only those count that mention it. If most of those leave it undefined, so does this.
    """
    defines = [macros(compiles.recipe.unit_of(compiles.best(variant))) for compiles in shaders]
    values: defaultdict[str, Counter[str | None]] = defaultdict(Counter)
    for own in defines:
        for name, value in own.items():
            values[name][value] += 1
    disputed = {name for name, counts in values.items() if max(counts.values()) < len(shaders)}

    @cache
    def mentioned(path: str) -> frozenset[str]:
        """Returns the disputed macros that a file names."""
        try:
            return lexer.words(parse(clean(planned.files.read(path) or b"", path)).code) & disputed
        except ShaderError:  # The build reports a file that cannot be read.
            return frozenset()

    lineage = Lineage(planned.files.read)
    users: defaultdict[str, dict[str, str | None]] = defaultdict(dict)
    for compiles, own in zip(shaders, defines, strict=True) if disputed else ():
        in_values = lexer.words(" ".join(own.values())) & disputed
        for name in in_values.union(*map(mentioned, lineage.files(compiles.shader))):
            users[name].setdefault(compiles.shader.path, own.get(name))
    chosen, notes = {}, []
    for name in sorted(values):
        counts = Counter(users[name].values()) or values[name]
        # A shader that lacks a macro is more often broken than one that has it, so a tie defines it.
        best = max(counts, key=lambda value: (counts[value], value is not None))
        if best is not None:
            chosen[name] = best
        if others := [path for path, value in users[name].items() if value != best]:
            state = "undefined" if best is None else f"`{best}`"
            notes.append(
                Diagnostic(f"{name} is {state} in the editor, unlike in {first_few(others)}", level="note")
            )
    return Consensus(_in_order([compiles.recipe.unit.options.include for compiles in shaders]), chosen, notes)


def _in_order(lists: Sequence[tuple[str, ...]]) -> list[str]:
    """Returns the folders of all the lists, in an order that keeps each list's own if that can be."""
    order = TopologicalSorter[str]()
    for folders in (distinct := dict.fromkeys(tuple(dict.fromkeys(folders)) for folders in lists)):
        for index, folder in enumerate(folders):
            order.add(folder, *folders[max(index - 1, 0) : index])
    try:
        return list(order.static_order())
    except CycleError:
        return list(dict.fromkeys(folder for folders in distinct for folder in folders))
