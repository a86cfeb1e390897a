"""The step that checks a set's GPU figures against its budgets. It publishes no file."""

from collections.abc import Iterator

from shader_assets.engine.step import RecipeResult, Work
from shader_assets.errors import Diagnostic, ShaderError, without_repeats
from shader_assets.gpu.model import Figures, MeasuredModule
from shader_assets.gpu.summary import GpuSummary
from shader_assets.kinds import GPU, GPU_BUDGET
from shader_assets.layout.figures import GPU_BUDGETS
from shader_assets.project.model import CONFIG, Budgets
from shader_assets.steps.budgets import Breach, BudgetRecipe, as_errors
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
                labels = [module.name.traits for module in modules]
                work.add_messages(as_errors([list(_breaches(budgets, each)) for each in modules]), labels)
                work.add_messages([_unchecked(budgets, module) for module in modules], labels)
        work.diagnostics = without_repeats(work.diagnostics)
        if any(diagnostic.level == "error" for diagnostic in work.diagnostics):
            raise ShaderError(())
        return RecipeResult()


def exceeded(budgets: Budgets, figures: Figures) -> dict[str, int]:
    """Returns the limit of each GPU budget that a module's figures break, by the figure's name."""
    return {
        name: limit
        for name, limit in budgets.gpu_limits
        if name in figures
        and (figures[name] < limit if GPU_BUDGETS[name].more_is_better else figures[name] > limit)
    }


def _breaches(budgets: Budgets, module: MeasuredModule) -> Iterator[Breach]:
    """Yields each budget that a module breaks on one GPU."""
    figures = module.figures
    for name, limit in exceeded(budgets, figures).items():
        bound = "the least allowed" if GPU_BUDGETS[name].more_is_better else "the limit"
        text = f" on {module.gpu}, and {bound} is {limit}"
        # The program may have merged other stages, whose cost this then is.
        worst = next(found for found in module.measurements if found.figures.get(name) == figures[name])
        if worst.pipeline:
            text += f" ({worst.program}, in the pipeline {worst.pipeline})"
        yield Breach(module.name.source, f"{name} is ", figures[name], text)


def _unchecked(budgets: Budgets, module: MeasuredModule) -> Iterator[Diagnostic]:
    """Yields warnings that name the budgets which cannot be checked for a module on one GPU.

    That is so if the driver has not measured all of the module, or does not give a budget's figure. The
    latter holds for all modules alike, so it is said of the settings, once for each figure.
    """
    names = [name for name, _ in budgets.gpu_limits]
    for unknown in [", ".join(names)] if module.reason else [n for n in names if n not in module.figures]:
        why = module.reason or "the driver does not give it"
        text = f"the budget for {unknown} is not checked on {module.gpu}: {why}"
        yield Diagnostic(text, module.name.source if module.reason else CONFIG, level="warning")
