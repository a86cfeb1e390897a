"""The step that checks a set's modules against their budgets. It publishes nothing."""

from collections.abc import Container, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from shader_assets.base.grouping import grouped
from shader_assets.base.memo import Memo
from shader_assets.engine.step import Recipe, RecipeResult, Step, Work
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.kinds import BUDGET, EDITED
from shader_assets.layout import figures
from shader_assets.project.model import Budgets
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import EditedModule, labels, layout_loader, modules_of

if TYPE_CHECKING:
    from shader_assets.layout.model import Layout

_PASSED = Memo[bytes](2**24)
"""Has an entry for budgets and an edit step's value that met them, so that one edit checks one shader."""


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
            if _PASSED.get(key := (budgets, record.digest)) is not None:
                continue
            modules = modules_of([record], EditedModule)
            breaches = [list(_breaches(budgets, module, layout(module.binary.layout))) for module in modules]
            work.add_messages(as_errors(breaches), labels(modules))
            if not any(breaches):
                _PASSED.put(key, b"")
        if work.diagnostics:
            raise ShaderError(())
        return RecipeResult()


class Breach(Struct, frozen=True):
    """One module's figure that is over a budget, with the words of the error around it."""

    source: str
    before: str
    figure: int | None = None
    after: str = ""


def as_errors(by_module: Sequence[Sequence[Breach]]) -> list[list[Diagnostic]]:
    """Returns an error for each breach of each of a shader's modules.

    All that break one budget get the same error, with the range of their figures, so it is printed once:
    `size is 900 to 1200, and the limit is 700`.
    """

    def budget(breach: Breach) -> Breach:
        """Returns what the breaches of one budget share."""
        return structs.replace(breach, figure=None)

    errors = {}
    for shared, same in grouped(chain(*by_module), budget).items():
        found = sorted(breach.figure for breach in same if breach.figure is not None)
        span = " to ".join(map(str, dict.fromkeys(found[:1] + found[-1:])))
        errors[shared] = Diagnostic(f"over budget: {shared.before}{span}{shared.after}", shared.source)
    return [[errors[budget(breach)] for breach in breaches] for breaches in by_module]


def _breaches(budgets: Budgets, module: EditedModule, layout: "Layout") -> Iterator[Breach]:
    """Yields each limit that a module exceeds, and each forbidden capability in it.

    DXIL has other figures than the same shader's SPIR-V, so its errors name their target.
    """
    measured, source = module.binary.figures, module.name.source
    present: Container[str] = layout.capabilities
    end = ""
    if layout.shader_model:
        from shader_assets.layout.direct3d.capabilities import capabilities

        present, end = capabilities(layout), " (for d3d12)"
    for name, limit in budgets.limits:
        if (found := measured[figures.BUDGETS[name].name]) > limit:
            yield Breach(source, f"{name} is ", found, f", and the limit is {limit}{end}")
    counts = figures.descriptors_by_type(layout)
    counts["total"] = measured["descriptors"]
    for kind, limit in budgets.descriptors:
        if counts[kind] > limit:
            yield Breach(source, "", counts[kind], f" descriptors ({kind}), and the limit is {limit}{end}")
    for capability in budgets.forbidden_capabilities:
        if capability in present:
            yield Breach(source, f"the capability {capability} is forbidden{end}")
