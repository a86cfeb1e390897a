"""The summaries as pandas frames. Each function takes the frame of `table`, or some of its rows."""

import pandas as pd

from shader_assets.report.model import GPU_NUMBERS, MODULE, Row
from shader_assets.report.table import TYPES
from shader_assets.report.tallies import SUMMARIES, TOP, Report, Totals

_TYPES = (
    TYPES
    | {"total_ms": "Float64"}
    | dict.fromkeys(["smallest", "largest", "bytes_saved", *GPU_NUMBERS], "Int64")
)


def _summary(name: str, modules: pd.DataFrame, count: int = TOP) -> pd.DataFrame:
    rows: list[Row] = getattr(Report.of(modules, count), name)
    frame = pd.DataFrame(rows, columns=list(rows[0] if rows else SUMMARIES[name]))
    return frame.astype({column: kind for column, kind in _TYPES.items() if column in frame})


def _ranking(name: str, modules: pd.DataFrame, count: int) -> pd.DataFrame:
    """Each row keeps its label in `modules`."""
    frame, key = _summary(name, modules, count), list(MODULE)
    labels = dict(zip(modules[key].itertuples(index=False), modules.index, strict=True))
    return frame.set_axis([labels[module] for module in frame[key].itertuples(index=False)])


def totals(modules: pd.DataFrame) -> Totals:
    return Report.of(modules).totals


def largest(modules: pd.DataFrame, count: int = TOP) -> pd.DataFrame:
    return _ranking("largest", modules, count)


def slowest(modules: pd.DataFrame, count: int = TOP) -> pd.DataFrame:
    return _ranking("slowest", modules, count)


def by_set(modules: pd.DataFrame) -> pd.DataFrame:
    return _summary("sets", modules)


def variants(modules: pd.DataFrame) -> pd.DataFrame:
    return _summary("variants", modules)


def duplicates(modules: pd.DataFrame) -> pd.DataFrame:
    return _summary("duplicates", modules)


def capabilities(modules: pd.DataFrame) -> pd.DataFrame:
    return _summary("capabilities", modules)


def capabilities_by_target(modules: pd.DataFrame) -> pd.DataFrame:
    return _summary("capabilities_by_target", modules)


def reach(modules: pd.DataFrame) -> pd.DataFrame:
    return _summary("reach", modules)


def reach_totals(modules: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(Report.of(modules).reach_totals, columns=["api", "reached", "asked"])


def failures(modules: pd.DataFrame) -> pd.DataFrame:
    return _summary("failures", modules)


def unchecked(modules: pd.DataFrame) -> pd.DataFrame:
    return _summary("unchecked", modules)


def gpus(modules: pd.DataFrame) -> pd.DataFrame:
    return _summary("gpus", modules)


def drivers(modules: pd.DataFrame) -> pd.DataFrame:
    return _summary("drivers", modules)
