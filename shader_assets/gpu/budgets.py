"""The step that checks a set's GPU figures against its budgets. It publishes no file."""

from collections.abc import Iterator

from shader_assets.engine.step import RecipeResult, Work
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.gpu.model import MeasuredModule
from shader_assets.gpu.summary import GpuSummary
from shader_assets.kinds import GPU, GPU_BUDGET
from shader_assets.layout.figures import GPU_BUDGETS
from shader_assets.project.model import Budgets
from shader_assets.steps.budgets import BudgetRecipe
from shader_assets.steps.set_plan import SetPlan


def add_steps(plan: SetPlan) -> None:
    """Adds a set's GPU budget step to its plan, if any of its shaders has both `gpus` and a GPU budget."""
    shaders = [shader for shader in plan.shaders if shader.settings.gpus]
    given = {plan.asset(GPU, shader): shader.settings.budgets for shader in shaders}
    if budgets := {asset: budget for asset, budget in given.items() if budget and budget.gpu_limits}:
        plan.add_for_set(GPU_BUDGET, CheckGpuBudgets(tuple(budgets.values())), list(budgets))


class CheckGpuBudgets(BudgetRecipe, frozen=True):
    """The recipe that fails if a module is over a GPU budget. It needs a GPU step for each budget."""

    async def make(self, work: Work) -> RecipeResult:
        """Reports an error for each figure that is over its budget, and fails the step if there is any.

        A budget that cannot be checked gives a warning.
        """
        for budgets, record in zip(self.budgets, work.inputs, strict=True):
            for modules in GpuSummary.of_records(record).by_gpu.values():
                findings = [_findings(budgets, module) for module in modules]
                work.add_messages(findings, [module.name.label for module in modules])
        if any(diagnostic.level == "error" for diagnostic in work.diagnostics):
            raise ShaderError(())
        return RecipeResult()


def _findings(budgets: Budgets, module: MeasuredModule) -> Iterator[Diagnostic]:
    """Yields an error for each budget that a module breaks on one GPU, and a warning for those not checked.

    A budget is not checked if the driver does not give its figure, or has not measured all of the module.
    """
    figures, source = module.figures, module.name.source
    for name, limit in budgets.gpu_limits:
        is_least = GPU_BUDGETS[name].more_is_better
        if name in figures and (figures[name] < limit if is_least else figures[name] > limit):
            bound = "the least allowed" if is_least else "the limit"
            text = f"over budget: {name} is {figures[name]} on {module.gpu}, and {bound} is {limit}"
            # The program may have merged other stages, whose cost this then is.
            worst = next(found for found in module.measurements if found.figures.get(name) == figures[name])
            if worst.pipeline:
                text += f" ({worst.program}, in the pipeline {worst.pipeline})"
            yield Diagnostic(text, source)
    unknown = [name for name, _ in budgets.gpu_limits if module.reason or name not in figures]
    if unknown:
        why = module.reason or f"the driver does not give {'it' if len(unknown) == 1 else 'them'}"
        text = f"the budget for {', '.join(unknown)} is not checked on {module.gpu}: {why}"
        yield Diagnostic(text, source, level="warning")
