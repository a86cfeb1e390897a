"""Holds a set's modules to their budgets. It publishes nothing."""

from collections.abc import Container, Iterator
from typing import TYPE_CHECKING

from msgspec import structs

from shader_assets.engine.step import Done, Product, Recipe, Step, Work
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.kinds import BUDGET, EDITED
from shader_assets.layout import figures
from shader_assets.project.model import Budgets
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import EditedBinary, EditedModule, labels, layout_loader, modules_of

if TYPE_CHECKING:
    from shader_assets.layout.model import Layout


def add_steps(plan: SetPlan) -> None:
    if budgets := {plan.asset(EDITED, s): s.settings.budgets for s in plan.shaders if s.settings.budgets}:
        plan.add_for_set(BUDGET, CheckBudgets(tuple(budgets.values())), list(budgets))


def for_only(step: Step, built: Container[str]) -> Step:
    """A set's budget step, for those of its shaders whose steps' ids are in `built`."""
    assert isinstance(step.recipe, BudgetRecipe)
    kept = [index for index, need in enumerate(step.need_ids) if need in built]
    return structs.replace(
        step,
        recipe=type(step.recipe)(tuple(step.recipe.budgets[index] for index in kept)),
        needs=tuple(step.needs[index] for index in kept),
        need_ids=tuple(step.need_ids[index] for index in kept),
    )


class BudgetRecipe(Recipe, frozen=True):
    """Needs one step for each of `budgets`."""

    budgets: tuple[Budgets, ...]


class CheckBudgets(BudgetRecipe, frozen=True):
    async def make(self, work: Work) -> Product:
        layout = layout_loader(work.load)
        for budgets, record in zip(self.budgets, work.inputs, strict=True):
            modules, findings = modules_of([record], EditedModule), []
            for each in modules:
                breaches = _breaches(budgets, each.binary, layout(each.binary.layout))
                messages = tuple(Diagnostic(f"over budget: {text}", each.name.source) for text in breaches)
                findings.append(Done(each, messages, 0))
            work.report(findings, labels(modules))
        if work.diagnostics:
            raise ShaderError(())
        return Product()


def _breaches(budgets: Budgets, module: EditedBinary, layout: "Layout") -> Iterator[str]:
    for name, limit in budgets.limits:
        if (found := module.figures[figures.BUDGETS[name].name]) > limit:
            yield f"{name} is {found}, and the limit is {limit}"
    counts = figures.descriptors_by_type(layout)
    counts["total"] = module.figures["descriptors"]
    for kind, limit in budgets.descriptors:
        if counts[kind] > limit:
            yield f"{counts[kind]} descriptors ({kind}), and the limit is {limit}"
    for capability in budgets.forbidden_capabilities:
        if capability in layout.capabilities:
            yield f"the capability {capability} is forbidden"
