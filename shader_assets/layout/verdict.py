"""Whether a host that was built on one build's generated code works with another build's modules.

`diff`, `--watch` and Dagster's check all ask `judge`.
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
from shader_assets.layout.tables import unserved

ADDED = Diff("compatible", ("was added",))
REMOVED = Diff("breaking", ("was removed",))
MEANINGS = {
    "none": "nothing changed",
    "code": "the layout is the same",
    "compatible": "existing host code is still right",
    "breaking": "host code has to change",
}

_Variants = dict[str, set[str]]
"""A stage's modules, each with the parts of its name that follow the source."""
_FindVariants = Callable[[str, str, str], _Variants]


class Shipped(Struct, frozen=True):
    """What a build has published."""

    modules: dict[str, Manifest] = {}
    """By path, without `.spv`."""
    pipelines: dict[str, dict[str, Pipeline]] = {}
    """By what the paths of their set's modules start with, and then by name."""


def judge(old: Shipped, new: Shipped, modules: Iterable[str] | None = None) -> dict[str, Diff]:
    """The verdict on each of `modules`. Without them: on every module, and on pipelines that came or went."""
    names = sorted(old.modules.keys() | new.modules.keys() if modules is None else modules)
    variants = cache(partial(_variants, new))
    found = {name: _module(old, new, name, variants) for name in names}
    return found | _pipelines(old, new) if modules is None else found


def overall(verdicts: Mapping[str, Diff]) -> Diff:
    """The worst of what `judge` gave, with each detail naming its subject."""
    return worst(
        diff.within(name)
        if diff not in (ADDED, REMOVED)
        else Diff(diff.change, (f"{name} {diff.details[0]}",))
        for name, diff in verdicts.items()
    )


def _module(old: Shipped, new: Shipped, name: str, variants: _FindVariants) -> Diff:
    if name not in new.modules:
        return REMOVED
    if name not in old.modules:
        return ADDED
    found = compare(old.modules[name], new.modules[name])
    if found.change == "breaking" or old.modules[name].layout == new.modules[name].layout:
        return found
    return worst([found, *(Diff("breaking", (text,)) for text in _misfits(old, new, name, variants))])


def _pipelines(old: Shipped, new: Shipped) -> dict[str, Diff]:
    """By the names in `shaders.toml`: which variants a pipeline is told apart by follows function bodies."""
    before, after = (
        {
            f"pipeline {start}{name.partition('.')[0]}"
            for start, each in side.pipelines.items()
            for name in each
        }
        for side in (old, new)
    )
    return dict.fromkeys(sorted(before - after), REMOVED) | dict.fromkeys(sorted(after - before), ADDED)


def _misfits(old: Shipped, new: Shipped, name: str, variants: _FindVariants) -> Iterator[str]:
    """Why a new module fails in the pipelines that the host makes from the old tables."""
    before, after = old.modules[name], new.modules[name]
    for start, pipelines in old.pipelines.items():
        for title, pipeline in pipelines.items() if name.startswith(start) else ():
            if all(stage.module != _stage_name(after) for stage in pipeline.stages):
                continue
            members = {stage.module: variants(start, stage.module, title) for stage in pipeline.stages}
            if name not in members[_stage_name(after)]:
                continue
            known = set(unserved(pipeline, before.layout))
            texts = [text for text in unserved(pipeline, after.layout) if text not in known]
            texts = texts or _link_errors(new, members, name)
            yield from (f"pipeline {title}: {text}" for text in texts)


def _stage_name(module: Manifest) -> str:
    return ":".join(filter(None, (module.source, module.entry)))


def _variants(build: Shipped, start: str, stage: str, title: str) -> _Variants:
    """The modules that can be this stage of the pipeline `title`, which may name values of axes."""
    source = start + stage.partition(":")[0]
    found = {
        name: {*name.removeprefix(source).split("."), *_axes(name, module)}
        for name, module in build.modules.items()
        if name.startswith(source) and _stage_name(module) == stage
    }
    chosen = set(title.split(".")[1:]).intersection(set().union(*found.values()))
    return {name: parts for name, parts in found.items() if chosen <= parts}


def _axes(name: str, module: Manifest) -> list[str]:
    """Those that a shortened name leaves out."""
    is_short = re.search(r"[.-][0-9a-f]{8}(?:[0-9a-f]{8})?$", name)
    return [f"{axis}-{value}" for axis, value in (module.variant or {}).items()] if is_short else []


def _link_errors(build: Shipped, members: Mapping[str, _Variants], name: str) -> list[str]:
    """Links the module `name` with the variants of the other stages that are most like its own."""
    if not all(members.values()):
        return []  # A stage was removed, which has its own verdict.
    own = members[_stage_name(build.modules[name])][name]
    nearest = {
        stage: max((each == name, len(parts & own), each) for each, parts in variants.items())[2]
        for stage, variants in members.items()
    }
    try:
        link([(stage, build.modules[each].layout) for stage, each in nearest.items()])
    except ShaderError as error:
        return [f"{each.path}: {each.text}" for each in error.diagnostics]
    return []
