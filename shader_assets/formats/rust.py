"""A set's modules, structs and binding numbers as one Rust file."""

from shader_assets.emit.model import HostTypes, SetName
from shader_assets.engine.step import Product, Recipe, Work
from shader_assets.formats import host_code
from shader_assets.kinds import EDITED, Kind
from shader_assets.steps.pipelines import linked_pipelines
from shader_assets.steps.set_plan import SetPlan


def add_steps(plan: SetPlan, kind: Kind) -> None:
    needs = plan.assets(EDITED) + host_code.text_needs(plan) + host_code.layout_needs(plan)
    types = plan.set.rust_types
    plan.add_for_set(
        kind, WriteRust(host_code.set_name(plan), types, host_code.languages(plan, types)), needs
    )


class WriteRust(Recipe, frozen=True):
    set: SetName
    host_types: HostTypes
    languages: tuple[tuple[str, str], ...]

    async def make(self, work: Work) -> Product:
        from shader_assets.emit import rust

        modules, layouts = host_code.embedded(work), host_code.reflected(work, dict(self.languages))
        file = rust.file(self.set, modules, layouts, linked_pipelines(work), self.host_types, work.load)
        return host_code.product(work, [file])
