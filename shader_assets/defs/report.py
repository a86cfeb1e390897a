"""The `report` asset. Importing this loads pandas."""

from collections.abc import Iterable
from typing import Any

import dagster as dg
import pandas as pd

from shader_assets.builder import Plan, Session
from shader_assets.defs import metadata
from shader_assets.engine.files import replace_files
from shader_assets.engine.outputs import BOOKKEEPING
from shader_assets.engine.step import Outcome
from shader_assets.figures import FIGURES
from shader_assets.report import formats, page, summaries
from shader_assets.report.table import table


def _markdown(frame: pd.DataFrame) -> dg.MetadataValue[Any]:
    rows = (
        tuple(" ".join(cell) if isinstance(cell, tuple | list) else cell for cell in row.values())
        for row in formats.records(frame)
    )
    return metadata.table([str(name).replace("_", " ") for name in frame.columns], rows)


def write(planned: Plan, target: str, outcomes: Iterable[Outcome], session: Session) -> metadata.Metadata:
    modules = table(planned, outcomes, session.cache.load)
    # It holds times, so it stays out of the visible outputs, which are the same from any build.
    folder = planned.project.out / BOOKKEEPING / "report"
    texts = {
        "csv": formats.to_csv(modules),
        "json": formats.to_json(modules),
        "html": page.to_html(modules, f"{planned.project.root.name}, {target}"),
    }
    files = {str(folder / f"{target}.{extension}"): text.encode() for extension, text in texts.items()}
    replace_files(files, drafts_in=str(folder.parent))
    return {
        "module_count": len(modules),
        **{each.metadata_key: int(modules[each.name].sum()) for each in FIGURES if each.combine is sum},
        "compile_ms": round(float(modules["compile_ms"].sum()), 2),
        "sets": _markdown(summaries.by_set(modules)),
        "largest": _markdown(summaries.largest(modules)),
        "slowest": _markdown(summaries.slowest(modules)),
        "capabilities": _markdown(summaries.capabilities(modules)),
        "path": dg.MetadataValue.path(folder / f"{target}.html"),
    }
