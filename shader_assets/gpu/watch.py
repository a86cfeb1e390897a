"""Finds how each save under `build --watch` has changed the GPU figures."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from shader_assets.engine.step import Outcome, Record, Step
from shader_assets.gpu.model import MeasuredModule, describe_changes
from shader_assets.gpu.summary import GpuSummary
from shader_assets.kinds import GPU


class GpuChange(Struct, frozen=True):
    """How one module's figures on one GPU differ between two builds. `--watch --json` prints it as it is."""

    module: str
    target: str
    set: str
    gpu: str
    before: dict[str, int]
    after: dict[str, int]
    text: str
    """The change in words, such as `registers 24 to 128, occupancy 32 to 8`."""

    @property
    def size(self) -> tuple[int, int]:
        """A sort key for how large the change is: in occupancy first, and then in registers plus spills."""
        moved = {name: abs(now - self.before.get(name, now)) for name, now in self.after.items()}
        return moved.get("occupancy", 0), moved.get("registers", 0) + moved.get("spills", 0)


def figure_changes(outcomes: Iterable[Outcome], latest: dict[str, Record]) -> list[GpuChange]:
    """Returns how a build's GPU figures differ from the earlier ones, with the largest change first.

    `latest` holds the last good record of each GPU step, by the step's id, and is updated here. Pass the
    same dictionary for every build, so that a comparison reaches back past builds that failed.
    """
    found: list[GpuChange] = []
    for outcome in outcomes:
        if (step := outcome.step).kind is GPU and outcome.record:
            before, latest[step.id] = latest.get(step.id, outcome.previous), outcome.record
            if before and before != outcome.record:
                found += _changes(before, outcome.record, step)
    return sorted(found, key=lambda change: change.size, reverse=True)


def _changes(before: Record, after: Record, step: Step) -> Iterator[GpuChange]:
    """Yields a change for each module and GPU whose results differ between two records of one GPU step."""
    earlier = GpuSummary.of_records(before).by_path
    for new in GpuSummary.of_records(after).modules:
        old = earlier.get(new.name.path, {}).get(new.gpu)
        if old and (text := _describe(old, new)):
            yield GpuChange(new.name.path, step.partition, step.set, new.gpu, old.figures, new.figures, text)


def _describe(old: MeasuredModule, new: MeasuredModule) -> str:
    """Returns in words which of a module's figures moved, and whether it gained or lost them; or else ""."""
    parts = [describe_changes(old.figures, new.figures)]
    if new.figures and not old.figures:
        parts.append("measured now")
    if new.reason and new.reason != old.reason:
        parts.append(f"not measured: {new.reason}")
    return "; ".join(filter(None, parts))
