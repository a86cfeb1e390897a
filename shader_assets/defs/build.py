"""One run's build. It publishes every file first, and the ops then record what it found."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache

import dagster as dg
from msgspec import Struct

from shader_assets import plan
from shader_assets.builder import Builder, Session
from shader_assets.defs import checks, layouts, metadata, text
from shader_assets.defs.graph import NOT_BUILT, REPORT, Check, Graph
from shader_assets.defs.record import Recorded
from shader_assets.engine.step import Outcome, Step
from shader_assets.kinds import COMPILED, EDITED, MANIFEST
from shader_assets.layout.diff import Diff
from shader_assets.layout.verdict import Shipped, overall
from shader_assets.steps.values import Interface, layout_loader, modules_of


class Selection(Struct, frozen=True):
    target: str
    assets: Sequence[str]
    checks: Sequence[Check]
    verify: bool
    accept: bool = False
    """Whether the layouts that it builds become the accepted ones."""


class Made(Struct, frozen=True):
    version: str
    metadata: metadata.Metadata


class Built(Struct, frozen=True):
    graph: Graph
    """The project as it was built, which may be newer than the loaded definitions."""
    made: dict[str, Made]
    errors: dict[str, str]
    """For each asset that failed, the messages of the steps at fault."""
    verdicts: dict[Check, dg.AssetCheckResult]
    warnings: str


def build(graph: Graph, selection: Selection, recorded: Recorded, log: dg.DagsterLogManager) -> Built:
    project, waited = graph.project, False

    def on_wait() -> None:
        nonlocal waited
        if not waited:
            log.info("Waiting for another build of this output folder to end.")
        waited = True

    steps = plan.with_needs(graph.planned.steps, [step.id for step in _wanted(graph, selection)])
    force = "a rebuild without the cache was asked for" if selection.verify else ""
    earlier = _recorded_layouts(graph, selection.target, recorded)
    with (
        Builder(project.root, scheduler=project.dagster.scheduler) as builder,
        builder.session(graph.planned, verify=selection.verify, on_wait=on_wait) as session,
    ):
        outcomes = {each.step.id: each for each in session.executor.run(steps, force)}
        return _Reader(graph, selection, outcomes, session, recorded, earlier).read()


def _recorded_layouts(graph: Graph, target: str, recorded: Recorded) -> dict[str, Shipped]:
    """For a history that has builds and no accepted layouts, the outputs from before this run stand in."""
    if layouts.Accepted(recorded.instance, recorded.names, target).sets:
        return {}
    manifests = [name for name, asset in graph.assets.items() if asset.kind is MANIFEST]
    sets = {graph.assets[name].set for name in recorded.latest(manifests, target)}
    return {name: layouts.published(graph, target, name) for name in sorted(sets)}


def _wanted(graph: Graph, selection: Selection) -> Iterator[Step]:
    for name in selection.assets:
        yield from graph.steps(name, selection.target)
    if REPORT in selection.assets:
        for name in graph.assets[REPORT].deps:
            yield from graph.steps(name, selection.target)
        yield from (s for s in graph.planned.steps if s.partition == selection.target and s.scope == "shader")
    for check in selection.checks:
        if check.name in checks.KINDS:
            yield from graph.steps_of_set(check.set, selection.target, *checks.KINDS[check.name])
        elif selection.verify:
            yield from (
                s for s in graph.planned.steps if (s.partition, s.set) == (selection.target, check.set)
            )


class _Reader:
    """Turns outcomes into what Dagster records, while the cache is open."""

    def __init__(
        self,
        graph: Graph,
        selection: Selection,
        outcomes: dict[str, Outcome],
        session: Session,
        recorded: Recorded,
        earlier: dict[str, Shipped],
    ) -> None:
        self._graph, self._selection, self._target = graph, selection, selection.target
        self._outcomes, self._session = outcomes, session
        self._versions = {step_id: each.record.version for step_id, each in outcomes.items() if each.record}
        self._accepted = layouts.Accepted(recorded.instance, recorded.names, self._target)
        for name, shipped in earlier.items():
            self._accepted.accept(name, shipped)
        self._changes = cache(self._judge)

    def _judge(self, set_name: str) -> dict[str, Diff]:
        """By each module's path in the set."""
        now = layouts.published(self._graph, self._target, set_name)
        if self._selection.accept:
            self._accepted.accept(set_name, now)
        start, verdicts = f"{self._target}/{set_name}/", self._accepted.judge(set_name, now)
        return {name.replace(start, "", 1): diff for name, diff in verdicts.items()}

    def read(self) -> Built:
        made, errors, files = {}, {}, self._graph.planned.files
        for name in self._selection.assets:
            if version := self._version(name):
                made[name] = Made(version, self._metadata(name, version))
            else:
                causes = self._causes(self._graph.assets[name].deps if name == REPORT else [name])
                errors[name] = text.messages((d for each in causes for d in each.diagnostics), files)
        verdicts = {
            check: found for check in self._selection.checks if (found := self._verdict(check)) is not None
        }
        self._accepted.save()
        warnings = [*self._graph.project.warnings, *self._session.cache.warnings]
        return Built(self._graph, made, errors, verdicts, text.lines(map(str, warnings)))

    def _version(self, name: str) -> str | None:
        return self._graph.version(name, self._target, self._versions)

    def _of(self, name: str) -> list[Outcome]:
        return [self._outcomes[step.id] for step in self._graph.steps(name, self._target)]

    def _needs(self, outcomes: Sequence[Outcome]) -> list[Outcome]:
        return [self._outcomes[need] for each in outcomes for need in each.step.need_ids]

    def _causes(self, assets: Collection[str]) -> Iterator[Outcome]:
        """The failed steps of these assets, and those that block them."""
        level = [each for name in assets for each in self._of(name)]
        while level:
            yield from (each for each in level if each.status == "failed")
            needs = self._needs([each for each in level if each.status == "blocked"])
            level = list({each.step.id: each for each in needs}.values())

    def _metadata(self, name: str, version: str) -> metadata.Metadata:
        if version == NOT_BUILT:
            return {"reason": "not built for this target"}
        if name == REPORT:
            from shader_assets.defs import report

            return report.write(self._graph.planned, self._target, self._outcomes.values(), self._session)
        outcomes, kind = self._of(name), self._graph.assets[name].kind
        found = metadata.common(outcomes, self._graph.planned)
        if kind is COMPILED:
            return metadata.compiled(outcomes) | found
        if kind is EDITED:
            subjects = {each.step.subject for each in outcomes}
            own = [each for each in self._needs(outcomes) if each.step.subject in subjects]
            return metadata.edited(outcomes, own) | found
        if kind is MANIFEST:
            change = metadata.change(self._layout_changes(outcomes))
            return change | metadata.manifest(outcomes, layout_loader(self._session.cache.load)) | found
        files = [self._graph.project.out / path for each in metadata.records(outcomes) for path in each.files]
        return {"size_bytes": sum(path.stat().st_size for path in files)} | found

    def _layout_changes(self, manifests: Sequence[Outcome]) -> Diff:
        changes = self._changes(manifests[0].step.set)
        modules = (each.name.path for each in modules_of(metadata.records(manifests), Interface))
        return overall({path: changes[path] for path in modules})

    def _verdict(self, check: Check) -> dg.AssetCheckResult | None:
        if check.name == "reproducible":
            outcomes = [each for each in self._outcomes.values() if each.step.set == check.set]
            return checks.reproducible(outcomes) if self._selection.verify else None
        steps = self._graph.steps_of_set(check.set, self._target, *checks.KINDS[check.name])
        outcomes = [self._outcomes[step.id] for step in steps]
        if check.name != "compatible_layout":
            return checks.of_steps(outcomes, self._graph.planned.files)
        if not all(each.record for each in outcomes):
            return None
        return checks.compatible_layout(overall(self._changes(check.set)))
