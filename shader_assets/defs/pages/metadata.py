"""What a materialization shows. Every entry is stored four times, so each kind shows only its own."""

import posixpath
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import dagster as dg

from shader_assets.builder import Plan
from shader_assets.defs.pages import bindings, text
from shader_assets.engine.files import Digest
from shader_assets.engine.step import Outcome, Record
from shader_assets.layout.diff import Diff
from shader_assets.layout.figures import FIGURES
from shader_assets.layout.model import Layout
from shader_assets.steps.values import CompiledModule, EditedModule, Interface, modules_of

Metadata = dict[str, str | int | float | dg.MetadataValue[Any]]
_MOST_ROWS = 100
_MOST_MEMBERS = 2000
FIRST_BUILD = "first build"


def records(outcomes: Iterable[Outcome]) -> list[Record]:
    return [each.record for each in outcomes if each.record]


def _files(outcomes: Iterable[Outcome]) -> list[str]:
    return [path for record in records(outcomes) for path in record.files]


def common(outcomes: Sequence[Outcome], planned: Plan, *, is_first: bool) -> Metadata:
    """The reason, the warnings, and the file that the asset is named after or else its first."""
    reasons = FIRST_BUILD if is_first else text.lines(each.reason for each in outcomes if each.reason)
    found: Metadata = {"reason": reasons or "already up to date"}
    if warnings := [diagnostic for each in outcomes for diagnostic in each.diagnostics]:
        found["warnings"] = dg.MetadataValue.md(text.block(text.messages(warnings, planned.files)))
    if files := _files(outcomes):
        ending = "/" + posixpath.basename(outcomes[0].step.asset)
        named = next((path for path in files if path.endswith(ending)), files[0])
        found["path"] = dg.MetadataValue.path(planned.project.out / named)
    return found


def sizes(outcomes: Sequence[Outcome], out: Path) -> Metadata:
    rows = [(posixpath.basename(path), (out / path).stat().st_size) for path in _files(outcomes)]
    found: Metadata = {"size_bytes": sum(size for _, size in rows)}
    return found | {"files": table(("File", "Bytes"), rows)} if len(rows) > 1 else found


def _milliseconds(outcomes: Iterable[Outcome]) -> float:
    return round(1000 * sum((seconds for record in records(outcomes) for seconds in record.times), 0.0), 2)


def compiled(outcomes: Sequence[Outcome]) -> Metadata:
    modules = modules_of(records(outcomes), CompiledModule)
    return {"size_bytes": sum(each.binary.size for each in modules), "compile_ms": _milliseconds(outcomes)}


def edited(outcomes: Sequence[Outcome], compiling: Sequence[Outcome]) -> Metadata:
    modules = modules_of(records(outcomes), EditedModule)
    found: Metadata = {
        figure.metadata_key: figure.combine(each.binary.figures[figure.name] for each in modules)
        for figure in FIGURES
    }
    found |= {"compile_ms": _milliseconds(compiling), "edit_ms": _milliseconds(outcomes)}
    if len(modules) > 1:
        modules.sort(key=lambda each: -each.binary.figures["size"])
        rows = ((f"{each.name.path}.spv", *each.binary.figures.values()) for each in modules)
        columns = ("File", *(figure.title for figure in FIGURES))
        found |= {"module_count": len(modules), "modules": table(columns, rows)}
    return found


def manifest(outcomes: Sequence[Outcome], layout: Callable[[Digest], Layout]) -> Metadata:
    modules = [(each.name, layout(each.contract)) for each in modules_of(records(outcomes), Interface)]
    rows = bindings.rows(modules)
    # The overview gives a column schema its whole width, and a table only a third.
    columns = [
        dg.TableColumn(row.name, row.type, text.plain(row.description)) for row in rows[:_MOST_MEMBERS]
    ]
    if len(rows) > _MOST_MEMBERS:
        columns.append(dg.TableColumn(f"and {len(rows) - _MOST_MEMBERS} more", ""))
    found: Metadata = {
        "bindings": table(("Name", "Where"), ((r.name, r.where) for r in rows if r.offset is None))
    }
    return (
        found | {"dagster/column_schema": dg.MetadataValue.table_schema(dg.TableSchema(columns))}
        if rows
        else found
    )


def change(diff: Diff | None) -> Metadata:
    """None stands for a shader that has no accepted layout."""
    found: Metadata = {"layout_change": diff.change if diff else FIRST_BUILD}
    if diff and diff.details:
        found["layout_diff"] = text.lines(diff.details)
    return found


def table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> dg.MetadataValue[Any]:
    """One of Dagster's own, which the UI shows in place."""
    shown = list(rows)
    if not shown:
        return dg.MetadataValue.text("none")
    if len(shown) > _MOST_ROWS:
        shown[_MOST_ROWS:] = [[f"and {len(shown) - _MOST_ROWS} more"]]
    cells = (zip_longest(columns, row) for row in shown)
    records = [dg.TableRecord({name: "" if cell is None else cell for name, cell in row}) for row in cells]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(name) for name in columns]))
