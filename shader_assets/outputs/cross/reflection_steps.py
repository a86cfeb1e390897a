"""The output format `cross-reflection`: SPIRV-Cross's own reflection, as a JSON file beside each module."""

from shader_assets.engine.kind import Kind
from shader_assets.engine.step import Recipe, RecipeResult, Work
from shader_assets.kinds import EDITED
from shader_assets.outputs.cross import find_spirv_cross, jobs
from shader_assets.outputs.cross.steps import with_advice
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import EditedModule, labels, modules_of


def add_steps(plan: SetPlan, kind: Kind) -> None:
    """Adds a step for each shader of the set, which writes SPIRV-Cross's reflection of its modules."""
    recipe = WriteCrossReflection(find_spirv_cross.identity(plan.recorder))
    for shader in plan.shaders_for(kind):
        plan.add(kind, shader, recipe, [plan.asset(EDITED, shader)])


class WriteCrossReflection(Recipe, frozen=True):
    """The recipe that writes SPIRV-Cross's reflection of each edited module of one shader."""

    spirv_cross: str
    """The hash of SPIRV-Cross's library, or empty if there is none."""

    async def make(self, work: Work) -> RecipeResult:
        """Reflects each module in a worker, and returns the JSON files to publish."""
        jobs.require(self.spirv_cross)
        modules = modules_of(work.inputs, EditedModule)
        reflections = [jobs.CrossReflect(module.binary.spirv, self.spirv_cross) for module in modules]
        done = await work.attempt(reflections)
        texts = work.report(with_advice(done, work.step.kind.name, work.step.partition), labels(modules))
        pairs = zip((module.name.path for module in modules), texts, strict=True)
        return RecipeResult(outputs=[file for name, text in pairs for file in work.outputs(name, text)])
