"""Judges the checks of one target, such as `validation` and `budgets`, from the outcomes of its steps.

Throughout, `causes` are the failed steps among those that a check examines and all that they need.
"""

from collections.abc import Sequence

import dagster as dg
from msgspec import Struct, structs

from shader_assets import kinds
from shader_assets.defs import private_api
from shader_assets.defs.assets.graph import GPU_COST, Check, Graph
from shader_assets.defs.history.event_log import EventLog
from shader_assets.defs.history.failures import NOT_CHECKED
from shader_assets.defs.pages import metadata, text
from shader_assets.engine.files import Files
from shader_assets.engine.step import Outcome, Step
from shader_assets.layout.diff import Diff
from shader_assets.steps.values import EditedModule, modules_of

DESCRIPTIONS = {
    "validation": "Checks that every shader of the set compiles to valid modules.",
    "compatible_layout": "Warns when a layout has changed so that your program must be rebuilt. "
    "The warning stays until you undo the change, or run the job `accept_layouts`.",
    "compatible_sets": "Warns when a whole set has been removed or renamed. "
    "The warning stays until you undo the change, or run the job `accept_layouts`.",
    "reproducible": "Checks that a build without the cache gives the same bytes. It runs each night, "
    "and a failure stays until it passes.",
    "budgets": "Checks that the set's modules are within the `budgets` in shaders.toml.",
    "gpu_drivers": "Checks that this machine has a driver for each of the set's GPUs.",
    "pipeline_links": "Checks that the stages of each pipeline agree on their inputs, outputs and bindings.",
    GPU_COST: "Warns when a module has lower occupancy, or more spills or scratch memory, than was accepted. "
    "The warning stays until you undo the change, or run the job `accept_gpu_figures`.",
}
_KINDS = {
    "validation": (kinds.COMPILED, kinds.EDITED),
    "compatible_layout": (kinds.MANIFEST, kinds.PIPELINE),
    "budgets": (kinds.BUDGET, kinds.GPU_BUDGET),
    "gpu_drivers": (kinds.ALL_DRIVERS,),
    "pipeline_links": (kinds.PIPELINE,),
}


def steps(check: Check, graph: Graph, target: str) -> list[Step]:
    """Returns the steps that a check examines in one target."""
    if check.name == GPU_COST:
        return graph.steps(check.asset, target)
    if check.name == "reproducible":
        return [step for step in graph.steps_of_set(check.set, target) if not step.kind.needs_driver]
    return graph.steps_of_set(check.set, target, *_KINDS[check.name]) if check.set else []


class Verdict(Struct, frozen=True):
    """Whether a check has passed, with the text that the UI shows for it."""

    passed: bool
    summary: str
    """One line. For a failure, its first cause."""
    details: str = ""
    is_warning: bool = False
    """Whether a failure is only a warning, and no error."""

    def result(self, check: Check, events: EventLog) -> dg.AssetCheckResult:
        """Returns this verdict as the result that the op which declares the check must yield."""
        return dg.AssetCheckResult(
            passed=self.passed,
            asset_key=events.names.key(check.asset),
            check_name=check.dagster_name,
            metadata={"details": dg.MetadataValue.md(text.block(self.details))} if self.details else {},
            severity=dg.AssetCheckSeverity.WARN if self.is_warning else dg.AssetCheckSeverity.ERROR,
            description=text.plain(self.summary),
        )

    def evaluation(self, check: Check, events: EventLog, target: str) -> dg.AssetCheckEvaluation:
        """Returns this verdict as an event that any op may yield, for the asset's latest build."""
        result, last = self.result(check, events), events.fetch(check.asset, [target])
        return dg.AssetCheckEvaluation(
            events.names.key(check.asset),
            check.dagster_name,
            self.passed,
            result.metadata,
            target_materialization_data=last and private_api.checked_materialization(last),
            severity=result.severity,
            description=result.description,
            blocking=False,
            partition=target,
        )


def failed(message: str, *, tried: bool = True) -> Verdict:
    """Returns a failing verdict with the first line of `message` as its summary, and all of it as details.

    Unless the check was `tried`, the summary starts with "Not checked".
    """
    return Verdict(False, ("" if tried else NOT_CHECKED) + message.partition("\n")[0], message)


def without_a_build(check: Check, message: str) -> Verdict:
    """Returns a check's failing verdict for a run that could not build at all, for the reason `message`.

    Only `validation` counts as tried, and `gpu_cost` only warns.
    """
    verdict = failed(message, tried=check.name == "validation")
    return structs.replace(verdict, is_warning=check.name == GPU_COST)


def _errors(causes: Sequence[Outcome], files: Files, *, tried: bool) -> Verdict:
    """Returns a failing verdict with the failed steps' messages. Its summary is the first error.

    The summary also names the other files that have errors. Unless the check itself was `tried`, the summary
    starts with "Not checked".
    """
    found = sorted((d for cause in causes for d in cause.diagnostics), key=lambda d: d.level != "error")
    verdict = failed(text.messages(found, files), tried=tried)
    places = dict.fromkeys(d.path for d in found if d.level == "error" and d.path)
    others = f" (also {text.some(list(places)[1:])})" if len(places) > 1 else ""
    return Verdict(False, verdict.summary + others, verdict.details)


def of_steps(outcomes: Sequence[Outcome], causes: Sequence[Outcome], files: Files) -> Verdict:
    """Returns the verdict of a check that passes if its steps did. `causes` are the failures behind them.

    A GPU budget that had no figure to check gives a warning.
    """
    if causes:
        return _errors(causes, files, tried=any(outcome.status == "failed" for outcome in outcomes))
    gpu_budgets = (outcome for outcome in outcomes if outcome.step.kind is kinds.GPU_BUDGET)
    if gaps := [diagnostic for outcome in gpu_budgets for diagnostic in outcome.diagnostics]:
        return structs.replace(failed(text.messages(gaps, files), tried=False), is_warning=True)
    if edited := [outcome for outcome in outcomes if outcome.step.kind is kinds.EDITED]:
        return Verdict(True, f"Valid modules: {len(modules_of(metadata.records(edited), EditedModule))}.")
    return Verdict(True, "No errors." if outcomes else "Nothing to check for this target.")


def compatible_sets(removed: Sequence[str]) -> Verdict:
    """Returns the verdict of `compatible_sets`: a warning if any accepted sets were `removed`."""
    if removed:
        return Verdict(False, f"Breaking: the project no longer has {text.some(removed)}", is_warning=True)
    return Verdict(True, "No set was removed.", is_warning=True)


def compatible_layout(
    diff: Diff, unbuilt: Sequence[str], unknown: Sequence[str], *, is_first: bool
) -> Verdict:
    """Returns the verdict of `compatible_layout`: a warning if `diff`, the set's worst change, is breaking.

    `unbuilt` are the shaders that failed, and were judged as they were last built. `unknown` are modules that
    have no earlier build either, which gives a warning too. `is_first` says that the set had no accepted
    layouts.
    """
    if diff.change == "breaking":
        summary = f"Breaking: {diff.details[0]}"
    elif unknown:
        return Verdict(False, f"{NOT_CHECKED}there is no build of {text.some(unknown)}", is_warning=True)
    elif is_first:
        return Verdict(True, "Dagster had no accepted layouts, so these are accepted.", is_warning=True)
    else:
        summary = f"No breaking change was found. The worst verdict: {diff.change}."
        summary += f" These failed, so their last good build was used: {text.some(unbuilt)}." * bool(unbuilt)
    return Verdict(diff.change != "breaking", summary, text.lines(diff.details), is_warning=True)


def reproducible(outcomes: Sequence[Outcome], causes: Sequence[Outcome], files: Files) -> Verdict:
    """Returns the verdict of `reproducible`: whether a rebuild without the cache gave the cached bytes."""
    if differing := [outcome.step.asset for outcome in outcomes if outcome.irreproducible]:
        summary = f"A rebuild gave different bytes for {text.some(differing)}"
        return Verdict(False, summary, text.lines(differing))
    return (
        _errors(causes, files, tried=False)
        if causes
        else Verdict(True, "A rebuild without the cache gave the same bytes.")
    )
