"""The metadata that Dagster's UI shows for a materialization of a shader's GPU asset."""

from collections.abc import Sequence

import dagster as dg

from shader_assets.defs.pages import metadata, text
from shader_assets.gpu.model import MeasuredModule
from shader_assets.gpu.summary import GpuSummary
from shader_assets.layout.figures import GPU_FIGURES

_MOST_LISTS = 20


def metadata_of(summary: GpuSummary) -> metadata.Metadata:
    """Returns a GPU asset's metadata: the worst figures on each GPU, the drivers, and a table of the modules.

    The UI plots each number whose key recurs, so a key names only the GPU and the figure.
    """
    found: metadata.Metadata = {
        f"{gpu}_{name}": value for gpu in summary.by_gpu for name, value in summary.worst_figures(gpu).items()
    }
    found["driver"] = text.lines(f"{module.gpu}: {module.driver}" for module in summary.modules)
    if reasons := not_measured(summary):
        found["not_measured"] = text.lines(reasons)
    ranked, names = sorted(summary.modules, key=_cost, reverse=True), [figure.name for figure in GPU_FIGURES]
    rows = (
        (module.name.path, module.gpu, *map(module.figures.get, names), module.reason) for module in ranked
    )
    columns = ("Module", "GPU", *(figure.title for figure in GPU_FIGURES), "Not measured")
    found["modules"] = metadata.table(columns, rows)
    if lists := _statistics(ranked):
        found["statistics"] = dg.MetadataValue.json(lists)
    return found


def not_measured(summary: GpuSummary) -> list[str]:
    """Returns lines that say which modules lack figures on which GPU, and why."""
    return [
        f"{text.some([module.name.path for module in modules])} on {gpu}: {reason}"
        for (gpu, reason), modules in summary.not_measured().items()
    ]


def _cost(module: MeasuredModule) -> tuple[int, int]:
    """Returns a module's spills and registers, as a key that sorts modules by their cost on the GPU."""
    figures = module.figures
    return figures.get("spills", 0), figures.get("registers", 0)


def _statistics(modules: Sequence[MeasuredModule]) -> list[object]:
    """Returns the drivers' raw statistics as JSON values, one for each entry point in each pipeline.

    After the first 20, a line of text says how many more there are.
    """
    fields = ("entry", "stage", "pipeline", "program", "statistics")
    lists: list[object] = [
        {"module": module.name.path, "gpu": module.gpu} | {key: getattr(measurement, key) for key in fields}
        for module in modules
        for measurement in module.measurements
        if measurement.statistics
    ]
    return text.cut_off(lists, _MOST_LISTS, lambda more: f"{more}, which the report has")
