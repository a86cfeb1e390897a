"""What the next build would give, as far as that can be told quickly. Nothing is published."""

import contextlib
from collections.abc import Collection, Mapping
from pathlib import Path

from msgspec import structs

from shader_assets.builder import Builder, Session
from shader_assets.defs.assets.graph import Graph, short_hash
from shader_assets.engine import history
from shader_assets.engine.files import replace_files
from shader_assets.engine.step import Record
from shader_assets.planning import plan

# A tick must end well within Dagster's minute, also if the edit makes a compiler hang.
_TRIAL_SECONDS = 3
_TRIAL_STEPS = 300
_JOB_SECONDS = 10


def _history_file(graph: Graph) -> Path:
    return graph.bookkeeping / "history"


def _history_of_runs(graph: Graph, salt: str) -> dict[str, Record]:
    try:
        return history.decode(_history_file(graph).read_bytes(), salt) or {}
    except OSError:
        return {}


def keep_history(graph: Graph, session: Session) -> None:
    """Leaves what a run has built in the output folder. The sensor may not see the run's cache."""
    salt = session.dispatcher.salt
    records = _history_of_runs(graph, salt) | dict(session.executor.records)
    data = history.encode({key: each for key, each in records.items() if key in graph.by_id}, salt)
    with contextlib.suppress(OSError):
        replace_files({str(_history_file(graph)): data}, drafts_in=str(graph.bookkeeping.parent))


class Forecast:
    """Everything is by step id. A step is up to date if the cache's history or that of the runs says so."""

    def __init__(self, graph: Graph, builder: Builder) -> None:
        self._graph, self._builder = graph, builder
        with builder.session(graph.planned, dry=True) as session:
            self.salt, self._cached = session.dispatcher.salt, session.executor.records
            found = self._stale_in_cache = self._explain(session, self._cached)
            self.records = dict(self._cached)
            if found and (of_runs := _history_of_runs(graph, self.salt)):
                other = self._explain(session, of_runs)
                self.records = (
                    of_runs | self.records | {key: of_runs[key] for key in found if key not in other}
                )
                found = {key: is_sure and other[key] for key, is_sure in found.items() if key in other}
            self.lost = {
                key
                for key in found.keys() & self.records.keys()
                if not all(session.outputs.is_current(*file) for file in self.records[key].files.items())
            }
            """Those with an output that is missing or was changed."""
        self.redone = set(found)
        self.doubtful = {key for key, is_sure in found.items() if not is_sure}
        """Those of `redone` that hang on another step's result."""
        self.versions = {key: each.version for key, each in self.records.items() if key not in self.redone}
        self.state = short_hash([self.salt, self.versions, sorted(self.redone), sorted(self.lost)])

    def _explain(self, session: Session, records: Mapping[str, Record]) -> dict[str, bool]:
        found = session.executor.explain(self._graph.planned.steps, records)
        return {step.id: is_sure for step, _, is_sure in found}

    def try_out(self, wanted: Collection[str]) -> None:
        """Builds these steps in memory if they were quick last time, to learn where the change stops."""
        planned = self._graph.planned
        steps = plan.with_needs(planned.steps, wanted)
        work = [step.id for step in steps if step.id in self._stale_in_cache and step.scope == "shader"]
        if (
            self.doubtful.isdisjoint(wanted)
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
                self.doubtful.discard(outcome.step.id)
                if outcome.record:
                    self.versions[outcome.step.id] = outcome.record.version
                    if not outcome.reason:
                        self.redone.discard(outcome.step.id)
