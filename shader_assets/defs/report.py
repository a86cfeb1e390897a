"""The `report` asset."""

from collections.abc import Iterable
from typing import Any

import dagster as dg

from shader_assets.builder import Plan, Session
from shader_assets.defs import metadata
from shader_assets.engine.outputs import BOOKKEEPING
from shader_assets.engine.step import Outcome
from shader_assets.figures import FIGURES
from shader_assets.report import files
from shader_assets.report.tallies import SUMMARIES, Report


def _markdown(report: Report, summary: str) -> dg.MetadataValue[Any]:
    rows = (
        tuple(" ".join(cell) if isinstance(cell, tuple) else cell for cell in row.values())
        for row in getattr(report, summary)
    )
    return metadata.table([name.replace("_", " ") for name in SUMMARIES[summary]], rows)


def write(planned: Plan, target: str, outcomes: Iterable[Outcome], session: Session) -> metadata.Metadata:
    # It holds times, so it stays out of the visible outputs, which are the same from any build.
    folder = planned.project.out / BOOKKEEPING / "report"
    report, _ = files.write(planned, target, outcomes, session.cache.load, folder)
    return {
        "module_count": len(report.modules),
        **{each.metadata_key: report.total(each.name) for each in FIGURES if each.combine is sum},
        "compile_ms": round(float(report.total("compile_ms")), 2),
        **{name: _markdown(report, name) for name in ("sets", "largest", "slowest", "capabilities")},
        "path": dg.MetadataValue.path(folder / f"{target}.html"),
    }
