"""Finds which modules follow each other in a pipeline, and so must have varyings that fit."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, pairwise, product

from shader_assets.base.grouping import grouped
from shader_assets.outputs.cross.varyings.linking import ORDER, Interface, Link, links
from shader_assets.project.model import PipelineMembers
from shader_assets.project.module_name import ModuleName
from shader_assets.project.stage_matching import matched_axes

_Node = tuple[str, Interface]
"""A shader and an interface, which together name all variants of that shader that have the interface."""
_Pair = tuple[_Node, _Node]
"""A stage, and one that follows it."""
_Variants = Mapping[ModuleName, Interface]


class StagePairs:
    """Which stages follow each other in some pipelines.

    `modules` has each module's varyings, or None for one that is not linked or cannot be translated.
    """

    def __init__(
        self, modules: Mapping[ModuleName, Interface | None], pipelines: Sequence[PipelineMembers]
    ) -> None:
        self._modules = modules
        self._interfaces = {name: interface for name, interface in modules.items() if interface}
        self._listed = {name.shader for p in pipelines if not p.is_guess for name in self._members(p)}
        self._pairs = [self._pairs_in(pipeline) for pipeline in pipelines]

    def _members(self, pipeline: PipelineMembers) -> list[ModuleName]:
        """Returns the modules of a pipeline's stages."""
        members = set(pipeline.members)
        return [m for m in self._modules if (m.source, None) in members or (m.source, m.entry) in members]

    def _pairs_in(self, pipeline: PipelineMembers) -> list[_Pair]:
        """Returns the stages that follow each other in one pipeline.

        A listed pipeline has none unless each of its shaders can be translated. A guessed one has those that
        fit each other.
        """
        names = self._members(pipeline)
        linked = [name for name in names if name in self._interfaces]
        absent = {path for path, _ in pipeline.members} - {name.source for name in names}
        if not pipeline.is_guess and (absent or {n.shader for n in names} - {n.shader for n in linked}):
            return []
        stages: dict[str, dict[ModuleName, Interface]] = defaultdict(dict)
        for name in linked:
            stages[self._interfaces[name].stage][name] = self._interfaces[name]
        in_order = [stages[stage] for stage in sorted(stages, key=ORDER.index)]
        if pipeline.is_guess:
            pairs = (pair for both in combinations(in_order, 2) for pair in _pairs(pipeline, *both))
            return [(a, b) for a, b in _plausible(pairs) if not self._listed.issuperset((a[0], b[0]))]
        return [pair for both in pairwise(in_order) for pair in _pairs(pipeline, *both)]

    def stage(self, name: ModuleName) -> str:
        """Returns the stage of a module that is in a pipeline, such as "vertex"."""
        return self._interfaces[name].stage

    def links(self) -> dict[ModuleName, Link]:
        """Returns what each module must declare to fit its neighbours, for the modules that have any."""
        pairs = {pair for pairs in self._pairs for pair in pairs}
        found = links({node: node[1] for pair in pairs for node in pair}, pairs)
        nodes = ((name, (name.shader, interface)) for name, interface in self._interfaces.items())
        return {name: found[node] for name, node in nodes if node in found}

    def chains(self) -> Iterator[list[list[ModuleName]]]:
        """Yields each way through a pipeline from its first stage to its last.

        A way has a list for each stage: the variants of one shader that have the same varyings.
        """
        variants = grouped(self._interfaces, lambda name: (name.shader, self._interfaces[name]))
        for pairs in self._pairs:
            following, readers = grouped(pairs, lambda pair: pair[0]), {after for _, after in pairs}
            ways = [[first] for first in following if first not in readers]
            for way in ways:
                if way[-1] in following:
                    ways += ([*way, after] for _, after in following[way[-1]])
                else:
                    yield [variants[node] for node in way]


def _fit(writer: Interface, reader: Interface) -> tuple[int, bool, bool] | None:
    """Returns how well a stage's outputs fit another's inputs, as a key that is greater for a better fit.

    Returns None unless the writer can come before the reader, and gives all that it reads. A later stage is
    better. So is one that also gives the unread inputs, and then one that states their interpolation.
    """
    if (writer.stage == "tessellation_control") != (reader.stage == "tessellation_evaluation"):
        return None
    given = {varying.place: varying for varying in writer.outputs.varyings}
    met = [(read, given.get(read.place)) for read in reader.inputs.varyings]
    for read, own in met:
        if not (
            own.scalar == read.scalar and own.width >= read.width if own else read.place in reader.unread
        ):
            return None
    is_alike = all(own and own.interpolation == read.interpolation for read, own in met)
    return ORDER.index(writer.stage), all(own for _, own in met), is_alike


def _plausible(pairs: Iterable[_Pair]) -> Iterator[_Pair]:
    """Yields, of a guessed pipeline's pairs, those that join each stage to the ones that fit it best."""
    for reader, candidates in grouped(pairs, lambda pair: pair[1]).items():
        fits = {pair: fit for pair in candidates if (fit := _fit(pair[0][1], reader[1]))}
        best = max(fits.values(), default=None)
        yield from (pair for pair, fit in fits.items() if fit == best)


def _pairs(pipeline: PipelineMembers, before: _Variants, after: _Variants) -> list[_Pair]:
    """Returns each (shader, interface) of one stage with each of the next stage that it may be used with.

    Variants go together if they agree on every axis that changes the interfaces of both stages, and on the
    `matched_axes`. A variant may also stand in for an excluded one, if it fits.
    """
    deciding, matched = (
        _deciding_axes(before) & _deciding_axes(after),
        matched_axes(pipeline, (before, after)),
    )
    found = list(_agreeing(before, after, sorted(deciding | matched)))
    if matched and not pipeline.is_narrowed:
        found += (pair for pair in _agreeing(before, after, sorted(deciding)) if _fit(pair[0][1], pair[1][1]))
    return list(dict.fromkeys(found))


def _agreeing(before: _Variants, after: _Variants, shared: Sequence[str]) -> Iterator[_Pair]:
    """Yields the pairs of two stages whose variants have the same values on the axes `shared`."""
    nodes: dict[tuple[str | None, ...], tuple[dict[_Node, None], ...]] = defaultdict(lambda: ({}, {}))
    for side, variants in enumerate((before, after)):
        for name, interface in variants.items():
            nodes[tuple(map(dict(name.choice).get, shared))][side][name.shader, interface] = None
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
