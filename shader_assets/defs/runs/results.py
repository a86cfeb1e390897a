"""Turns the outcomes of a run's steps into what Dagster records: versions, metadata, errors and checks."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from shader_assets.builder import Session
from shader_assets.defs.assets.graph import GPU_COST, NOT_BUILT, REPORT, Check, Graph
from shader_assets.defs.history.accepted_layouts import AcceptedLayouts, published
from shader_assets.defs.history.event_log import EventLog
from shader_assets.defs.pages import metadata, report, text, variants
from shader_assets.defs.runs import checks
from shader_assets.engine.step import Outcome
from shader_assets.kinds import COMPILED, EDITED, GPU, MANIFEST, PIPELINE
from shader_assets.layout.diff import Diff
from shader_assets.layout.verdict import ADDED, BuildLayouts
from shader_assets.project.module_name import ModuleName
from shader_assets.steps.values import ModuleLayout, layout_loader, modules_of

if TYPE_CHECKING:
    from shader_assets.defs.runs.gpu_cost import Comparison


class Selection(Struct, frozen=True):
    """What one run is asked to do: which assets and checks, for which target."""

    target: str
    assets: tuple[str, ...]
    """In dependency order."""
    checks: tuple[Check, ...]
    verify: bool = False
    """Whether to rebuild without the cache, and compare the bytes with the cached ones."""
    accept: bool = False
    """Whether the layouts that it builds become the accepted ones."""


class AssetResult(Struct, frozen=True):
    """What to record about an asset that was built: its data version, code version and metadata."""

    version: str
    code_version: str | None
    metadata: metadata.Metadata


class Results(Struct, frozen=True):
    """All that one run's build has found, for the run's ops to report."""

    assets: dict[str, AssetResult]
    """The assets that were built."""
    errors: dict[str, str]
    """For each asset that failed, the messages of the steps at fault."""
    verdicts: dict[Check, checks.Verdict]
    links: metadata.Metadata = {}
    """Metadata that links to the report's page, which is written in spite of errors."""
    sources_at_fault: bool = True
    """False if the errors are no fault of the project's files, since the build itself could not be done."""


class ResultReader:
    """Works out a run's `Results` from its steps' outcomes. Use it while the build's session is open."""

    def __init__(
        self,
        graph: Graph,
        selection: Selection,
        outcomes: dict[str, Outcome],
        session: Session,
        events: EventLog,
        initial_layouts: dict[str, BuildLayouts],
    ) -> None:
        """`outcomes` are by step id. `initial_layouts` are accepted before anything is compared with them."""
        self._graph, self._selection, self._target = graph, selection, selection.target
        self._outcomes, self._session, self._files = outcomes, session, graph.planned.files
        self._versions = {
            step_id: outcome.record.version for step_id, outcome in outcomes.items() if outcome.record
        }
        self._materialized_before = events.latest(selection.assets, self._target).keys()
        self._layout = layout_loader(session.cache.load)
        self._accepted = AcceptedLayouts(events, graph, self._target)
        for name, layouts in initial_layouts.items():
            self._accepted.accept(name, layouts)
        if selection.accept:
            self._accepted.drop_removed_sets()
        self._known_sets = set(self._accepted.sets)
        self._changes = cache(self._judge)
        self._events, self._compared = events, cache(self._compare)

    def read(self) -> Results:
        """Returns the results for the selected assets and checks.

        It also writes the report's files if `report` is selected, and saves any newly accepted layouts.
        """
        assets, errors, page = {}, {}, metadata.Metadata()
        if REPORT in self._selection.assets:
            page = report.write(self._graph, self._target, self._outcomes.values(), self._session)
        for name in self._selection.assets:
            asset = self._graph.assets.get(name)
            if version := self._graph.version(name, self._target, self._versions):
                shown = {} if version == NOT_BUILT else page if name == REPORT else self._metadata(name)
                assets[name] = AssetResult(version, asset.code_version if asset else None, shown)
            else:
                steps = self._graph.versioned_steps(name, self._target)
                causes = self._causes(self._outcomes[step.id] for step in steps)
                errors[name] = text.messages((d for cause in causes for d in cause.diagnostics), self._files)
        # In a run that fails, Dagster shows a check that is left out as failed until it is next evaluated.
        wanted = (
            c for c in self._selection.checks if c.name != "reproducible" or self._selection.verify or errors
        )
        verdicts = {check: self._verdict(check) for check in wanted}
        self._accepted.save()
        return Results(assets, errors, verdicts, {key: page[key] for key in report.LINKS if key in page})

    def _outcomes_of(self, name: str) -> list[Outcome]:
        """Returns the outcomes of one asset's steps."""
        return [self._outcomes[step.id] for step in self._graph.steps(name, self._target)]

    def _needs(self, outcomes: Sequence[Outcome]) -> list[Outcome]:
        """Returns the outcomes of the steps that these steps need directly."""
        return [self._outcomes[need] for outcome in outcomes for need in outcome.step.need_ids]

    def _causes(self, outcomes: Iterable[Outcome]) -> list[Outcome]:
        """Returns the failures behind some outcomes: those that failed, and those that block the rest.

        It follows blocked steps to any depth.
        """
        found, level = dict[str, Outcome](), list(outcomes)
        while level:
            found |= {outcome.step.id: outcome for outcome in level if outcome.status == "failed"}
            needs = self._needs([outcome for outcome in level if outcome.status == "blocked"])
            level = list({outcome.step.id: outcome for outcome in needs}.values())
        return list(found.values())

    def _metadata(self, name: str) -> metadata.Metadata:
        """Returns what the page of a built asset shows, which depends on the asset's kind."""
        outcomes, kind = self._outcomes_of(name), self._graph.assets[name].kind
        found = metadata.common(outcomes, self._graph.planned, is_first=name not in self._materialized_before)
        if kind is COMPILED:
            return metadata.compiled(outcomes) | found
        if kind is EDITED:
            subjects = {outcome.step.subject for outcome in outcomes}
            own = [outcome for outcome in self._needs(outcomes) if outcome.step.subject in subjects]
            return metadata.edited(outcomes, own) | found
        if kind is GPU:
            return self._compared(name).metadata() | found
        if kind is MANIFEST:
            modules, changes = _modules(outcomes), self._changes(outcomes[0].step.set)[0]
            own_changes = {module.path: changes[module.path] for module in modules}
            is_new = all(diff == ADDED for diff in own_changes.values())
            change = metadata.change(None if is_new else variants.overall_change(own_changes, modules))
            return change | metadata.manifest(outcomes, self._layout) | found
        return metadata.sizes(outcomes, self._graph.project.out) | found

    def _judge(self, set_name: str) -> tuple[dict[str, Diff], list[str]]:
        """Compares a set's layouts with the accepted ones. Returns the verdicts, and the unknown modules.

        Both go by path in the set. An unknown module has failed and has no manifest on disk. With
        `Selection.accept`, the new layouts are accepted first.
        """
        steps = self._graph.steps_of_set(set_name, self._target, MANIFEST, PIPELINE)
        now = published(self._graph, self._target, set_name)
        if self._selection.accept:
            self._accepted.accept(set_name, now)
        unbuilt = [step for step in steps if step.id not in self._versions]
        verdicts, unknown = self._accepted.judge(set_name, now, unbuilt)
        start = f"{self._target}/{set_name}/"
        by_path = {name.replace(start, "", 1): diff for name, diff in verdicts.items()}
        return by_path, [name.removeprefix(start) for name in unknown]

    def _compare(self, name: str) -> "Comparison":
        """Returns the comparison of a GPU asset's figures with those that Dagster last recorded."""
        from shader_assets.defs.runs.gpu_cost import Comparison

        return Comparison(metadata.records(self._outcomes_of(name)), self._events, name, self._target)

    def _verdict(self, check: Check) -> checks.Verdict:
        """Returns whether one check has passed in this run's target, and why."""
        if check.name == "compatible_sets":
            return checks.compatible_sets(self._accepted.removed_sets())
        if check.name == "reproducible" and not self._selection.verify:
            return checks.Verdict(False, "Not checked: the run failed", is_warning=True)
        outcomes = [self._outcomes[step.id] for step in checks.steps(check, self._graph, self._target)]
        if check.name == GPU_COST:
            if outcomes and all(outcome.record for outcome in outcomes):
                return self._compared(check.asset).verdict()
            verdict = checks.of_steps(outcomes, self._causes(outcomes), self._files)
            return structs.replace(verdict, is_warning=True)
        if check.name == "reproducible":
            # A blown budget keeps no file from being built.
            files = [outcome for outcome in outcomes if outcome.step.kind.is_asset]
            return checks.reproducible(outcomes, self._causes(files), self._files)
        if check.name != "compatible_layout":
            return checks.of_steps(outcomes, self._causes(outcomes), self._files)
        manifests = [outcome for outcome in outcomes if outcome.step.kind is MANIFEST]
        verdicts, unknown = self._changes(check.set)
        change = variants.overall_change(verdicts, _modules(manifests))
        unbuilt = [outcome.step.subject for outcome in manifests if not outcome.record]
        return checks.compatible_layout(change, unbuilt, unknown, is_first=check.set not in self._known_sets)


def _modules(manifests: Iterable[Outcome]) -> list[ModuleName]:
    """Returns the names of the modules that these manifest steps describe."""
    return [module.name for module in modules_of(metadata.records(manifests), ModuleLayout)]
