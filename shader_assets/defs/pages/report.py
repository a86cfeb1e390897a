"""Writes the files of Dagster's `report` asset, and gives the metadata that the UI shows for it."""

import os
from collections.abc import Iterable
from typing import Any

import dagster as dg

from shader_assets.builder import Session
from shader_assets.defs.assets.graph import Graph
from shader_assets.defs.pages import metadata
from shader_assets.engine.outputs import BOOKKEEPING
from shader_assets.engine.step import Outcome
from shader_assets.layout.figures import FIGURES
from shader_assets.report import files
from shader_assets.report.tallies import SUMMARIES, Report


def links(page: metadata.Metadata) -> metadata.Metadata:
    """Returns the entries of the asset's metadata that lead to the HTML page."""
    return {key: page[key] for key in ("page", "path") if key in page}


def _table(report: Report, summary: str) -> dg.MetadataValue[Any]:
    """Returns the report's summary with this name, such as `largest`, as a table for Dagster's UI."""
    rows = (
        tuple(" ".join(cell) if isinstance(cell, tuple) else cell for cell in row.values())
        for row in getattr(report, summary)
    )
    return metadata.table([name.replace("_", " ") for name in SUMMARIES[summary]], rows)


def write(graph: Graph, target: str, outcomes: Iterable[Outcome], session: Session) -> metadata.Metadata:
    """Writes one target's report as HTML, CSV and JSON, and returns the metadata for the `report` asset.

    The files go to the output folder's hidden bookkeeping folder.
    """
    # It holds times, so it stays out of the visible outputs, which are the same from any build.
    folder = graph.project.out / BOOKKEEPING / "report"
    report = files.write(graph.planned, target, outcomes, session.cache.load, folder)
    served_at = os.environ.get("SHADER_ASSETS_REPORT_URL", "").rstrip("/")
    return {
        **({"page": dg.MetadataValue.url(f"{served_at}/{target}.html")} if served_at else {}),
        "failed": report.totals.failures,
        "module_count": len(report.modules),
        **{figure.metadata_key: report.total(figure.name) for figure in FIGURES if figure.combine is sum},
        "compile_ms": round(float(report.total("compile_ms")), 2),
        **{name: _table(report, name) for name in ("sets", "largest", "slowest", "capabilities")},
        "path": dg.MetadataValue.path(folder / f"{target}.html"),
    }
