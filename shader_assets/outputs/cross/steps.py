"""Plans and runs the steps that translate each module to another language, and the one for a set's slot maps.

Shaders that pipelines or their names join share their slots, so a shader's step also needs the edited
modules of those others, its peers.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import TypeVar

from msgspec import Struct, structs

from shader_assets.base.grouping import grouped
from shader_assets.engine.kind import Kind
from shader_assets.engine.step import FinishedJob, Recipe, RecipeResult, Record, Refuse, Work
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.kinds import EDITED, SLOTS, TRANSLATIONS
from shader_assets.outputs.cross import find_spirv_cross, jobs
from shader_assets.outputs.cross.glsl import linking
from shader_assets.outputs.cross.jobs import Dialect, Translatable, Translate
from shader_assets.outputs.cross.varyings.pipelines import StagePairs
from shader_assets.project.cross_options import CrossOptions, GlslOptions, for_opengl
from shader_assets.project.model import PipelineMembers, Shader
from shader_assets.project.module_name import ModuleName
from shader_assets.spirv.target import TARGETS
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import EditedBinary, EditedModule, TranslatedModule, modules_of

T = TypeVar("T")


class SlotGroup(Struct, frozen=True):
    """A shader with the others that share its slots in one language."""

    shaders: list[Shader]
    """The shader itself, and then its peers."""
    pipelines: tuple[PipelineMembers, ...]
    """The listed and guessed pipelines that join them."""


def add_steps(plan: SetPlan, kind: Kind) -> None:
    """Adds a step for each shader of the set that is to be translated to the language `kind`."""
    spirv_cross = find_spirv_cross.identity(plan.recorder)
    for group in slot_groups(plan, kind):
        dialects = tuple(dialect(plan, shader, kind) for shader in group.shaders)
        recipe = TranslateShader(dialects, group.pipelines, spirv_cross)
        needs = [plan.asset(EDITED, shader) for shader in group.shaders]
        plan.add(kind, group.shaders[0], _refusal(group.shaders[0], dialects[0]) or recipe, needs)


def _refusal(shader: Shader, dialect: Dialect) -> Refuse | None:
    """Returns a recipe that fails if `one_module` leaves open which entry point to translate, or None."""
    if len(shader.joined) < 2 or dialect.options.entry or dialect.options.stage:
        return None
    language = dialect.language
    text = (
        f"a translation has one entry point, and `one_module` gives this module {len(shader.joined)}; a "
        f'rule can set `one_module = false`, `cross.{language}.entry` or `skip = ["{language}"]`'
    )
    return Refuse(Diagnostic(text))


def add_slots_step(plan: SetPlan) -> None:
    """Adds the step that gathers the slot maps of all the set's translations, unless the plan has it."""
    if plan.assets(SLOTS):
        return
    position = {shader.path: index for index, shader in enumerate(plan.shaders)}
    groups = [
        (tuple((position[s.path], dialect(plan, s, kind)) for s in group.shaders), group.pipelines)
        for kind in plan.formats
        if kind.name in TRANSLATIONS
        for group in slot_groups(plan, kind)
        if group.shaders[0].path == min(shader.path for shader in group.shaders)
    ]
    recipe = GatherSlots(tuple(groups), find_spirv_cross.identity(plan.recorder))
    plan.add_for_set(SLOTS, recipe, plan.assets(EDITED))


def slot_groups(plan: SetPlan, kind: Kind) -> Iterator[SlotGroup]:
    """Yields a group for each shader that gets the language `kind`.

    Shaders share slots if pipelines join them, directly or through a common stage. So do namesakes.
    """
    pipelines = (*plan.pipelines, *plan.namesakes)
    joined = {shader.path: {shader.path} for shader in plan.shaders}
    for pipeline in pipelines:
        members = {peer for path, _ in pipeline.members for peer in joined[path]}
        joined |= dict.fromkeys(members, members)
    joining = grouped(pipelines, lambda pipeline: min(joined[pipeline.members[0][0]]))
    shaders = {shader.path: shader for shader in plan.shaders_for(kind)}
    for path, shader in shaders.items():
        peers = (shaders[peer] for peer in sorted(joined[path] - {path}) if peer in shaders)
        yield SlotGroup([shader, *peers], tuple(joining.get(min(joined[path]), ())))


def dialect(plan: SetPlan, shader: Shader, kind: Kind) -> Dialect:
    """Returns the language `kind` with the options that `shader` has for it on the plan's target.

    `embed` is cleared, since it does not change the text.
    """
    options = structs.replace((shader.settings.cross or CrossOptions()).of(kind.name), embed=False)
    if TARGETS[plan.target].language == kind.name and isinstance(options, GlslOptions):
        options = for_opengl(options)
    from_opengl = shader.source_target is not None and not TARGETS[shader.source_target].obeys_vulkan
    return Dialect(kind.name, options, from_opengl)


def translatable(edited: EditedBinary, dialect: Dialect, spirv_cross: str) -> Translatable:
    """Returns the input of the jobs that translate an edited module.

    For a module that was itself translated to OpenGL's SPIR-V, that is the Vulkan module that it came from.
    `spirv_cross` is the hash of SPIRV-Cross's library.
    """
    spirv, layout = edited.for_vulkan or (edited.spirv, edited.layout)
    return Translatable(spirv, layout, dialect, spirv_cross)


def with_advice(done: Sequence[FinishedJob[T]], format_name: str, target: str) -> list[FinishedJob[T]]:
    """Returns the results of jobs, with advice after each error on how to build without that format."""
    if format_name == TARGETS[target].language:
        advice = TARGETS[target].how_to_leave_out
    else:
        setting = f'`skip = ["{format_name}"]`'
        advice = f"to build {target} without its {format_name}, set {setting} in a rule that matches it"

    def advise(diagnostic: Diagnostic) -> Diagnostic:
        """Returns an error with the advice after its text, and any other message unchanged."""
        is_error = diagnostic.level == "error"
        return structs.replace(diagnostic, text=f"{diagnostic.text}; {advice}") if is_error else diagnostic

    return [structs.replace(job, diagnostics=tuple(map(advise, job.diagnostics))) for job in done]


async def _translation_jobs(
    work: Work,
    group: Sequence[tuple[Record, Dialect]],
    pipelines: Sequence[PipelineMembers],
    spirv_cross: str,
) -> tuple[dict[ModuleName, Translate], StagePairs]:
    """Returns the job that translates each module of the shaders in `group`, and which follow each other.

    `group` has the record of each shader's edit step, with its language and options. Each job gets the slots
    that the group shares, and the varyings of the stages that its module meets in `pipelines`.
    """
    members = {
        module.name: translatable(module.binary, dialect, spirv_cross)
        for record, dialect in group
        for module in modules_of([record], EditedModule)
    }
    found = await jobs.find_requests(work, list(members.values()))
    interfaces = {name: found[key].interface if key in found else None for name, key in members.items()}
    pairs = StagePairs(interfaces, pipelines)
    slots, links = jobs.slots_for(found), pairs.links()
    return {name: Translate(key, slots.get(key), links.get(name)) for name, key in members.items()}, pairs


class TranslateShader(Recipe, frozen=True):
    """The recipe that translates each module of one shader to one language, and writes its text and slot map.

    It needs the shader's edit step, then its peers'. If one module fails, the others are still written.
    """

    dialects: tuple[Dialect, ...]
    """The language and options of each shader whose edit step it needs, in that order."""
    pipelines: tuple[PipelineMembers, ...]
    spirv_cross: str
    """The hash of SPIRV-Cross's library, or empty if there is none."""

    async def make(self, work: Work) -> RecipeResult:
        """Translates the shader's modules.

        The step's value has a `TranslatedModule` for each that succeeded.
        """
        step, language = work.step, self.dialects[0].language
        if self.dialects[0].needs_spirv_cross:
            jobs.require(self.spirv_cross)
        records = list(zip(work.inputs, self.dialects, strict=True))
        group, pairs = await _translation_jobs(work, records, self.pipelines, self.spirv_cross)
        own = {name: job for name, job in group.items() if name.source == step.subject}
        translated = await linking.translate_and_link(work, own, group, pairs)
        done = with_advice(translated, language, step.partition)
        value, outputs = [], []
        with contextlib.suppress(ShaderError):  # The step fails once the other modules are published.
            work.report(done, [name.traits for name in own])
        for name, job in zip(own, done, strict=True):
            if result := job.value:
                value.append(TranslatedModule(name, language, result.text))
                outputs += work.outputs(name.path, result.text, work.store(result.slots.encode()))
        return RecipeResult(
            value, outputs, times=[job.seconds for job in done], failed=len(value) < len(done)
        )


class GatherSlots(Recipe, frozen=True):
    """The recipe that gathers the slot maps of a set's translations, for host code and WebGPU's layouts.

    It needs the set's edit steps. Its value seldom changes with a function body, and so stops such an edit
    from reaching the host code.

    It asks for the same jobs as the translating steps, and does not need those steps: a shader that one
    language cannot express must not cost the set its host code.
    """

    groups: tuple[tuple[tuple[tuple[int, Dialect], ...], tuple[PipelineMembers, ...]], ...]
    """Each group of shaders that share slots in one language: their indexes among its needs with their
    options, and the pipelines that join them."""
    spirv_cross: str

    async def make(self, work: Work) -> RecipeResult:
        """Returns a result whose value has (module name, slot map, interface) for each translation made."""
        members: list[tuple[ModuleName, Translate]] = []
        for group, pipelines in self.groups:
            if group[0][1].needs_spirv_cross and not self.spirv_cross:
                continue
            with contextlib.suppress(ShaderError):  # The translating steps report it.
                records = [(work.inputs[index], dialect) for index, dialect in group]
                members += (await _translation_jobs(work, records, pipelines, self.spirv_cross))[0].items()
        done = await work.attempt([job for _, job in members])
        pairs = zip(members, done, strict=True)
        value = [(name, job.value.slots, job.value.interface) for (name, _), job in pairs if job.value]
        return RecipeResult(value, provisional=len(value) < len(done))
