"""Compares what two plans generate beside their modules: host code, copies and translations."""

from collections.abc import Iterator

from shader_assets.builder import Plan
from shader_assets.errors import printable
from shader_assets.kinds import COPY
from shader_assets.project.model import CONFIG, Project, Settings
from shader_assets.since.model import LayoutChange, Place, Problem
from shader_assets.since.side import Side, shader_of

_OF_HOST_CODE = {"cpp_namespace": "cpp_namespace", "cpp_types": "host_types", "rust_types": "host_types"}
"""The fields of a `ShaderSet` that change names or types in host code, each with the name of its setting."""
_NOT_JUDGED = ("cross", "dxil_defines")
"""The settings of a shader that change its translations or its DXIL, and not its module."""


def breaks(now: Plan, then: Plan, new: Side, old: Side) -> Iterator[LayoutChange]:
    """Yields a breaking change for each generated file that has gone, and each setting that alters names.

    Only the shaders and sets that both sides have built are looked at. A shader that has lost a module is
    left out, since that is a break by itself.
    """
    kept = {module.place.shader for module in new.modules.values()}
    kept &= {module.place.shader for module in old.modules.values()}
    kept -= {module.place.shader for path, module in old.modules.items() if path not in new.modules}
    sets = {(place.target, place.set) for place in kept}
    written = {path for step in now.steps for path in step.files}
    for step in then.steps:
        place = shader_of(step)
        is_compared = place in kept if step.scope == "shader" else (place.target, place.set) in sets
        lost = [path for path in step.files if path not in written]
        if lost and is_compared and (step.kind.format or step.kind is COPY):
            details = tuple(f"{printable(path)} is no longer written" for path in lost)
            yield LayoutChange(Place(place.target, place.set, CONFIG), "breaking", details)
    new_sets = {shader_set.name: shader_set for shader_set in now.project.sets}
    for before in then.project.sets:
        after = new_sets.get(before.name, before)
        names = (
            name for field, name in _OF_HOST_CODE.items() if getattr(before, field) != getattr(after, field)
        )
        if details := tuple(f"{name} changed" for name in dict.fromkeys(names)):
            for target in (target for target in before.targets if (target, before.name) in sets):
                yield LayoutChange(Place(target, before.name, CONFIG), "breaking", details)


def not_judged(now: Plan, then: Plan, new: Side) -> Iterator[Problem]:
    """Yields a problem for each translated shader whose settings for the translation have changed."""
    before, after = settings_by_shader(then.project), settings_by_shader(now.project)
    earlier = {step.id for step in then.steps}
    steps = (outcome.step for outcome in new.result.outcomes if outcome.step.id in earlier)
    translated = (step for step in steps if step.kind.format and step.scope == "shader")
    for place in dict.fromkeys(map(shader_of, translated)):
        old_settings, new_settings = before[place.set, place.source], after[place.set, place.source]
        for name in _NOT_JUDGED:
            if getattr(old_settings, name) != getattr(new_settings, name):
                yield Problem(place, f"`{name}` changed, and what that means for the host cannot be told")


def settings_by_shader(project: Project) -> dict[tuple[str, str], Settings]:
    """Returns the settings of each shader of a project, by its set's name and its path."""
    return {(each.name, shader.path): shader.settings for each in project.sets for shader in each.shaders}
