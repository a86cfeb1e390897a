"""Dagster's check `gpu_cost`, which warns while a module is worse on a GPU than its accepted figures."""

from collections.abc import Iterator, Sequence

from shader_assets.defs.history.accepted_figures import AcceptedFigures
from shader_assets.defs.pages import gpu_metadata, text
from shader_assets.defs.pages.metadata import Metadata, records
from shader_assets.defs.runs.checks import Verdict
from shader_assets.engine.step import Outcome
from shader_assets.gpu import baseline
from shader_assets.gpu.baseline import Reading, Standing
from shader_assets.gpu.model import JUDGED, describe_changes, judged_figures
from shader_assets.gpu.summary import GpuSummary

_HOW_TO_END = "(undo the change exactly, or run accept_gpu_figures)"
"""The advice with a warning that today's figures can neither confirm nor end."""


class Comparison:
    """Compares the GPU figures of one asset's modules with the accepted ones, in one target.

    `outcomes` are those of the asset's GPU steps, which have all succeeded. With `accept`, their figures
    become the accepted ones.
    """

    def __init__(
        self, outcomes: Sequence[Outcome], accepted: AcceptedFigures, asset: str, *, accept: bool
    ) -> None:
        self._summary = GpuSummary.of_records(*records(outcomes))
        shaders = {o.step.shader_name: GpuSummary.of_records(o.record).modules for o in outcomes if o.record}
        known = accepted.standings(asset, shaders)
        update = baseline.accept if accept else baseline.judge
        standings = {shader: update(known[shader], modules) for shader, modules in shaders.items()}
        self._kept, self._accept = accepted.update(asset, standings), accept
        self._known = [
            old for s in shaders for old in baseline.under_present_names(known[s], shaders[s]).values()
        ]
        self._worse = [found for s in shaders for found in baseline.warnings(standings[s], shaders[s])]
        self._now = {(module.name.path, module.gpu): Reading.of(module) for module in self._summary.modules}

    def metadata(self) -> Metadata:
        """Returns the metadata for the GPU asset's materialization, with what the next run needs."""
        return gpu_metadata.metadata_of(self._summary) | self._kept

    def verdict(self) -> Verdict:
        """Returns the result of the check: a warning if any module is worse than was accepted."""
        gaps = [f"Not measured: {line}" for line in gpu_metadata.not_measured(self._summary)]
        if worse := list(map(self._warning, self._worse)):
            summary = worse[0] + (f" (and {len(worse) - 1} more)" if len(worse) > 1 else "")
            return Verdict(False, summary, text.lines([*worse, *gaps]), is_warning=True)
        if any(judged_figures(now.figures) for now in self._now.values()):
            summary = " ".join([self._good_news(), *self._blind_spots()])
        else:
            summary = "Nothing to compare." + " No driver gives a figure that is judged." * (not gaps)
        details = text.lines([*self._harmless_changes(), *gaps])
        return Verdict(True, " ".join([summary, *gaps[:1]]), details, is_warning=True)

    def _warning(self, found: Standing) -> str:
        """Returns the line that says how a module is worse, and what limits that comparison."""
        assert found.worse
        now = self._now.get((found.module, found.gpu))
        start = baseline.NEW_AND_WORSE if found.is_new else ""
        parts = [start + describe_changes(found.accepted.figures, found.worse.figures)]
        if not found.worse.has_driver_of(found.accepted):
            parts.append(f"the driver changed too, from {found.accepted.driver}")
        if now and now.figures and not now.has_driver_of(found.worse):
            parts.append(f"as measured by the earlier driver, {found.worse.driver} {_HOW_TO_END}")
        elif not now or not now.is_comparable_to(found.worse):
            parts.append(f"as last measured {_HOW_TO_END}")
        return f"{found.module} on {found.gpu}: {'; '.join(parts)}"

    def _good_news(self) -> str:
        """Returns the summary of a check that has passed, which says if figures were accepted just now."""
        if self._accept:
            return "These figures are now the accepted ones."
        if not any(old.accepted.figures for old in self._known):
            return "The first measurement, so these figures are accepted."
        if gpus := [old.gpu for old, now in self._compared() if not now.has_driver_of(old.accepted)]:
            names = text.some(list(dict.fromkeys(gpus)))
            return f"The driver of {names} has changed, so its figures are accepted."
        return "No worse than the accepted figures."

    def _blind_spots(self) -> Iterator[str]:
        """Yields a sentence for each GPU whose driver lacks a figure that would be judged."""
        for gpu in self._summary.by_gpu:
            given = self._summary.worst_figures(gpu)
            stood_in = {"occupancy"} if "registers" in given else set()
            if given and (lacking := [name for name in JUDGED if name not in {*given, *stood_in}]):
                yield f"{gpu} gives no {' or '.join(lacking).replace('_', ' ')} to judge."

    def _harmless_changes(self) -> Iterator[str]:
        """Yields a line for each module whose figures differ from those that were accepted before the run."""
        for old, now in self._compared():
            if moved := describe_changes(old.accepted.figures, now.figures):
                yield f"{old.module} on {old.gpu}: {moved}"

    def _compared(self) -> Iterator[tuple[Standing, Reading]]:
        """Yields each module's standing before the run with its new reading, where both have figures."""
        for old in self._known:
            if old.accepted.figures and (now := self._now.get((old.module, old.gpu))) and now.figures:
                yield old, now
