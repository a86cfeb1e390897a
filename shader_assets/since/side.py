"""One side of a comparison: what a build in memory gave."""

from collections.abc import Callable

from msgspec import Struct, field

from shader_assets.base.grouping import grouped
from shader_assets.builder import BuildResult, Plan
from shader_assets.engine.step import Outcome, Step
from shader_assets.errors import printable
from shader_assets.gpu.model import MeasuredModule
from shader_assets.kinds import EDITED, GPU, PIPELINE
from shader_assets.layout import manifest
from shader_assets.layout.model import Pipeline
from shader_assets.layout.verdict import Shipped
from shader_assets.project.module_name import ModuleName
from shader_assets.since.model import Place
from shader_assets.steps.values import EditedModule, layout_loader, modules_of


class Module(Struct, frozen=True):
    place: Place
    figures: dict[str, int]
    gpus: dict[str, MeasuredModule]
    obstacle: str | None
    """What has kept its GPU step from running."""


class Side(Struct, frozen=True):
    result: BuildResult
    modules: dict[str, Module] = {}
    """By the same paths as in `shipped`."""
    shipped: Shipped = field(default_factory=Shipped)
    failed: dict[Place, str] = {}
    """The shaders that gave no modules, each with its first error."""
    unlinked: dict[str, str] = {}
    """Why some sets' pipelines are unknown, by their start in `shipped`. Empty if they are not selected."""


def shader_of(step: Step) -> Place:
    return Place(step.partition, step.set, step.subject)


def errors(outcome: Outcome) -> list[str]:
    """A line for each, and at least one."""
    lines = (str(each).partition("\n")[0] for each in outcome.diagnostics if each.level == "error")
    return [*map(printable, lines)] or [outcome.reason if outcome.status == "blocked" else "it failed"]


def _start(step: Step) -> str:
    return f"{step.partition}/{step.set}/"


def read(planned: Plan, result: BuildResult, load: Callable[[str], bytes]) -> Side:
    side, layout = Side(result), layout_loader(load)
    by_kind = grouped(result.outcomes, lambda outcome: outcome.step.kind)
    causes = {shader_of(each.step): errors(each)[0] for each in result.outcomes if each.status == "failed"}
    obstacles = {shader_of(each.step): errors(each)[0] for each in by_kind.get(GPU, ()) if not each.record}
    measured = {}
    if GPU in by_kind:
        from shader_assets.gpu.summary import GpuSummary

        measured = GpuSummary.of_build(by_kind[GPU]).by_path
    for outcome in by_kind.get(EDITED, ()):
        step = outcome.step
        if not outcome.record:
            side.failed[shader_of(step)] = causes.get(shader_of(step)) or errors(outcome)[0]
            continue
        for each in modules_of([outcome.record], EditedModule):
            name, path = each.name, _start(step) + each.name.path
            place = Place(step.partition, step.set, name.source, name.label)
            side.modules[path] = Module(
                place, each.binary.figures, measured.get(path, {}), obstacles.get(place.shader)
            )
            side.shipped.modules[path] = manifest.make(
                layout(each.binary.layout),
                spirv_sha256=each.binary.spirv,
                source=name.source,
                entry=name.entry,
                target=step.partition,
                variant=dict(name.axes),
            )
    linked = {each.step.id: each for each in by_kind.get(PIPELINE, ())}
    for step in (each for each in planned.steps if each.kind is PIPELINE):
        if not (link := linked.get(step.id)):
            side.unlinked[_start(step)] = ""
        elif not link.record:
            side.unlinked[_start(step)] = errors(link)[0]
        else:
            found = modules_of([link.record], tuple[str, Pipeline, str, tuple[ModuleName, ...]])
            side.shipped.pipelines[_start(step)] = {name: pipeline for name, pipeline, _, _ in found}
    return side
