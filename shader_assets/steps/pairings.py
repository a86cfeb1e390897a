"""Few combinations of a pipeline's variants, among which each variant is."""

from collections.abc import Iterator, Sequence

from shader_assets.project.model import PipelineMembers
from shader_assets.steps.pipelines import variants_by_stage
from shader_assets.steps.values import EditedModule


class _Stage:
    def __init__(self, variants: Sequence[EditedModule]) -> None:
        self.variants = variants
        self._axes = [axis for axis, _ in variants[0].name.choice]
        self._first: dict[tuple[str, ...], dict[tuple[str | None, ...], EditedModule]] = {}

    def fitting(self, chosen: dict[str, str]) -> EditedModule:
        """The first variant that agrees on the axes that it shares with `chosen`, or else on most of them."""
        shared = tuple(axis for axis in self._axes if axis in chosen)
        if shared not in self._first:
            self._first[shared] = {
                tuple(map(dict(each.name.choice).get, shared)): each for each in reversed(self.variants)
            }
        return self._first[shared].get(tuple(map(chosen.get, shared))) or max(
            self.variants, key=lambda each: len(chosen.items() & set(each.name.choice))
        )


def pairings(pipeline: PipelineMembers, modules: Sequence[EditedModule]) -> Iterator[list[EditedModule]]:
    """Each has one module for each of the pipeline's shaders. `modules` may have those of others too."""
    by_stage, seen = variants_by_stage(pipeline, modules), set[tuple[str, ...]]()
    # Each member's step gets the modules in an order of its own, and all must ask for the same jobs.
    stages = [_Stage(by_stage[name]) for name in sorted(by_stage)]
    for leading in stages:
        for module in leading.variants:
            chosen, members = dict(module.name.choice), []
            for stage in stages:
                members.append(member := module if stage is leading else stage.fitting(chosen))
                chosen = dict(member.name.choice) | chosen
            if (paths := tuple(each.name.path for each in members)) not in seen:
                seen.add(paths)
                yield members
