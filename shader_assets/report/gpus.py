"""Reads the GPU steps of a build into a report. Only a project with `gpus` loads this."""

from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter

from msgspec import structs

from shader_assets.builder import Plan
from shader_assets.engine.step import Outcome, Step
from shader_assets.gpu.summary import GpuSummary
from shader_assets.kinds import DRIVERS, GPU
from shader_assets.report.model import GPU_NUMBERS, MODULE, Row, gpu_columns, module_path


def rows(planned: Plan, outcomes: Mapping[str, Outcome], modules: Sequence[Row]) -> Iterator[Row]:
    """One for each of `modules` and each GPU that it is meant for. `outcomes` are by step id."""
    steps = {(s.set, s.subject, s.partition): s for s in planned.steps if s.kind is GPU}
    settings = {(each.name, s.path): s.settings for each in planned.project.sets for s in each.shaders}
    summary = GpuSummary.of_build(outcomes.values())
    for module in modules:
        if step := steps.get((module["set"], module["shader"], module["target"])):
            measured = summary.by_path.get(f"{step.partition}/{step.set}/{module_path(module)}", {})
            for gpu in dict.fromkeys(each.name for each in settings[step.set, step.subject].gpus or ()):
                found = measured.get(gpu)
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
    messages = (message for outcome in (outcomes[step.id], *drivers) for message in outcome.diagnostics)
    errors = (message.text for message in messages if message.level == "error")
    return "; ".join(dict.fromkeys(errors)) or outcomes[step.id].reason


def widened(modules: Sequence[Row], gpu_rows: Sequence[Row]) -> list[Row]:
    """The modules, each with the columns of every GPU after its own."""
    columns = {gpu: gpu_columns(gpu) for gpu in dict.fromkeys(row["gpu"] for row in gpu_rows)}
    empty = {
        column: None if name in GPU_NUMBERS else ""
        for own in columns.values()
        for name, column in own.items()
    }
    key = itemgetter(*MODULE)
    found = {key(row): row | empty for row in modules}
    for row in gpu_rows:
        found[key(row)] |= {column: row[name] for name, column in columns[row["gpu"]].items()}
    return list(found.values())
