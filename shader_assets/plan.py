"""The pipeline, written once: a Project to its Steps.

source -> compiled -> edited -+-> arrays, Rust, other languages        follow bytes
                              +-> manifest -> pipelines, host structs  follow layout
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from shader_assets.emit.model import SetName
from shader_assets.engine.step import Recipe, Step
from shader_assets.project.model import CONFIG, Pipeline, Project, Shader, ShaderSet, Tools
from shader_assets.spirv.target import TARGETS
from shader_assets.steps.aggregate import WriteArrays, WriteRust, WriteStructs
from shader_assets.steps.budgets import CheckBudgets
from shader_assets.steps.compile import CompileShader
from shader_assets.steps.edit import EditShader
from shader_assets.steps.manifest import WriteManifests
from shader_assets.steps.pipelines import LinkPipelines
from shader_assets.steps.refine import Treatment
from shader_assets.toolchain.unit import Unit

if TYPE_CHECKING:  # Only sets with translations pay for importing it.
    from shader_assets.steps.cross_plan import CrossPlan


def steps(project: Project) -> list[Step]:
    """Every step of every target, each after those that it needs."""
    return [
        step
        for shader_set in project.sets
        for target in shader_set.targets
        for step in _set_steps(shader_set, target, project.tools)
    ]


def with_needs(all_steps: Sequence[Step], wanted: Collection[str]) -> list[Step]:
    """The steps with the ids `wanted`, and all that they need."""
    needed = set(wanted)
    for step in reversed(all_steps):
        if step.id in needed:
            needed.update(step.need_ids)
    return [step for step in all_steps if step.id in needed]


def _set_steps(shader_set: ShaderSet, target: str, tools: Tools) -> Iterator[Step]:
    name, emit = shader_set.name, shader_set.emit
    shaders = [shader for shader in shader_set.shaders if target in shader.targets]
    built = {shader.path for shader in shaders}
    pipelines = tuple(p for p in shader_set.pipelines if all(path in built for path, _ in p.members))
    cross = _cross_plan(shader_set, target, shaders, pipelines)
    for shader in shaders:
        yield Step(
            f"{name}/{shader.path}.compiled", target, "compiled", shader.path, _compile(shader, target, tools)
        )
    for shader in shaders:
        yield from _shader_steps(shader, name, target, tools, cross)
        if "faset" in emit and "faset" not in shader.settings.skip:
            yield _faset_step(shader, name, target, tools)
    yield from cross.steps() if cross else ()

    def step(file: str, stage: str, recipe: Recipe, needs: Iterable[str]) -> Step:
        return Step(f"{name}/{file}", target, stage, CONFIG, recipe, tuple(needs))

    edited = [f"{name}/{shader.path}.spv" for shader in shaders]
    layouts = [f"{name}/{shader.path}.json" for shader in shaders]
    if pipelines:
        file = f"{name}_pipelines.json"
        members = dict.fromkeys(f"{name}/{path}.json" for p in pipelines for path, _ in p.members)
        yield step(file, "pipeline", LinkPipelines(f"{target}/{file}", pipelines), members)
        layouts.append(f"{name}/{file}")
    if budgets := {
        asset: s.settings.budgets for asset, s in zip(edited, shaders, strict=True) if s.settings.budgets
    }:
        yield step("budgets", "budget", CheckBudgets(tuple(budgets.values())), budgets)
    if cross and {"cpp-layout", "rust"} & set(emit) and (slots := cross.slots()):
        yield slots
        layouts.append(slots.asset)
    host = SetName(name, target, shader_set.cpp_namespace)
    if "cpp" in emit:
        texts = cross.embedded() if cross else []
        yield step(f"{name}_spirv.cpp", "cpp", WriteArrays(host, shader_set.cpp_files), edited + texts)
    if "cpp-layout" in emit:
        yield step(f"{name}_layout.h", "cpp-layout", WriteStructs(host), layouts)
    if "rust" in emit:
        yield step(f"{name}.rs", "rust", WriteRust(host), edited + layouts)


def _cross_plan(
    shader_set: ShaderSet, target: str, shaders: Sequence[Shader], pipelines: Sequence[Pipeline]
) -> "CrossPlan | None":
    if target.startswith("vulkan") and set(shader_set.emit) <= {"cpp", "cpp-layout", "rust", "faset"}:
        return None
    from shader_assets.steps.cross_plan import CrossPlan

    return CrossPlan(shader_set, target, shaders, pipelines)


def _shader_steps(
    shader: Shader, set_name: str, target: str, tools: Tools, cross: "CrossPlan | None"
) -> Iterator[Step]:
    stem, folder = f"{set_name}/{shader.path}", f"{target}/{set_name}"
    compiled, edited = f"{stem}.compiled", f"{stem}.spv"
    edit = partial(_edit, folder=folder, target=target, tools=tools)
    recipe, needs = cross.edited(shader, edit) if cross else (edit(shader), (compiled,))
    yield Step(edited, target, "edited", shader.path, recipe, needs)
    # The layout is read before optimisation, so it can change while the edited bytes do not.
    yield Step(f"{stem}.json", target, "manifest", shader.path, WriteManifests(folder), (edited, compiled))


def _faset_step(shader: Shader, set_name: str, target: str, tools: Tools) -> Step:
    from shader_assets.steps.faset import MANIFEST_SUFFIX, WriteFaset

    stem = f"{set_name}/{shader.path}"
    recipe = WriteFaset(f"{target}/{set_name}", _compile(shader, target, tools), bool(shader.settings.edits))
    return Step(stem + MANIFEST_SUFFIX, target, "faset", shader.path, recipe, (f"{stem}.spv",))


def _compile(shader: Shader, target: str, tools: Tools) -> CompileShader:
    settings, language, prebuilt = shader.settings, shader.language, shader.prebuilt
    unit = Unit(
        shader.path,
        None,
        # Assembly gets the SPIR-V version of what it was written for.
        settings.source_target if prebuilt and settings.source_target else TARGETS[target].source_env,
        settings.include,
        settings.defines,
        library=settings.library,
        debug=settings.debug,
        scalar_layout=settings.scalar_layout and language != "glsl",
    )
    dxc = tools.dxc if language == "hlsl" else None
    program = None if prebuilt else tools.glslang if language == "glsl" else dxc or tools.slangc
    variants = settings.variants.for_target(target, settings.targets)
    problem = shader.problem
    if not (problem or target.startswith("vulkan")):
        from shader_assets.steps.cross_plan import beyond

        problem = beyond(shader, target)
    return CompileShader(
        unit, language, shader.entries, variants, program, dxc is not None, problem, shader.conditional
    )


def _edit(shader: Shader, folder: str, target: str, tools: Tools) -> EditShader:
    settings = shader.settings
    treatment = Treatment(
        target,
        settings.edits,
        settings.optimize,
        settings.strip,
        settings.validate,
        settings.scalar_layout,
        settings.source_target if shader.prebuilt else None,
        tools.spirv_opt,
    )
    own = tuple((each.name, each.optimize) for each in settings.variants.named if each.optimize is not None)
    return EditShader(folder, treatment, own)
