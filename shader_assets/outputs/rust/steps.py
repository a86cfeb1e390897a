"""A set's modules, structs and binding numbers as one Rust file."""

from shader_assets.engine.step import Product, Work
from shader_assets.kinds import EDITED, Kind
from shader_assets.outputs.host import step_inputs
from shader_assets.steps.set_plan import SetPlan


def add_steps(plan: SetPlan, kind: Kind) -> None:
    needs = plan.assets(EDITED) + step_inputs.text_needs(plan) + step_inputs.layout_needs(plan)
    plan.add_for_set(kind, WriteRust.of(plan, plan.set.rust_types), needs)


class WriteRust(step_inputs.LayoutRecipe, frozen=True):
    async def make(self, work: Work) -> Product:
        from shader_assets.outputs.rust.file import file

        return step_inputs.product(work, [file(step_inputs.embedded(work), self.reflected(work), work.load)])
