"""What a materialization shows. Every entry is stored four times, so each kind shows only its own."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import dagster as dg

from shader_assets.builder import Plan
from shader_assets.defs import text
from shader_assets.engine.files import Digest
from shader_assets.engine.step import Outcome, Record
from shader_assets.figures import FIGURES
from shader_assets.layout.diff import Diff
from shader_assets.layout.model import Layout, Member
from shader_assets.steps.values import CompiledModule, EditedModule, Interface, modules_of

Metadata = dict[str, str | int | float | dg.MetadataValue[Any]]
_MOST_ROWS = 100
_BINDING_COLUMNS = ("Where", "Name", "Type", "Offset", "Size")
_Row = tuple[object, ...]


def records(outcomes: Iterable[Outcome]) -> list[Record]:
    return [each.record for each in outcomes if each.record]


def common(outcomes: Sequence[Outcome], planned: Plan) -> Metadata:
    """The reason, the warnings and the file."""
    reasons = text.lines(each.reason for each in outcomes if each.reason)
    found: Metadata = {"reason": reasons or "already up to date"}
    if warnings := [diagnostic for each in outcomes for diagnostic in each.diagnostics]:
        found["warnings"] = dg.MetadataValue.md(text.block(text.messages(warnings, planned.files)))
    files = [planned.project.out / path for record in records(outcomes) for path in record.files]
    if files:
        found["path"] = dg.MetadataValue.path(os.path.commonpath(files))
    return found


def _milliseconds(outcomes: Iterable[Outcome]) -> float:
    return round(1000 * sum((seconds for record in records(outcomes) for seconds in record.times), 0.0), 2)


def compiled(outcomes: Sequence[Outcome]) -> Metadata:
    modules = modules_of(records(outcomes), CompiledModule)
    return {"size_bytes": sum(each.binary.size for each in modules), "compile_ms": _milliseconds(outcomes)}


def edited(outcomes: Sequence[Outcome], compiling: Sequence[Outcome]) -> Metadata:
    modules = modules_of(records(outcomes), EditedModule)
    found: Metadata = {
        figure.metadata_key: figure.combine(each.refined.figures[figure.name] for each in modules)
        for figure in FIGURES
    }
    found |= {"compile_ms": _milliseconds(compiling), "edit_ms": _milliseconds(outcomes)}
    if len(modules) > 1:
        modules.sort(key=lambda each: -each.refined.figures["size"])
        rows = (
            (each.name.label if len(outcomes) == 1 else each.name.path, *each.refined.figures.values())
            for each in modules
        )
        columns = ("Module", *(figure.title for figure in FIGURES))
        found |= {"module_count": len(modules), "modules": table(columns, rows)}
    return found


def manifest(outcomes: Sequence[Outcome], layout: Callable[[Digest], Layout]) -> Metadata:
    """The bindings of each distinct layout, under the first module that has it."""
    distinct: dict[Digest, str] = {}
    for each in modules_of(records(outcomes), Interface):
        distinct.setdefault(each.contract, each.name.label if len(outcomes) == 1 else each.name.path)
    if len(distinct) == 1:
        return {"bindings": table(_BINDING_COLUMNS, _bindings(layout(*distinct)))}
    rows = ((name, *row) for blob, name in distinct.items() for row in _bindings(layout(blob)))
    return {"bindings": table(("Module", *_BINDING_COLUMNS), rows)}


def change(diff: Diff) -> Metadata:
    found: Metadata = {"layout_change": diff.change}
    if diff.details:
        found["layout_diff"] = text.lines(diff.details)
    return found


def _bindings(layout: Layout) -> Iterator[_Row]:
    for each in layout.descriptors:
        kind = each.type if each.count == 1 else f"{each.type}[{each.count or ''}]"
        yield f"set {each.set}, binding {each.binding}", each.name, kind, None, each.size
        yield from _members(each.members or (), each.name, 0)
    for block in layout.push_constants:
        yield "push constants", block.name, block.type_name, block.offset, block.size
        yield from _members(block.members, block.name, 0)
    for constant in layout.spec_constants:
        if constant.id is not None:
            yield f"constant {constant.id}", constant.name, constant.type, None, constant.size


def _members(members: Iterable[Member], parent: str, start: int) -> Iterator[_Row]:
    for member in members:
        name = f"{parent}.{member.name}" if parent else member.name
        yield None, name, member.type, start + member.offset, member.size
        yield from _members(member.members or (), name, start + member.offset)


def table(columns: Sequence[str], rows: Iterable[_Row]) -> dg.MetadataValue[Any]:
    # As Markdown, since Dagster's own tables cost more to store than the rest of the event.
    def cell(value: object) -> str:
        if isinstance(value, str) and value:
            return text.code(value).replace("|", "\\|")
        return "" if value is None else str(value)

    shown = list(islice(rows, _MOST_ROWS + 1))
    if not shown:
        return dg.MetadataValue.text("none")
    table = [columns, ["---"] * len(columns), *(list(map(cell, row)) for row in shown[:_MOST_ROWS])]
    more = f"\n\nOnly the first {_MOST_ROWS} rows are shown." if len(shown) > _MOST_ROWS else ""
    return dg.MetadataValue.md("\n".join(f"| {' | '.join(row)} |" for row in table) + more)
