"""One run's build. It publishes every file first, and the ops then record what it found."""

import contextlib
import pickle
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import dagster as dg
from msgspec import Struct, structs

from shader_assets.builder import Session
from shader_assets.defs.assets.graph import GPU_COST, NOT_BUILT, REPORT, Check, Graph, short_hash
from shader_assets.defs.assets.loaded import Loaded
from shader_assets.defs.history import catalog, layouts
from shader_assets.defs.history.record import Recorded
from shader_assets.defs.pages import metadata, report, text, variants
from shader_assets.defs.runs import checks, forecast
from shader_assets.engine.files import replace_files
from shader_assets.engine.step import Outcome, Step
from shader_assets.kinds import COMPILED, EDITED, GPU, MANIFEST, PIPELINE
from shader_assets.layout.diff import Diff
from shader_assets.layout.verdict import ADDED, Shipped
from shader_assets.planning import plan
from shader_assets.project.module_name import ModuleName
from shader_assets.steps.values import Interface, layout_loader, modules_of

if TYPE_CHECKING:
    from shader_assets.defs.runs.gpu_cost import Comparison

_SHARED_SECONDS = 24 * 60 * 60


class Selection(Struct, frozen=True):
    target: str
    assets: tuple[str, ...]
    """In dependency order."""
    checks: tuple[Check, ...]
    verify: bool = False
    accept: bool = False
    """Whether the layouts that it builds become the accepted ones."""


class Made(Struct, frozen=True):
    version: str
    code_version: str | None
    metadata: metadata.Metadata


class Built(Struct, frozen=True):
    made: dict[str, Made]
    errors: dict[str, str]
    """For each asset that failed, the messages of the steps at fault."""
    verdicts: dict[Check, checks.Verdict]
    links: metadata.Metadata = {}
    """To the report's page, which is written in spite of errors."""
    sources_at_fault: bool = True
    """False if the build itself could not be done."""


def build(
    loaded: Loaded,
    graph: Graph,
    selection: Selection,
    recorded: Recorded,
    log: dg.DagsterLogManager,
    shared_as: str | None = None,
) -> Built:
    """`graph` is the project as it is now. All calls with one `shared_as` get the result of the first."""
    notice = cache(lambda: log.info("Waiting for another build of this output folder to end."))
    steps = plan.with_needs(graph.planned.steps, [step.id for step in _wanted(graph, selection)])
    force = "a rebuild without the cache was asked for" if selection.verify else ""
    shared = graph.bookkeeping / "runs" / short_hash([shared_as, selection])
    earlier = _recorded_layouts(graph, selection.target, recorded)
    with (
        loaded.project.builder(graph.project.dagster.scheduler) as builder,
        builder.session(graph.planned, verify=selection.verify, on_wait=notice) as session,
    ):
        if shared_as and shared.exists():
            found: Built = pickle.loads(shared.read_bytes())
            return found
        outcomes = {each.step.id: each for each in session.executor.run(steps, force)}
        forecast.keep_history(graph, session)
        catalog.mark_removed(recorded.instance, loaded, graph)
        found = _Reader(graph, selection, outcomes, session, recorded, earlier).read()
        if warnings := [*graph.project.warnings, *session.cache.warnings]:
            log.warning(text.lines(map(str, warnings)))
        if shared_as:
            _share(shared, found)
        return found


def _share(path: Path, built: Built) -> None:
    for old in path.parent.glob("*"):
        with contextlib.suppress(OSError):
            if time.time() - old.stat().st_mtime > _SHARED_SECONDS:
                old.unlink()
    replace_files({str(path): pickle.dumps(built)}, drafts_in=str(path.parent.parent.parent))


def _recorded_layouts(graph: Graph, target: str, recorded: Recorded) -> dict[str, Shipped]:
    """For a history that has builds and no accepted layouts, the outputs from before this run stand in."""
    if layouts.Accepted(recorded.instance, recorded.names, graph, target).sets:
        return {}
    manifests = [name for name, asset in graph.assets.items() if asset.kind is MANIFEST]
    sets = {graph.assets[name].set for name in recorded.latest(manifests, target)}
    return {name: layouts.published(graph, target, name) for name in sorted(sets)}


def _wanted(graph: Graph, selection: Selection) -> Iterator[Step]:
    if REPORT in selection.assets:
        yield from (step for step in graph.planned.steps if step.partition == selection.target)
    for name in selection.assets:
        yield from graph.steps(name, selection.target)
    for check in selection.checks:
        if check.name != "reproducible" or selection.verify:
            yield from checks.steps(check, graph, selection.target)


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
        self._outcomes, self._session, self._files = outcomes, session, graph.planned.files
        self._versions = {step_id: each.record.version for step_id, each in outcomes.items() if each.record}
        self._built_before = recorded.latest(selection.assets, self._target).keys()
        self._layout = layout_loader(session.cache.load)
        self._accepted = layouts.Accepted(recorded.instance, recorded.names, graph, self._target)
        for name, shipped in earlier.items():
            self._accepted.accept(name, shipped)
        if selection.accept:
            self._accepted.drop_removed_sets()
        self._known_sets = set(self._accepted.sets)
        self._changes = cache(self._judge)
        self._recorded, self._compared = recorded, cache(self._compare)

    def read(self) -> Built:
        made, errors, page = {}, {}, metadata.Metadata()
        if REPORT in self._selection.assets:
            page = report.write(self._graph, self._target, self._outcomes.values(), self._session)
        for name in self._selection.assets:
            asset = self._graph.assets.get(name)
            if version := self._graph.version(name, self._target, self._versions):
                shown = {} if version == NOT_BUILT else page if name == REPORT else self._metadata(name)
                made[name] = Made(version, asset.code_version if asset else None, shown)
            else:
                members = self._graph.assets[name].deps if name == REPORT else [name]
                causes = self._causes(each for member in members for each in self._of(member))
                errors[name] = text.messages((d for each in causes for d in each.diagnostics), self._files)
        # In a run that fails, Dagster shows a check that is left out as failed until it is next evaluated.
        wanted = (
            c for c in self._selection.checks if c.name != "reproducible" or self._selection.verify or errors
        )
        verdicts = {check: self._verdict(check) for check in wanted}
        self._accepted.save()
        return Built(made, errors, verdicts, {key: page[key] for key in report.LINKS if key in page})

    def _of(self, name: str) -> list[Outcome]:
        return [self._outcomes[step.id] for step in self._graph.steps(name, self._target)]

    def _needs(self, outcomes: Sequence[Outcome]) -> list[Outcome]:
        return [self._outcomes[need] for each in outcomes for need in each.step.need_ids]

    def _causes(self, outcomes: Iterable[Outcome]) -> list[Outcome]:
        """The failed ones among these, and those that block them."""
        found, level = dict[str, Outcome](), list(outcomes)
        while level:
            found |= {each.step.id: each for each in level if each.status == "failed"}
            needs = self._needs([each for each in level if each.status == "blocked"])
            level = list({each.step.id: each for each in needs}.values())
        return list(found.values())

    def _metadata(self, name: str) -> metadata.Metadata:
        outcomes, kind = self._of(name), self._graph.assets[name].kind
        found = metadata.common(outcomes, self._graph.planned, is_first=name not in self._built_before)
        if kind is COMPILED:
            return metadata.compiled(outcomes) | found
        if kind is EDITED:
            subjects = {each.step.subject for each in outcomes}
            own = [each for each in self._needs(outcomes) if each.step.subject in subjects]
            return metadata.edited(outcomes, own) | found
        if kind is GPU:
            return self._compared(name).metadata() | found
        if kind is MANIFEST:
            modules, changes = _modules(outcomes), self._changes(outcomes[0].step.set)[0]
            own_changes = {module.path: changes[module.path] for module in modules}
            is_new = all(each == ADDED for each in own_changes.values())
            change = metadata.change(None if is_new else variants.overall_change(own_changes, modules))
            return change | metadata.manifest(outcomes, self._layout) | found
        return metadata.sizes(outcomes, self._graph.project.out) | found

    def _judge(self, set_name: str) -> tuple[dict[str, Diff], list[str]]:
        """As `Accepted.judge`, with each module's path in the set."""
        steps = self._graph.steps_of_set(set_name, self._target, MANIFEST, PIPELINE)
        now = layouts.published(self._graph, self._target, set_name)
        if self._selection.accept:
            self._accepted.accept(set_name, now)
        verdicts, unknown = self._accepted.judge(
            set_name, now, [s for s in steps if s.id not in self._versions]
        )
        start = f"{self._target}/{set_name}/"
        by_path = {name.replace(start, "", 1): diff for name, diff in verdicts.items()}
        return by_path, [name.removeprefix(start) for name in unknown]

    def _compare(self, name: str) -> "Comparison":
        from shader_assets.defs.runs.gpu_cost import Comparison

        return Comparison(metadata.records(self._of(name)), self._recorded, name, self._target)

    def _verdict(self, check: Check) -> checks.Verdict:
        if check.name == "compatible_sets":
            return checks.compatible_sets(self._accepted.removed_sets())
        if check.name == "reproducible" and not self._selection.verify:
            return checks.Verdict(False, "Not checked: the run failed", is_warning=True)
        outcomes = [self._outcomes[step.id] for step in checks.steps(check, self._graph, self._target)]
        if check.name == GPU_COST:
            if outcomes and all(each.record for each in outcomes):
                return self._compared(check.asset).verdict()
            verdict = checks.of_steps(outcomes, self._causes(outcomes), self._files)
            return structs.replace(verdict, is_warning=True)
        if check.name == "reproducible":
            # A blown budget keeps no file from being built.
            files = [each for each in outcomes if each.step.kind.is_asset]
            return checks.reproducible(outcomes, self._causes(files), self._files)
        if check.name != "compatible_layout":
            return checks.of_steps(outcomes, self._causes(outcomes), self._files)
        manifests = [each for each in outcomes if each.step.kind is MANIFEST]
        verdicts, unknown = self._changes(check.set)
        change = variants.overall_change(verdicts, _modules(manifests))
        unbuilt = [each.step.subject for each in manifests if not each.record]
        return checks.compatible_layout(change, unbuilt, unknown, is_first=check.set not in self._known_sets)


def _modules(manifests: Iterable[Outcome]) -> list[ModuleName]:
    return [each.name for each in modules_of(metadata.records(manifests), Interface)]
