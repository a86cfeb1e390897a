"""What a build has measured on GPUs, and how the figures have moved."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct

from shader_assets.engine.step import Outcome, Record
from shader_assets.gpu.model import MeasuredModule, describe_changes
from shader_assets.kinds import GPU
from shader_assets.steps.values import modules_of


class GpuChange(Struct, frozen=True):
    module: str
    target: str
    gpu: str
    before: dict[str, int]
    after: dict[str, int]
    text: str
    """Such as `registers 24 to 128, occupancy 32 to 8`."""

    @property
    def size(self) -> tuple[int, int]:
        """For putting the largest first."""
        moved = {name: abs(now - self.before.get(name, now)) for name, now in self.after.items()}
        return moved.get("occupancy", 0), moved.get("registers", 0) + moved.get("spills", 0)


def _pairs(before: Record, after: Record) -> Iterator[tuple[MeasuredModule, MeasuredModule]]:
    earlier = {(each.name, each.gpu): each for each in modules_of([before], MeasuredModule)}
    for each in modules_of([after], MeasuredModule):
        if old := earlier.get((each.name, each.gpu)):
            yield old, each


def tallies(outcomes: Iterable[Outcome]) -> Iterator[tuple[str, int, int]]:
    """For each GPU: how many of the modules just measured have figures, and how many there are."""
    redone = [each for each in outcomes if each.step.kind is GPU and each.reason]
    # Equal modules share a job, which counts as run for only one of their steps.
    if not any(each.ran for each in redone):
        return
    modules = modules_of((each.record for each in redone if each.record), MeasuredModule)
    measured = Counter(each.gpu for each in modules if each.figures)
    for gpu, asked in Counter(each.gpu for each in modules).items():
        yield gpu, measured[gpu], asked


class FigureWatch:
    """Follows the builds of one `--watch`."""

    def __init__(self) -> None:
        self._last: dict[str, Record] = {}

    def changes(self, outcomes: Iterable[Outcome]) -> list[GpuChange]:
        found = []
        for outcome in outcomes:
            if (step := outcome.step).kind is not GPU or not outcome.record:
                continue
            before, self._last[step.id] = self._last.get(step.id, outcome.previous), outcome.record
            for old, new in _pairs(before, outcome.record) if before and before != outcome.record else ():
                if text := _describe(old, new):
                    place = new.name.path, step.partition, new.gpu
                    found.append(GpuChange(*place, old.figures, new.figures, text))
        return sorted(found, key=lambda each: each.size, reverse=True)


def _describe(old: MeasuredModule, new: MeasuredModule) -> str:
    parts = [describe_changes(old.figures, new.figures)]
    if new.figures and not old.figures:
        parts.append("measured now")
    if new.reason and new.reason != old.reason:
        parts.append(f"not measured: {new.reason}")
    return "; ".join(filter(None, parts))
