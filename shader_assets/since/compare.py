"""Compares the build of a revision with that of the working tree.

Of a shader that fails in the working tree, the comparison says only that. One that had errors at the revision
counts as new, since no host can have been built on it.
"""

from collections.abc import Container, Iterable, Iterator, Mapping
from functools import cache

from msgspec import Struct, structs

from shader_assets.base.grouping import grouped
from shader_assets.gpu.baseline import judge as judge_figures
from shader_assets.gpu.model import MeasuredModule, changes
from shader_assets.layout.device import device_needs
from shader_assets.layout.diff import CHANGES, CODE_CHANGED, Diff, worst
from shader_assets.layout.verdict import ADDED, REMOVED, judge
from shader_assets.project.module_name import ModuleName
from shader_assets.since.model import (
    CodeChange,
    Comparison,
    Feature,
    GpuChange,
    LayoutChange,
    Note,
    Place,
    Problem,
    Rename,
)
from shader_assets.since.side import Module, Side, errors, shader_of

_PIPELINE = "pipeline "


class Findings(Struct, frozen=True):
    """What git and the two sides' settings have shown, beside what the builds have made."""

    notes: list[Note] = []
    gaps: list[Problem] = []
    """What cannot be compared."""
    breaks: list[LayoutChange] = []
    renamed: dict[Place, str] = {}
    """The present source of each of the revision's shaders that has been renamed."""


def compare(old: Side, new: Side, since: str, commit: str, found: Findings) -> Comparison:
    """Returns all that differs between two builds: layouts, code, GPU figures, modules and device features.

    `since` is the revision as the user wrote it, and `commit` its hash. The result includes `found`.
    """
    old = old.renamed(found.renamed)
    not_comparable = [*found.gaps, *_accidents(old)]
    # With a gap, an error at the revision may be of the gap's making.
    doubtful = old if not_comparable else Side(old.result)
    not_comparable += [problem for problem in _old_failures(doubtful, new) if problem not in not_comparable]
    failing = {*doubtful.failed, *new.failed, *(gap.place for gap in found.gaps if gap.place.target)}
    unlinked = (*(start for start, why in old.unlinked.items() if doubtful is old or not why), *new.unlinked)
    places = {path: module.place for side in (old, new) for path, module in side.modules.items()}
    verdicts, pipelines = dict[str, Diff](), dict[Place, Diff]()
    for path, verdict in judge(old.layouts, new.layouts).items():
        if path in places and places[path].shader not in failing:
            verdicts[path] = verdict
        elif path not in places and not (name := path.removeprefix(_PIPELINE)).startswith(unlinked):
            pipelines[Place(*name.split("/", 2))] = verdict
    both = [path for path in verdicts if path in old.modules and path in new.modules]
    layouts = [
        LayoutChange(places[path], verdict.change, verdict.details)
        for path in both
        if (verdict := verdicts[path]).details not in ((), (CODE_CHANGED,))
    ]
    renames = [Rename(place, structs.replace(place, source=to)) for place, to in found.renamed.items()]
    layouts += _renamed_modules(renames, map(places.__getitem__, both))
    layouts += [*_pipeline_stage_changes(old, new), *found.breaks]
    code = [
        CodeChange(places[path], old.modules[path].figures, new.modules[path].figures)
        for path in both
        if old.layouts.modules[path].sha256 != new.layouts.modules[path].sha256
    ]
    gpus = [moved for path in both for moved in _gpu_changes(old.modules[path], new.modules[path])]
    gpus = _with_verdicts(gpus, old, [new.modules[path] for path in verdicts if path in new.modules])
    failed = list(_failures(new))
    not_comparable += _unseen_changes(old, new, {path: verdicts[path] for path in both})
    diffs = [*verdicts.values(), *pipelines.values(), *(Diff(layout.change) for layout in layouts)]
    change = worst(diffs).change
    changed = [path for path in both if verdicts[path].change != "none"]
    return Comparison(
        since=since,
        commit=commit,
        change="unknown" if (failed or not_comparable) and change != "breaking" else change,
        compared=len(both),
        changed=len(changed),
        targets=sorted({place.target for place in (*places.values(), *failing)}),
        sets=sorted({place.set for place in (*places.values(), *failing)}),
        failed=failed,
        not_comparable=not_comparable,
        layouts=sorted(layouts, key=lambda layout: -CHANGES.index(layout.change)),
        code=sorted(code, key=lambda change: -abs(change.growth)),
        gpus=sorted(gpus, key=_weight, reverse=True),
        drivers={
            gpu: measured.driver for module in new.modules.values() for gpu, measured in module.gpus.items()
        },
        added=[places[path] for path, verdict in verdicts.items() if verdict == ADDED],
        removed=[places[path] for path, verdict in verdicts.items() if verdict == REMOVED],
        renamed=renames,
        added_pipelines=[place for place, verdict in pipelines.items() if verdict == ADDED],
        removed_pipelines=[place for place, verdict in pipelines.items() if verdict == REMOVED],
        added_features=_only_needed_by(new, old, verdicts),
        # A shader that fails may need any of them still.
        removed_features=[] if new.failed else _only_needed_by(old, new, verdicts),
        notes=[
            *found.notes,
            *_repaired(old, new, failing),
            *_unmeasured(new.modules[path] for path in changed),
        ],
        traits={module.place: module.traits for side in (old, new) for module in side.modules.values()},
    )


def _renamed_modules(renames: Iterable[Rename], modules: Iterable[Place]) -> Iterator[LayoutChange]:
    """Yields a breaking change for each module of a renamed shader, which the host knows by its old name."""
    old_names = {rename.new: rename.old.source for rename in renames}
    for place in modules:
        if name := old_names.get(place.shader):
            yield LayoutChange(place, "breaking", (f"was renamed from {name}",))


def _pipeline_stage_changes(old: Side, new: Side) -> Iterator[LayoutChange]:
    """Yields a change for each pipeline that is made of other shaders than it was at the revision.

    Each counts as compatible, since `judge` has checked the pipelines that the host already has.
    """
    before, after = (
        {
            (start, name.partition(".")[0]): ", ".join(sorted(stage.module for stage in pipeline.stages))
            for start, pipelines in side.layouts.pipelines.items()
            for name, pipeline in pipelines.items()
        }
        for side in (old, new)
    )
    for (start, name), stages in after.items():
        if (earlier := before.get((start, name), stages)) != stages:
            target, set_name, _ = start.split("/")
            detail = f"its stages changed from ({earlier}) to ({stages})"
            yield LayoutChange(Place(target, set_name, _PIPELINE + name), "compatible", (detail,))


def _failures(side: Side) -> Iterator[Problem]:
    """Yields the errors of a build: the first of each shader's failed step, and all of a set's steps."""
    for outcome in (outcome for outcome in side.result.outcomes if outcome.status == "failed"):
        if (step := outcome.step).scope == "shader":
            yield Problem(shader_of(step), errors(outcome)[0])
        else:  # Its errors are about several shaders.
            place = Place(step.partition, step.set, step.asset.partition("/")[2])
            yield from (Problem(place, error) for error in errors(outcome))


def _accidents(old: Side) -> Iterator[Problem]:
    """Yields the revision's shaders that failed by a crash or a limit, and so may have built in their day."""
    for outcome in old.result.outcomes:
        if outcome.had_accident and (place := shader_of(outcome.step)) in old.failed:
            yield Problem(place, old.failed[place])


def _repaired(old: Side, new: Side, left_out: Container[Place]) -> Iterator[Note]:
    """Yields one note that names the shaders which count as new for having failed at the revision, if any."""
    built = {module.place.shader for module in new.modules.values()}
    if names := {place.source for place in old.failed if place in built and place not in left_out}:
        yield Note("These shaders did not build at the revision, and count as new", tuple(sorted(names)))


def _unseen_changes(old: Side, new: Side, verdicts: Mapping[str, Diff]) -> Iterator[Problem]:
    """Yields those of the modules in `verdicts`, which both sides have, whose verdict may miss a break.

    A change that is harmless in one module may still break a pipeline that was not selected.
    """
    for path, verdict in verdicts.items():
        after = new.modules[path]
        is_changed = old.layouts.modules[path].layout != new.layouts.modules[path].layout
        if is_changed and verdict.change != "breaking" and after.place.shader in old.unchecked:
            text = "its layout changed, and its set's pipelines were not checked; select all their shaders"
            yield Problem(after.place, text)


def _old_failures(old: Side, new: Side) -> Iterator[Problem]:
    """Yields the shaders, and the sets' pipelines, that fail at the revision and not in the working tree."""
    yield from (Problem(place, error) for place, error in old.failed.items() if place not in new.failed)
    for start, error in old.unlinked.items():
        if error and not new.unlinked.get(start):
            target, set_name, _ = start.split("/")
            yield Problem(Place(target, set_name, "pipelines"), error)


def _gpu_changes(old: Module, new: Module) -> Iterator[GpuChange]:
    """Yields a change for each GPU on which a module's figures differ, or a part gained or lost them."""
    for gpu in old.gpus if new.gpu_error else new.gpus:
        (before, old_reason), (after, new_reason) = (
            (side.gpus[gpu].figures, side.gpus[gpu].reason) if gpu in side.gpus else ({}, side.gpu_error)
            for side in (old, new)
        )
        if before != after or (before and bool(old_reason) != bool(new_reason)):
            yield GpuChange(new.place, gpu, before, after, old_reason, new_reason)


def _with_verdicts(moved: Iterable[GpuChange], old: Side, new: Iterable[Module]) -> list[GpuChange]:
    """Returns the changes in GPU figures with the worse ones marked, and one for each new, worse module."""
    found = {(change.module, change.gpu): change for change in moved}
    earlier = grouped(old.modules.values(), lambda module: module.place.shader)
    for shader, modules in grouped(new, lambda module: module.place.shader).items():
        accepted = judge_figures((), _gpu_results(earlier.get(shader, ())))
        places = {ModuleName(shader.source, module.place.label).path: module.place for module in modules}
        for standing in judge_figures(accepted, _gpu_results(modules)):
            if standing.worse:
                key = places[standing.module], standing.gpu
                change = found.get(key) or GpuChange(*key, standing.accepted.figures, standing.worse.figures)
                found[key] = structs.replace(change, worse=True, is_new=standing.is_new)
    return list(found.values())


def _gpu_results(modules: Iterable[Module]) -> list[MeasuredModule]:
    """Returns the modules' results on each GPU, named by their places, which follow a renamed shader."""
    return [
        structs.replace(result, name=ModuleName(module.place.source, module.place.label))
        for module in modules
        for result in module.gpus.values()
    ]


def _unmeasured(changed: Iterable[Module]) -> Iterator[Note]:
    """Yields one note that names the changed shaders which have no figures on some GPU, if there are any."""
    lacking = {module.place.source for module in changed for gpu in module.gpus.values() if not gpu.figures}
    if lacking:
        yield Note("These shaders changed, and are not measured on some GPU", tuple(sorted(lacking)))


def _weight(change: GpuChange) -> tuple[float, ...]:
    """Returns a sort key for how much a change in GPU figures matters. Those for the worse come first.

    It then has each figure's change as a fraction of its larger value, largest first. A figure that comes or
    goes is 1.
    """
    fractions = [abs(now - was) / max(now, was) for was, now in changes(change.old, change.new).values()]
    if change.old.keys() != change.new.keys() and not change.is_new:
        fractions.append(1)
    return change.worse, *sorted(fractions, reverse=True)


def _needs(side: Side) -> dict[tuple[str, str], list[str]]:
    """Returns the paths of the modules that need each device feature or extension, by (name, target).

    For Direct3D, the highest shader model counts as a feature.
    """
    found: dict[tuple[str, str], list[str]] = {}
    needs_of, models = cache(device_needs), dict[tuple[tuple[int, ...], str], list[str]]()
    for path, module in side.modules.items():
        needs = needs_of(side.layouts.modules[path].layout, module.place.target)
        for name in needs.features | needs.extensions:
            found.setdefault((name, module.place.target), []).append(path)
        if needs.shader_model:
            models.setdefault((needs.shader_model, module.place.target), []).append(path)
    if models:
        model, target = max(models)
        found[f"shader model {'.'.join(map(str, model))}", target] = models[model, target]
    return found


def _only_needed_by(side: Side, other: Side, verdicts: Mapping[str, Diff]) -> list[Feature]:
    """Returns the device features and extensions that `side` needs for a target, and `other` does not.

    One is left out if a module that needs it could not be compared, and so is not in `verdicts`.
    """
    others = _needs(other)
    return [
        Feature(key[0], tuple(side.modules[path].place for path in paths))
        for key, paths in sorted(_needs(side).items())
        if key not in others and all(path in verdicts for path in paths)
    ]
