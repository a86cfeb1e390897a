"""Decides on which axes the variants of a pipeline's stages must agree.

If all combinations are built, it is enough to match stages on the axes that change their layouts. If only
`FOG-0.N-1` and `FOG-1.N-4` are, nothing shows which axis does that, so they are matched on `FOG` anyway.
"""

import math
from collections import Counter
from collections.abc import Iterable

from shader_assets.base.grouping import grouped
from shader_assets.project.model import Entries, PipelineMembers, Shader
from shader_assets.project.module_name import ModuleName
from shader_assets.project.variants import Pairs


def pipeline_of(
    name: str, members: Iterable[tuple[str, str | None]], shaders: Iterable[Shader], *, is_guess: bool = False
) -> PipelineMembers:
    """Returns the pipeline with these members. `shaders` has the shader of each."""
    members, by_path = tuple(members), {shader.path: shader for shader in shaders}
    shared = grouped((member for member in members if by_path[member[0]].joined), lambda member: member[0])
    joined = tuple((path, _taken(by_path[path], [e for _, e in own])) for path, own in shared.items())
    members = tuple(dict.fromkeys((path, None if path in shared else entry) for path, entry in members))
    if not any(by_path[path].settings.is_narrowed for path, _ in members):
        return PipelineMembers(name, members, is_guess, joined=joined)
    common: dict[str, set[str]] = {}
    for path, chosen in members:
        for entry in [chosen] if chosen else dict(by_path[path].entries):
            variants = by_path[path].variants_of(entry)
            for axis, values in variants.choices:
                common.setdefault("" if variants.named else axis, set(values)).intersection_update(values)
    pairs = sorted((axis, value) for axis, values in common.items() for value in values)
    return PipelineMembers(name, members, is_guess, tuple(pairs), joined)


def _taken(shader: Shader, listed: list[str | None]) -> Entries:
    """Returns the `listed` entry points as a shader's one module names them, or none if all are meant."""
    is_main = shader.settings.compile.entry_name == "main"
    taken = (("main" if is_main else name, stage) for name, stage in shader.joined if name in listed)
    return () if None in listed else tuple(taken)


def matched_axes(pipeline: PipelineMembers, stages: Iterable[Iterable[ModuleName]]) -> set[str]:
    """Returns the axes on which stages must agree, even if those seem to change no layout.

    `stages` has each stage's built variants. An axis does not count if the stages mean different things by
    it, as when one has the variants `static` and `skinned`, and the other `low` and `high`.
    """
    choices = [{name.choice for name in names} for names in stages]
    built = [{pair for choice in own for pair in choice} for own in choices]
    uses = Counter(axis for pairs in built for axis in dict(pairs))
    shared = {axis for axis, count in uses.items() if count > 1}
    if pipeline.common_values is not None:
        return shared.difference(dict(set().union(*built).difference(pipeline.common_values)))
    tied = shared & set().union(*map(_tied_axes, choices, built))
    values = {axis: [{v for a, v in pairs if a == axis} for pairs in built] for axis in tied}
    return {axis for axis in tied if set.intersection(*filter(None, values[axis]))}


def _tied_axes(choices: set[Pairs], pairs: set[tuple[str, str]]) -> set[str]:
    """Returns the axes whose built values depend on other axes. `pairs` has all that is in `choices`."""
    sizes = Counter(axis for axis, _ in pairs)
    if len(choices) == math.prod(sizes.values()):
        return set()
    return {
        axis
        for axis, size in sizes.items()
        if size * len({tuple(pair for pair in own if pair[0] != axis) for own in choices}) != len(choices)
    }
