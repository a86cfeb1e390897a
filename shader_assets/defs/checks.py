"""A set's checks for one target, judged from the outcomes of its steps."""

from collections.abc import Sequence

import dagster as dg

from shader_assets import kinds
from shader_assets.defs import metadata, text
from shader_assets.engine.files import Files
from shader_assets.engine.step import Outcome
from shader_assets.layout.diff import Diff
from shader_assets.steps.values import EditedModule, modules_of

DESCRIPTIONS = {
    "validation": "Every shader of the set compiles, and gives modules that are valid for the target.",
    "compatible_layout": "A warning: no layout has changed in a way that breaks existing host code.",
    "reproducible": "A build without the cache gives the cached bytes. The nightly run checks this.",
    "budgets": "Every module is within its budgets.",
    "pipeline_links": "The stages of each pipeline agree on their inputs, outputs and bindings.",
}
KINDS = {
    "validation": (kinds.COMPILED, kinds.EDITED),
    "compatible_layout": (kinds.MANIFEST,),
    "budgets": (kinds.BUDGET,),
    "pipeline_links": (kinds.PIPELINE,),
}
"""The steps that each check looks at. `reproducible` looks at all that the run builds."""


def _result(passed: bool, summary: str, details: str = "", *, warn: bool = False) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        passed=passed,
        description=summary,
        severity=dg.AssetCheckSeverity.WARN if warn else dg.AssetCheckSeverity.ERROR,
        metadata={"details": dg.MetadataValue.md(text.block(details))} if details else {},
    )


def of_steps(outcomes: Sequence[Outcome], files: Files) -> dg.AssetCheckResult | None:
    """Passes if the steps did. None if they could not be tried."""
    if failed := [each for each in outcomes if each.status == "failed"]:
        found = [diagnostic for each in failed for diagnostic in each.diagnostics]
        return _result(
            False, f"Errors: {sum(d.level == 'error' for d in found)}.", text.messages(found, files)
        )
    if any(each.status == "blocked" for each in outcomes):
        return None
    if edited := [each for each in outcomes if each.step.kind is kinds.EDITED]:
        return _result(True, f"Modules: {len(modules_of(metadata.records(edited), EditedModule))}.")
    return _result(True, "No errors." if outcomes else "Nothing to check for this target.")


def compatible_layout(diff: Diff) -> dg.AssetCheckResult:
    summary = f"The worst layout change: {diff.change}."
    return _result(diff.change != "breaking", summary, text.lines(diff.details), warn=True)


def reproducible(outcomes: Sequence[Outcome]) -> dg.AssetCheckResult:
    differing = [each.step.asset for each in outcomes if each.irreproducible]
    return _result(not differing, f"Steps whose bytes differ: {len(differing)}.", text.lines(differing))
