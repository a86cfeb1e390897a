"""Plans and runs the step that writes a set's pipelines for WebGPU, from the interfaces of their WGSL."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, product

from msgspec import msgpack

from shader_assets.base import documents
from shader_assets.base.grouping import grouped
from shader_assets.engine.step import Recipe, RecipeResult, Work
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.kinds import PIPELINE, SLOTS, TRANSLATIONS, WEBGPU
from shader_assets.layout.slots import SlotMap
from shader_assets.outputs.cross.steps import add_slots_step
from shader_assets.outputs.cross.webgpu import descriptors
from shader_assets.outputs.cross.webgpu.interface import StageInterface
from shader_assets.project.model import PipelineMembers
from shader_assets.project.module_name import ModuleName, choice_traits
from shader_assets.steps import pipelines
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import ModuleLayout, modules_of

_WGSL = TRANSLATIONS["wgsl"]
_Group = tuple[PipelineMembers, list[str]]
"""A pipeline, with the name of each of its shaders, as in `fx.slang:run`."""


def add_steps(plan: SetPlan) -> None:
    """Adds the step for the set's `_webgpu.json`.

    Like host code it does not need the translating steps, so a shader that WGSL cannot express costs only its
    own pipelines.
    """
    if plan.assets(_WGSL):
        add_slots_step(plan)
        plan.add_for_set(WEBGPU, WriteLayouts(plan.pipelines, plan.namesakes), plan.assets(PIPELINE, SLOTS))


class WriteLayouts(Recipe, frozen=True):
    """The recipe that writes the layouts of a set's listed pipelines, namesakes and compute shaders."""

    listed: tuple[PipelineMembers, ...]
    namesakes: tuple[PipelineMembers, ...]

    async def make(self, work: Work) -> RecipeResult:
        """Returns the JSON file. Raises ShaderError if WebGPU could not create a listed pipeline."""
        load = cache(lambda digest: msgpack.decode(work.load(digest), type=StageInterface))
        translated = modules_of(work.inputs_of(SLOTS), tuple[ModuleName, SlotMap, str])
        modules = [ModuleLayout(name, interface) for name, _, interface in translated if interface]
        shaders = grouped(modules, lambda module: module.name.shader)
        stages = {name: load(variants[0].host_interface).stage for name, variants in shaders.items()}
        found: dict[str, object] = {}
        linked = pipelines.linked_pipelines(work)
        lacking = {p.plain_name for p in linked if any(name.shader not in shaders for name in p.modules)}
        for pipeline, names in self._groups(modules, stages):
            if pipeline.name not in lacking:
                found |= _entries(work, pipeline, {name: shaders[name] for name in names}, load)
        document = {"format": "shader-assets.webgpu", "version": 1, "pipelines": dict(sorted(found.items()))}
        return RecipeResult(outputs=work.outputs(None, work.store(documents.indented(document))))

    def _groups(self, modules: Sequence[ModuleLayout], stages: Mapping[str, str]) -> Iterator[_Group]:
        """Yields each listed pipeline, each compute shader, and each pair of namesakes.

        `stages` has the stage of each shader. A pair goes by the name that its files share, unless that would
        be ambiguous.
        """
        by_source = grouped(modules, lambda module: module.name.source)

        def members(pipeline: PipelineMembers) -> list[str]:
            """Returns the names of a pipeline's shaders."""
            own = [module for path in dict(pipeline.members) for module in by_source.get(path, ())]
            return list(pipelines.variants_by_stage(pipeline, own))

        listed = [(pipeline, members(pipeline)) for pipeline in self.listed]
        yield from listed
        yield from ((PipelineMembers(name, (), True), [name]) for name in stages if stages[name] == "compute")
        known = {name for _, names in listed for name in names}
        pairs = []
        for pipeline in self.namesakes:
            own = grouped(members(pipeline), stages.__getitem__)
            candidates = product(own.get("vertex", ()), own.get("fragment", ()))
            pairs += [(pipeline, pair) for pair in candidates if not known.issuperset(pair)]
        taken = {pipeline.name for pipeline in self.listed} | set(stages)
        for stem, group in grouped(pairs, lambda pair: pair[0].name).items():
            for pipeline, pair in group:
                name = stem if len(group) == 1 and stem not in taken else "+".join(pair)
                yield PipelineMembers(name, (), True, pipeline.common_values), list(pair)


def _entries(
    work: Work,
    pipeline: PipelineMembers,
    shaders: dict[str, list[ModuleLayout]],
    load: Callable[[str], StageInterface],
) -> Iterator[tuple[str, object]]:
    """Yields the name and the JSON of a pipeline, for each combination of variants whose interfaces differ.

    `shaders` has the variants of each stage, with the digests of their interfaces, which `load` reads. Stages
    that only share a name are left out if they do not fit each other.
    """
    alike = grouped(chain(*shaders.values()), lambda module: (module.name.shader, module.host_interface))
    found = pipelines.variant_combinations(pipeline, shaders, str, must_fit=False)
    required = {} if pipeline.is_guess else dict(found)
    for choice, members in pipelines.with_stand_ins(pipeline, shaders, str, found):
        name, stages = (
            ".".join([pipeline.name, *choice_traits(choice)]),
            [load(m.host_interface) for m in members],
        )
        if choice not in required and not set(stages[0].varyings).issuperset(stages[-1].varyings):
            continue
        files: dict[str, list[str]] = {}
        for stage, member in zip(stages, members, strict=True):
            variants = pipelines.fitting_variants(choice, [alike[member.name.shader, member.host_interface]])
            files[stage.stage] = [
                f"{work.step.set}/{variant.path}{_WGSL.suffixes[0]}" for variant in variants
            ]
        try:
            yield name, {"files": files, **descriptors.pipeline(stages)}
        except ShaderError as error:
            text = f"pipeline {name} cannot be created in WebGPU: {error.diagnostics[0].text}"
            if choice in required:
                raise ShaderError(text, members[-1].name.source, 1) from None
            work.diagnostics.append(Diagnostic(text, members[-1].name.source, 1, level="note"))
