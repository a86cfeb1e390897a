"""Builds the working tree and a revision in memory, through one cache, and compares them."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import structs

from shader_assets.base.git import Repository
from shader_assets.builder import Builder, BuildResult, Plan, Session, summarize
from shader_assets.engine.step import Outcome, Step
from shader_assets.errors import ConfigError, Diagnostic, printable
from shader_assets.kinds import COMPILED, EDITED, GPU, PIPELINE
from shader_assets.planning import plan
from shader_assets.project.model import CONFIG, Project
from shader_assets.since import side
from shader_assets.since.compare import compare
from shader_assets.since.model import Comparison, Note
from shader_assets.since.revisions import open_repository, resolve
from shader_assets.since.side import Side
from shader_assets.since.snapshot import Snapshot
from shader_assets.tracking.recorder import Recorder

Collect = Callable[[Session, Iterable[Outcome], int], list[Outcome]]
"""Takes the outcomes of so many steps, as a progress bar does."""
_OF_A_SET = {name: name for name in ("emit", "cpp_namespace", "cpp_files")}
_OF_A_SET |= dict.fromkeys(("cpp_types", "rust_types"), "host_types")
"""Fields of a `ShaderSet`, each with its setting."""
_OF_A_SHADER = ("skip", "cross", "copy_to", "dxil_defines")


def since(
    revision: str, select: Sequence[str], collect: Collect, **where: Any
) -> tuple[Comparison, BuildResult]:
    """Also gives the working tree's result. `where` is for `Builder`."""
    with contextlib.ExitStack() as stack:
        # The folder stays empty, so no output or ledger of the project's has a say.
        out = stack.enter_context(tempfile.TemporaryDirectory(prefix="shader-assets-"))
        builder = stack.enter_context(Builder(out=out, copies=False, **where))
        now = builder.plan()
        repository = stack.enter_context(contextlib.closing(open_repository(str(builder.root))))
        commit = resolve(repository, revision)
        snapshot = stack.enter_context(contextlib.closing(Snapshot(repository, commit)))
        if not Path(snapshot.place(str(builder.root))).is_relative_to(repository.top):
            raise ConfigError(f"at {printable(revision)}, {builder.root} is not inside {repository.top}")
        then = _plan_revision(builder, snapshot, now, revision)
        new_steps, old_steps = _select(builder, now, then, select)
        new = _build(builder, now, new_steps, collect)
        if then:
            for each in new.result.outcomes:
                if each.step.kind is COMPILED:
                    then.files.sent_along.setdefault((each.step.subject,), set()).update(each.reads)
            wanted = [step.id for step in old_steps if step.kind in (EDITED, PIPELINE, GPU)]
            old = _build(builder, then, plan.with_needs(old_steps, wanted), collect)
        else:
            old = Side(BuildResult([], [], [], [], [], []))
        if not any(each.modules or each.failed for each in (old, new)):  # A pass would hide a wrong path.
            raise ConfigError(f"there are no shaders in {builder.root}, now or at {printable(revision)}")
        notes = [*_about_history(repository, commit, printable(revision)), *_about_files(snapshot, now, then)]
        if then and (changed := _settings_of_outputs(now.project, then.project)):
            text = "Generated files are not compared, and these settings of theirs changed"
            notes.append(Note(text, changed))
        if select:
            notes.append(Note("The comparison covers only what these select", (*map(printable, select),)))
        return compare(old, new, printable(revision), commit, notes), new.result


def _plan_revision(builder: Builder, snapshot: Snapshot, now: Plan, revision: str) -> Plan | None:
    """With the working tree's cache, `gpus` and drivers. None if the revision lacks the project."""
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
    gpus = {(each.name, shader.path): shader.settings.gpus for each in now.sets for shader in each.shaders}
    sets = []
    for each in then.sets:
        shaders = (
            structs.replace(s, settings=structs.replace(s.settings, gpus=gpus.get((each.name, s.path))))
            for s in each.shaders
        )
        sets.append(structs.replace(each, shaders=tuple(shaders)))
    return structs.replace(then, sets=tuple(sets))


def _select(builder: Builder, now: Plan, then: Plan | None, globs: Sequence[str]) -> list[list[Step]]:
    """A new or a removed shader matches on one side only."""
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


def _build(builder: Builder, planned: Plan, steps: Sequence[Step], collect: Collect) -> Side:
    with builder.session(planned, dry=True, keep_jobs=True) as session:
        result = summarize(planned, session, collect(session, session.executor.run(steps), len(steps)))
        return side.read(planned, result, session.cache.load)


def _about_history(repository: Repository, commit: str, revision: str) -> Iterator[Note]:
    if repository.query("merge-base", commit, "HEAD") not in ("", commit):
        text = "The revision has commits that HEAD lacks, and what they did shows here as undone. "
        option = f"--since {commit if '...' in revision else revision}..."
        yield Note(text + "For the merge base, use", (option,))


def _about_files(snapshot: Snapshot, now: Plan, then: Plan | None) -> Iterator[Note]:
    root = now.project.root
    if not then:
        yield Note("The revision lacks the project's folder, so every shader is new")
        return
    if _has_settings(now.files.recorder, root) and not _has_settings(snapshot, root):
        yield Note(f"The revision has no {CONFIG}, so it was built with the default settings")
    if borrowed := _names(snapshot.borrowed, root):
        yield Note("Both sides have the working tree's copy of these files, which git ignores", borrowed)
    if tools := _names((p.path for p in then.project.programs.values() if _differs(snapshot, p.path)), root):
        yield Note("These tools have changed, and both sides were built with the working tree's", tools)
    if lost := tuple(sorted(map(printable, snapshot.lost_submodules))):
        text = "The revision's commit of these submodules is not at hand, so they were not compared"
        yield Note(text, lost)


def _settings_of_outputs(now: Project, then: Project) -> tuple[str, ...]:
    old_sets, found = {each.name: each for each in then.sets}, list[str]()
    for new, old in ((each, old_sets[each.name]) for each in now.sets if each.name in old_sets):
        found += [name for field, name in _OF_A_SET.items() if getattr(new, field) != getattr(old, field)]
        earlier = {shader.path: shader.settings for shader in old.shaders}
        for shader in new.shaders:
            before, after = earlier.get(shader.path, shader.settings), shader.settings
            found += [name for name in _OF_A_SHADER if getattr(after, name) != getattr(before, name)]
    return tuple(dict.fromkeys(found))


def _has_settings(recorder: Recorder, root: Path) -> bool:
    return any(name.lower() == CONFIG for name, _ in recorder.listing(recorder.place(str(root))))


def _differs(snapshot: Snapshot, tool: str) -> bool:
    try:
        return bool(
            snapshot.is_committed(tool) and (old := snapshot.read(tool)) and old[1] != snapshot.tool(tool)
        )
    except OSError:
        return False


def _names(paths: Iterable[str], root: Path) -> tuple[str, ...]:
    relative = (os.path.relpath(path, os.path.realpath(root)) for path in paths)
    return tuple(sorted(printable(path.replace(os.sep, "/")) for path in relative))
