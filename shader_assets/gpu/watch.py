"""Finds how each save under `build --watch` has changed the GPU figures, and whether they are worse."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from shader_assets.engine.step import Outcome, Record, Step
from shader_assets.gpu.baseline import NEW_AND_WORSE, Standing, judge, warnings
from shader_assets.gpu.model import MeasuredModule, describe_changes, is_worse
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
    """The change in words, such as `worse: registers 24 to 128, occupancy 32 to 8`."""
    worse: bool
    """Whether the module is now worse than it was when the watch started."""

    @property
    def size(self) -> tuple[bool, int, int]:
        """A sort key for how much the change matters: worse first, then by occupancy, then by registers."""
        moved = {name: abs(now - self.before.get(name, now)) for name, now in self.after.items()}
        return self.worse, moved.get("occupancy", 0), moved.get("registers", 0) + moved.get("spills", 0)


class FigureWatch:
    """Follows the GPU figures through the builds of one watch. Those at its start count as accepted."""

    def __init__(self) -> None:
        self._latest: dict[str, Record] = {}
        """The last good record of each GPU step, so that a comparison reaches past builds that failed."""
        self._standings: dict[str, list[Standing]] = {}

    def changes(self, outcomes: Iterable[Outcome]) -> list[GpuChange]:
        """Returns how a build's GPU figures differ from the last ones, with the worst change first."""
        found: list[GpuChange] = []
        for outcome in outcomes:
            if (step := outcome.step).kind is GPU and outcome.record:
                before, self._latest[step.id] = self._latest.get(step.id, outcome.previous), outcome.record
                if before and before != outcome.record:
                    found += self._changes(before, outcome.record, step)
        return sorted(found, key=lambda change: change.size, reverse=True)

    def _changes(self, before: Record, after: Record, step: Step) -> Iterator[GpuChange]:
        """Yields a change for each module and GPU whose results differ between two records of one GPU step.

        A new variant has one only if it is worse than the shader's others, whose worst are then its `before`.
        """
        earlier, modules = GpuSummary.of_records(before), GpuSummary.of_records(after).modules
        known = self._standings.get(step.id) or judge((), earlier.modules)
        self._standings[step.id] = judge(known, modules)
        worse = {(found.module, found.gpu): found for found in warnings(self._standings[step.id], modules)}
        for new in modules:
            path, standing = new.name.path, worse.get((new.name.path, new.gpu))
            if old := earlier.by_path.get(path, {}).get(new.gpu):
                figures, text = old.figures, _describe(old, new)
                start = "worse: " if is_worse(figures, new.figures) else "still worse than at the start: "
            elif standing:
                figures = standing.accepted.figures
                start = NEW_AND_WORSE if standing.is_new else "worse: "
                text = describe_changes(figures, new.figures)
            else:
                continue
            if text:
                text, is_bad = start + text if standing else text, bool(standing)
                yield GpuChange(path, step.partition, step.set, new.gpu, figures, new.figures, text, is_bad)


def _describe(old: MeasuredModule, new: MeasuredModule) -> str:
    """Returns in words which of a module's figures moved, and whether it gained or lost them; or else ""."""
    parts = [describe_changes(old.figures, new.figures)]
    if new.figures and not old.figures:
        parts.append("measured now")
    if new.reason and new.reason != old.reason:
        parts.append(f"not measured: {new.reason}")
    return "; ".join(filter(None, parts))
