"""Builds again and again. It keeps the plan and the history, and redoes only what a change reaches."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import cast

from msgspec import structs

from shader_assets.builder import Builder, BuildResult, Plan, Session, left_out, result_of
from shader_assets.engine.cache import LostBlobError
from shader_assets.engine.files import Files
from shader_assets.engine.step import Outcome, Step
from shader_assets.project.lineage import Lineage
from shader_assets.tracking.recorder import FILE, FOLDER, OUTPUT, Listing, Look

Collect = Callable[[Session, Iterable[Outcome], int], list[Outcome]]
"""Runs so many steps to their end."""


class _Kept:
    """One plan, and what its steps last gave."""

    def __init__(self, planned: Plan, steps: list[Step]) -> None:
        self.planned, self.steps = planned, steps
        self.notes = list(left_out(planned, {step.id for step in steps}))
        self.session: Session | None = None
        self.outcomes: dict[str, Outcome] = {}
        self.due = {step.id for step in steps}
        self.with_messages: set[str] = set()
        self.readers: dict[str, set[str]] = {}
        self.writers: dict[str, str] = {}
        self.places = {step.id: index for index, step in enumerate(steps)}
        self._dependents: dict[str, list[str]] = {}
        for step in steps:
            for need in step.need_ids:
                self._dependents.setdefault(need, []).append(step.id)

    def reached(self) -> list[Step]:
        """The steps that are due, and all that need them."""
        found, waiting = set(self.due), list(self.due)
        while waiting:
            new = [each for each in self._dependents.get(waiting.pop(), ()) if each not in found]
            found.update(new)
            waiting += new
        return [self.steps[index] for index in sorted(self.places[each] for each in found)]

    def take_in(self, outcomes: Sequence[Outcome]) -> list[Outcome]:
        """Gives them in order, with those of the other steps whose messages still stand."""
        ids = {each.step.id for each in outcomes}
        standing = [structs.replace(self.outcomes[each], ran=()) for each in self.with_messages - ids]
        self.with_messages = {each.step.id for each in (*outcomes, *standing) if each.diagnostics}
        # A failure is never kept: it may have had a cause that no record shows.
        self.due = {
            each.step.id
            for each in outcomes
            if each.status == "failed" or (each.record and each.record.provisional)
        }
        for each in outcomes:
            for path in each.reads:
                self.readers.setdefault(path, set()).add(each.step.id)
        return sorted([*outcomes, *standing], key=lambda each: self.places[each.step.id])


def _run(session: Session, kept: _Kept, steps: Sequence[Step]) -> Iterator[Outcome]:
    done = set()
    try:
        for outcome in session.executor.run(steps, finished=kept.outcomes):
            done.add(outcome.step.id)
            yield outcome
    except LostBlobError:  # The executor makes lost data again, but only that of the steps that it is given.
        everything = session.executor.run(kept.steps, finished=kept.outcomes)
        yield from (outcome for outcome in everything if outcome.step.id not in done)


class Rebuilder:
    def __init__(self, builder: Builder, select: Sequence[str] = ()) -> None:
        self._builder, self._select = builder, select
        self.files = Files(builder.root)
        self._kept: _Kept | None = None

    def plan(self, changed: Mapping[Look, object]) -> Plan:
        """Takes in what `Recorder.changes` gave, and plans again if it must. Raises ConfigError."""
        kept, self._kept = self._kept, None
        paths = [path for kind, full in changed if kind == FILE for path in self.files.forget(full)]
        if kept and self._still_holds(kept, changed, paths):
            kept.due.update(kept.writers[full] for kind, full in changed if kind == OUTPUT)
            kept.due.update(step for path in paths for step in kept.readers.get(path, ()))
        else:
            planned = self._builder.plan(self.files)
            kept = _Kept(planned, self._builder.select(planned, self._select))
        self._kept = kept
        return kept.planned

    def _still_holds(self, kept: _Kept, changed: Mapping[Look, object], paths: Iterable[str]) -> bool:
        reader = kept.planned.reader
        assert reader
        for look, earlier in changed.items():
            now = self.files.recorder.seen[look][1]
            if look[0] == FOLDER and isinstance(earlier, tuple) and isinstance(now, tuple):
                entries = set(cast(Listing, earlier)) ^ set(now)
                if any(reader.is_changed_by_entry(*entry) for entry in entries):
                    return False
            elif look[0] != FILE and not (look[0] == OUTPUT and look[1] in kept.writers):
                return False
        return not any(map(reader.is_changed_by_file, paths))

    def build(self, collect: Collect, on_wait: Callable[[], None]) -> BuildResult:
        """The result has the outcomes of the steps that were looked at, and every message that stands."""
        kept, self._kept = self._kept, None  # After an error, nothing of it is trusted.
        assert kept
        with self._builder.session(kept.planned, on_wait=on_wait, earlier=kept.session) as session:
            steps = kept.reached()
            if not kept.session:
                kept.writers = {session.outputs.place(path): each.id for each in steps for path in each.files}
            outcomes = collect(session, _run(session, kept, steps), len(steps))
            result = result_of(kept.planned, session, kept.take_in(outcomes), kept.notes)
        self._look_at_includes(kept.planned, result.failed)
        self._kept, kept.session = kept, session
        return result

    def _look_at_includes(self, planned: Plan, failed: Sequence[str]) -> None:
        """A compiler that crashed or timed out has not said what it read."""
        lineage, names = Lineage(self.files.read), set(failed)
        for each in planned.project.sets if failed else ():
            for shader in (shader for shader in each.shaders if shader.path in names):
                lineage.files(shader)

    @property
    def is_obstructed(self) -> bool:
        """Whether the last build could not write, so that another may succeed with no change."""
        return bool(self._kept and self._kept.session and self._kept.session.outputs.is_obstructed)

    def warm(self) -> None:
        if self._kept:
            # This builds nothing, so a change that it comes across must still be news afterwards.
            before = dict(self.files.recorder.seen)
            self._builder.warm(self._kept.planned, self._kept.steps)
            self.files.recorder.seen.update(before)
