"""The combinations of a pipeline's variants that a driver compiles."""

from collections.abc import Iterator, Sequence

from shader_assets.base.grouping import grouped
from shader_assets.project.model import PipelineMembers
from shader_assets.steps.pipelines import variants_by_stage
from shader_assets.steps.values import EditedModule

_MOST = 256
"""Past this, and past the number of variants, only enough combinations are taken to have each variant."""


class _Stage:
    def __init__(self, variants: Sequence[EditedModule]) -> None:
        self.variants = variants
        self._axes = [axis for axis, _ in variants[0].name.choice]
        self._indexes: dict[tuple[str, ...], dict[tuple[str | None, ...], list[EditedModule]]] = {}

    def agreeing(self, chosen: dict[str, str]) -> list[EditedModule]:
        """The variants that have the values of `chosen`, on the axes that they share with it."""
        shared = tuple(axis for axis in self._axes if axis in chosen)
        if shared not in self._indexes:
            self._indexes[shared] = grouped(
                self.variants, lambda variant: tuple(map(dict(variant.name.choice).get, shared))
            )
        return self._indexes[shared].get(tuple(map(chosen.get, shared)), [])

    def nearest(self, chosen: dict[str, str]) -> EditedModule:
        if agreeing := self.agreeing(chosen):
            return agreeing[0]
        return max(self.variants, key=lambda each: len(chosen.items() & set(each.name.choice)))


def pairings(
    pipeline: PipelineMembers, modules: Sequence[EditedModule]
) -> tuple[list[list[EditedModule]], bool]:
    """Each has one module for each of the pipeline's shaders. Also says whether they are all that there are.

    `modules` may have those of other shaders too.
    """
    by_stage = variants_by_stage(pipeline, modules)
    # Each member's step gets the modules in an order of its own, and all must ask for the same jobs.
    stages = [_Stage(by_stage[name]) for name in sorted(by_stage)]
    count = sum(len(stage.variants) for stage in stages)
    every = _every(stages, max(_MOST, count))
    if len({each.name.path for members in every for each in members}) == count:
        return every, True
    return list({tuple(m.name.path for m in members): members for members in _few(stages)}.values()), False


def _every(stages: Sequence[_Stage], most: int) -> list[list[EditedModule]]:
    """Those that agree on their common axes. Empty if there are more than `most`."""
    found: list[tuple[dict[str, str], list[EditedModule]]] = [({}, [])]
    for stage in stages:
        if sum(len(stage.agreeing(chosen)) for chosen, _ in found) > most:
            return []
        found = [
            (chosen | dict(each.name.choice), [*members, each])
            for chosen, members in found
            for each in stage.agreeing(chosen)
        ]
    return [members for _, members in found]


def _few(stages: Sequence[_Stage]) -> Iterator[list[EditedModule]]:
    for leading in stages:
        for module in leading.variants:
            chosen, members = dict(module.name.choice), []
            for stage in stages:
                members.append(member := module if stage is leading else stage.nearest(chosen))
                chosen = dict(member.name.choice) | chosen
            yield members
