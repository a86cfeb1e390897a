"""Renders a report as text for a terminal, as CSV or as JSON."""

import csv
import io
import unicodedata
from collections.abc import Sequence
from functools import cache

from shader_assets.base import documents
from shader_assets.report.model import GPU_NUMBERS, MODULE, NUMBERS, Row
from shader_assets.report.tallies import ONLY_WITH_GPUS, SUMMARIES, Report, Table

_LIST_WIDTH = 60


def to_json(modules: Table) -> str:
    """Returns the report as an indented JSON document, with its totals, its modules and every summary."""
    report = Report.of(modules)
    summaries = (name for name in SUMMARIES if report.gpus or name not in ONLY_WITH_GPUS)
    document = {
        "format": "shader-assets.report",
        "version": 1,
        "date": report.build.date,
        "revision": report.build.revision,
        **{name: getattr(report, name) for name in ("totals", "modules", *summaries)},
    }
    return documents.indented(document).decode()


def _formula_safe(value: str | tuple[str, ...]) -> str:
    """Returns a CSV cell's text, with an apostrophe in front if a spreadsheet would take it for a formula.

    A tuple's items are joined with spaces.
    """
    text = " ".join(value) if isinstance(value, tuple) else value
    # Spreadsheets skip leading space, and some take the full-width signs too.
    return f"'{text}" if unicodedata.normalize("NFKC", text).lstrip().startswith(tuple("=+-@")) else text


def to_csv(modules: Table) -> str:
    """Returns the report's modules as CSV, with a header and a line for each module.

    Text is always quoted, and gets an apostrophe in front where a spreadsheet would see a formula.
    """
    report, text, safe = Report.of(modules), io.StringIO(), cache(_formula_safe)
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(safe, report.columns))
    for row in report.modules:
        writer.writerow([safe(cell) if isinstance(cell, str | tuple) else cell for cell in row.values()])
    return text.getvalue()


def number(value: float | None) -> str:
    """Returns a number with thousands separators, and with one decimal if it is a float. None gives ""."""
    return "" if value is None else f"{value:,.1f}" if isinstance(value, float) else f"{value:,}"


def _cell(value: object) -> str:
    """Returns a value as the text of a cell in a terminal table.

    True is `yes`, False and None are empty, and a long list becomes its first item and a count of the others.
    """
    if isinstance(value, tuple):
        whole = ", ".join(value)
        fits = len(whole) <= _LIST_WIDTH or len(value) == 1
        return whole if fits else f"{value[0]} and {len(value) - 1:,} more"
    if isinstance(value, bool):
        return "yes" if value else ""
    return number(value) if value is None or isinstance(value, int | float) else str(value)


def _aligned(rows: Sequence[Row], columns: Sequence[str] = ()) -> str:
    """Returns rows as a text table with aligned columns, or "" if there are no rows.

    It has the given `columns`, or else all, without those that are empty. It never wraps or cuts a name, so
    that lines can be searched.
    """
    from tabulate import tabulate

    if not rows:
        return ""
    cells = {name: texts for name in columns or rows[0] if any(texts := [_cell(row[name]) for row in rows])}
    sides = ["left" if isinstance(rows[0][name], str | tuple) else "right" for name in cells]
    headings = [name.replace("_", " ") for name in cells]
    return tabulate(cells, headings, colalign=sides, disable_numparse=True)


def to_text(modules: Table) -> str:
    """Returns the report as tables for a terminal: the modules, the summaries, and a line of totals.

    The summaries come last, where a terminal leaves them in view.
    """
    report = Report.of(modules).in_natural_order()
    total = report.totals
    tables = {
        "Modules": _aligned(report.modules, [*MODULE, "failed", *NUMBERS]),
        "GPU figures": _aligned(report.gpus, [*MODULE, "gpu", *GPU_NUMBERS, "over_budget", "not_measured"]),
        # With one target and no translation, it would only repeat the list above.
        "Which shaders reach which API": _aligned(report.reach if len(report.reach_totals) > 1 else []),
        "Sets": _aligned([row | {"failed_steps": row["failed_steps"] or None} for row in report.sets]),
        "Largest": _aligned(report.largest),
        "Slowest": _aligned(report.slowest),
        "Variants": _aligned(report.variants),
        "Duplicates": _aligned(
            report.duplicates, ["set", "target", "copies", "size", "bytes_saved", "modules"]
        ),
        "Capabilities": _aligned(report.capabilities_by_target),
        "Drivers": _aligned(report.drivers),
        "Not checked": _aligned(report.unchecked),
        "Failed": _aligned(report.failures, ["set", "shader", "step", "targets"]),
    }
    parts = ", ".join(f"{kind} {size:,}" for kind, size in report.sizes.items())
    last = (
        f"shaders: {total.shaders:,}, failed: {total.failures:,}, modules: {total.modules:,}, "
        f"bytes: {total.size:,}{f' ({parts})' * (len(report.sizes) > 1)}, "
        f"saved on duplicates: {total.bytes_saved:,}\n"
    )
    return "\n\n".join([*(f"{title}\n{text}" for title, text in tables.items() if text), last])
