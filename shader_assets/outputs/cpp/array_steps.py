"""A set's modules as C++ arrays. They follow the modules' bytes."""

from shader_assets import kinds
from shader_assets.engine.step import Product, Recipe, Work
from shader_assets.outputs.cpp import arrays
from shader_assets.outputs.host import step_inputs
from shader_assets.outputs.host.model import SetName
from shader_assets.steps.set_plan import SetPlan


def add_steps(plan: SetPlan, kind: kinds.Kind) -> None:
    _, *parts = arrays.source_names(plan.set.name, sum(map(len, plan.modules.values())), plan.set.cpp_files)
    recipe = WriteArrays(step_inputs.set_name(plan), plan.set.cpp_files)
    plan.add_for_set(kind, recipe, plan.assets(kinds.EDITED) + step_inputs.text_needs(plan), parts)


class WriteArrays(Recipe, frozen=True):
    set: SetName
    cpp_files: int | None

    async def make(self, work: Work) -> Product:
        return step_inputs.product(
            work, arrays.files(self.set, step_inputs.embedded(work), work.load, self.cpp_files)
        )
