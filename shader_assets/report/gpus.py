"""Reads the GPU steps of a build into a report. Only a project with `gpus` loads this."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import structs

from shader_assets.builder import Plan
from shader_assets.engine.step import Outcome, Step
from shader_assets.gpu.model import MeasuredModule
from shader_assets.kinds import DRIVERS, GPU
from shader_assets.report.model import GPU_NUMBERS, MODULE, Row, gpu_columns
from shader_assets.steps.values import modules_of


def rows(planned: Plan, outcomes: Mapping[str, Outcome], modules: Sequence[Row]) -> Iterator[Row]:
    """One for each of `modules` and each GPU that it is meant for. `outcomes` are by step id."""
    steps = {(s.set, s.subject, s.partition): s for s in planned.steps if s.kind is GPU}
    settings = {(each.name, s.path): s.settings for each in planned.project.sets for s in each.shaders}
    measured = {
        (step.id, each.name.entry or "", each.name.variant or "", each.gpu): each
        for step in steps.values()
        if step.id in outcomes and (record := outcomes[step.id].record)
        for each in modules_of([record], MeasuredModule)
    }
    for module in modules:
        if step := steps.get((module["set"], module["shader"], module["target"])):
            for gpu in dict.fromkeys(each.name for each in settings[step.set, step.subject].gpus or ()):
                found = measured.get((step.id, module["entry"], module["variant"], gpu))
                figures = found.figures if found else {}
                yield {
                    **{column: module[column] for column in MODULE},
                    "gpu": gpu,
                    **{name: figures.get(name) for name in GPU_NUMBERS},
                    "not_measured": (found.reason or "") if found else _why_not(step, outcomes),
                    "driver": found.driver if found else "",
                    "measurements": [structs.asdict(each) for each in found.measurements] if found else [],
                }


def _why_not(step: Step, outcomes: Mapping[str, Outcome]) -> str:
    if step.id not in outcomes:
        return "it is left out of this build"
    drivers = (outcomes[need] for need in step.need_ids if outcomes[need].step.kind is DRIVERS)
    errors = (
        d.text for each in (outcomes[step.id], *drivers) for d in each.diagnostics if d.level == "error"
    )
    return "; ".join(dict.fromkeys(errors)) or outcomes[step.id].reason


def widened(modules: Sequence[Row], gpu_rows: Sequence[Row]) -> list[Row]:
    """The modules, each with the columns of every GPU after its own."""
    columns = {gpu: gpu_columns(gpu) for gpu in dict.fromkeys(row["gpu"] for row in gpu_rows)}
    empty = {
        column: None if name in GPU_NUMBERS else ""
        for own in columns.values()
        for name, column in own.items()
    }
    found = {tuple(row[name] for name in MODULE): row | empty for row in modules}
    for row in gpu_rows:
        cells = {column: row[name] for name, column in columns[row["gpu"]].items()}
        found[tuple(row[name] for name in MODULE)] |= cells
    return list(found.values())
