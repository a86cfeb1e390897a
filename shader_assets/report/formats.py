"""The table as text for a terminal, CSV, JSON or a page."""

import csv
import unicodedata

import pandas as pd
from tabulate import tabulate

from shader_assets import documents
from shader_assets.report import summaries
from shader_assets.report.table import NUMBERS

_LIST_WIDTH = 60


def records(frame: pd.DataFrame) -> list[dict[str, object]]:
    """The rows as plain Python values, with None for what is missing."""
    return [{str(name): value for name, value in row.items()} for row in frame.to_dict("records")]


def all_summaries(modules: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {
        "sets": summaries.by_set(modules),
        "largest": summaries.largest(modules),
        "slowest": summaries.slowest(modules),
        "variants": summaries.variants(modules),
        "duplicates": summaries.duplicates(modules),
        "capabilities": summaries.capabilities(modules),
        "reach": summaries.reach(modules),
        "failures": summaries.failures(modules),
    }


def to_json(modules: pd.DataFrame) -> str:
    parts = {name: records(frame) for name, frame in {"modules": modules, **all_summaries(modules)}.items()}
    document = {"format": "shader-assets.report", "version": 1, "totals": summaries.totals(modules), **parts}
    return documents.indented(document).decode()


def _inert(value: object) -> object:
    text = " ".join(value) if isinstance(value, tuple) else value
    # Spreadsheets skip leading space, and some take the full-width signs too.
    if isinstance(text, str) and unicodedata.normalize("NFKC", text).lstrip().startswith(tuple("=+-@")):
        return f"'{text}"
    return text


def to_csv(modules: pd.DataFrame) -> str:
    """Text is always quoted, and gets an apostrophe in front where a spreadsheet would see a formula."""
    texts = modules.select_dtypes(exclude=["number", "bool"])
    safe = modules.assign(**{str(name): column.map(_inert) for name, column in texts.items()})
    return safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def number(value: float | None) -> str:
    return "" if value is None else f"{value:,.1f}" if isinstance(value, float) else f"{value:,}"


def _cell(value: object) -> str:
    if isinstance(value, tuple):
        whole = ", ".join(value)
        return (
            whole
            if len(whole) <= _LIST_WIDTH or len(value) == 1
            else f"{value[0]} and {len(value) - 1:,} more"
        )
    if isinstance(value, bool):
        return "yes" if value else ""
    return number(value) if value is None or isinstance(value, int | float) else str(value)


def _aligned(title: str, frame: pd.DataFrame) -> str:
    """Never wraps or cuts a name, so that lines can be searched. Empty columns are left out."""
    rows = records(frame)
    cells = {name: column for name in frame.columns if any(column := [_cell(row[name]) for row in rows])}
    sides = ["right" if pd.api.types.is_numeric_dtype(frame[name]) else "left" for name in cells]
    headings = [name.replace("_", " ") for name in cells]
    return f"{title}\n{tabulate(cells, headings, colalign=sides, disable_numparse=True)}"


def to_text(modules: pd.DataFrame) -> str:
    """The summaries come last, where a terminal leaves them in view."""
    parts, total = all_summaries(modules), summaries.totals(modules)
    reach = parts["reach"]
    tables = {
        "Modules": modules[["set", "shader", "entry", "variant", "target", "failed", *NUMBERS]],
        # With one target and no translation, it would only repeat the list above.
        "Which shaders reach which API": reach if len(reach.columns) > 3 else reach.head(0),
        "Sets": parts["sets"],
        "Largest": parts["largest"],
        "Slowest": parts["slowest"],
        "Variants": parts["variants"],
        "Duplicates": parts["duplicates"].head(summaries.TOP)[
            ["set", "target", "copies", "size", "bytes_saved", "modules"]
        ],
        "Capabilities": parts["capabilities"],
        "Failed": parts["failures"].drop(columns="error"),
    }
    last = (
        f"shaders: {total.shaders:,}, failed: {total.failed_shaders:,}, modules: {total.modules:,}, "
        f"bytes: {total.size:,}, saved on duplicates: {total.bytes_saved:,}\n"
    )
    return "\n\n".join([*(_aligned(title, frame) for title, frame in tables.items() if len(frame)), last])
