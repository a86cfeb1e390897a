"""Repeated builds, which keep the plan and the history and redo only what a change affects.

The build server and `--watch` both build this way.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, cast

from msgspec import structs

from shader_assets.builder import Builder, BuildResult, Plan, Progress, Session, StrPath, left_out, result_of
from shader_assets.engine import cache
from shader_assets.engine.files import Files
from shader_assets.engine.step import Outcome, Step
from shader_assets.outputs.host import layout_log
from shader_assets.tracking.recorder import FILE, FOLDER, OUTPUT, Listing, Query, Status


class _KeptPlan:
    """A plan that is kept between builds, with its steps' last outcomes and the files that they touch."""

    def __init__(self, planned: Plan, steps: list[Step]) -> None:
        self.planned, self.steps = planned, steps
        self.notes = list(left_out(planned, {step.id for step in steps}))
        self.session: Session | None = None
        self.outcomes: dict[str, Outcome] = {}
        self.due: set[str] = set()
        """The ids of the steps that the next build must check."""
        self.with_messages: set[str] = set()
        self.readers: dict[str, set[str]] = {}
        """The ids of the steps that have read each project file."""
        self._reads: dict[str, Mapping[str, object]] = {}
        """The files that each step has read since it last succeeded, that time included."""
        self.has_unused_inputs = False
        self.positions = {step.id: index for index, step in enumerate(steps)}

    @cached_property
    def _dependents(self) -> dict[str, list[str]]:
        """The ids of the steps that need each step."""
        found: dict[str, list[str]] = {}
        for step in self.steps:
            for need in step.need_ids:
                found.setdefault(need, []).append(step.id)
        return found

    @cached_property
    def writers(self) -> dict[str, str]:
        """The id of the step that publishes each absolute path. There must have been a build."""
        assert self.session
        full_path = self.session.outputs.full_path
        return {full_path(path): step.id for step in self.steps for path in step.files}

    def affected(self) -> list[Step]:
        """Returns the steps that are `due` and all that need them, directly or not, in the plan's order."""
        found, waiting = set(self.due), list(self.due)
        while waiting:
            new = [step_id for step_id in self._dependents.get(waiting.pop(), ()) if step_id not in found]
            found.update(new)
            waiting += new
        return [self.steps[index] for index in sorted(self.positions[step_id] for step_id in found)]

    def update(self, outcomes: Sequence[Outcome]) -> list[Outcome]:
        """Notes which steps of a build must be tried again, and which files they read.

        Returns the outcomes in the plan's order, with the earlier outcomes of other steps that had messages.
        """
        ids = {outcome.step.id for outcome in outcomes}
        unchanged = [
            structs.replace(self.outcomes[step_id], ran=(), reason="") for step_id in self.with_messages - ids
        ]
        self.with_messages = {outcome.step.id for outcome in (*outcomes, *unchanged) if outcome.diagnostics}
        # A failure is never kept: it may have had a cause that no record shows.
        self.due = {
            outcome.step.id
            for outcome in outcomes
            if outcome.status == "failed" or (outcome.record and outcome.record.provisional)
        }
        for outcome in outcomes:
            self._note_reads(outcome)
        return sorted([*outcomes, *unchanged], key=lambda outcome: self.positions[outcome.step.id])

    def _note_reads(self, outcome: Outcome) -> None:
        """Enters a step among the `readers` of its files, and takes it out for those that it has given up."""
        step_id, reads = outcome.step.id, outcome.reads
        earlier = self._reads.get(step_id) or (outcome.previous.reads if outcome.previous else {})
        for path in reads:
            self.readers.setdefault(path, set()).add(step_id)
        if earlier is not reads and outcome.record:
            for path in earlier.keys() - reads:
                (others := self.readers.get(path, set())).discard(step_id)
                self.has_unused_inputs |= not others
        self._reads[step_id] = reads if outcome.record else {**earlier, **reads}


class Rebuilder:
    """Builds one project after each change. Call `plan` with what has changed, and then `build`.

    `select` has globs for the shaders, modules or sets to build, or none for all.
    """

    def __init__(self, builder: Builder, select: Sequence[str] = ()) -> None:
        self.builder, self._select = builder, select
        self.files = Files(builder.root)
        self._kept: _KeptPlan | None = None
        self._cache_status: Status | None = None
        """The status of the cache's file after the last build."""

    @property
    def planned(self) -> Plan:
        """The plan of the last build, or of the next."""
        assert self._kept
        return self._kept.planned

    @property
    def outcomes(self) -> list[Outcome]:
        """The latest outcome of every step after a `build`, in the plan's order."""
        assert self._kept
        return list(map(self._kept.outcomes.__getitem__, self._kept.positions))

    def plan(self, changed: Mapping[Query, object]) -> Plan:
        """Returns the plan for the next build, and notes which steps the changes affect. Raises ConfigError.

        `changed` is what `Recorder.changes` returned. The last plan is kept unless the changes may alter it.
        """
        if not self.keeps_plan(changed):
            planned = self.builder.plan(self.files, select=self._select)
            self._kept = _KeptPlan(planned, self.builder.select(planned, self._select))
        return self.planned

    def keeps_plan(self, changed: Mapping[Query, object]) -> bool:
        """Returns whether the last plan holds after these changes, and if so notes the steps to redo.

        `changed` is what `Recorder.changes` returned. Unlike `plan`, this never plans again.
        """
        kept, self._kept = self._kept, None
        paths = [path for kind, full in changed if kind == FILE for path in self.files.forget(full)]
        paths += self.files.changed_probes()
        if not (kept and self._plan_is_valid(kept, changed, paths)):
            return False
        kept.due.update(kept.writers[full] for kind, full in changed if kind == OUTPUT)
        kept.due.update(step for path in paths for step in kept.readers.get(path, ()))
        self._kept = kept
        return True

    def _plan_is_valid(self, kept: _KeptPlan, changed: Mapping[Query, object], paths: Sequence[str]) -> bool:
        """Returns whether planning again after these changes would give the same steps.

        `changed` has the changed queries with their old answers, and `paths` the changed project files.
        """
        reader = kept.planned.reader
        assert reader
        for query, earlier in changed.items():
            now = self.files.recorder.observations[query][1]
            if query[0] == FOLDER and isinstance(earlier, tuple) and isinstance(now, tuple):
                entries = set(cast(Listing, earlier)) ^ set(now)
                if any(reader.is_changed_by_entry(*entry) for entry in entries):
                    return False
            elif query[0] != FILE and not (query[0] == OUTPUT and query[1] in kept.writers):
                return False
        return not reader.is_changed_by_files(paths)

    def build(self) -> BuildResult:
        """Runs the steps that the changes given to `plan` affect, and returns the result.

        The result has those steps' outcomes, and also the messages of other steps that still apply.
        """
        kept, self._kept = self._kept, None  # After an error, nothing of it is trusted.
        assert kept
        ledger = kept.session and kept.session.outputs.ledger
        with self.builder.session(kept.planned, earlier=kept.session) as session:
            # A ledger is read again if another build has had the folder, as while this one waited for it.
            steps = kept.affected() if session.outputs.ledger is ledger else kept.steps
            running = session.executor.run(steps, finished=kept.outcomes)
            outcomes = self.builder.progress.collect(session, running, len(steps))
            result = result_of(kept.planned, session, kept.update(outcomes), kept.notes)
        self._kept, kept.session = kept, session
        self._cache_status = cache.status(kept.planned.project.cache)
        return result

    @property
    def published(self) -> dict[str, str]:
        """The hash of each JSON file in the output folder after the last `build`, whoever has written it."""
        assert self._kept and self._kept.session
        return layout_log.json_files(self._kept.session.outputs.ledger)

    @property
    def is_obstructed(self) -> bool:
        """Whether the last build could not write a file, so that another may succeed with no edit."""
        return bool(self._kept and self._kept.session and self._kept.session.outputs.is_obstructed)

    @property
    def has_unused_inputs(self) -> bool:
        """Whether the recorder has files that no step reads any more, as after an `#include` was removed."""
        return bool(self._kept and self._kept.has_unused_inputs)

    def is_in_cache(self) -> bool:
        """Returns whether the cache still has the last build's history, which `cache --clear` deletes."""
        assert self._kept and self._kept.session
        folder = self.planned.project.cache
        if self._cache_status and self._cache_status == cache.status(folder):
            return True
        with contextlib.closing(cache.Cache(folder, read_only=True)) as opened:
            return self._kept.session.history.is_in(opened)

    def warm(self) -> None:
        """Has a worker load the compilers that the plan uses, so that the first edit is quick too."""
        if self._kept:
            # This builds nothing, so a change that it comes across must still be news afterwards.
            before = dict(self.files.recorder.observations)
            self.builder.warm(self._kept.planned, self._kept.steps)
            self.files.recorder.observations.update(before)


class Projects:
    """Gives a command the `Rebuilder` for its project.

    This one keeps nothing. The build server has a subclass that keeps plans and workers for later commands.
    """

    @contextlib.contextmanager
    def open(
        self, project: StrPath, select: Sequence[str], progress: Progress, **options: Any
    ) -> Iterator[Rebuilder]:
        """Yields a rebuilder that is ready to `build`. `options` go to `Builder`. Raises ConfigError."""
        with Builder(project, progress=progress, **options) as builder:
            (rebuilder := Rebuilder(builder, select)).plan({})
            yield rebuilder
