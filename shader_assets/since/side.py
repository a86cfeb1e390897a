"""Gathers one side of a comparison: what the build of the working tree, or of the revision, has made."""

from collections.abc import Callable, Iterable, Mapping

from msgspec import Struct, field, structs

from shader_assets.base.grouping import grouped
from shader_assets.base.subsets import Traits
from shader_assets.builder import BuildResult, Plan
from shader_assets.engine.step import Outcome, Step
from shader_assets.errors import printable
from shader_assets.gpu.model import MeasuredModule
from shader_assets.kinds import EDITED, GPU, PIPELINE, TRANSLATIONS
from shader_assets.layout import files, manifest
from shader_assets.layout.verdict import BuildLayouts
from shader_assets.since.model import Place
from shader_assets.steps.pipelines import LinkPipelines, pipelines_of
from shader_assets.steps.values import EditedModule, layout_loader, modules_of


class Module(Struct, frozen=True):
    """One edited module of a side, with its figures and its results on each GPU."""

    place: Place
    traits: Traits
    figures: dict[str, int]
    gpus: dict[str, MeasuredModule]
    gpu_error: str | None
    """Why the shader's GPU step gave no results, if it failed or was blocked."""


class Side(Struct, frozen=True):
    """What one of the two builds made: its modules, their manifests and pipelines, and what failed."""

    result: BuildResult
    modules: dict[str, Module] = {}
    """By the same paths as the manifests, which start with the target and the set."""
    layouts: BuildLayouts = field(default_factory=BuildLayouts)
    failed: dict[Place, str] = {}
    """The shaders that gave no modules, each with its first error."""
    unlinked: dict[str, str] = {}
    """Why some sets' pipelines are unknown, by `<target>/<set>/`. Empty text means not selected."""
    unchecked: set[Place] = set()
    """The shaders in pipelines that were not selected."""

    def renamed(self, sources: Mapping[Place, str]) -> "Side":
        """Returns this side as if each of these shaders had had the given source, with the same modules."""
        modules, manifests = {}, {}
        for path, module in self.modules.items():
            place, own = module.place, self.layouts.modules[path]
            if source := sources.get(place.shader):
                start = f"{place.target}/{place.set}/"
                path = start + source + path.removeprefix(start + place.source)
                module = structs.replace(module, place=structs.replace(place, source=source))
            modules[path], manifests[path] = module, own
        return structs.replace(
            self, modules=modules, layouts=structs.replace(self.layouts, modules=manifests)
        )


def shader_of(step: Step) -> Place:
    """Returns the place of the shader that a step works on: its target, set and source file."""
    return Place(step.partition, step.set, step.shader_name if step.scope == "shader" else step.subject)


def errors(outcome: Outcome) -> list[str]:
    """Returns the first line of each error of a failed or blocked step. There is always at least one."""
    found = (diagnostic for diagnostic in outcome.diagnostics if diagnostic.level == "error")
    lines = (str(error).partition("\n")[0] for error in found)
    return [*map(printable, lines)] or [outcome.reason if outcome.status == "blocked" else "it failed"]


def _path_prefix(step: Step) -> str:
    """Returns `<target>/<set>/` for a step, which is how the paths of its modules start."""
    return f"{step.partition}/{step.set}/"


def read(planned: Plan, result: BuildResult, load: Callable[[str], bytes]) -> Side:
    """Returns the modules, manifests, pipelines, GPU results and failures of a finished build as a `Side`.

    `load` reads data from the cache by its digest.
    """
    side, layout = Side(result), layout_loader(load)
    by_kind = grouped(result.outcomes, lambda outcome: outcome.step.kind)
    failed = (outcome for outcome in result.outcomes if outcome.status == "failed")
    causes = {shader_of(outcome.step): errors(outcome)[0] for outcome in failed}
    unmeasured = (outcome for outcome in by_kind.get(GPU, ()) if not outcome.record)
    gpu_errors = {shader_of(outcome.step): errors(outcome)[0] for outcome in unmeasured}
    measured = {}
    if GPU in by_kind:
        from shader_assets.gpu.summary import GpuSummary

        measured = GpuSummary.of_build(by_kind[GPU]).by_path
    for outcome in by_kind.get(EDITED, ()):
        step = outcome.step
        if not outcome.record:
            side.failed[shader_of(step)] = causes.get(shader_of(step)) or errors(outcome)[0]
            continue
        for module in modules_of([outcome.record], EditedModule):
            name, path = module.name, _path_prefix(step) + module.name.path
            place = Place(step.partition, step.set, name.source_name, name.label)
            gpus, gpu_error = measured.get(path, {}), gpu_errors.get(place.shader)
            side.modules[path] = Module(place, name.traits, module.binary.figures, gpus, gpu_error)
            side.layouts.modules[path] = manifest.make(
                layout(module.binary.layout),
                sha256=module.binary.spirv,
                source=name.source_name,
                entry=name.entry,
                target=step.partition,
                variant=dict(name.axes),
            )
    translations = (outcome for kind in TRANSLATIONS.values() for outcome in by_kind.get(kind, ()))
    for path, digest in _published(translations).items():
        if path.endswith(files.SLOTS):
            files.add_json(side.layouts, path, load(digest))
    _add_pipelines(side, planned, by_kind.get(PIPELINE, ()))
    return side


def _published(outcomes: Iterable[Outcome]) -> dict[str, str]:
    """Returns the digest of each file that these steps would publish, by its path."""
    records = (outcome.record for outcome in outcomes if outcome.record)
    return {path: digest for record in records for path, digest in record.files.items()}


def _add_pipelines(side: Side, planned: Plan, outcomes: Iterable[Outcome]) -> None:
    """Adds each set's pipelines to a side, or why they are unknown. `outcomes` are of the steps that link."""
    linked = {outcome.step.id: outcome for outcome in outcomes}
    for step in (step for step in planned.steps if step.kind is PIPELINE):
        if not (link := linked.get(step.id)):
            side.unlinked[_path_prefix(step)] = ""
            assert isinstance(step.recipe, LinkPipelines)
            side.unchecked.update(Place(step.partition, step.set, source) for source in step.recipe.sources)
        elif not link.record:
            side.unlinked[_path_prefix(step)] = errors(link)[0]
        else:
            found = pipelines_of(link.record)
            side.layouts.pipelines[_path_prefix(step)] = {named.name: named.pipeline for named in found}
