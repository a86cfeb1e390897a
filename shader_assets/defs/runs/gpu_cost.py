"""Dagster's check `gpu_cost`, which warns if a module got worse on a GPU when its figures last changed."""

from collections.abc import Iterable

from msgspec import Struct, structs

from shader_assets.defs.history import stored_values
from shader_assets.defs.history.event_log import EventLog
from shader_assets.defs.pages import gpu_metadata, text
from shader_assets.defs.pages.metadata import Metadata
from shader_assets.defs.runs.checks import Verdict
from shader_assets.engine.step import Record
from shader_assets.gpu.model import describe_changes, is_worse
from shader_assets.gpu.summary import GpuSummary

_ENTRY = "compared"
"""The key under which a materialization's metadata holds a `_Kept`."""


class _Reading(Struct, frozen=True):
    """One module's figures on one GPU, with the description of the driver that gave them."""

    figures: dict[str, int]
    driver: str


class _Change(Struct, frozen=True):
    """The latest reading of one module on one GPU, and the one that it is compared with."""

    now: _Reading
    before: _Reading | None = None
    """The last reading with other figures."""


class _Kept(Struct, frozen=True):
    """The readings that a materialization keeps for the next run, so that only Dagster's record counts."""

    target: str
    """The target that they are for. Where a shader is not built, its assets show another target's metadata.
    """
    modules: dict[str, _Change]
    """By a name such as `blur.comp on navi21`."""


def _last_recorded(events: EventLog, asset: str, target: str) -> dict[str, _Change]:
    """Returns the readings that a GPU asset's last materialization stored for a target, by module and GPU.

    It is empty if there is no such materialization.
    """
    last = events.fetch(asset, [target])
    entry = last.asset_materialization.metadata.get(_ENTRY) if last and last.asset_materialization else None
    kept = stored_values.unpack(entry, _Kept) if entry else None
    return kept.modules if kept and kept.target == target else {}


class Comparison:
    """Compares the GPU figures of a shader's modules with those that Dagster last recorded for this target.

    `records` are those of the asset's GPU steps. A module whose figures are unchanged or missing keeps its
    earlier comparison, so a warning lasts until they change again.
    """

    def __init__(self, records: Iterable[Record], events: EventLog, asset: str, target: str) -> None:
        self._summary, self._target = GpuSummary.of_records(*records), target
        self._changes: dict[str, _Change] = {}
        earlier = _last_recorded(events, asset, target)
        for module in self._summary.modules:
            name, now = f"{module.name.path} on {module.gpu}", _Reading(module.figures, module.driver)
            last = earlier.get(name)
            if last and not now.figures:
                self._changes[name] = last
            elif last and last.now.figures == now.figures:
                self._changes[name] = structs.replace(last, now=now)
            elif now.figures:
                self._changes[name] = _Change(now, last.now if last else None)
        self._is_first = not earlier

    def metadata(self) -> Metadata:
        """Returns the metadata for the GPU asset's materialization, with the readings for the next run."""
        kept = stored_values.pack(_Kept(self._target, self._changes))
        return gpu_metadata.metadata_of(self._summary) | {_ENTRY: kept}

    def verdict(self) -> Verdict:
        """Returns the result of the check: a warning if any module's occupancy fell or its spills rose."""
        worse = [
            f"{name}: {describe_changes(old.figures, change.now.figures)}"
            + (f"; the driver was {old.driver}" if old.driver != change.now.driver else "")
            for name, change in self._changes.items()
            if (old := change.before) and is_worse(old.figures, change.now.figures)
        ]
        gaps = [f"Not measured: {line}" for line in gpu_metadata.not_measured(self._summary)]
        if worse:
            summary = worse[0] + (f" (and {len(worse) - 1} more)" if len(worse) > 1 else "")
        elif not any(module.figures.keys() & {"occupancy", "spills"} for module in self._summary.modules):
            summary = "Nothing to compare. " + (gaps[0] if gaps else "No driver gives occupancy or spills.")
        else:
            summary = (
                "The first measurement." if self._is_first else "No fall in occupancy, and no new spills."
            )
            summary += f" {gaps[0]}" if gaps else ""
        return Verdict(not worse, summary, text.lines([*worse, *gaps]), is_warning=True)
