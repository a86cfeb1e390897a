"""The report's summaries as pandas frames.

Each function takes the frame of `report_table`, or some of its rows.
"""

import pandas as pd

from shader_assets.report.model import GPU_NUMBERS, MODULE, Row
from shader_assets.report.table import TYPES
from shader_assets.report.tallies import SUMMARIES, TOP, Report, Totals

_INTEGERS = ("smallest", "largest", "bytes_saved", *GPU_NUMBERS)
_TYPES = TYPES | {"total_ms": "Float64"} | dict.fromkeys(_INTEGERS, "Int64")


def _summary(name: str, modules: pd.DataFrame, count: int = TOP) -> pd.DataFrame:
    """Returns the summary with this name in `SUMMARIES` as a frame. `count` is the length of a ranking."""
    rows: list[Row] = getattr(Report.of(modules, count), name)
    frame = pd.DataFrame(rows, columns=list(rows[0] if rows else SUMMARIES[name]))
    return frame.astype({column: kind for column, kind in _TYPES.items() if column in frame})


def _ranking(name: str, modules: pd.DataFrame, count: int) -> pd.DataFrame:
    """Returns the summary `largest` or `slowest` as a frame whose rows keep their labels in `modules`."""
    frame, key = _summary(name, modules, count), list(MODULE)
    labels = dict(zip(modules[key].itertuples(index=False), modules.index, strict=True))
    return frame.set_axis([labels[module] for module in frame[key].itertuples(index=False)])


def totals(modules: pd.DataFrame) -> Totals:
    """Returns the numbers of shaders, modules and failures, and the bytes in all and saved on duplicates."""
    return Report.of(modules).totals


def largest(modules: pd.DataFrame, count: int = TOP) -> pd.DataFrame:
    """Returns the `count` largest shaders of SPIR-V and then of DXIL, each as its largest module's row."""
    return _ranking("largest", modules, count)


def slowest(modules: pd.DataFrame, count: int = TOP) -> pd.DataFrame:
    """Returns the `count` shaders that took longest to compile and edit, each by its slowest module."""
    return _ranking("slowest", modules, count)


def by_set(modules: pd.DataFrame) -> pd.DataFrame:
    """Returns the numbers of shaders, modules, failures and bytes for each set and target."""
    return _summary("sets", modules)


def variants(modules: pd.DataFrame) -> pd.DataFrame:
    """Returns, for each shader with variants, how many it has, how many differ, and their range of sizes."""
    return _summary("variants", modules)


def duplicates(modules: pd.DataFrame) -> pd.DataFrame:
    """Returns the groups of identical modules within a set and target, with the greatest saving first."""
    return _summary("duplicates", modules)


def capabilities(modules: pd.DataFrame) -> pd.DataFrame:
    """Returns the capabilities that each set needs for any target, with the shaders that need them."""
    return _summary("capabilities", modules)


def capabilities_by_target(modules: pd.DataFrame) -> pd.DataFrame:
    """Returns the capabilities that each set needs for each target, and which shaders need them."""
    return _summary("capabilities_by_target", modules)


def reach(modules: pd.DataFrame) -> pd.DataFrame:
    """Returns which shaders were built for which APIs: shaders in rows, targets and languages in columns.

    A cell is `yes`, `partly` or `no`, or empty where the settings do not ask for that API.
    """
    return _summary("reach", modules)


def reach_totals(modules: pd.DataFrame) -> pd.DataFrame:
    """Returns, for each target and language, how many shaders were meant for it and how many got there."""
    return pd.DataFrame(Report.of(modules).reach_totals, columns=["api", "reached", "asked"])


def failures(modules: pd.DataFrame) -> pd.DataFrame:
    """Returns each failed shader, and each failed step of a whole set, with its errors and targets."""
    return _summary("failures", modules)


def unchecked(modules: pd.DataFrame) -> pd.DataFrame:
    """Returns the budget and pipeline checks that did not run, each with the reason and its targets."""
    return _summary("unchecked", modules)


def gpus(modules: pd.DataFrame) -> pd.DataFrame:
    """Returns the GPU figures, with a row for each module and GPU."""
    return _summary("gpus", modules)


def drivers(modules: pd.DataFrame) -> pd.DataFrame:
    """Returns each GPU's driver, and how many modules it has measured whole and how many it has not."""
    return _summary("drivers", modules)
