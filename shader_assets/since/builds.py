"""Builds the working tree and a revision in memory, through one cache, and compares them."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import structs

from shader_assets.base.git import Repository
from shader_assets.base.paths import relative
from shader_assets.builder import Builder, BuildResult, Plan
from shader_assets.engine.step import Step
from shader_assets.errors import ConfigError, Diagnostic, first_few, printable
from shader_assets.kinds import COMPILED, EDITED, GPU, PIPELINE, TRANSLATIONS
from shader_assets.planning import plan
from shader_assets.project.load import profile_names
from shader_assets.project.model import CONFIG, Project
from shader_assets.project.reader import ProjectReader
from shader_assets.since import dxil_format, gaps, generated, side
from shader_assets.since.compare import Findings, compare
from shader_assets.since.model import Comparison, Note, Place, Problem
from shader_assets.since.moves import Moves
from shader_assets.since.revisions import open_repository, resolve
from shader_assets.since.side import Side
from shader_assets.since.snapshot import Snapshot
from shader_assets.tracking.recorder import Recorder

_COMPARED = (EDITED, PIPELINE, GPU, *TRANSLATIONS.values())
"""The kinds of step that are run for the revision."""


def since(
    revision: str, select: Sequence[str], ignored_from: Path | None = None, **where: Any
) -> tuple[Comparison, BuildResult]:
    """Builds the working tree and a git revision, and returns their comparison and the working tree's result.

    Only the cache is written. `select` has globs for the shaders to compare, `ignored_from` is a checkout
    that has the revision's git-ignored files, and `where` has arguments for `Builder`. Raises ConfigError if
    the revision is unknown, a side's settings are wrong, or neither side has a shader.
    """
    with contextlib.ExitStack() as stack:
        builder = stack.enter_context(Builder(**where))
        now = builder.plan()
        repository = stack.enter_context(contextlib.closing(open_repository(str(builder.root))))
        commit, shown = resolve(repository, revision), printable(revision)
        checkout = open_repository(str(ignored_from), "--ignored-from").top if ignored_from else None
        snapshot = stack.enter_context(contextlib.closing(Snapshot(repository, commit, checkout)))
        moves, found = Moves(repository, commit), Findings()
        found.notes.extend(_history_notes(repository, commit, shown))
        root = _root_at_revision(now, snapshot, moves, shown, found)
        then = _plan_revision(where, snapshot, root, now, shown, found) if root else None
        new_steps, old_steps = _select(builder, now, then, select)
        new, old = _build(builder, now, new_steps), Side(BuildResult())
        if then:
            old = _build_revision(builder, then, old_steps, new)
            found.gaps.extend(gaps.of_revision(snapshot, then, old))
            gone = _gone_shaders(snapshot, now, then, old)
            found.gaps.extend(gaps.outside_sparse_checkout(repository, gone))
            found.renamed.update(_renamed(moves, gone, now, then))
            found.gaps.extend(generated.not_judged(now, then, new))
            found.breaks.extend(generated.breaks(now, then, new, old))
            found.breaks.extend(dxil_format.breaks(then, old_steps))
        if not any(built.modules or built.failed for built in (old, new)):  # A pass would hide a wrong path.
            raise ConfigError(f"there are no shaders in {builder.root}, now or at {shown}")
        if select:
            found.notes.append(
                Note("The comparison covers only what these select", (*map(printable, select),))
            )
        return compare(old, new, shown, commit, found), new.result


def _root_at_revision(
    now: Plan, snapshot: Snapshot, moves: Moves, shown: str, found: Findings
) -> Path | None:
    """Returns the folder that the project had at the revision, or None if it is new since then.

    It adds what the user should know of that to `found`. Raises ConfigError if the folder was outside the
    repository.
    """
    root = now.project.root
    if not Path(real := snapshot.real_path(str(root))).is_relative_to(snapshot.top):
        raise ConfigError(f"at {shown}, {root} is not inside {snapshot.top}")
    is_there = snapshot.is_committed(real)
    if is_there and (_has_settings(snapshot, root) or not _has_settings(now.files.recorder, root)):
        return root
    sources = {shader.path for own in now.project.sets for shader in own.shaders if not shader.alias}
    stayed = sum(snapshot.is_committed(str(root / source)) for source in sources)
    # A file that came from a project which is still there does not make this one that project.
    if (old := moves.old_folder(real, stayed)) and not _has_settings(now.files.recorder, Path(old)):
        found.notes.append(Note("The project has moved here from", (printable(relative(old, snapshot.top)),)))
        return Path(old)
    if is_there:
        found.notes.append(Note(f"The revision has no {CONFIG}, so it was built with the default settings"))
        return root
    if deleted := moves.deleted_sources():
        text = (
            f"the revision lacks this folder, and git sees no move into it from "
            f"{printable(first_few(deleted))}; if the project has moved, `git add` it, "
            "and keep large edits for another commit"
        )
        found.gaps.append(Problem(Place("", "", printable(relative(real, snapshot.top))), text))
    else:
        found.notes.append(Note("The revision lacks the project's folder, so every shader is new"))
    return None


def _plan_revision(
    where: dict[str, Any], snapshot: Snapshot, root: Path, now: Plan, shown: str, found: Findings
) -> Plan:
    """Returns the plan for the project in the folder `root` at the revision.

    The plan has the cache, the `gpus` and the drivers of the working tree's plan, `now`. `where` has the
    arguments for `Builder`. If the profile is new since then, a note in `found` says so. Raises ConfigError.
    """
    files, profile = snapshot.files(root), now.project.profile
    try:
        upgraded = dxil_format.removed_from(ProjectReader(files).config())
        if profile and profile.lower() not in map(str.lower, profile_names(files)):
            found.notes.append(Note("The revision was built with no profile, since it lacks", (profile,)))
            where = where | {"profile": None}
        planned = Builder(**where).plan(files, config=upgraded)
        project = _with_gpus_of(now.project, planned.project)
        steps = plan.steps(project, now.files.recorder)
    except ConfigError as error:
        text = f"nothing can be compared, since the project does not load at {shown}:"
        raise ConfigError([Diagnostic(text), *error.diagnostics]) from None
    project = structs.replace(project, cache=now.project.cache, cache_size=now.project.cache_size)
    return structs.replace(planned, project=project, steps=steps)


def _with_gpus_of(now: Project, then: Project) -> Project:
    """Returns the revision's project `then`, with each shader's `gpus` as in the working tree's, `now`.

    A shader that has gone may have been renamed, so it gets the `gpus` of its set's new shaders.
    """
    current, sets = generated.settings_by_shader(now), []
    for shader_set in then.sets:
        shaders, old = [], {shader.name for shader in shader_set.shaders}
        new = (own for (name, path), own in current.items() if name == shader_set.name and path not in old)
        of_new = tuple({gpu.name: gpu for own in new for gpu in own.gpus or ()}.values())
        for shader in shader_set.shaders:
            gpus = own.gpus if (own := current.get((shader_set.name, shader.name))) else of_new or None
            shaders.append(structs.replace(shader, settings=structs.replace(shader.settings, gpus=gpus)))
        sets.append(structs.replace(shader_set, shaders=tuple(shaders)))
    return structs.replace(then, sets=tuple(sets))


def _select(builder: Builder, now: Plan, then: Plan | None, globs: Sequence[str]) -> list[list[Step]]:
    """Returns the steps that `globs` select: a list for the working tree, and then one for the revision.

    A new or a removed shader matches on one side only, so ConfigError is raised only if neither side has a
    match.
    """
    found, refusals = [], []
    for planned in (now, then):
        try:
            found.append(builder.select(planned, globs) if planned else [])
        except ConfigError as error:
            found.append([])
            refusals.append(error)
    if refusals and not any(found):
        raise refusals[0]
    return found


def _build(builder: Builder, planned: Plan, steps: Sequence[Step]) -> Side:
    """Runs a plan's steps in memory, and returns what they made. Only the results of jobs are stored."""
    with builder.building(planned, steps, dry=True, keep_jobs=True) as (session, result):
        return side.read(planned, result, session.cache.load)


def _build_revision(builder: Builder, then: Plan, steps: Sequence[Step], new: Side) -> Side:
    """Runs those of the revision's `steps` whose results are compared. `new` is the working tree's side."""
    # Workers cannot read the revision. A shader most likely needs the same includes as in the working tree.
    for outcome in new.result.outcomes:
        if outcome.step.kind is COMPILED:
            then.files.sent_along.setdefault((outcome.step.subject,), set()).update(outcome.reads)
    wanted = plan.with_needs(steps, [step.id for step in steps if step.kind in _COMPARED])
    # This folder stays empty, so the project's outputs have no say in the revision's build.
    with tempfile.TemporaryDirectory(prefix="shader-assets-") as out:
        project = structs.replace(then.project, out=Path(out))
        return _build(builder, structs.replace(then, project=project), wanted)


def _files(project: Project) -> dict[tuple[str, str], str]:
    """Returns the absolute path of each shader of a project, by its set's name and its own."""
    return {(own.name, s.name): str(project.root / s.path) for own in project.sets for s in own.shaders}


def _gone_shaders(snapshot: Snapshot, now: Plan, then: Plan, old: Side) -> dict[Place, str]:
    """Returns the real path of each shader that the revision built, and that its set no longer has."""
    current, earlier = _files(now.project), _files(then.project)
    shaders = {module.place.shader for module in old.modules.values()}
    gone = (place for place in sorted(shaders) if (place.set, place.source) not in current)
    return {place: snapshot.real_path(earlier[place.set, place.source]) for place in gone}


def _renamed(moves: Moves, gone: dict[Place, str], now: Plan, then: Plan) -> dict[Place, str]:
    """Returns the present source of each of the `gone` shaders that its set now has under another name."""
    current = _files(now.project)
    added = current.keys() - _files(then.project).keys()
    sources = {(name, os.path.realpath(current[name, source])): source for name, source in added}
    found = {place: (place.set, moves.new_paths.get(path) or path) for place, path in gone.items() if sources}
    return {place: sources[key] for place, key in found.items() if key in sources}


def _history_notes(repository: Repository, commit: str, revision: str) -> Iterator[Note]:
    """Yields a note if the revision is no ancestor of HEAD, since its own commits then show as undone."""
    if repository.query("merge-base", commit, "HEAD") not in ("", commit):
        text = "The revision has commits that HEAD lacks, and what they did shows here as undone. "
        option = f"--since {commit if '...' in revision else revision}..."
        yield Note(text + "For the merge base, use", (option,))


def _has_settings(recorder: Recorder, root: Path) -> bool:
    """Returns whether the folder `root` has a shaders.toml, on the disk or revision that `recorder` reads."""
    return any(name.lower() == CONFIG for name, _ in recorder.listing(recorder.real_path(str(root))))
