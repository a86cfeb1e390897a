"""Chooses which combinations of a pipeline's shader variants a driver compiles.

An axis is a macro that a shader's variants differ in. Variants go together if they have equal values on the
axes that they share.
"""

from collections.abc import Iterator, Sequence

from shader_assets.base.grouping import grouped
from shader_assets.project.model import PipelineMembers
from shader_assets.steps.pipelines import variants_by_stage
from shader_assets.steps.values import EditedModule

_MOST_COMBINATIONS = 256
"""Past this many combinations, and past the number of variants, only enough are taken to have each variant.
"""


class _Stage:
    """The variants of one shader in a pipeline, with a look-up by the values of their axes."""

    def __init__(self, variants: Sequence[EditedModule]) -> None:
        self.variants = variants
        self._axes = [axis for axis, _ in variants[0].name.choice]
        self._indexes: dict[tuple[str, ...], dict[tuple[str | None, ...], list[EditedModule]]] = {}

    def agreeing(self, chosen: dict[str, str]) -> list[EditedModule]:
        """Returns the variants that match the axis values in `chosen`, on those axes that the shader has."""
        shared = tuple(axis for axis in self._axes if axis in chosen)
        if shared not in self._indexes:
            self._indexes[shared] = grouped(
                self.variants, lambda variant: tuple(map(dict(variant.name.choice).get, shared))
            )
        return self._indexes[shared].get(tuple(map(chosen.get, shared)), [])

    def nearest(self, chosen: dict[str, str]) -> EditedModule:
        """Returns the first variant that matches the axis values in `chosen`, or else the closest one."""
        if agreeing := self.agreeing(chosen):
            return agreeing[0]
        return max(self.variants, key=lambda variant: len(chosen.items() & set(variant.name.choice)))


def pairings(
    pipeline: PipelineMembers, modules: Sequence[EditedModule]
) -> tuple[list[list[EditedModule]], bool]:
    """Returns the combinations of variants to compile for a pipeline, and whether those are all that match.

    A combination has one module for each of the pipeline's shaders. If there are too many, or some variant is
    in none, it returns just enough to have each variant once, and False. `modules` may have those of other
    shaders too.
    """
    by_stage = variants_by_stage(pipeline, modules)
    # Each member's step gets the modules in an order of its own, and all must ask for the same jobs.
    stages = [_Stage(by_stage[name]) for name in sorted(by_stage)]
    count = sum(len(stage.variants) for stage in stages)
    every = _all_matching(stages, max(_MOST_COMBINATIONS, count))
    if len({member.name.path for members in every for member in members}) == count:
        return every, True
    distinct = {tuple(member.name.path for member in members): members for members in _covering(stages)}
    return list(distinct.values()), False


def _all_matching(stages: Sequence[_Stage], most: int) -> list[list[EditedModule]]:
    """Returns every combination of one variant from each stage in which the shared axes have equal values.

    It returns none at all if there are more than `most`.
    """
    found: list[tuple[dict[str, str], list[EditedModule]]] = [({}, [])]
    for stage in stages:
        if sum(len(stage.agreeing(chosen)) for chosen, _ in found) > most:
            return []
        found = [
            (chosen | dict(variant.name.choice), [*members, variant])
            for chosen, members in found
            for variant in stage.agreeing(chosen)
        ]
    return [members for _, members in found]


def _covering(stages: Sequence[_Stage]) -> Iterator[list[EditedModule]]:
    """Yields a combination for each variant of each stage, with the other stages' best matching variants."""
    for leading in stages:
        for module in leading.variants:
            chosen, members = dict(module.name.choice), []
            for stage in stages:
                members.append(member := module if stage is leading else stage.nearest(chosen))
                chosen = dict(member.name.choice) | chosen
            yield members
