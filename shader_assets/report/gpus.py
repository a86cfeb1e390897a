"""Makes the report's rows and columns for GPU figures. Only a project with `gpus` loads this."""

from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter

from msgspec import structs

from shader_assets.builder import Plan
from shader_assets.engine.step import Outcome, Step
from shader_assets.gpu.budgets import exceeded
from shader_assets.gpu.model import Driver
from shader_assets.gpu.summary import GpuSummary
from shader_assets.kinds import DRIVERS, GPU
from shader_assets.report.model import GPU_COLUMNS, GPU_NUMBERS, MODULE, Row, gpu_columns, module_path
from shader_assets.steps.values import modules_of


def rows(planned: Plan, outcomes: Mapping[str, Outcome], modules: Sequence[Row]) -> Iterator[Row]:
    """Yields a row of GPU figures for each of the report's `modules` and each GPU that its settings name.

    A module without figures has the reason in `not_measured`. `outcomes` are the build's, by step id.
    """
    steps = {(step.set, step.shader_name, step.partition): step for step in planned.steps if step.kind is GPU}
    shaders = ((shader_set, shader) for shader_set in planned.project.sets for shader in shader_set.shaders)
    settings = {(shader_set.name, shader.path): shader.settings for shader_set, shader in shaders}
    summary = GpuSummary.of_build(outcomes.values())
    for module in modules:
        if step := steps.get((module["set"], module["shader"], module["target"])):
            measured = summary.by_path.get(f"{step.partition}/{step.set}/{module_path(module)}", {})
            own = settings[step.set, step.subject]
            for gpu in dict.fromkeys(gpu.name for gpu in own.gpus or ()):
                found = measured.get(gpu)
                figures = found.figures if found else {}
                yield {
                    **{column: module[column] for column in MODULE},
                    "gpu": gpu,
                    **{name: figures.get(name) for name in GPU_NUMBERS},
                    "not_measured": (found.reason or "") if found else _why_not(step, gpu, outcomes),
                    "driver": found.driver if found else "",
                    "measurements": list(map(structs.asdict, found.measurements)) if found else [],
                    "over_budget": tuple(exceeded(own.budgets, figures)) if own.budgets else (),
                }


def _why_not(step: Step, gpu: str, outcomes: Mapping[str, Outcome]) -> str:
    """Returns why a shader's GPU step gave no results on a GPU, such as a missing driver."""
    if step.id not in outcomes:
        return "it is left out of this build"
    [probe] = (outcomes[need] for need in step.need_ids if outcomes[need].step.kind is DRIVERS)
    drivers = modules_of([probe.record] if probe.record else [], Driver)
    own = (error for driver in drivers if driver.gpu == gpu for error in driver.errors)
    messages = (*outcomes[step.id].diagnostics, *probe.diagnostics, *own)
    errors = (message.text for message in messages if message.level == "error")
    return "; ".join(dict.fromkeys(errors)) or outcomes[step.id].reason


def with_gpu_columns(modules: Sequence[Row], gpu_rows: Sequence[Row]) -> list[Row]:
    """Returns the report's module rows with added columns for each GPU, such as `navi21_registers`."""
    columns = {gpu: gpu_columns(gpu) for gpu in dict.fromkeys(row["gpu"] for row in gpu_rows)}
    blank = dict.fromkeys(GPU_COLUMNS, "") | dict.fromkeys(GPU_NUMBERS)
    empty = {column: blank[name] for own in columns.values() for name, column in own.items()}
    key = itemgetter(*MODULE)
    found = {key(row): row | empty for row in modules}
    for row in gpu_rows:
        found[key(row)] |= {column: row[name] for name, column in columns[row["gpu"]].items()}
    return list(found.values())
