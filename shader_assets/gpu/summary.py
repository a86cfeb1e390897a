"""The GPU results of a build, in the one form that every front end shows.

The command line, `--watch`, the report, `diff --since`, Dagster and the GPU budgets all read the values of
the GPU steps through `GpuSummary`. `model.py` has the functions that compare two sets of figures.
"""

from collections.abc import Iterable
from typing import Self

from shader_assets.base.grouping import grouped
from shader_assets.engine.step import Outcome, Record
from shader_assets.gpu.model import MeasuredModule, worst
from shader_assets.kinds import GPU
from shader_assets.steps.values import modules_of


class GpuSummary:
    """What the drivers measured for some modules: a result for each module and GPU, and totals by GPU.

    It is made from the records of GPU steps, each paired with the prefix that its modules' paths get in
    `by_path`. Use `of_build` or `of_records`.
    """

    def __init__(self, records: Iterable[tuple[str, Record]]) -> None:
        self.modules: list[MeasuredModule] = []
        """Every result, in the order of the records."""
        self.by_path: dict[str, dict[str, MeasuredModule]] = {}
        """The results by the module's path, and then by GPU."""
        for prefix, record in records:
            for module in modules_of([record], MeasuredModule):
                self.modules.append(module)
                self.by_path.setdefault(prefix + module.name.path, {})[module.gpu] = module
        self.by_gpu = grouped(self.modules, lambda module: module.gpu)
        """The results by the GPU's name in `gpus`."""

    @classmethod
    def of_build(cls, outcomes: Iterable[Outcome]) -> Self:
        """Returns the summary of the GPU steps that succeeded among a build's outcomes.

        A module's path starts with its target and its set, as in `vulkan1.3/post/blur.comp`.
        """
        return cls(
            (f"{outcome.step.partition}/{outcome.step.set}/", outcome.record)
            for outcome in outcomes
            if outcome.step.kind is GPU and outcome.record
        )

    @classmethod
    def of_records(cls, *records: Record) -> Self:
        """Returns the summary of the records of some GPU steps, all of one set and one target."""
        return cls(("", record) for record in records)

    def worst_figures(self, gpu: str) -> dict[str, int]:
        """Returns the worst value of each figure, over all the modules that were measured on a GPU."""
        return worst(module.figures for module in self.by_gpu[gpu])

    def measured_count(self, gpu: str) -> int:
        """Returns how many modules have figures on a GPU, for at least one of their entry points."""
        return sum(bool(module.figures) for module in self.by_gpu[gpu])

    def not_measured(self) -> dict[tuple[str, str | None], list[MeasuredModule]]:
        """Returns the modules that are not measured, or only in part, grouped by GPU and reason."""
        lacking = (module for module in self.modules if module.reason)
        return grouped(lacking, lambda module: (module.gpu, module.reason))


def just_measured(outcomes: Iterable[Outcome]) -> GpuSummary:
    """Returns the summary of the GPU steps that a build redid. It is empty if no driver had to run."""
    redone = [outcome for outcome in outcomes if outcome.step.kind is GPU and outcome.reason]
    # Equal modules share a job, which counts as run for only one of their steps.
    return GpuSummary.of_build(redone if any(outcome.ran for outcome in redone) else ())
