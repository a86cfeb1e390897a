"""A set's structs and binding numbers for C++. They follow only the layouts."""

from shader_assets.emit.model import HostTypes, SetName
from shader_assets.engine.step import Product, Recipe, Work
from shader_assets.formats import host_code
from shader_assets.kinds import Kind
from shader_assets.steps.pipelines import linked_pipelines
from shader_assets.steps.set_plan import SetPlan


def add_steps(plan: SetPlan, kind: Kind) -> None:
    types = plan.set.cpp_types
    recipe = WriteStructs(host_code.set_name(plan), types, host_code.languages(plan, types))
    plan.add_for_set(kind, recipe, host_code.layout_needs(plan))


class WriteStructs(Recipe, frozen=True):
    set: SetName
    host_types: HostTypes
    languages: tuple[tuple[str, str], ...]

    async def make(self, work: Work) -> Product:
        from shader_assets.emit import cpp_layout

        modules = host_code.reflected(work, dict(self.languages))
        file = cpp_layout.file(self.set, modules, linked_pipelines(work), self.host_types)
        return host_code.product(work, [file])
