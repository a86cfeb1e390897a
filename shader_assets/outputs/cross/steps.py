"""Each module as text in another language, and a set's slot maps for its host code.

Shaders that pipelines join share their slots, so a shader's step also needs those of its peers.
"""

import contextlib
from collections.abc import Sequence
from typing import TypeVar

from msgspec import structs

from shader_assets.engine.step import Done, Product, Recipe, Record, Work
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.kinds import EDITED, SLOTS, TRANSLATIONS, Kind
from shader_assets.outputs.cross import find_spirv_cross, jobs
from shader_assets.outputs.cross.jobs import Dialect, Translatable, Translate
from shader_assets.outputs.cross.neighbours import Members, pipeline_links
from shader_assets.project.cross_options import CrossOptions, GlslOptions, for_opengl
from shader_assets.project.model import Shader
from shader_assets.spirv.target import TARGETS
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import EditedBinary, EditedModule, TranslatedModule, modules_of

T = TypeVar("T")


def add_steps(plan: SetPlan, kind: Kind) -> None:
    spirv_cross = find_spirv_cross.identity(plan.recorder)
    for group in slot_groups(plan, kind):
        dialects = tuple(dialect(plan, each, kind) for each in group)
        recipe = TranslateShader(dialects, _pipelines(plan, group), spirv_cross)
        plan.add(kind, group[0], recipe, [plan.asset(EDITED, each) for each in group])


def add_slots_step(plan: SetPlan) -> None:
    position = {shader.path: index for index, shader in enumerate(plan.shaders)}
    groups = [
        tuple((position[each.path], dialect(plan, each, kind)) for each in group)
        for kind in plan.formats
        if kind.name in TRANSLATIONS
        for group in slot_groups(plan, kind)
        if group[0].path == min(each.path for each in group)
    ]
    recipe = GatherSlots(
        tuple(groups), _pipelines(plan, plan.shaders), find_spirv_cross.identity(plan.recorder)
    )
    plan.add_for_set(SLOTS, recipe, plan.assets(EDITED))


def _pipelines(plan: SetPlan, shaders: Sequence[Shader]) -> tuple[Members, ...]:
    paths = {shader.path for shader in shaders}
    return tuple(each.members for each in plan.pipelines if any(path in paths for path, _ in each.members))


def slot_groups(plan: SetPlan, kind: Kind) -> list[list[Shader]]:
    """For each shader that gets the language: that shader, then those that it shares slots with."""
    joined = {shader.path: {shader.path} for shader in plan.shaders}
    for pipeline in plan.pipelines:
        members = {each for path, _ in pipeline.members for each in joined[path]}
        joined |= dict.fromkeys(members, members)
    shaders = {shader.path: shader for shader in plan.shaders_for(kind)}
    return [
        [shader, *(shaders[peer] for peer in sorted(joined[path] - {path}) if peer in shaders)]
        for path, shader in shaders.items()
    ]


def dialect(plan: SetPlan, shader: Shader, kind: Kind) -> Dialect:
    options = structs.replace((shader.settings.cross or CrossOptions()).of(kind.name), embed=False)
    if plan.target == "opengl4.5" and isinstance(options, GlslOptions):
        options = for_opengl(options)
    return Dialect(kind.name, options, from_opengl=shader.source_target == "opengl4.5")


def translatable(edited: EditedBinary, dialect: Dialect, spirv_cross: str) -> Translatable:
    spirv, layout = edited.for_vulkan or (edited.spirv, edited.layout)
    return Translatable(spirv, layout, dialect, spirv_cross)


def with_advice(done: Sequence[Done[T]], format_name: str, target: str) -> list[Done[T]]:
    """Adds to each error how to build without that output."""
    if format_name == TARGETS[target].language:
        advice = TARGETS[target].how_to_leave_out
    else:
        setting = f'`skip = ["{format_name}"]`'
        advice = f"to build {target} without its {format_name}, set {setting} in a rule that matches it"

    def advise(diagnostic: Diagnostic) -> Diagnostic:
        is_error = diagnostic.level == "error"
        return structs.replace(diagnostic, text=f"{diagnostic.text}; {advice}") if is_error else diagnostic

    return [structs.replace(each, diagnostics=tuple(map(advise, each.diagnostics))) for each in done]


async def _jobs(
    work: Work, group: Sequence[tuple[Record, Dialect]], pipelines: Sequence[Members], spirv_cross: str
) -> list[tuple[EditedModule, Translate]]:
    """Each module of the edited steps in `group`, with the job that translates it to fit the others."""
    members = [
        (module, translatable(module.binary, each, spirv_cross))
        for record, each in group
        for module in modules_of([record], EditedModule)
    ]
    needs = await jobs.find_needs(work, [each for _, each in members])
    interfaces = {module.name: needs[each].interface if each in needs else None for module, each in members}
    slots, links = jobs.slots_for(needs), pipeline_links(interfaces, pipelines)
    return [(module, Translate(each, slots.get(each), links.get(module.name))) for module, each in members]


class TranslateShader(Recipe, frozen=True):
    """Needs the shader's edited step, then its peers'."""

    dialects: tuple[Dialect, ...]
    """One for each step that it needs."""
    pipelines: tuple[Members, ...]
    spirv_cross: str

    async def make(self, work: Work) -> Product:
        jobs.require(self.spirv_cross)
        step, language = work.step, self.dialects[0].language
        records = list(zip(work.inputs, self.dialects, strict=True))
        group = await _jobs(work, records, self.pipelines, self.spirv_cross)
        own = {module.name: job for module, job in group if module.name.source == step.subject}
        done = with_advice(await work.attempt(list(own.values())), language, step.partition)
        value, outputs = [], []
        with contextlib.suppress(ShaderError):  # The step fails once the other modules are published.
            work.report(done, [name.label for name in own])
        for name, each in zip(own, done, strict=True):
            if result := each.value:
                value.append(TranslatedModule(name, language, result.text))
                outputs += work.outputs(name.path, result.text, work.store(result.slots.encode()))
        return Product(value, outputs, times=[each.seconds for each in done], failed=len(value) < len(done))


class GatherSlots(Recipe, frozen=True):
    """Needs the edited steps. Its value lists (module, map), and stops a body edit before the host code.

    It asks for the same jobs as the translating steps, and does not need those steps: a shader that one
    language cannot express must not cost the set its host code.
    """

    groups: tuple[tuple[tuple[int, Dialect], ...], ...]
    """The shaders that share slots in one language, as indexes into its needs."""
    pipelines: tuple[Members, ...]
    spirv_cross: str

    async def make(self, work: Work) -> Product:
        members = []
        for group in self.groups if self.spirv_cross else ():
            with contextlib.suppress(ShaderError):  # The translating steps report it.
                members += await _jobs(
                    work, [(work.inputs[at], each) for at, each in group], self.pipelines, self.spirv_cross
                )
        done = await work.attempt([job for _, job in members])
        pairs = zip(members, done, strict=True)
        value = [(module.name, each.value.slots) for (module, _), each in pairs if each.value]
        return Product(value, provisional=len(value) < len(done))
