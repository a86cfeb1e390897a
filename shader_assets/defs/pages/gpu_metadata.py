"""What a GPU asset's materialization shows."""

from collections.abc import Sequence

import dagster as dg

from shader_assets.defs.pages import metadata, text
from shader_assets.gpu.model import MeasuredModule, worst
from shader_assets.layout.figures import GPU_FIGURES

_MOST_LISTS = 20


def shown(modules: Sequence[MeasuredModule]) -> metadata.Metadata:
    """The UI plots each number whose key recurs, so a key names only the GPU and the figure."""
    found: metadata.Metadata = {}
    for gpu in dict.fromkeys(each.gpu for each in modules):
        figures = worst(each.figures for each in modules if each.gpu == gpu)
        found |= {f"{gpu}_{name}": value for name, value in figures.items()}
    found["driver"] = text.lines(f"{each.gpu}: {each.driver}" for each in modules)
    if reasons := not_measured(modules):
        found["not_measured"] = text.lines(reasons)
    ranked = sorted(modules, key=_cost, reverse=True)
    rows = (
        (m.name.path, m.gpu, *map(m.figures.get, (f.name for f in GPU_FIGURES)), m.reason) for m in ranked
    )
    columns = ("Module", "GPU", *(figure.title for figure in GPU_FIGURES), "Not measured")
    found["modules"] = metadata.table(columns, rows)
    if lists := _statistics(ranked):
        found["statistics"] = dg.MetadataValue.json(lists)
    return found


def not_measured(modules: Sequence[MeasuredModule]) -> list[str]:
    """A line for each GPU and reason."""
    paths: dict[tuple[str, str], list[str]] = {}
    for each in modules:
        if reason := each.reason:
            paths.setdefault((each.gpu, reason), []).append(each.name.path)
    return [f"{text.some(some)} on {gpu}: {reason}" for (gpu, reason), some in paths.items()]


def _cost(module: MeasuredModule) -> tuple[int, int]:
    figures = module.figures
    return figures.get("spills", 0), figures.get("registers", 0)


def _statistics(modules: Sequence[MeasuredModule]) -> list[object]:
    """The drivers' own lists."""
    lists: list[object] = [
        {"module": module.name.path, "gpu": module.gpu}
        | {name: getattr(each, name) for name in ("entry", "stage", "pipeline", "program", "statistics")}
        for module in modules
        for each in module.measurements
        if each.statistics
    ]
    if len(lists) > _MOST_LISTS:
        lists[_MOST_LISTS:] = [f"and {len(lists) - _MOST_LISTS} more, which the report has"]
    return lists
