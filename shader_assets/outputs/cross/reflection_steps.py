"""SPIRV-Cross's own reflection, beside each module."""

from shader_assets.engine.step import Product, Recipe, Work
from shader_assets.kinds import EDITED, Kind
from shader_assets.outputs.cross import find_spirv_cross, jobs
from shader_assets.outputs.cross.steps import with_advice
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import EditedModule, labels, modules_of


def add_steps(plan: SetPlan, kind: Kind) -> None:
    recipe = WriteCrossReflection(find_spirv_cross.identity(plan.recorder))
    for shader in plan.shaders_for(kind):
        plan.add(kind, shader, recipe, [plan.asset(EDITED, shader)])


class WriteCrossReflection(Recipe, frozen=True):
    spirv_cross: str

    async def make(self, work: Work) -> Product:
        jobs.require(self.spirv_cross)
        modules = modules_of(work.inputs, EditedModule)
        done = await work.attempt(
            [jobs.CrossReflect(each.binary.spirv, self.spirv_cross) for each in modules]
        )
        texts = work.report(with_advice(done, work.step.kind.name, work.step.partition), labels(modules))
        pairs = zip(modules, texts, strict=True)
        return Product(outputs=[file for each, text in pairs for file in work.outputs(each.name.path, text)])
