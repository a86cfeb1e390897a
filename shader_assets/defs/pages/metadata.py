"""Makes the metadata of a materialization: the figures and tables that an asset's page shows for one build.

Dagster stores every entry four times, so each kind of asset shows only its own. In each function, `outcomes`
are those of one asset's steps in one target.
"""

import posixpath
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import dagster as dg

from shader_assets.base.subsets import UNNAMED
from shader_assets.builder import Plan
from shader_assets.defs.pages import bindings, text
from shader_assets.engine.files import Digest
from shader_assets.engine.step import Outcome, Record
from shader_assets.layout.diff import Diff
from shader_assets.layout.figures import FIGURES
from shader_assets.layout.model import Layout
from shader_assets.report.model import natural
from shader_assets.spirv.target import TARGETS
from shader_assets.steps.values import CompiledModule, EditedModule, ModuleLayout, modules_of

Metadata = dict[str, str | int | float | dg.MetadataValue[Any]]
_MOST_ROWS = 100
_MOST_MEMBERS = 2000
FIRST_BUILD = "first build"


def records(outcomes: Iterable[Outcome]) -> list[Record]:
    """Returns the record of each step that succeeded: what it made, and from what."""
    return [outcome.record for outcome in outcomes if outcome.record]


def _files(outcomes: Iterable[Outcome]) -> list[str]:
    """Returns the paths of the files that these steps have published, relative to the output folder."""
    return [path for record in records(outcomes) for path in record.files]


def common(outcomes: Sequence[Outcome], planned: Plan, *, is_first: bool) -> Metadata:
    """Returns the metadata that every built asset has: why it was rebuilt, any warnings, and its file's path.

    Of several files, that is the one which the asset is named after, or else the first. `is_first` says that
    Dagster has no earlier build of it.
    """
    reasons = (
        FIRST_BUILD if is_first else text.lines(outcome.reason for outcome in outcomes if outcome.reason)
    )
    found: Metadata = {"reason": reasons or "already up to date"}
    if warnings := [diagnostic for outcome in outcomes for diagnostic in outcome.diagnostics]:
        found["warnings"] = dg.MetadataValue.md(text.block(text.messages(warnings, planned.files)))
    if files := _files(outcomes):
        ending = "/" + posixpath.basename(outcomes[0].step.asset)
        named = next((path for path in files if path.endswith(ending)), files[0])
        found["path"] = dg.MetadataValue.path(planned.project.out / named)
    return found


def sizes(outcomes: Sequence[Outcome], out: Path) -> Metadata:
    """Returns metadata with the total size of an asset's files, and a table if it has several.

    The sizes are read from the output folder, `out`.
    """
    rows = [(posixpath.basename(path), (out / path).stat().st_size) for path in _files(outcomes)]
    found: Metadata = {"size_bytes": sum(size for _, size in rows)}
    return found | {"files": table(("File", "Bytes"), rows)} if len(rows) > 1 else found


def _milliseconds(outcomes: Iterable[Outcome]) -> float:
    """Returns the time that these steps' jobs took when they last ran, in milliseconds."""
    return round(1000 * sum((seconds for record in records(outcomes) for seconds in record.times), 0.0), 2)


def compiled(outcomes: Sequence[Outcome]) -> Metadata:
    """Returns the metadata of a `.compiled` asset: the total size of its modules, and their compile time."""
    modules = modules_of(records(outcomes), CompiledModule)
    return {
        "size_bytes": sum(module.binary.size for module in modules),
        "compile_ms": _milliseconds(outcomes),
    }


def edited(
    outcomes: Sequence[Outcome], compiling: Sequence[Outcome], layout: Callable[[Digest], Layout]
) -> Metadata:
    """Returns the metadata of a `.spv` or `.dxil` asset: its figures, variants, times and layout.

    `compiling` are the outcomes of the steps that compiled those modules, and `layout` loads a layout from
    the cache by its digest.
    """
    modules = modules_of(records(outcomes), EditedModule)
    target = TARGETS[outcomes[0].step.partition]
    layouts = [(module.name, layout(module.binary.host_interface)) for module in modules]
    found: Metadata = {
        figure.metadata_key: figure.combine(module.binary.figures[figure.name] for module in modules)
        for figure in FIGURES
    }
    if target.is_dxil:
        found["root_constant_bytes"] = found.pop("push_bytes")
        found |= _direct3d_needs([own for _, own in layouts])
    if len(modules) > 1:
        found |= {"module_count": len(modules), "modules": _modules(modules, target.suffix)}
    found |= {"compile_ms": _milliseconds(compiling), "edit_ms": _milliseconds(outcomes)}
    return found | _columns(bindings.rows(layouts))


def _direct3d_needs(layouts: Sequence[Layout]) -> Metadata:
    """Returns the metadata that says what a device needs to run all these DXIL modules."""
    models = (layout.shader_model or "" for layout in layouts)
    features = sorted({feature for layout in layouts for feature in layout.features})
    return {
        "shader_model": max(models, key=natural, default="none"),
        "features": table(("Feature",), zip(features)),
    }


def _modules(modules: Sequence[EditedModule], suffix: str) -> dg.MetadataValue[Any]:
    """Returns a table of several modules' figures, the largest module first.

    The page has little room for it. So one shader's modules go by their variants, and a figure whose highest
    value the page shows anyway has a column only if the modules differ in it.
    """
    ranked = sorted(modules, key=lambda module: -module.binary.figures["size"])
    if len({module.name.source for module in modules}) == 1:
        columns: dict[str, Sequence[object]] = {
            "Variant": [module.name.label or UNNAMED for module in ranked]
        }
    else:
        columns = {"File": [module.name.path + suffix for module in ranked]}
    for figure in FIGURES:
        values = [module.binary.figures[figure.name] for module in ranked]
        if figure.combine is sum or len(set(values)) > 1:
            columns[figure.title] = values
    return table(list(columns), zip(*columns.values(), strict=True))


def manifest(outcomes: Sequence[Outcome], layout: Callable[[Digest], Layout]) -> Metadata:
    """Returns the metadata of a manifest asset: a table of its bindings, and every member under Columns.

    `layout` loads a layout from the cache by its digest.
    """
    modules = [
        (module.name, layout(module.host_interface)) for module in modules_of(records(outcomes), ModuleLayout)
    ]
    rows = bindings.rows(modules)
    places = [(row.name, *place) for row in rows for place in row.places]
    if any(only_in for _, _, only_in in places):
        listed = table(("Name", "Where", "Variants"), ((*place, label or "all") for *place, label in places))
    else:
        listed = table(("Name", "Where"), (place[:2] for place in places))
    return {"bindings": listed} | _columns(rows)


def _columns(rows: Sequence[bindings.Row]) -> Metadata:
    """Returns the metadata that lists bindings and members in a page's section Columns, if there are any.

    Dagster means that section for a database table's columns. It alone has the page's width, and a filter.
    """
    shown = text.cut_off(rows, _MOST_MEMBERS, lambda more: bindings.Row(more, [(("", ""), "")], []))
    schema = dg.TableSchema(list(map(_column, shown)))
    return {"dagster/column_schema": dg.MetadataValue.table_schema(schema)} if rows else {}


def _column(row: bindings.Row) -> dg.TableColumn:
    """Returns a row as an entry of Columns. Where variants differ, its description has a line for each."""
    (kind, facts), only_in = row.forms[0]
    if len(row.forms) == 1:
        return dg.TableColumn(row.name, kind, text.plain(f"{facts}, only in {only_in}" if only_in else facts))
    varies = any(other != kind for (other, _), _ in row.forms)
    forms = [(label, f"{kind}, {facts}" if varies else facts) for (kind, facts), label in row.forms]
    return dg.TableColumn(row.name, "varies" if varies else kind, text.labelled_lines(forms))


def change(diff: Diff | None) -> Metadata:
    """Returns the metadata that says how a layout differs from the accepted one.

    `diff` is None for a shader that has no accepted layout yet.
    """
    found: Metadata = {"layout_change": diff.change if diff else FIRST_BUILD}
    if diff and diff.details:
        found["layout_diff"] = dg.MetadataValue.md(text.narrow_list(diff.details))
    return found


def table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> dg.MetadataValue[Any]:
    """Returns a metadata table, which the UI shows in place, or the text `none` if there are no rows.

    It is cut off after 100 rows. Missing cells and None are shown empty.
    """
    shown = text.cut_off(list(rows), _MOST_ROWS, lambda more: [more])
    if not shown:
        return dg.MetadataValue.text("none")
    cells = (zip_longest(columns, row) for row in shown)
    records = [dg.TableRecord({name: "" if cell is None else cell for name, cell in row}) for row in cells]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(name) for name in columns]))
