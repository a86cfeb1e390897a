"""A set's modules, structs and binding numbers as one Rust file."""

from shader_assets.engine.step import Product, Recipe, Work
from shader_assets.kinds import EDITED, Kind
from shader_assets.outputs.host import step_inputs
from shader_assets.outputs.host.model import SetName
from shader_assets.project.model import HostTypes
from shader_assets.steps.pipelines import linked_pipelines
from shader_assets.steps.set_plan import SetPlan


def add_steps(plan: SetPlan, kind: Kind) -> None:
    needs = plan.assets(EDITED) + step_inputs.text_needs(plan) + step_inputs.layout_needs(plan)
    types = plan.set.rust_types
    plan.add_for_set(
        kind, WriteRust(step_inputs.set_name(plan), types, step_inputs.languages(plan, types)), needs
    )


class WriteRust(Recipe, frozen=True):
    set: SetName
    host_types: HostTypes
    languages: tuple[tuple[str, str], ...]

    async def make(self, work: Work) -> Product:
        from shader_assets.outputs.rust import file as rust

        modules, layouts = step_inputs.embedded(work), step_inputs.reflected(work, dict(self.languages))
        file = rust.file(self.set, modules, layouts, linked_pipelines(work), self.host_types, work.load)
        return step_inputs.product(work, [file])
