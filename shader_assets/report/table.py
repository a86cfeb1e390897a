"""A build's outcomes as a pandas frame, with a row for each module."""

from collections.abc import Callable, Iterable

import msgspec
import pandas as pd

from shader_assets.builder import Plan
from shader_assets.engine.files import Digest
from shader_assets.engine.step import Outcome
from shader_assets.layout.figures import FIGURES
from shader_assets.report.collect import collect
from shader_assets.report.model import GPU_NUMBERS, NUMBERS, gpu_columns
from shader_assets.report.tallies import ATTRIBUTE

TYPES = dict.fromkeys(NUMBERS, "Float64") | {each.name: "Int64" for each in FIGURES}


def table(planned: Plan, outcomes: Iterable[Outcome], load: Callable[[Digest], bytes]) -> pd.DataFrame:
    """The modules of the shaders that `outcomes` cover, failed ones too. `load` reads the cache."""
    report = collect(planned, outcomes, load)
    of_gpus = {gpu_columns(row["gpu"])[name]: "Int64" for row in report.drivers for name in GPU_NUMBERS}
    frame = pd.DataFrame(report.modules, columns=list(report.columns))
    frame = frame.astype(TYPES | of_gpus | {"failed": "bool"})
    frame.attrs[ATTRIBUTE] = msgspec.to_builtins(report.build)  # Plain, since Parquet stores these as JSON.
    return frame
