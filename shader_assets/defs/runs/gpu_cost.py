"""The check `gpu_cost`: whether a module got worse on a GPU when its figures last changed."""

from collections.abc import Iterable

from msgspec import Struct, structs

from shader_assets.defs.history import notes
from shader_assets.defs.history.record import Recorded
from shader_assets.defs.pages import gpu_metadata, text
from shader_assets.defs.pages.metadata import Metadata
from shader_assets.defs.runs.checks import Verdict
from shader_assets.engine.step import Record
from shader_assets.gpu.model import describe_changes, is_worse
from shader_assets.gpu.summary import GpuSummary

_ENTRY = "compared"


class _Reading(Struct, frozen=True):
    figures: dict[str, int]
    driver: str


class _Change(Struct, frozen=True):
    now: _Reading
    before: _Reading | None = None
    """The last reading with other figures."""


class _Kept(Struct, frozen=True):
    """A materialization holds this for the next, so that only Dagster's own record counts."""

    target: str
    """Where a shader is not built, its assets show another target's metadata."""
    modules: dict[str, _Change]


def _last_recorded(recorded: Recorded, asset: str, target: str) -> dict[str, _Change]:
    last = recorded.fetch(asset, [target])
    entry = last.asset_materialization.metadata.get(_ENTRY) if last and last.asset_materialization else None
    kept = notes.unpack(entry, _Kept) if entry else None
    return kept.modules if kept and kept.target == target else {}


class Comparison:
    """Of an asset's modules with what Dagster last recorded for it in this target."""

    def __init__(self, records: Iterable[Record], recorded: Recorded, asset: str, target: str) -> None:
        self._summary, self._target = GpuSummary.of_records(*records), target
        self._changes: dict[str, _Change] = {}
        earlier = _last_recorded(recorded, asset, target)
        for each in self._summary.modules:
            name, now = f"{each.name.path} on {each.gpu}", _Reading(each.figures, each.driver)
            last = earlier.get(name)
            if last and not now.figures:
                self._changes[name] = last
            elif last and last.now.figures == now.figures:
                self._changes[name] = structs.replace(last, now=now)
            elif now.figures:
                self._changes[name] = _Change(now, last.now if last else None)
        self._is_first = not earlier

    def metadata(self) -> Metadata:
        kept = notes.pack(_Kept(self._target, self._changes))
        return gpu_metadata.metadata_of(self._summary) | {_ENTRY: kept}

    def verdict(self) -> Verdict:
        worse = [
            f"{name}: {describe_changes(old.figures, each.now.figures)}"
            + (f"; the driver was {old.driver}" if old.driver != each.now.driver else "")
            for name, each in self._changes.items()
            if (old := each.before) and is_worse(old.figures, each.now.figures)
        ]
        gaps = [f"Not measured: {line}" for line in gpu_metadata.not_measured(self._summary)]
        if worse:
            summary = worse[0] + (f" (and {len(worse) - 1} more)" if len(worse) > 1 else "")
        elif not any(each.figures.keys() & {"occupancy", "spills"} for each in self._summary.modules):
            summary = "Nothing to compare. " + (gaps[0] if gaps else "No driver gives occupancy or spills.")
        else:
            summary = (
                "The first measurement." if self._is_first else "No fall in occupancy, and no new spills."
            )
            summary += f" {gaps[0]}" if gaps else ""
        return Verdict(not worse, summary, text.lines([*worse, *gaps]), is_warning=True)
