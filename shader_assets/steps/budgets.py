"""The step that checks a set's modules against their budgets. It publishes nothing."""

from collections.abc import Container
from typing import TYPE_CHECKING

from msgspec import structs

from shader_assets.engine.step import Recipe, RecipeResult, Step, Work
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.kinds import BUDGET, EDITED
from shader_assets.layout import figures
from shader_assets.project.model import Budgets
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import EditedModule, labels, layout_loader, modules_of

if TYPE_CHECKING:
    from shader_assets.layout.model import Layout


def add_steps(plan: SetPlan) -> None:
    """Adds the set's budget step, if any of its shaders has budgets."""
    budgets = {plan.asset(EDITED, shader): own for shader in plan.shaders if (own := shader.settings.budgets)}
    if budgets:
        plan.add_for_set(BUDGET, CheckBudgets(tuple(budgets.values())), list(budgets))


def narrowed_to(step: Step, built: Container[str]) -> Step:
    """Returns a set's budget step, cut down to the shaders whose needed steps have their ids in `built`."""
    assert isinstance(step.recipe, BudgetRecipe)
    kept = [index for index, need in enumerate(step.need_ids) if need in built]
    return structs.replace(
        step,
        recipe=type(step.recipe)(tuple(step.recipe.budgets[index] for index in kept)),
        needs=tuple(step.needs[index] for index in kept),
        need_ids=tuple(step.need_ids[index] for index in kept),
    )


class BudgetRecipe(Recipe, frozen=True):
    """The base of the recipes that check budgets. Its step needs one shader's step for each of `budgets`."""

    budgets: tuple[Budgets, ...]


class CheckBudgets(BudgetRecipe, frozen=True):
    """The recipe that checks edited modules against limits on their size, resources and capabilities."""

    async def make(self, work: Work) -> RecipeResult:
        """Reports an error for each budget that a module exceeds, and fails the step if there is any."""
        layout = layout_loader(work.load)
        for budgets, record in zip(self.budgets, work.inputs, strict=True):
            modules = modules_of([record], EditedModule)
            findings = [_breaches(budgets, module, layout(module.binary.layout)) for module in modules]
            work.add_messages(findings, labels(modules))
        if work.diagnostics:
            raise ShaderError(())
        return RecipeResult()


def _breaches(budgets: Budgets, module: EditedModule, layout: "Layout") -> list[Diagnostic]:
    """Returns an error for each limit that a module exceeds, and each forbidden capability in it."""
    measured, texts = module.binary.figures, []
    for name, limit in budgets.limits:
        if (found := measured[figures.BUDGETS[name].name]) > limit:
            texts.append(f"{name} is {found}, and the limit is {limit}")
    counts = figures.descriptors_by_type(layout)
    counts["total"] = measured["descriptors"]
    for kind, limit in budgets.descriptors:
        if counts[kind] > limit:
            texts.append(f"{counts[kind]} descriptors ({kind}), and the limit is {limit}")
    for capability in budgets.forbidden_capabilities:
        if capability in layout.capabilities:
            texts.append(f"the capability {capability} is forbidden")
    return [Diagnostic(f"over budget: {text}", module.name.source) for text in texts]
