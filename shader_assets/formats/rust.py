"""A set's modules, structs and binding numbers as one Rust file."""

from shader_assets.emit.model import SetName
from shader_assets.engine.step import Product, Recipe, Work
from shader_assets.formats import host_code
from shader_assets.kinds import EDITED, Kind
from shader_assets.steps.pipelines import linked_pipelines
from shader_assets.steps.set_plan import SetPlan


def add_steps(plan: SetPlan, kind: Kind) -> None:
    needs = plan.assets(EDITED) + host_code.layout_needs(plan)
    plan.add_for_set(kind, WriteRust(host_code.set_name(plan)), needs)


class WriteRust(Recipe, frozen=True):
    set: SetName

    async def make(self, work: Work) -> Product:
        from shader_assets.emit import rust

        modules, layouts = host_code.embedded(work), host_code.reflected(work)
        return host_code.product(
            work, [rust.file(self.set, modules, layouts, linked_pipelines(work), work.load)]
        )
