"""A set's structs and binding numbers for C++. They follow only the layouts."""

from shader_assets.engine.step import Product, Work
from shader_assets.kinds import Kind
from shader_assets.outputs.host import step_inputs
from shader_assets.steps.set_plan import SetPlan


def add_steps(plan: SetPlan, kind: Kind) -> None:
    plan.add_for_set(kind, WriteStructs.of(plan, plan.set.cpp_types), step_inputs.layout_needs(plan))


class WriteStructs(step_inputs.LayoutRecipe, frozen=True):
    async def make(self, work: Work) -> Product:
        from shader_assets.outputs.cpp import layout

        return step_inputs.product(work, [layout.file(self.reflected(work))])
