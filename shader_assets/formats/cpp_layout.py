"""A set's structs and binding numbers for C++. They follow only the layouts."""

from shader_assets.emit.model import SetName
from shader_assets.engine.step import Product, Recipe, Work
from shader_assets.formats import host_code
from shader_assets.kinds import Kind
from shader_assets.steps.pipelines import linked_pipelines
from shader_assets.steps.set_plan import SetPlan


def add_steps(plan: SetPlan, kind: Kind) -> None:
    plan.add_for_set(kind, WriteStructs(host_code.set_name(plan)), host_code.layout_needs(plan))


class WriteStructs(Recipe, frozen=True):
    set: SetName

    async def make(self, work: Work) -> Product:
        from shader_assets.emit import cpp_layout

        file = cpp_layout.file(self.set, host_code.reflected(work), linked_pipelines(work))
        return host_code.product(work, [file])
