"""`--select`: the steps that some globs ask for."""

from collections.abc import Sequence

from msgspec import structs

from shader_assets.engine.step import Step
from shader_assets.kinds import TRANSLATIONS
from shader_assets.planning import plan
from shader_assets.project.globs import Glob
from shader_assets.project.model import Project, Shader, ShaderSet
from shader_assets.project.module_name import ModuleName
from shader_assets.project.variants import full_name
from shader_assets.tracking.recorder import Recorder


def select(project: Project, recorder: Recorder, steps: list[Step], globs: Sequence[Glob]) -> list[Step]:
    """Those of `steps` that need only what matches, with all that they need."""
    paths = [(each.name, shader.path) for each in project.sets for shader in each.shaders]
    # A shader's name may be that of another's module too.
    for_modules = [glob for glob in globs if not any(_matches([glob], *path) for path in paths)]
    # Variants share their slot numbers, so a translation needs them all.
    translated = {step.set for step in steps if step.kind.name in TRANSLATIONS}
    chosen: dict[tuple[str, str], Shader] = {}
    for each in project.sets:
        for shader in each.shaders:
            if _matches(globs, each.name, shader.path):
                chosen[each.name, shader.path] = shader
            elif for_modules and (found := _with_matching_modules(each, shader, for_modules)):
                chosen[each.name, shader.path] = shader if each.name in translated else found
    if any(shader.only for shader in chosen.values()):
        steps = _planned_with(chosen, project, recorder, steps)
    wanted: set[str] = set()
    whole: set[str] = set()
    for step in steps:
        if (step.set, step.subject) in chosen if step.scope == "shader" else _has_all(step, whole):
            wanted.add(step.id)
            whole.update([] if step.is_partial else [step.id])
    return plan.with_budgets(steps, plan.with_needs(steps, wanted))


def _matches(globs: Sequence[Glob], set_name: str, path: str) -> bool:
    return any(glob.matches(path) or glob.matches(f"{set_name}/{path}") for glob in globs)


def _has_all(step: Step, ids: set[str]) -> bool:
    return bool(step.needs) and ids.issuperset(step.need_ids)


def _with_matching_modules(shader_set: ShaderSet, shader: Shader, globs: Sequence[Glob]) -> Shader | None:
    modules = {name.path: name for target in shader.targets for name in shader.modules(target)}
    only = [
        path
        for path, name in modules.items()
        if any(_matches(globs, shader_set.name, s) for s in _spellings(name))
    ]
    if not only:
        return None
    return shader if len(only) == len(modules) else structs.replace(shader, only=tuple(only))


def _spellings(name: ModuleName) -> set[str]:
    full = name if name.named else structs.replace(name, variant=full_name(name.axes))
    return {name.path, f"{name.path}.spv", full.path, f"{full.path}.spv"}


def _planned_with(
    chosen: dict[tuple[str, str], Shader], project: Project, recorder: Recorder, steps: Sequence[Step]
) -> list[Step]:
    """`steps`, with those of shaders that have only some modules planned again."""
    sets = [
        structs.replace(each, shaders=tuple(chosen.get((each.name, s.path), s) for s in each.shaders))
        for each in project.sets
    ]
    again = {step.id: step for step in plan.steps(structs.replace(project, sets=tuple(sets)), recorder)}
    # A path that two modules share is refused, whichever of them is selected.
    return [structs.replace(again[step.id], refused=step.refused) for step in steps if step.id in again]
