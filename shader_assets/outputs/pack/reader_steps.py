"""The steps of the formats `cpp-pack` and `rust-pack`, which write the code that reads a set's pack.

That code follows names and layouts only, so an edit to a shader's body recompiles no program.
"""

from msgspec.structs import replace

from shader_assets.engine.kind import Kind
from shader_assets.engine.step import Recipe, RecipeResult, Work
from shader_assets.kinds import CPP_PACK, LAYOUT_ID, MANIFEST
from shader_assets.outputs.host import step_inputs
from shader_assets.outputs.host.model import SetName
from shader_assets.outputs.host.variants import DeclaredAxes, declared_axes
from shader_assets.outputs.pack import steps
from shader_assets.project.module_name import ModuleName
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import ModuleLayout, modules_of


def add_steps(plan: SetPlan, kind: Kind) -> None:
    """Adds the set's one step that writes a reader, and those for the pack if `emit` does not name it."""
    steps.add_steps(plan)
    axes = declared_axes(plan.declared)
    if kind is CPP_PACK:
        recipe = WriteCppReader(step_inputs.set_name(plan), axes)
        plan.add_for_set(kind, recipe, plan.assets(MANIFEST, LAYOUT_ID))
    else:
        rust_recipe = replace(WriteRustReader.of(plan, plan.set.rust_types), axes=axes)
        plan.add_for_set(kind, rust_recipe, step_inputs.layout_needs(plan))


class WriteCppReader(Recipe, frozen=True):
    """The recipe that writes the C++ reader of a set's pack."""

    set: SetName
    axes: DeclaredAxes

    async def make(self, work: Work) -> RecipeResult:
        """Returns the header and the source file to publish."""
        from shader_assets.outputs.pack import readers

        files = readers.cpp(self.set, _names(work), self.axes, steps.layout_id(work))
        return RecipeResult(outputs=work.outputs(None, *map(work.store, files)))


class WriteRustReader(step_inputs.LayoutRecipe, frozen=True):
    """The recipe that writes the Rust reader of a set's pack, with the set's layouts."""

    axes: DeclaredAxes = ()

    async def make(self, work: Work) -> RecipeResult:
        """Returns the Rust file to publish."""
        from shader_assets.outputs.pack import readers
        from shader_assets.outputs.rust.file import layouts

        text = readers.rust(self.set, _names(work), self.axes, layouts(self.reflected(work)))
        return RecipeResult(outputs=work.outputs(None, work.store(text)))


def _names(work: Work) -> list[ModuleName]:
    """Returns the names of the set's modules, from its manifests' steps."""
    return [module.name for module in modules_of(work.inputs_of(MANIFEST), ModuleLayout)]
