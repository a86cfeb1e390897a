"""Judges whether a host that was built on one build's generated code works with another build's modules.

`diff`, `--watch` and Dagster's check all call `judge`.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial

from msgspec import Struct

from shader_assets.base.grouping import grouped
from shader_assets.base.subsets import UNNAMED, Subsets
from shader_assets.errors import ShaderError
from shader_assets.layout.diff import Diff, compare, compare_slots, worst
from shader_assets.layout.link import link
from shader_assets.layout.manifest import Manifest
from shader_assets.layout.model import Descriptor, Layout, Pipeline
from shader_assets.layout.slots import SlotMap
from shader_assets.layout.stages import as_part_of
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
    """The manifests, pipelines and slot maps that one build has published: one side of a verdict."""

    modules: dict[str, Manifest] = {}
    """By the module's path, without `.spv` or `.dxil`."""
    pipelines: dict[str, dict[str, Pipeline]] = {}
    """By the prefix of the paths of their set's modules, such as `forward/`, and then by name."""
    slots: dict[str, dict[str, SlotMap]] = {}
    """By the module's path, and then by the language of its translation."""

    def update(self, other: "BuildLayouts") -> None:
        """Adds all that `other` has, in place of anything of the same name."""
        self.modules.update(other.modules)
        self.pipelines.update(other.pipelines)
        for name, slots in other.slots.items():
            self.slots[name] = self.slots.get(name, {}) | slots

    def forget(self, name: str) -> None:
        """Removes a module and its slot maps, if it is there."""
        self.modules.pop(name, None)
        self.slots.pop(name, None)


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
    before, after, slots = old.modules[name], new.modules[name], new.slots.get(name, {})
    found = compare(before, after)
    if found.change == "breaking":
        return found
    problems = [
        moved
        for language, earlier in old.slots.get(name, {}).items()
        for moved in compare_slots(earlier, slots.get(language, earlier), before.descriptors)
    ]
    if before.layout != after.layout and (failures := tuple(_pipeline_failures(old, new, name, variants))):
        problems.append(Diff("breaking", failures))
    return worst([found, *problems]) if problems else found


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

    A failure that many variants of one pipeline have is named once, by what those share.
    """
    found = list(_tried_in_pipelines(old, new, name, variants))
    for plain, tried in grouped(found, lambda pair: pair[0].partition(".")[0]).items():
        subsets = Subsets([tuple(pipeline.split(".")[1:]) for pipeline, _ in tried])
        for text in dict.fromkeys(text for _, texts in tried for text in texts):
            for shared in subsets.shared(n for n, (_, texts) in enumerate(tried) if text in texts):
                yield f"pipeline {'.'.join((plain, *shared))}: {text}"


def _tried_in_pipelines(
    old: BuildLayouts, new: BuildLayouts, name: str, variants: _FindVariants
) -> Iterator[tuple[str, list[str]]]:
    """Yields the name of each old pipeline that has the module `name`, with why its new form fails there.

    The host makes that pipeline from the old layout tables and the new modules. So the tables may lack a
    descriptor that the module has started to use, or the stages may fail to link.
    """
    before, after = old.modules[name], new.modules[name]
    for prefix, pipelines in old.pipelines.items():
        for pipeline_name, pipeline in pipelines.items() if name.startswith(prefix) else ():
            if all(stage.module != stage_name(after) for stage in pipeline.stages):
                continue
            stages = {
                stage.module: variants(prefix, stage.module, pipeline_name) for stage in pipeline.stages
            }
            if name not in stages[stage_name(after)] or _lacks_stages(pipeline, before):
                continue
            unmet_before = {text for _, text in unmet_needs(pipeline, before.layout)}
            texts = [text for _, text in unmet_needs(pipeline, after.layout) if text not in unmet_before]
            peers = [old.modules[path] for paths in stages.values() for path in paths if path in old.modules]
            texts = texts or _link_errors(new, pipeline, stages, name)
            yield pipeline_name, texts or [text for _, text in taken_bindings(pipeline, peers, after)]


def _lacks_stages(pipeline: Pipeline, module: Manifest) -> bool:
    """Returns whether a module is a variant from which `#if` removes an entry point that a pipeline takes."""
    own = {(entry.name, entry.stage) for entry in module.entry_points}
    return any((s.entry, s.stage) not in own for s in pipeline.stages if s.module == stage_name(module))


def taken_bindings(
    pipeline: Pipeline, stages: Sequence[Manifest | Layout], module: Manifest | Layout
) -> Iterator[tuple[Descriptor, str]]:
    """Yields each resource that a module uses where `auto_bind` gave the pipeline another, with a message.

    `pipeline` has the host's tables, and `stages` the modules that those were made from.
    """
    names = {(s.set, binding.binding): binding.names for s in pipeline.sets for binding in s.bindings}
    bound = grouped(
        (d for stage in stages for d in stage.descriptors if d.name in names.get((d.set, d.binding), ())),
        lambda descriptor: descriptor.where,
    )
    for d in (descriptor for descriptor in module.descriptors if descriptor.used):
        for other in bound.get(d.where, ()):
            if (d.assigned or other.assigned) and (d.type_name or d.name) != (other.type_name or other.name):
                yield d, f"its layout has `{other.name}` for `{d.name}` at {d.where}"


def stage_name(module: Manifest) -> str:
    """Returns the name by which pipelines list a module: its source, and `:entry` if it has an entry name."""
    return ":".join(filter(None, (module.source, module.entry)))


def _variants(build: BuildLayouts, prefix: str, stage: str, pipeline_name: str) -> _Variants:
    """Returns the build's modules that can be one stage of a pipeline, each with the parts of its path.

    `prefix` starts the paths of the set's modules, and `stage` is a source with any `:entry`. A pipeline's
    name may give values of axes, as `lit.FOG-1` does. If the stage has such an axis, only its modules with
    that value are returned.
    """
    shader = prefix + stage.replace(":", ".")
    found = {
        name: {*(name.removeprefix(shader).split(".")[1:] or [UNNAMED]), *hidden_axes(name, module)}
        for name, module in build.modules.items()
        if name.startswith(shader) and stage_name(module) == stage
    }
    chosen = set(pipeline_name.split(".")[1:]).intersection(set().union(*found.values()))
    return {name: parts for name, parts in found.items() if chosen <= parts}


def hidden_axes(name: str, module: Manifest) -> list[str]:
    """Returns a variant's axes, as `AXIS-value`, if a hash has replaced them in its shortened path `name`.

    For any other path the list is empty.
    """
    is_short = re.search(r"[.-][0-9a-f]{8}(?:[0-9a-f]{8})?$", name)
    return [f"{axis}-{value}" for axis, value in (module.variant or {}).items()] if is_short else []


def _link_errors(
    build: BuildLayouts, pipeline: Pipeline, stages: Mapping[str, _Variants], name: str
) -> list[str]:
    """Returns the errors from linking the module `name` with the other stages of its pipeline.

    `stages` has each stage's candidate modules. It is linked with each of those that share most axis values
    with it, since another stage may have axes that it lacks.
    """
    if not all(stages.values()):
        return []  # A stage was removed, which has its own verdict.
    own_stage = stage_name(build.modules[name])
    own_parts, others = stages[own_stage][name], [stage for stage in stages if stage != own_stage]
    errors: list[str] = []
    for stage in others or [own_stage]:
        partners = _nearest(stages[stage], own_parts) if others else [name]
        for partner in {build.modules[path].layout: path for path in partners}.values():
            parts = own_parts | stages[stage][partner]
            chosen = {each: _nearest(found, parts)[0] for each, found in stages.items()}
            chosen |= {stage: partner, own_stage: name}
            try:
                link(
                    [
                        (each, as_part_of(pipeline, build.modules[path].layout))
                        for each, path in chosen.items()
                    ]
                )
            except ShaderError as error:
                errors += [f"{diagnostic.path}: {diagnostic.text}" for diagnostic in error.diagnostics]
    return errors


def _nearest(variants: _Variants, parts: set[str]) -> list[str]:
    """Returns the paths of those of a stage's variants that have most of `parts`."""
    by_count = grouped(variants, lambda path: len(variants[path] & parts))
    return by_count[max(by_count)]
