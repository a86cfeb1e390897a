"""Judges whether a host that was built on one build's generated code works with another build's modules.

`diff`, `--watch` and Dagster's check all call `judge`.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial

from msgspec import Struct

from shader_assets.errors import ShaderError
from shader_assets.layout.diff import Diff, compare, worst
from shader_assets.layout.link import link
from shader_assets.layout.manifest import Manifest
from shader_assets.layout.model import Pipeline
from shader_assets.layout.tables import unmet_needs

ADDED = Diff("compatible", ("was added",))
REMOVED = Diff("breaking", ("was removed",))
MEANINGS = {
    "none": "nothing changed",
    "code": "the layout is the same",
    "compatible": "existing host code is still right",
    "breaking": "host code has to change",
}

_Variants = dict[str, set[str]]
"""One stage's modules by path, each with the parts of that path after the source's, such as `FOG-1`."""
_FindVariants = Callable[[str, str, str], _Variants]
"""`_variants` for the new build, with its answers cached."""


class BuildLayouts(Struct, frozen=True):
    """The manifests and pipelines that one build has published: one side of a verdict."""

    modules: dict[str, Manifest] = {}
    """By the module's path, without `.spv`."""
    pipelines: dict[str, dict[str, Pipeline]] = {}
    """By the prefix of the paths of their set's modules, such as `forward/`, and then by name."""


def judge(old: BuildLayouts, new: BuildLayouts, modules: Iterable[str] | None = None) -> dict[str, Diff]:
    """Returns each module's verdict, by path: what its change from `old` to `new` means for the host.

    A module is compared with its old self, checked against the old pipeline layouts, and linked again with
    the other stages. `modules` limits the verdicts to those paths. Without it, each pipeline that was added
    or removed has a verdict too, under `pipeline NAME`.
    """
    names = sorted(old.modules.keys() | new.modules.keys() if modules is None else modules)
    variants = cache(partial(_variants, new))
    found = {name: _judge_module(old, new, name, variants) for name in names}
    if modules is None:
        before, after = _pipeline_names(old), _pipeline_names(new)
        found |= dict.fromkeys(sorted(before - after), REMOVED) | dict.fromkeys(sorted(after - before), ADDED)
    return found


def overall_verdict(verdicts: Mapping[str, Diff]) -> Diff:
    """Returns one verdict for all of `judge`'s: the worst change, with each detail naming its subject."""
    named = []
    for name, diff in verdicts.items():
        subject = name if diff in (ADDED, REMOVED) else f"{name}:"
        named.append(Diff(diff.change, tuple(f"{subject} {detail}" for detail in diff.details)))
    return worst(named)


def _judge_module(old: BuildLayouts, new: BuildLayouts, name: str, variants: _FindVariants) -> Diff:
    """Returns the verdict on the module at the path `name`, which may be in only one of the builds.

    A change of layout that is harmless by itself is still breaking if the module fails in an old pipeline.
    """
    if name not in new.modules:
        return REMOVED
    if name not in old.modules:
        return ADDED
    found = compare(old.modules[name], new.modules[name])
    if found.change == "breaking" or old.modules[name].layout == new.modules[name].layout:
        return found
    failures = tuple(_pipeline_failures(old, new, name, variants))
    return worst([found, Diff("breaking", failures)]) if failures else found


def _pipeline_names(build: BuildLayouts) -> set[str]:
    """Returns `pipeline PATH` for each of a build's pipelines, by its name in `shaders.toml`.

    The axes after that name are left out, since function bodies decide which axes tell pipelines apart.
    """
    paths = (prefix + name.partition(".")[0] for prefix, named in build.pipelines.items() for name in named)
    return {f"pipeline {path}" for path in paths}


def _pipeline_failures(
    old: BuildLayouts, new: BuildLayouts, name: str, variants: _FindVariants
) -> Iterator[str]:
    """Yields a message for each way in which the new module `name` fails in a pipeline of the old build.

    The host makes that pipeline from the old layout tables and the new modules. So the tables may lack a
    descriptor that the module has started to use, or the stages may fail to link.
    """
    before, after = old.modules[name], new.modules[name]
    for prefix, pipelines in old.pipelines.items():
        for pipeline_name, pipeline in pipelines.items() if name.startswith(prefix) else ():
            if all(stage.module != _stage_name(after) for stage in pipeline.stages):
                continue
            stages = {
                stage.module: variants(prefix, stage.module, pipeline_name) for stage in pipeline.stages
            }
            if name not in stages[_stage_name(after)]:
                continue
            unmet_before = set(unmet_needs(pipeline, before.layout))
            texts = [text for text in unmet_needs(pipeline, after.layout) if text not in unmet_before]
            texts = texts or _link_errors(new, stages, name)
            yield from (f"pipeline {pipeline_name}: {text}" for text in texts)


def _stage_name(module: Manifest) -> str:
    """Returns the name by which pipelines list a module: its source, and `:entry` if it has an entry name."""
    return ":".join(filter(None, (module.source, module.entry)))


def _variants(build: BuildLayouts, prefix: str, stage: str, pipeline_name: str) -> _Variants:
    """Returns the build's modules that can be one stage of a pipeline, each with the parts of its path.

    `prefix` starts the paths of the set's modules, and `stage` is a source with any `:entry`. A pipeline's
    name may give values of axes, as `lit.FOG-1` does. If the stage has such an axis, only its modules with
    that value are returned.
    """
    source = prefix + stage.partition(":")[0]
    found = {
        name: {*name.removeprefix(source).split("."), *_hidden_axes(name, module)}
        for name, module in build.modules.items()
        if name.startswith(source) and _stage_name(module) == stage
    }
    chosen = set(pipeline_name.split(".")[1:]).intersection(set().union(*found.values()))
    return {name: parts for name, parts in found.items() if chosen <= parts}


def _hidden_axes(name: str, module: Manifest) -> list[str]:
    """Returns a variant's axes, as `AXIS-value`, if a hash has replaced them in its shortened path `name`.

    For any other path the list is empty.
    """
    is_short = re.search(r"[.-][0-9a-f]{8}(?:[0-9a-f]{8})?$", name)
    return [f"{axis}-{value}" for axis, value in (module.variant or {}).items()] if is_short else []


def _link_errors(build: BuildLayouts, stages: Mapping[str, _Variants], name: str) -> list[str]:
    """Returns the errors from linking the module `name` with the other stages of its pipeline.

    `stages` has each stage's candidate modules. Of each stage, it takes the variant that shares most axis
    values with the module `name`.
    """
    if not all(stages.values()):
        return []  # A stage was removed, which has its own verdict.
    own_parts = stages[_stage_name(build.modules[name])][name]
    nearest = {
        stage: max((path == name, len(parts & own_parts), path) for path, parts in variants.items())[2]
        for stage, variants in stages.items()
    }
    try:
        link([(stage, build.modules[path].layout) for stage, path in nearest.items()])
    except ShaderError as error:
        return [f"{diagnostic.path}: {diagnostic.text}" for diagnostic in error.diagnostics]
    return []
