"""Repeated builds for `--watch`, which keep the plan and the history and redo only what a change affects."""

from collections.abc import Mapping, Sequence
from typing import cast

from msgspec import structs

from shader_assets.builder import Builder, BuildResult, Plan, Session, left_out, result_of
from shader_assets.engine.files import Files
from shader_assets.engine.step import Outcome, Step
from shader_assets.outputs.host import layout_log
from shader_assets.project.lineage import Lineage
from shader_assets.tracking.recorder import FILE, FOLDER, OUTPUT, Listing, Query


class _KeptPlan:
    """A plan that is kept between builds, with its steps' last outcomes and the files that they touch."""

    def __init__(self, planned: Plan, steps: list[Step]) -> None:
        self.planned, self.steps = planned, steps
        self.notes = list(left_out(planned, {step.id for step in steps}))
        self.session: Session | None = None
        self.outcomes: dict[str, Outcome] = {}
        self.due = {step.id for step in steps}
        """The ids of the steps that the next build must check."""
        self.with_messages: set[str] = set()
        self.readers: dict[str, set[str]] = {}
        """The ids of the steps that have read each project file."""
        self.writers: dict[str, str] = {}
        """The id of the step that publishes each absolute path."""
        self.positions = {step.id: index for index, step in enumerate(steps)}
        self._dependents: dict[str, list[str]] = {}
        for step in steps:
            for need in step.need_ids:
                self._dependents.setdefault(need, []).append(step.id)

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
        unchanged = [structs.replace(self.outcomes[step_id], ran=()) for step_id in self.with_messages - ids]
        self.with_messages = {outcome.step.id for outcome in (*outcomes, *unchanged) if outcome.diagnostics}
        # A failure is never kept: it may have had a cause that no record shows.
        self.due = {
            outcome.step.id
            for outcome in outcomes
            if outcome.status == "failed" or (outcome.record and outcome.record.provisional)
        }
        for outcome in outcomes:
            for path in outcome.reads:
                self.readers.setdefault(path, set()).add(outcome.step.id)
        return sorted([*outcomes, *unchanged], key=lambda outcome: self.positions[outcome.step.id])


class Rebuilder:
    """Builds one project after each change. Call `plan` with what has changed, and then `build`.

    `select` has globs for the shaders, modules or sets to build, or none for all.
    """

    def __init__(self, builder: Builder, select: Sequence[str] = ()) -> None:
        self._builder, self._select = builder, select
        self.files = Files(builder.root)
        self._kept: _KeptPlan | None = None

    def plan(self, changed: Mapping[Query, object]) -> Plan:
        """Returns the plan for the next build, and notes which steps the changes affect. Raises ConfigError.

        `changed` is what `Recorder.changes` returned. The last plan is kept unless the changes may alter it.
        """
        kept, self._kept = self._kept, None
        paths = [path for kind, full in changed if kind == FILE for path in self.files.forget(full)]
        paths += self.files.changed_probes()
        if kept and self._plan_is_valid(kept, changed, paths):
            kept.due.update(kept.writers[full] for kind, full in changed if kind == OUTPUT)
            kept.due.update(step for path in paths for step in kept.readers.get(path, ()))
        else:
            planned = self._builder.plan(self.files, select=self._select)
            kept = _KeptPlan(planned, self._builder.select(planned, self._select))
        self._kept = kept
        return kept.planned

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
        with self._builder.session(kept.planned, earlier=kept.session) as session:
            steps = kept.affected()
            if not kept.session:
                full_path = session.outputs.full_path
                kept.writers = {full_path(path): step.id for step in steps for path in step.files}
            running = session.executor.run(steps, finished=kept.outcomes)
            outcomes = self._builder.progress.collect(session, running, len(steps))
            result = result_of(kept.planned, session, kept.update(outcomes), kept.notes)
        self._record_includes(kept.planned, result.failed)
        self._kept, kept.session = kept, session
        return result

    def _record_includes(self, planned: Plan, failed: Sequence[str]) -> None:
        """Reads the includes of the shaders that failed, so that a change to one starts the next build.

        A compiler that crashed or timed out has not said what it read.
        """
        lineage, names = Lineage(self.files.read), set(failed)
        for shader_set in planned.project.sets if failed else ():
            for shader in (shader for shader in shader_set.shaders if shader.path in names):
                lineage.files(shader)

    @property
    def published(self) -> dict[str, str]:
        """The hash of each JSON file in the output folder after the last `build`, whoever has written it."""
        assert self._kept and self._kept.session
        return layout_log.json_files(self._kept.session.outputs.ledger)

    @property
    def is_obstructed(self) -> bool:
        """Whether the last build could not write a file, so that another may succeed with no edit."""
        return bool(self._kept and self._kept.session and self._kept.session.outputs.is_obstructed)

    def warm(self) -> None:
        """Has a worker load the compilers that the plan uses, so that the first edit is quick too."""
        if self._kept:
            # This builds nothing, so a change that it comes across must still be news afterwards.
            before = dict(self.files.recorder.observations)
            self._builder.warm(self._kept.planned, self._kept.steps)
            self.files.recorder.observations.update(before)
