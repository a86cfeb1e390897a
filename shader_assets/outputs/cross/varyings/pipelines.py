"""Finds which modules follow each other in a pipeline, and so must have varyings that fit."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, product

from shader_assets.outputs.cross.varyings.linking import ORDER, Interface, Link, links
from shader_assets.project.module_name import ModuleName

Members = tuple[tuple[str, str | None], ...]
"""The members of one pipeline: each shader's path, with one of its entry points or None for all."""
_Node = tuple[str, Interface]
"""A shader and an interface, which together name all variants of that shader that have the interface."""
_Variants = Mapping[ModuleName, Interface]


def pipeline_links(
    modules: Mapping[ModuleName, Interface | None], pipelines: Sequence[Members]
) -> dict[ModuleName, Link]:
    """Returns what each module must declare to fit its neighbours, for the modules that `pipelines` link.

    `modules` has each module's varyings, or None for one that is not linked or cannot be translated. A
    pipeline counts only if each of its shaders has a module with varyings here.
    """
    interfaces = {name: interface for name, interface in modules.items() if interface}
    translated = {name.shader for name in interfaces}
    pairs: set[tuple[_Node, _Node]] = set()
    for members in pipelines:
        names = [m for m in modules if (m.source, None) in members or (m.source, m.entry) in members]
        absent = {path for path, _ in members} - {name.source for name in names}
        if absent or any(name.shader not in translated for name in names):
            continue
        stages: dict[str, dict[ModuleName, Interface]] = defaultdict(dict)
        for name in filter(interfaces.__contains__, names):
            stages[interfaces[name].stage][name] = interfaces[name]
        for before, after in pairwise(sorted(stages, key=ORDER.index)):
            pairs.update(_pairs(stages[before], stages[after]))
    found = links({node: node[1] for pair in pairs for node in pair}, pairs)
    return {
        name: found[name.shader, interface]
        for name, interface in interfaces.items()
        if (name.shader, interface) in found
    }


def _pairs(before: _Variants, after: _Variants) -> Iterator[tuple[_Node, _Node]]:
    """Yields each (shader, interface) of one stage with each of the next stage that it may be used with.

    Variants go together if they agree on every variant axis that changes the interfaces of both stages.
    """
    shared = sorted(_deciding_axes(before) & _deciding_axes(after))
    nodes: dict[tuple[str | None, ...], tuple[set[_Node], set[_Node]]] = defaultdict(lambda: (set(), set()))
    for side, variants in enumerate((before, after)):
        for name, interface in variants.items():
            nodes[tuple(map(dict(name.choice).get, shared))][side].add((name.shader, interface))
    for first, second in nodes.values():
        yield from product(first, second)


def _deciding_axes(variants: _Variants) -> set[str]:
    """Returns the variant axes whose value changes the shader's inputs or outputs."""
    choices = [(dict(name.choice), interface) for name, interface in variants.items()]
    axes = {axis for choice, _ in choices for axis in choice}
    for axis in sorted(axes):
        others, seen = sorted(axes - {axis}), dict[tuple[str | None, ...], Interface]()
        if all(seen.setdefault(tuple(map(choice.get, others)), found) == found for choice, found in choices):
            axes.remove(axis)
    return axes
