"""Compares what two plans generate beside their modules: host code, copies and translations."""

import os
from collections.abc import Iterator, Sequence, Set

from msgspec import structs

from shader_assets.base.paths import relative
from shader_assets.builder import Plan
from shader_assets.engine.step import Step
from shader_assets.errors import printable
from shader_assets.kinds import (
    CPP,
    CPP_LAYOUT,
    CPP_PACK,
    CPP_RELOAD,
    RUST,
    RUST_PACK,
    TRANSLATIONS,
)
from shader_assets.outputs.cpp.header_steps import WriteHeaders
from shader_assets.project.cross_options import CrossOptions
from shader_assets.project.model import CONFIG, Project, Settings
from shader_assets.since.model import LayoutChange, Place, Problem
from shader_assets.since.side import Side, shader_of

_HOST_CODE_SETTINGS = {
    CPP.name: {"cpp_namespace": "cpp_namespace"},
    CPP_LAYOUT.name: {"cpp_namespace": "cpp_namespace", "cpp_types": "host_types"},
    CPP_RELOAD.name: {"cpp_namespace": "cpp_namespace"},
    CPP_PACK.name: {"cpp_namespace": "cpp_namespace"},
    RUST_PACK.name: {"rust_types": "host_types"},
    RUST.name: {"rust_types": "host_types"},
}
"""For each format, the fields of a `ShaderSet` that change its names or types, with the settings' names."""


def breaks(now: Plan, then: Plan, new: Side, old: Side) -> Iterator[LayoutChange]:
    """Yields a breaking change for each generated file that has gone, and each setting that alters names.

    Only the shaders and sets that both sides have built are looked at. A shader that has lost a module is
    left out, since that is a break by itself.
    """
    kept = {module.place.shader for module in new.modules.values()}
    kept &= {module.place.shader for module in old.modules.values()}
    kept -= {module.place.shader for path, module in old.modules.items() if path not in new.modules}
    sets = {(place.target, place.set) for place in kept}
    yield from _lost_files(now, then, kept, sets)
    yield from _renamed_arrays(now, then, kept)
    yield from _changed_host_code(now.project, then.project, sets)


def _lost_files(
    now: Plan, then: Plan, shaders: Set[Place], sets: Set[tuple[str, str]]
) -> Iterator[LayoutChange]:
    """Yields a change for each step of these shaders and (target, set) pairs that no longer writes a file."""
    written = {path for step in now.steps for path in _files(now, step)}
    for step in (step for step in then.steps if step.kind.format or step.kind.among_user_files):
        place = shader_of(step)
        is_compared = place in shaders if step.scope == "shader" else (place.target, place.set) in sets
        if is_compared and (lost := [path for path in _files(then, step) if path not in written]):
            details = tuple(f"{printable(path)} is no longer written" for path in lost)
            yield LayoutChange(Place(place.target, place.set, CONFIG), "breaking", details)


def _files(planned: Plan, step: Step) -> Sequence[str]:
    """Returns the paths of a step's files: from the project for copies, and else from the output folder."""
    if not step.kind.among_user_files:
        return step.files
    root, out = (
        planned.files.recorder.real_path(str(path)) for path in (planned.project.root, planned.project.out)
    )
    return [relative(os.path.normpath(os.path.join(out, path)), root) for path in step.files]


def _renamed_arrays(now: Plan, then: Plan, shaders: Set[Place]) -> Iterator[LayoutChange]:
    """Yields a change for each of these shaders whose headers no longer have an array that they had."""
    recipes = {step.id: step.recipe for step in now.steps}
    for step in (step for step in then.steps if shader_of(step) in shaders):
        if isinstance(old := step.recipe, WriteHeaders) and isinstance(
            new := recipes.get(step.id), WriteHeaders
        ):
            names = dict(new.header_variable)
            changed = ((name, names.get(module, name)) for module, name in old.header_variable)
            details = tuple(dict.fromkeys(f"the array {a} is now {b}" for a, b in changed if a != b))
            if old.header_style != new.header_style:
                details += (f"the headers now have the form of {new.header_style}",)
            if details:
                yield LayoutChange(Place(step.partition, step.set, CONFIG), "breaking", details)


def _changed_host_code(now: Project, then: Project, sets: Set[tuple[str, str]]) -> Iterator[LayoutChange]:
    """Yields a change for each of these (target, set) pairs whose host code gets other names or types."""
    new_sets = {shader_set.name: shader_set for shader_set in now.sets}
    for before in then.sets:
        after = new_sets.get(before.name, before)
        settings = (pair for name in before.emit for pair in _HOST_CODE_SETTINGS.get(name, {}).items())
        changed = (name for field, name in settings if getattr(before, field) != getattr(after, field))
        if details := tuple(f"{name} changed" for name in dict.fromkeys(changed)):
            for target in (target for target in before.targets if (target, before.name) in sets):
                yield LayoutChange(Place(target, before.name, CONFIG), "breaking", details)


def not_judged(now: Plan, then: Plan, new: Side) -> Iterator[Problem]:
    """Yields a problem for each shader that has new settings for a translation which it had."""
    before, after = settings_by_shader(then.project), settings_by_shader(now.project)
    earlier = {step.id for step in then.steps}
    for step in (outcome.step for outcome in new.result.outcomes):
        if step.id in earlier and step.scope == "shader":
            shader = step.set, step.shader_name
            if name := _changed_setting(step.kind.name, before[shader], after[shader]):
                text = f"`{name}` changed, and what that means for the host cannot be told"
                yield Problem(shader_of(step), text)


def _changed_setting(kind: str, old: Settings, new: Settings) -> str | None:
    """Returns the name of a changed setting that affects a shader's output of this kind alone, if any."""
    if kind in TRANSLATIONS:
        before, after = ((settings.cross or CrossOptions()).of(kind) for settings in (old, new))
        # To start embedding the text takes nothing from the host.
        return None if before in (after, structs.replace(after, embed=False)) else f"cross.{kind}"
    return None


def settings_by_shader(project: Project) -> dict[tuple[str, str], Settings]:
    """Returns the settings of each shader of a project, by its set's name and its own."""
    return {(each.name, shader.name): shader.settings for each in project.sets for shader in each.shaders}
