"""Gives a build's report as a pandas frame, with a row for each module."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import msgspec
import pandas as pd

from shader_assets.builder import Builder, Plan, StrPath
from shader_assets.engine.files import Digest
from shader_assets.engine.step import Outcome
from shader_assets.layout.figures import FIGURES
from shader_assets.report.collect import build_report, collect
from shader_assets.report.model import GPU_NUMBERS, NUMBERS, gpu_columns
from shader_assets.report.tallies import ATTRIBUTE, Report

TYPES = dict.fromkeys(NUMBERS, "Float64") | {figure.name: "Int64" for figure in FIGURES}
"""The pandas type of each numeric column. These types allow a missing figure."""


def report_table(
    project: StrPath = ".",
    *,
    targets: Sequence[str] = (),
    select: Sequence[str] = (),
    out: StrPath | None = None,
    cache: StrPath | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    defines: Mapping[str, object] | None = None,
    copies: bool = True,
    gpus: bool = True,
    profile: str | None = None,
) -> pd.DataFrame:
    """Returns the report of `shader-assets report` as a pandas frame, with a row for each module.

    It compiles what has changed into the cache, and publishes, removes and prints nothing. The arguments are
    those of `build`, and say which build to describe. A shader that fails has rows too, with `failed` set. A
    wrong setting raises ConfigError. docs/reference/report.md describes the columns.
    """
    with Builder(
        project,
        targets=targets,
        out=out,
        cache=cache,
        jobs=jobs,
        scheduler=scheduler,
        defines=defines,
        copies=copies,
        gpus=gpus,
        profile=profile,
    ) as builder:
        return _frame(build_report(builder, select)[0])


def table(planned: Plan, outcomes: Iterable[Outcome], load: Callable[[Digest], bytes]) -> pd.DataFrame:
    """Returns the frame of `report_table` for a build that the caller runs in a session of its own.

    It has the modules of the shaders that `outcomes` cover, failed ones too. `load` reads the cache.
    """
    return _frame(collect(planned, outcomes, load))


def _frame(report: Report) -> pd.DataFrame:
    """Returns a report's modules as a typed pandas frame, with all else about the build in its `attrs`."""
    of_gpus = {gpu_columns(row["gpu"])[name]: "Int64" for row in report.drivers for name in GPU_NUMBERS}
    frame = pd.DataFrame(report.modules, columns=list(report.columns))
    frame = frame.astype(TYPES | of_gpus | {"failed": "bool"})
    frame.attrs[ATTRIBUTE] = msgspec.to_builtins(report.build)  # Plain, since Parquet stores these as JSON.
    return frame
