"""Builds the working tree and a revision in memory, through one cache, and compares them."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import structs

from shader_assets.base.git import Repository
from shader_assets.base.paths import relative
from shader_assets.builder import Builder, BuildResult, Plan
from shader_assets.engine.step import Step
from shader_assets.errors import ConfigError, Diagnostic, printable
from shader_assets.kinds import COMPILED, EDITED, GPU, PIPELINE
from shader_assets.planning import plan
from shader_assets.project.model import CONFIG, Project, Settings, ShaderSet
from shader_assets.since import side
from shader_assets.since.compare import compare
from shader_assets.since.model import Comparison, Note
from shader_assets.since.revisions import open_repository, resolve
from shader_assets.since.side import Side
from shader_assets.since.snapshot import Snapshot
from shader_assets.tracking.recorder import Recorder

_OF_A_SET = {name: name for name in ("emit", "cpp_namespace", "cpp_files")}
"""The fields of a `ShaderSet` that change only generated files, each with the name of its setting."""
_OF_A_SET |= dict.fromkeys(("cpp_types", "rust_types"), "host_types")
_OF_A_SHADER = ("skip", "cross", "copy_to", "dxil_defines")
"""The settings of a shader that change only generated files."""


def since(revision: str, select: Sequence[str], **where: Any) -> tuple[Comparison, BuildResult]:
    """Builds the working tree and a git revision, and returns their comparison and the working tree's result.

    Only the cache is written. `select` has globs for the shaders to compare, and `where` has arguments for
    `Builder`. Raises ConfigError if the revision is unknown, a side's settings are wrong, or neither side has
    a shader.
    """
    with contextlib.ExitStack() as stack:
        # The folder stays empty, so no output or ledger of the project's has a say.
        out = stack.enter_context(tempfile.TemporaryDirectory(prefix="shader-assets-"))
        builder = stack.enter_context(Builder(out=out, copies=False, **where))
        now = builder.plan()
        repository = stack.enter_context(contextlib.closing(open_repository(str(builder.root))))
        commit = resolve(repository, revision)
        snapshot = stack.enter_context(contextlib.closing(Snapshot(repository, commit)))
        if not Path(snapshot.real_path(str(builder.root))).is_relative_to(repository.top):
            raise ConfigError(f"at {printable(revision)}, {builder.root} is not inside {repository.top}")
        then = _plan_revision(builder, snapshot, now, revision)
        new_steps, old_steps = _select(builder, now, then, select)
        new = _build(builder, now, new_steps)
        if then:
            for outcome in new.result.outcomes:
                if outcome.step.kind is COMPILED:
                    then.files.sent_along.setdefault((outcome.step.subject,), set()).update(outcome.reads)
            wanted = [step.id for step in old_steps if step.kind in (EDITED, PIPELINE, GPU)]
            old = _build(builder, then, plan.with_needs(old_steps, wanted))
        else:
            old = Side(BuildResult())
        if not any(built.modules or built.failed for built in (old, new)):  # A pass would hide a wrong path.
            raise ConfigError(f"there are no shaders in {builder.root}, now or at {printable(revision)}")
        notes = [*_history_notes(repository, commit, printable(revision)), *_file_notes(snapshot, now, then)]
        if then and (changed := _changed_output_settings(now.project, then.project)):
            text = "Generated files are not compared, and these settings of theirs changed"
            notes.append(Note(text, changed))
        if select:
            notes.append(Note("The comparison covers only what these select", (*map(printable, select),)))
        return compare(old, new, printable(revision), commit, notes), new.result


def _plan_revision(builder: Builder, snapshot: Snapshot, now: Plan, revision: str) -> Plan | None:
    """Returns the build plan for the project at the revision, or None if the revision lacks its folder.

    The plan has the cache, the `gpus` and the drivers of the working tree's plan, `now`. Raises ConfigError.
    """
    try:
        if not snapshot.is_committed(str(builder.root)):
            return None
        planned = builder.plan(snapshot.files(builder.root))
        project = _with_gpus_of(now.project, planned.project)
        project = structs.replace(project, cache=now.project.cache, cache_size=now.project.cache_size)
        return Plan(project, plan.steps(project, now.files.recorder), planned.files)
    except ConfigError as error:
        text = f"nothing can be compared, since the project does not load at {printable(revision)}:"
        raise ConfigError([Diagnostic(text), *error.diagnostics]) from None


def _with_gpus_of(now: Project, then: Project) -> Project:
    """Returns the revision's project `then`, with each shader's `gpus` as in the working tree's, `now`."""
    current = {shader_set.name: _settings_by_path(shader_set) for shader_set in now.sets}
    sets = []
    for shader_set in then.sets:
        settings, shaders = current.get(shader_set.name, {}), []
        for shader in shader_set.shaders:
            gpus = settings[shader.path].gpus if shader.path in settings else None
            shaders.append(structs.replace(shader, settings=structs.replace(shader.settings, gpus=gpus)))
        sets.append(structs.replace(shader_set, shaders=tuple(shaders)))
    return structs.replace(then, sets=tuple(sets))


def _settings_by_path(shader_set: ShaderSet) -> dict[str, Settings]:
    """Returns the settings of each shader in a set, by the shader's path."""
    return {shader.path: shader.settings for shader in shader_set.shaders}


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


def _history_notes(repository: Repository, commit: str, revision: str) -> Iterator[Note]:
    """Yields a note if the revision is no ancestor of HEAD, since its own commits then show as undone."""
    if repository.query("merge-base", commit, "HEAD") not in ("", commit):
        text = "The revision has commits that HEAD lacks, and what they did shows here as undone. "
        option = f"--since {commit if '...' in revision else revision}..."
        yield Note(text + "For the merge base, use", (option,))


def _file_notes(snapshot: Snapshot, now: Plan, then: Plan | None) -> Iterator[Note]:
    """Yields notes on where the revision's build did not have the revision's own files.

    They are about a missing project or shaders.toml, ignored files, changed tools and unfetched submodules.
    """
    root = now.project.root
    if not then:
        yield Note("The revision lacks the project's folder, so every shader is new")
        return
    if _has_settings(now.files.recorder, root) and not _has_settings(snapshot, root):
        yield Note(f"The revision has no {CONFIG}, so it was built with the default settings")
    if ignored := _names(snapshot.ignored_read, root):
        yield Note("Both sides have the working tree's copy of these files, which git ignores", ignored)
    programs = (program.path for program in then.project.programs.values() if os.path.isabs(program.path))
    if tools := _names((path for path in programs if _tool_changed(snapshot, path)), root):
        yield Note("These tools have changed, and both sides were built with the working tree's", tools)
    if lost := tuple(sorted(map(printable, snapshot.lost_submodules))):
        text = "The revision's commit of these submodules is not at hand, so they were not compared"
        yield Note(text, lost)


def _changed_output_settings(now: Project, then: Project) -> tuple[str, ...]:
    """Returns the names of the settings that differ between two projects, and affect only generated files."""
    old_sets, found = {shader_set.name: shader_set for shader_set in then.sets}, list[str]()
    for new, old in ((new, old_sets[new.name]) for new in now.sets if new.name in old_sets):
        found += [name for field, name in _OF_A_SET.items() if getattr(new, field) != getattr(old, field)]
        earlier = _settings_by_path(old)
        for shader in new.shaders:
            before, after = earlier.get(shader.path, shader.settings), shader.settings
            found += [name for name in _OF_A_SHADER if getattr(after, name) != getattr(before, name)]
    return tuple(dict.fromkeys(found))


def _has_settings(recorder: Recorder, root: Path) -> bool:
    """Returns whether the folder `root` has a shaders.toml, on the disk or revision that `recorder` reads."""
    return any(name.lower() == CONFIG for name, _ in recorder.listing(recorder.real_path(str(root))))


def _tool_changed(snapshot: Snapshot, tool: str) -> bool:
    """Returns whether the revision has the program at the path `tool`, with other bytes than the disk."""
    try:
        old = snapshot.read(tool) if snapshot.is_committed(tool) else None
        return old is not None and old[1] != snapshot.tool(tool)
    except OSError:
        return False


def _names(paths: Iterable[str], root: Path) -> tuple[str, ...]:
    """Returns absolute paths as a note shows them: relative to the project's `root`, printable and sorted."""
    return tuple(sorted(printable(relative(path, os.path.realpath(root))) for path in paths))
