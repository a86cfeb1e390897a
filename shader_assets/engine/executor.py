"""The executor, which runs steps, publishes their files, and yields their outcomes in dependency order."""

from collections import deque
from collections.abc import Callable, Collection, Coroutine, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from shader_assets.engine.cache import Cache, LostBlobError
from shader_assets.engine.dispatch import Dispatcher
from shader_assets.engine.files import Digest, digest, version_of
from shader_assets.engine.history import History
from shader_assets.engine.kind import Kind
from shader_assets.engine.outputs import Outputs
from shader_assets.engine.step import Answer, Outcome, Recipe, RecipeResult, Record, Step, Work
from shader_assets.errors import AS_ERROR, Diagnostic, ShaderError

T = TypeVar("T")
_REASONS_SHOWN = 3


class _Task(Struct, Generic[T], eq=False):
    """A recipe's coroutine that is under way."""

    work: Work
    coroutine: Coroutine[Any, Any, T]
    reason: str
    """Why its step is redone."""
    resumable: "deque[_Task[T]]"
    """The queue that it adds itself to whenever all its jobs have ended."""
    inputs: dict[str, Digest]
    """The digest of each value that its step needs, by asset."""
    _answers: Any = None
    _unanswered: int = 0

    def resume(self, dispatcher: Dispatcher) -> tuple[T] | None:
        """Runs the coroutine until it awaits jobs, which go to the dispatcher, or until it ends.

        Returns None while it waits, and at the end a tuple that holds only its value.
        """
        try:
            jobs = self.coroutine.send(self._answers)
            self._answers, self._unanswered = [None] * len(jobs), len(jobs)
            for index, job in enumerate(jobs):
                dispatcher.ask(job, partial(self._answer, index))
        except StopIteration as stop:
            return (stop.value,)
        return None

    def _answer(self, index: int, answer: Answer) -> None:
        """Stores the answer to the awaited job at `index`, and queues the task if that was the last."""
        self._answers[index] = answer
        self._unanswered -= 1
        if not self._unanswered:
            self.resumable.append(self)

    def messages(self, further: Sequence[Diagnostic] = ()) -> tuple[Diagnostic, ...]:
        """Returns the recipe's messages so far and the `further` ones, ready to show.

        Repeats are dropped, each gets a file and a line, and the step's warning rules are applied.
        """
        if not (self.work.diagnostics or further):
            return ()
        step = self.work.step
        found = dict.fromkeys(message.at(step.subject) for message in (*self.work.diagnostics, *further))
        return tuple(step.warning_rules.apply(found) if step.warning_rules else found)


def _summary(reasons: Iterator[str]) -> str:
    """Joins the first three reasons for redoing a step into one line, which is empty if there is none."""
    shown = "; ".join(islice(reasons, _REASONS_SHOWN))
    return f"{shown}; and more" if next(reasons, None) else shown


class Executor:
    """Runs the steps that are out of date, for one output folder. If that is `dry`, no history is saved."""

    def __init__(self, cache: Cache, history: History, outputs: Outputs, dispatcher: Dispatcher) -> None:
        self._cache, self._history, self._outputs, self._dispatcher = cache, history, outputs, dispatcher
        self._resumable: deque[_Task[RecipeResult]] = deque()
        self._owned: dict[str, Collection[str]] = {}

    @property
    def records(self) -> Mapping[str, Record]:
        """What each step last made, by the step's id."""
        return self._history.records

    def explain(
        self, steps: Sequence[Step], records: Mapping[str, Record] | None = None
    ) -> Iterator[tuple[Step, str, bool]]:
        """Yields each step that `run` may redo, the reason, and whether that is certain. Nothing runs.

        It is not certain if it depends on what a needed step will give. `records` are used in place of the
        history, if they are given.
        """
        redone: set[str] = set()
        records = self.records if records is None else records
        for step in steps:
            ids = dict(zip(step.needs, step.need_ids, strict=True))
            inputs = {asset: records[need].digest for asset, need in ids.items() if need in records}
            if reason := _summary(self._history.reasons(step, records.get(step.id), inputs)):
                yield step, reason, True
            elif reason := _summary(f"if {asset} changes" for asset, need in ids.items() if need in redone):
                yield step, reason, False
            if reason:
                redone.add(step.id)

    def run(
        self, steps: Sequence[Step], force: str = "", finished: dict[str, Outcome] | None = None
    ) -> Iterator[Outcome]:
        """Brings the steps up to date, and yields each one's outcome after those of the steps that it needs.

        `force` is a reason to redo even the steps that are up to date. Every needed step must be among
        `steps`, or have an outcome in `finished`, which gets the new outcomes too. If the cache has lost
        data, all these steps run again, those in `finished` included. At the end, files that a step has
        stopped making are removed, and the history is saved.
        """
        reported: set[str] = set()
        finished = {} if finished is None else finished
        try:
            try:
                for outcome in self._run(steps, force, finished):
                    reported.add(outcome.step.id)
                    yield outcome
            except LostBlobError:
                # Only a step's own jobs can make its data again, and every cached job is checked whole.
                self._abandon()
                known = {step.id: step for step in chain((done.step for done in finished.values()), steps)}
                for outcome in self._run(list(known.values()), force or "the cache has lost data", finished):
                    if outcome.step.id not in reported:
                        yield outcome
        finally:
            self._abandon()
            by_owner = self._outputs.ledger.by_owner
            for owner, files in self._owned.items():
                self._outputs.remove(path for path in by_owner.get(owner, ()) if path not in files)
            if not self._outputs.dry:
                self._history.save(self._cache)

    def _keep_only(self, step: Step, record: Record) -> None:
        """Notes which files a step still owns. Its other files are removed at the end of the run."""
        self._owned[step.id] = record.files
        if step.is_partial:
            others = self._outputs.ledger.by_owner.get(step.id, set()).difference(step.files)
            self._owned[step.id] = others | record.files.keys()

    def _abandon(self) -> None:
        """Cancels all jobs, and drops the recipes that were waiting for them."""
        self._dispatcher.cancel()
        self._resumable.clear()

    def _run(self, steps: Sequence[Step], force: str, finished: dict[str, Outcome]) -> Iterator[Outcome]:
        """Starts each step once the steps that it needs have finished, and yields outcomes as they come."""
        dependents: dict[str, list[Step]] = {step.id: [] for step in steps}
        unmet = dict.fromkeys(dependents, 0)
        for step in steps:
            for need in filter(dependents.__contains__, step.need_ids):
                dependents[need].append(step)
                unmet[step.id] += 1
        ready = deque(step for step in steps if not unmet[step.id])
        while ready or self._resumable or self._dispatcher.outstanding:
            if self._resumable:
                outcome = self._resume(self._resumable.popleft())
            elif ready:
                outcome = self._start(ready.popleft(), finished, force)
            else:
                self._dispatcher.wait()
                continue
            if outcome is None:
                self._dispatcher.feed()
                continue
            finished[step_id := outcome.step.id] = outcome
            for dependent in dependents[step_id]:
                unmet[dependent.id] -= 1
                if not unmet[dependent.id]:
                    ready.append(dependent)
            yield outcome

    def _start(self, step: Step, finished: dict[str, Outcome], force: str) -> Outcome | None:
        """Starts a step's recipe, unless the step is up to date or a step that it needs has failed.

        Returns the outcome, or None if the recipe is waiting for jobs.
        """
        needs = list(map(finished.__getitem__, step.need_ids))
        records = [need.record for need in needs if need.record is not None]
        if len(records) < len(needs):
            first = next(need for need in needs if need.record is None)
            why = first.reason if first.status == "blocked" else f"{first.step.asset} failed"
            return Outcome(step, "blocked", why)
        inputs = dict(zip(step.needs, [record.digest for record in records], strict=True))
        if reason := _summary(self._history.reasons(step, self.records.get(step.id), inputs)) or force:
            kinds = [need.step.kind for need in needs]
            work = Work(step, kinds, records, self._cache, self._dispatcher.tools_hash, finished)
            return self._resume(_Task(work, step.recipe.make(work), reason, self._resumable, inputs))
        record = self._history.records[step.id]
        self._keep_only(step, record)
        return Outcome(step, "cached", "", record, record, record.diagnostics, record.reads)

    def _resume(self, task: _Task[RecipeResult]) -> Outcome | None:
        """Continues a step's recipe. Returns the step's outcome, or None if it is waiting for more jobs."""
        try:
            ended = task.resume(self._dispatcher)
            return self._finish(task, *ended) if ended else None
        except ShaderError as error:
            work, messages = task.work, task.messages(error.diagnostics)
            previous = self.records.get(work.step.id)
            failed = Outcome(work.step, "failed", task.reason, None, previous, messages, work.reads)
            return msgspec.structs.replace(failed, had_accident=work.had_accident)

    def _finish(self, task: _Task[RecipeResult], result: RecipeResult) -> Outcome:
        """Publishes the files of a recipe that has ended, adds it to the history, and returns its outcome.

        Raises ShaderError for a path that the step may not write, or for a warning that counts as an error.
        """
        work, step, already = task.work, task.work.step, len(self._outputs.written)
        files = {output.path: output.key for output in result.outputs}
        if not step.kind.is_archived and (undeclared := files.keys() - step.files):
            raise ShaderError(f"internal error: {min(undeclared)} is not among the files of {step.asset}")
        if step.refused and (refusals := [step.refused[path] for path in files if path in step.refused]):
            raise ShaderError(refusals[0])
        messages = task.messages()
        if step.warning_rules and any(message.text.endswith(AS_ERROR) for message in messages):
            raise ShaderError(())
        digests = self._outputs.publish(result.outputs, step) if files else []
        previous, written = self.records.get(step.id), tuple(self._outputs.written[already:])
        if result.failed:
            return Outcome(step, "failed", task.reason, None, previous, messages, work.reads, (), written)
        value = msgspec.msgpack.encode(result.value)
        record = Record(
            settings=step.settings,
            inputs=task.inputs,
            reads=work.reads,
            files=files,
            value=value,
            digest=digest(value),
            version=result.version or version_of(digests),
            times=tuple(result.times),
            diagnostics=messages,
            provisional=result.provisional,
        )
        self._history.add(step, record)
        self._keep_only(step, record)
        return Outcome(
            step,
            "built" if work.ran or written else "cached",
            task.reason,
            record,
            previous,
            record.diagnostics,
            record.reads,
            tuple(work.ran),
            written,
            work.irreproducible,
        )


def run_standalone(
    make: Callable[[Work], Coroutine[Any, Any, T]], subject: str, cache: Cache, dispatcher: Dispatcher
) -> tuple[T, list[Diagnostic]]:
    """Runs one coroutine of jobs outside any plan, and returns its value and its warnings.

    Nothing is published. Messages with no file of their own get `subject`. Raises ShaderError on failure.
    """
    step = Step(
        Kind("", "shader", ""), set="", partition="", subject=subject, asset="", id="", recipe=Recipe()
    )
    work = Work(step, [], [], cache, dispatcher.tools_hash)
    task = _Task(work, make(work), "", deque(), {})
    try:
        while not (ended := task.resume(dispatcher)):
            while dispatcher.outstanding:
                dispatcher.wait()
        return ended[0], list(task.messages())
    except ShaderError as error:
        raise ShaderError(task.messages(error.diagnostics)) from None
    finally:
        dispatcher.cancel()
