"""The step of the format `cpp`, which writes a set's modules as C++ arrays whenever their bytes change."""

from shader_assets import kinds
from shader_assets.engine.kind import Kind
from shader_assets.engine.step import Recipe, RecipeResult, Work
from shader_assets.outputs.cpp import arrays
from shader_assets.outputs.host import step_inputs
from shader_assets.outputs.host.model import SetName
from shader_assets.outputs.host.variants import DeclaredAxes, declared_axes
from shader_assets.steps.set_plan import SetPlan


def add_steps(plan: SetPlan, kind: Kind) -> None:
    """Adds the set's one step that writes the C++ header and source files with its modules' words."""
    _, *parts = arrays.source_names(plan.set.name, sum(map(len, plan.modules.values())), plan.set.cpp_files)
    recipe = WriteArrays(step_inputs.set_name(plan), plan.set.cpp_files, declared_axes(plan.declared))
    plan.add_for_set(kind, recipe, plan.assets(kinds.EDITED) + step_inputs.text_needs(plan), parts)


class WriteArrays(Recipe, frozen=True):
    """The recipe that embeds a set's edited modules, and any translations, in C++ files."""

    set: SetName
    cpp_files: int | None
    """The number of source files, or None to choose it by the number of modules."""
    axes: DeclaredAxes

    async def make(self, work: Work) -> RecipeResult:
        """Returns the header and the source files to publish."""
        return step_inputs.result(
            work, arrays.files(self.set, step_inputs.embedded(work), work.load, self.cpp_files, self.axes)
        )
