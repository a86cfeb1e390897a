"""Which modules follow each other in a pipeline, and so must have varyings that fit."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, product

from shader_assets.outputs.cross.linking import ORDER, Interface, Link, links
from shader_assets.project.module_name import ModuleName

Members = tuple[tuple[str, str | None], ...]
"""Each of a pipeline's shaders, and one of its entry points or None for all."""
_Node = tuple[str, Interface]
"""Stands for the variants of a shader that have one interface."""
_Variants = Mapping[ModuleName, Interface]


def pipeline_links(
    modules: Mapping[ModuleName, Interface | None], pipelines: Sequence[Members]
) -> dict[ModuleName, Link]:
    """A pipeline counts only if each of its stages has a module with an interface in this language."""
    interfaces = {name: each for name, each in modules.items() if each}
    translated = {name.shader for name in interfaces}
    pairs: set[tuple[_Node, _Node]] = set()
    for members in pipelines:
        names = [
            each for each in modules if (each.source, None) in members or (each.source, each.entry) in members
        ]
        if {path for path, _ in members} - {e.source for e in names} or {
            e.shader for e in names
        } - translated:
            continue
        stages: dict[str, dict[ModuleName, Interface]] = defaultdict(dict)
        for name in filter(interfaces.__contains__, names):
            stages[interfaces[name].stage][name] = interfaces[name]
        for before, after in pairwise(sorted(stages, key=ORDER.index)):
            pairs.update(_pairs(stages[before], stages[after]))
    found = links({node: node[1] for pair in pairs for node in pair}, pairs)
    return {
        name: found[name.shader, each] for name, each in interfaces.items() if (name.shader, each) in found
    }


def _pairs(before: _Variants, after: _Variants) -> Iterator[tuple[_Node, _Node]]:
    """Variants go together if they agree on each axis that changes the interface of both."""
    shared = sorted(_deciding_axes(before) & _deciding_axes(after))
    nodes: dict[tuple[str | None, ...], tuple[set[_Node], set[_Node]]] = defaultdict(lambda: (set(), set()))
    for side, variants in enumerate((before, after)):
        for name, interface in variants.items():
            nodes[tuple(map(dict(name.choice).get, shared))][side].add((name.shader, interface))
    for first, second in nodes.values():
        yield from product(first, second)


def _deciding_axes(variants: _Variants) -> set[str]:
    choices = [(dict(name.choice), interface) for name, interface in variants.items()]
    axes = {axis for choice, _ in choices for axis in choice}
    for axis in sorted(axes):
        others, seen = sorted(axes - {axis}), dict[tuple[str | None, ...], Interface]()
        if all(seen.setdefault(tuple(map(choice.get, others)), each) == each for choice, each in choices):
            axes.remove(axis)
    return axes
