"""Finds the steps that the globs of `--select` ask for."""

from collections.abc import Container, Iterator, Mapping, Sequence

from msgspec import structs

from shader_assets.base.grouping import grouped
from shader_assets.engine.step import Step
from shader_assets.kinds import TRANSLATIONS
from shader_assets.planning import plan
from shader_assets.project.globs import Glob, GlobIndex
from shader_assets.project.model import Project, Shader
from shader_assets.project.module_name import ModuleName
from shader_assets.project.namesakes import by_name
from shader_assets.project.variants import full_name
from shader_assets.spirv.target import TARGETS
from shader_assets.tracking.recorder import Recorder

_Place = tuple[str, str, str]
"""A set's name, a shader's path and a target."""


def select(project: Project, recorder: Recorder, steps: list[Step], globs: Sequence[Glob]) -> list[Step]:
    """Returns the steps of the shaders or modules that the globs match, with all that they need.

    A set's own step is included if all that it needs is selected whole, and budgets cover what is selected.
    """
    shaders = {(own.name, shader.path): shader for own in project.sets for shader in own.shaders}
    matched, for_modules = _match_shaders(project, globs)
    # Variants share their slot numbers, so a translation needs them all.
    translated = {step.set for step in steps if step.kind.name in TRANSLATIONS}
    chosen: dict[tuple[str, str], Shader] = {}
    asked, targets = set[_Place](), project.targets
    for key, shader in shaders.items():
        if key in matched:
            chosen[key] = shader
            asked.update((*key, target) for target in targets)
        elif for_modules and (found := _matching_modules(key[0], shader, for_modules)):
            chosen[key] = shader if key[0] in translated else _narrowed(shader, found)
            asked.update((*key, target) for target in found)
    asked |= (peers := _peers(steps, asked))
    chosen |= {peer[:2]: shaders[peer[:2]] for peer in peers}
    if any(shader.only for shader in chosen.values()):
        steps = _replanned(chosen, project, recorder, steps)
    wanted: set[str] = set()
    whole: set[str] = set()
    for step in steps:
        if _place(step) in asked if step.scope == "shader" else _has_all_needs(step, whole):
            wanted.add(step.id)
            whole.update([] if step.is_partial else [step.id])
    return plan.with_budgets(steps, plan.with_needs(steps, wanted))


def needed_exactly(globs: Sequence[Glob], project: Project) -> set[str]:
    """Returns the paths of the shaders whose true entry points a build of what the globs match depends on.

    They are those that it may select, the stages that may be translated or measured with them, those whose
    entry points a pipeline names, and those whose entry points decide their targets or may put their files
    where another's are. The others need no preprocessor.
    """
    matched, for_modules = _match_shaders(project, globs)
    needed: set[str] = set()
    for shader_set in project.sets:
        name, shaders = shader_set.name, shader_set.shaders
        paths = {
            path
            for path, own in ((shader.path, shader.name) for shader in shaders)
            if (name, path) in matched
            or (for_modules and any(any(for_modules.reaching(f"{at}.")) for at in (own, f"{name}/{own}")))
        }
        if paths and (
            TRANSLATIONS.keys() & shader_set.emit
            or any(TARGETS[target].language for target in shader_set.targets)
            or any(shader.settings.gpus for shader in shaders)
        ):
            paths.update(path for pipeline in shader_set.pipelines for path, _ in pipeline.members)
            groups = [{shader.path for shader in group} for _, group in by_name(shaders)]
            paths.update(*[group for group in groups if group & paths])
        needed |= paths
        needed.update(path for pipeline in shader_set.pipelines for path, entry in pipeline.members if entry)
        needed.update(
            path for pipeline in shader_set.pipelines for path, entries in pipeline.joined if entries
        )
        path_of = {shader.name: shader.path for shader in shaders}
        needed.update(map(path_of.__getitem__, _may_clash(list(path_of))))
        needed.update(
            shader.path
            for shader in shaders
            if shader.settings.copy_to or shader.settings.header_to or shader.settings.entry_variants
        )
    return needed


def _may_clash(paths: Sequence[str]) -> Iterator[str]:
    """Yields the paths whose modules may get one name, as `a.slang.comp` and `comp` in `a.slang` would."""
    by_folded = grouped(paths, str.lower)
    for path in paths:
        stem = path.lower()
        while stem := stem.rpartition(".")[0]:
            yield from (path, *by_folded[stem]) if stem in by_folded else ()


def _place(step: Step) -> _Place:
    """Returns the set, the shader and the target that a step is for."""
    return step.set, step.subject, step.partition


def _peers(steps: Sequence[Step], asked: Container[_Place]) -> set[_Place]:
    """Returns the place of each shader that is translated together with one of those `asked` for.

    An edit can move their slots and varyings too, so their old texts would not fit its new one.
    """
    own = (step for step in steps if step.kind.name in TRANSLATIONS and _place(step) in asked)
    needed = {need for step in own for need in step.need_ids}
    return {_place(step) for step in steps if step.id in needed}


def _match_shaders(
    project: Project, globs: Sequence[Glob]
) -> tuple[set[tuple[str, str]], GlobIndex[None] | None]:
    """Returns the set and path of each shader that the globs match, and any globs that match no shader.

    Only those are tried on modules, since a shader's name may be that of another's module too.
    """
    index = GlobIndex((glob, None) for glob in globs)
    matched = {
        (own.name, shader.path): found
        for own in project.sets
        for shader in own.shaders
        if (found := [glob for at in {shader.path, shader.name} for glob in _matching(index, own.name, at)])
    }
    others = set(globs).difference(*matched.values())
    return set(matched), GlobIndex((glob, None) for glob in others) if others else None


def _matching(globs: GlobIndex[None], set_name: str, path: str) -> list[Glob]:
    """Returns the globs that match a shader's or a module's path, by itself or as `set/path`."""
    return [glob for glob, _ in globs.matching(path) + globs.matching(f"{set_name}/{path}")]


def _has_all_needs(step: Step, ids: set[str]) -> bool:
    """Returns whether a step needs other steps, and all their ids are in `ids`."""
    return bool(step.needs) and ids.issuperset(step.need_ids)


def _matching_modules(set_name: str, shader: Shader, globs: GlobIndex[None]) -> dict[str, set[str]]:
    """Returns the paths of a shader's modules that the globs match, for each target that has any."""
    found: dict[str, set[str]] = {}
    for target in shader.targets:
        for name in shader.modules(target):
            if any(_matching(globs, set_name, text) for text in _spellings(name, TARGETS[target].suffix)):
                found.setdefault(target, set()).add(name.path)
    return found


def _narrowed(shader: Shader, matching: Mapping[str, Container[str]]) -> Shader:
    """Returns the shader with only the modules whose paths are `matching`, which goes by target."""
    modules = [(name.path, paths) for target, paths in matching.items() for name in shader.modules(target)]
    only = [path for path, paths in modules if path in paths]
    return shader if len(only) == len(modules) else structs.replace(shader, only=tuple(dict.fromkeys(only)))


def _spellings(name: ModuleName, suffix: str) -> set[str]:
    """Returns the names by which a glob may match a module.

    They are its path, and that path with the variant's name written out in full, each with and without
    `suffix`, such as `.spv`.
    """
    full = name if name.named else structs.replace(name, variant=full_name(name.axes))
    return {name.path, name.path + suffix, full.path, full.path + suffix}


def _replanned(
    chosen: dict[tuple[str, str], Shader], project: Project, recorder: Recorder, steps: Sequence[Step]
) -> list[Step]:
    """Returns `steps` as they are when planned with the `chosen` shaders, which may have only some modules.

    `chosen` is by set name and path.
    """
    sets = []
    for shader_set in project.sets:
        shaders = tuple(chosen.get((shader_set.name, shader.path), shader) for shader in shader_set.shaders)
        sets.append(structs.replace(shader_set, shaders=shaders))
    again = {step.id: step for step in plan.steps(structs.replace(project, sets=tuple(sets)), recorder)}
    # A path that two modules share is refused, whichever of them is selected.
    return [structs.replace(again[step.id], refused=step.refused) for step in steps if step.id in again]
