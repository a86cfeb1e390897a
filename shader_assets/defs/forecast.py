"""What the next build would give, as far as that can be told quickly. Nothing is written."""

from collections.abc import Collection

from msgspec import structs

from shader_assets import plan
from shader_assets.builder import Builder
from shader_assets.defs.graph import Graph, short_hash

# A tick must end well within Dagster's minute, also if the edit makes a compiler hang.
_TRIAL_SECONDS = 3
_TRIAL_STEPS = 300
_JOB_SECONDS = 10


class Forecast:
    """Everything is by step id."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._builder = graph, Builder(graph.project.root)
        with self._builder.session(graph.planned, dry=True) as session:
            found = list(session.executor.explain(graph.planned.steps))
        self.salt, self.records = session.dispatcher.salt, session.executor.records
        self.redone = {step.id for step, _, _ in found}
        self.doubtful = {step.id for step, _, certain in found if not certain}
        """Those of `redone` that hang on another step's result."""
        self.versions = {key: each.version for key, each in self.records.items() if key not in self.redone}
        self.state = short_hash([self.salt, self.versions, sorted(self.redone)])

    def try_out(self, wanted: Collection[str]) -> None:
        """Builds these steps in memory if they were quick last time, to learn where the change stops."""
        planned = self._graph.planned
        steps = plan.with_needs(planned.steps, wanted)
        work = [step.id for step in steps if step.id in self.redone and step.scope == "shader"]
        if (
            self.doubtful.isdisjoint(wanted)
            or planned.project.dagster.scheduler
            or len(work) > _TRIAL_STEPS
            or not all(step_id in self.records for step_id in work)
            or sum(sum(self.records[step_id].times) for step_id in work) > _TRIAL_SECONDS
        ):
            return
        short_timeout = structs.replace(planned.project, timeout=min(planned.project.timeout, _JOB_SECONDS))
        with (
            self._builder,
            self._builder.session(structs.replace(planned, project=short_timeout), dry=True) as session,
        ):
            for outcome in session.executor.run(steps):
                self.doubtful.discard(outcome.step.id)
                if outcome.record:
                    self.versions[outcome.step.id] = outcome.record.version
                    if not outcome.reason:
                        self.redone.discard(outcome.step.id)
