"""A set's structs and binding numbers for C++. They follow only the layouts."""

from shader_assets.engine.step import Product, Recipe, Work
from shader_assets.kinds import Kind
from shader_assets.outputs.host import step_inputs
from shader_assets.outputs.host.model import SetName
from shader_assets.project.model import HostTypes
from shader_assets.steps.pipelines import linked_pipelines
from shader_assets.steps.set_plan import SetPlan


def add_steps(plan: SetPlan, kind: Kind) -> None:
    types = plan.set.cpp_types
    recipe = WriteStructs(step_inputs.set_name(plan), types, step_inputs.languages(plan, types))
    plan.add_for_set(kind, recipe, step_inputs.layout_needs(plan))


class WriteStructs(Recipe, frozen=True):
    set: SetName
    host_types: HostTypes
    languages: tuple[tuple[str, str], ...]

    async def make(self, work: Work) -> Product:
        from shader_assets.outputs.cpp import layout

        modules = step_inputs.reflected(work, dict(self.languages))
        file = layout.file(self.set, modules, linked_pipelines(work), self.host_types)
        return step_inputs.product(work, [file])
