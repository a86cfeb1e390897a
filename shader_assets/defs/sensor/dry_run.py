"""Predicts which steps the next build would redo, and with what versions, without publishing anything."""

from collections.abc import Collection, Mapping

from msgspec import structs

from shader_assets.builder import Builder, Session
from shader_assets.defs.assets.graph import Graph
from shader_assets.defs.runs import build_history
from shader_assets.engine.step import Record
from shader_assets.planning import plan

# A tick must end well within Dagster's minute, also if the edit makes a compiler hang.
_TRIAL_SECONDS = 3
_TRIAL_STEPS = 300
_JOB_SECONDS = 10


class DryRun:
    """What a build of the whole project would do now. Its sets and tables go by step id.

    A step is up to date if the cache's build history says so, or the copy that runs leave in the output
    folder.
    """

    def __init__(self, graph: Graph, builder: Builder) -> None:
        """Compares the project with both histories. It compiles nothing."""
        self._graph, self._builder = graph, builder
        with builder.session(graph.planned, dry=True) as session:
            self.tools_hash = session.history.tools_hash
            """Identifies the package's code and tools. After an upgrade, what failed is worth another try."""
            self._cached = session.executor.records
            found = self._stale_in_cache = self._explain(session, self._cached)
            self.records = dict(self._cached)
            """What each step last made, and from what."""
            if found and (from_runs := build_history.load(graph, session)):
                other = self._explain(session, from_runs)
                newer_in_runs = {key: from_runs[key] for key in found if key not in other}
                self.records = from_runs | self.records | newer_in_runs
                found = {key: is_sure and other[key] for key, is_sure in found.items() if key in other}
            self.missing_outputs = {
                key
                for key in found.keys() & self.records.keys()
                if not all(session.outputs.is_current(*file) for file in self.records[key].files.items())
            }
            """The stale steps that have an output which is missing or was changed."""
        self.stale = set(found)
        """The steps that a build may redo."""
        self.uncertain = {key for key, is_sure in found.items() if not is_sure}
        """The stale steps that are redone only if the result of another step changes."""
        self.versions = {key: record.version for key, record in self.records.items() if key not in self.stale}
        """The version of each step's result, where that is known."""

    def _explain(self, session: Session, records: Mapping[str, Record]) -> dict[str, bool]:
        """Returns the ids of the steps that are stale by these records, each with whether that is certain."""
        found = session.executor.explain(self._graph.planned.steps, records)
        return {step.id: is_sure for step, _, is_sure in found}

    def build_in_memory(self, wanted: Collection[str]) -> None:
        """Builds the steps with these ids without publishing, to learn how far a change reaches.

        That updates `stale`, `uncertain` and `versions`, and leaves the jobs' results in the cache for the
        run. It does nothing if none of the steps is uncertain, if they were not all quick last time, or with
        a cluster.
        """
        planned = self._graph.planned
        steps = plan.with_needs(planned.steps, wanted)
        work = [step.id for step in steps if step.id in self._stale_in_cache and step.scope == "shader"]
        if (
            self.uncertain.isdisjoint(wanted)
            or planned.project.dagster.scheduler
            or len(work) > _TRIAL_STEPS
            or not all(step_id in self._cached for step_id in work)
            or sum(sum(self._cached[step_id].times) for step_id in work) > _TRIAL_SECONDS
        ):
            return
        short_timeout = structs.replace(planned.project, timeout=min(planned.project.timeout, _JOB_SECONDS))
        trial = structs.replace(planned, project=short_timeout)
        with self._builder.session(trial, dry=True, keep_jobs=True) as session:
            for outcome in session.executor.run(steps):
                self.uncertain.discard(outcome.step.id)
                if outcome.record:
                    self.versions[outcome.step.id] = outcome.record.version
                    if not outcome.reason:
                        self.stale.discard(outcome.step.id)
