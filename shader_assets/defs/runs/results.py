"""Turns the outcomes of a run's steps into what Dagster records: versions, metadata, errors and checks."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from shader_assets.builder import Session
from shader_assets.defs.assets.graph import GPU_COST, NOT_BUILT, REPORT, Asset, Check, Graph
from shader_assets.defs.history.accepted_layouts import AcceptedLayouts, published
from shader_assets.defs.history.event_log import CODE_VERSION, EventLog, Materialization
from shader_assets.defs.history.failures import NOT_CHECKED
from shader_assets.defs.pages import metadata, report, text, variants
from shader_assets.defs.runs import checks
from shader_assets.engine.step import Outcome
from shader_assets.kinds import COMPILED, EDITED, GPU, MANIFEST, PIPELINE
from shader_assets.layout.diff import Diff
from shader_assets.layout.verdict import ADDED, BuildLayouts
from shader_assets.project.module_name import ModuleName
from shader_assets.steps.values import ModuleLayout, layout_loader, modules_of

if TYPE_CHECKING:
    from shader_assets.defs.history.accepted_figures import AcceptedFigures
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
    accept_figures: bool = False
    """Whether the GPU figures that its checks examine become the accepted ones."""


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
    report: metadata.Metadata = {}
    """The metadata of the report, which is written in spite of errors. Empty unless it is selected."""
    unselected: dict[str, AssetResult] = {}
    """The assets that were redone since the selection needs them, in dependency order."""
    unselected_checks: tuple[Check, ...] = ()
    """The checks on those assets that are not selected either. They too are among `verdicts`."""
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
        self._last = events.latest(selection.assets, self._target)
        """The latest materialization before this run, of the assets that have been asked about."""
        self._layout = layout_loader(session.cache.load)
        self._accepted = AcceptedLayouts(events, graph, self._target)
        self._known_sets = set(self._accepted.sets)
        for name, layouts in initial_layouts.items():
            self._accepted.accept(name, layouts)
        if selection.accept:
            self._accepted.drop_removed_sets()
        self._changes = cache(self._judge)
        self._events, self._compared = events, cache(self._compare)

    def read(self) -> Results:
        """Returns the results for the selected assets and checks, and for the others that the build changed.

        It also writes the report's files if `report` is selected, and saves what is newly accepted.
        """
        assets, errors, page = {}, {}, metadata.Metadata()
        if REPORT in self._selection.assets:
            page = report.write(self._graph, self._target, self._outcomes.values(), self._session)
        for name in self._selection.assets:
            asset = self._graph.assets.get(name)
            if version := self._graph.version(name, self._target, self._versions):
                shown = {} if version == NOT_BUILT else page if name == REPORT else self._metadata(name)
                shown = shown if asset else {"reason": "removed: the project no longer has it"}
                assets[name] = AssetResult(version, asset.code_version if asset else None, shown)
            else:
                steps = self._graph.versioned_steps(name, self._target)
                causes = self._causes(self._outcomes[step.id] for step in steps)
                errors[name] = text.messages((d for cause in causes for d in cause.diagnostics), self._files)
        # In a run that fails, Dagster shows a check that is left out as failed until it is next evaluated.
        wanted = (
            c for c in self._selection.checks if c.name != "reproducible" or self._selection.verify or errors
        )
        unselected = self._unselected(assets)
        # A materialization clears the results of its asset's checks.
        others = tuple(
            check for check in self._graph.checks if check.asset in unselected and self._can_add(check)
        )
        verdicts = {check: self._verdict(check) for check in (*wanted, *others)}
        self._accepted.save()
        if self._compared.cache_info().currsize:
            self._accepted_figures.save()
        return Results(assets, errors, verdicts, page, unselected, others)

    def _unselected(self, selected: Mapping[str, AssetResult]) -> dict[str, AssetResult]:
        """Returns the results for the assets outside the selection whose pages the build has made untrue.

        It records the sources of those that were redone. `selected` has the selection's results.
        """
        graph, events, chosen = self._graph, self._events, set(self._selection.assets)
        redone = [
            asset
            for name, asset in graph.assets.items()
            if name in events.names.keys and name not in chosen and self._is_redone(name)
        ]
        sources = (source for asset in redone for source in asset.sources if source in events.names.keys)
        last = self._last
        last |= events.update_sources(graph, sources)
        last |= events.latest({name for asset in redone for name in (asset.name, *asset.deps)}, self._target)
        found: dict[str, AssetResult] = {}
        changed = {
            name for name in selected if name not in last or last[name].version != selected[name].version
        }
        for asset in redone:
            name, own = asset.name, last.get(asset.name)
            if not (version := graph.version(name, self._target, self._versions)):
                continue
            if own is None or own.version != version:
                changed.add(name)
            if (
                own is None
                or not changed.isdisjoint((name, *asset.deps, graph.manifest_of(name)))
                or own.tags.get(CODE_VERSION) != asset.code_version
                or any(outcome.written for outcome in self._outcomes_of(name))
                or self._has_newer_inputs(asset, own)
                or self._shows_an_accepted_change(name)
            ):
                found[name] = AssetResult(version, asset.code_version, self._metadata(name))
        return found

    def _has_newer_inputs(self, asset: Asset, own: Materialization) -> bool:
        """Returns whether Dagster has recorded a change to an input since `own`, the asset's last build."""
        last, before = self._last, self._events.version_before
        return any(last[source].id > own.id for source in asset.sources if source in last) or any(
            last[dep].version != before(dep, self._target, last[dep], own.id)
            for dep in asset.deps
            if dep in last
        )

    def _is_redone(self, name: str) -> bool:
        """Returns whether the build has redone any step of an asset, or accepted the layouts that it has."""
        outcomes = (self._outcomes.get(step.id) for step in self._graph.steps(name, self._target))
        return any(outcome and (outcome.reason or self._selection.accept) for outcome in outcomes)

    def _shows_an_accepted_change(self, name: str) -> bool:
        """Returns whether an asset's page still lists layout changes, which this run has accepted."""
        last = self._events.fetch(name, [self._target]) if self._selection.accept else None
        return bool(
            last and last.asset_materialization and "layout_diff" in last.asset_materialization.metadata
        )

    def _can_add(self, check: Check) -> bool:
        """Returns whether a check is not selected, and the build has run all the steps that it examines."""
        steps = checks.steps(check, self._graph, self._target)
        is_built = all(step.id in self._outcomes for step in steps)
        return is_built and check.name != "reproducible" and check not in self._selection.checks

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
        found = metadata.common(outcomes, self._graph.planned, is_first=name not in self._last)
        if kind is COMPILED:
            return metadata.compiled(outcomes) | found
        if kind is EDITED:
            subjects = {outcome.step.subject for outcome in outcomes}
            own = [outcome for outcome in self._needs(outcomes) if outcome.step.subject in subjects]
            return metadata.edited(outcomes, own, self._layout) | found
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

    @cached_property
    def _accepted_figures(self) -> "AcceptedFigures":
        """The accepted GPU figures, which only a run that measures has to read."""
        from shader_assets.defs.history.accepted_figures import AcceptedFigures

        accepted = AcceptedFigures(self._events, self._graph, self._target)
        if self._selection.accept_figures:
            accepted.drop_removed_shaders()
        return accepted

    def _compare(self, name: str) -> "Comparison":
        """Returns the comparison of a GPU asset's figures with the accepted ones."""
        from shader_assets.defs.runs.gpu_cost import Comparison

        accept = self._selection.accept_figures
        return Comparison(self._outcomes_of(name), self._accepted_figures, name, accept=accept)

    def _verdict(self, check: Check) -> checks.Verdict:
        """Returns whether one check has passed in this run's target, and why."""
        if check.name == "compatible_sets":
            return checks.compatible_sets(self._accepted.removed_sets())
        if check.name == "reproducible" and not self._selection.verify:
            return checks.Verdict(False, f"{NOT_CHECKED}the run failed", is_warning=True)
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
        unmatched = self._graph.unmatched_sources(check.set)
        if check.name != "compatible_layout":
            verdict = checks.of_steps(outcomes, self._causes(outcomes), self._files)
            if check.name == "validation" and verdict.passed and unmatched:
                return structs.replace(checks.failed(text.messages(unmatched, self._files)), is_warning=True)
            return verdict
        manifests = [outcome for outcome in outcomes if outcome.step.kind is MANIFEST]
        verdicts, unknown = self._changes(check.set)
        change = variants.overall_change(verdicts, _modules(manifests))
        unbuilt = [outcome.step.subject for outcome in manifests if not outcome.record]
        verdict = checks.compatible_layout(
            change, unbuilt, unknown, is_first=check.set not in self._known_sets
        )
        if unmatched and not verdict.passed:
            return structs.replace(verdict, summary=f"{verdict.summary} ({unmatched[0]})")
        return verdict


def _modules(manifests: Iterable[Outcome]) -> list[ModuleName]:
    """Returns the names of the modules that these manifest steps describe."""
    return [module.name for module in modules_of(metadata.records(manifests), ModuleLayout)]
