"""Plans and runs the steps that translate each module to another language, and the one for a set's slot maps.

Shaders that pipelines join share their slots, so a shader's step also needs the edited modules of those
others, its peers.
"""

import contextlib
from collections.abc import Sequence
from typing import TypeVar

from msgspec import structs

from shader_assets.engine.kind import Kind
from shader_assets.engine.step import FinishedJob, Recipe, RecipeResult, Record, Work
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.kinds import EDITED, SLOTS, TRANSLATIONS
from shader_assets.outputs.cross import find_spirv_cross, jobs
from shader_assets.outputs.cross.jobs import Dialect, Translatable, Translate
from shader_assets.outputs.cross.varyings.pipelines import Members, pipeline_links
from shader_assets.project.cross_options import CrossOptions, GlslOptions, for_opengl
from shader_assets.project.model import Shader
from shader_assets.spirv.target import TARGETS
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import EditedBinary, EditedModule, TranslatedModule, modules_of

T = TypeVar("T")


def add_steps(plan: SetPlan, kind: Kind) -> None:
    """Adds a step for each shader of the set that is to be translated to the language `kind`."""
    spirv_cross = find_spirv_cross.identity(plan.recorder)
    for group in slot_groups(plan, kind):
        dialects = tuple(dialect(plan, shader, kind) for shader in group)
        recipe = TranslateShader(dialects, _pipelines(plan, group), spirv_cross)
        plan.add(kind, group[0], recipe, [plan.asset(EDITED, shader) for shader in group])


def add_slots_step(plan: SetPlan) -> None:
    """Adds the step that gathers the slot maps of all the set's translations, for its host code."""
    position = {shader.path: index for index, shader in enumerate(plan.shaders)}
    groups = [
        tuple((position[shader.path], dialect(plan, shader, kind)) for shader in group)
        for kind in plan.formats
        if kind.name in TRANSLATIONS
        for group in slot_groups(plan, kind)
        if group[0].path == min(shader.path for shader in group)
    ]
    recipe = GatherSlots(
        tuple(groups), _pipelines(plan, plan.shaders), find_spirv_cross.identity(plan.recorder)
    )
    plan.add_for_set(SLOTS, recipe, plan.assets(EDITED))


def _pipelines(plan: SetPlan, shaders: Sequence[Shader]) -> tuple[Members, ...]:
    """Returns the list of members of each of the set's pipelines that has one of `shaders`."""
    paths = {shader.path for shader in shaders}
    lists = (pipeline.members for pipeline in plan.pipelines)
    return tuple(members for members in lists if any(path in paths for path, _ in members))


def slot_groups(plan: SetPlan, kind: Kind) -> list[list[Shader]]:
    """Returns a list for each shader that gets the language `kind`: itself, then those sharing its slots.

    Shaders share slots if pipelines join them, directly or through a common stage.
    """
    joined = {shader.path: {shader.path} for shader in plan.shaders}
    for pipeline in plan.pipelines:
        members = {peer for path, _ in pipeline.members for peer in joined[path]}
        joined |= dict.fromkeys(members, members)
    shaders = {shader.path: shader for shader in plan.shaders_for(kind)}
    return [
        [shader, *(shaders[peer] for peer in sorted(joined[path] - {path}) if peer in shaders)]
        for path, shader in shaders.items()
    ]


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
    work: Work, group: Sequence[tuple[Record, Dialect]], pipelines: Sequence[Members], spirv_cross: str
) -> list[tuple[EditedModule, Translate]]:
    """Returns each module of the shaders in `group`, with the job that translates it to fit the others.

    `group` has the record of each shader's edit step, with its language and options. Each job gets the slots
    that the group shares, and the varyings of the stages that its module meets in `pipelines`.
    """
    members = [
        (module, translatable(module.binary, dialect, spirv_cross))
        for record, dialect in group
        for module in modules_of([record], EditedModule)
    ]
    found = await jobs.find_requests(work, [key for _, key in members])
    interfaces = {module.name: found[key].interface if key in found else None for module, key in members}
    slots, links = jobs.slots_for(found), pipeline_links(interfaces, pipelines)
    return [(module, Translate(key, slots.get(key), links.get(module.name))) for module, key in members]


class TranslateShader(Recipe, frozen=True):
    """The recipe that translates each module of one shader to one language, and writes its text and slot map.

    It needs the shader's edit step, then its peers'. If one module fails, the others are still written.
    """

    dialects: tuple[Dialect, ...]
    """The language and options of each shader whose edit step it needs, in that order."""
    pipelines: tuple[Members, ...]
    spirv_cross: str
    """The hash of SPIRV-Cross's library, or empty if there is none."""

    async def make(self, work: Work) -> RecipeResult:
        """Translates the shader's modules.

        The step's value has a `TranslatedModule` for each that succeeded.
        """
        jobs.require(self.spirv_cross)
        step, language = work.step, self.dialects[0].language
        records = list(zip(work.inputs, self.dialects, strict=True))
        group = await _translation_jobs(work, records, self.pipelines, self.spirv_cross)
        own = {module.name: job for module, job in group if module.name.source == step.subject}
        done = with_advice(await work.attempt(list(own.values())), language, step.partition)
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
    """The recipe that gathers the slot maps of a set's translations, for its host code.

    It needs the set's edit steps. Its value seldom changes with a function body, and so stops such an edit
    from reaching the host code.

    It asks for the same jobs as the translating steps, and does not need those steps: a shader that one
    language cannot express must not cost the set its host code.
    """

    groups: tuple[tuple[tuple[int, Dialect], ...], ...]
    """Each group of shaders that share slots in one language: their indexes among its needs, and options."""
    pipelines: tuple[Members, ...]
    spirv_cross: str

    async def make(self, work: Work) -> RecipeResult:
        """Returns a result whose value has (module name, slot map) for each translation that succeeded."""
        members = []
        for group in self.groups if self.spirv_cross else ():
            with contextlib.suppress(ShaderError):  # The translating steps report it.
                records = [(work.inputs[index], dialect) for index, dialect in group]
                members += await _translation_jobs(work, records, self.pipelines, self.spirv_cross)
        done = await work.attempt([job for _, job in members])
        pairs = zip(members, done, strict=True)
        value = [(module.name, job.value.slots) for (module, _), job in pairs if job.value]
        return RecipeResult(value, provisional=len(value) < len(done))
