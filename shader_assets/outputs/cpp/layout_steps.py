"""The step of the format `cpp-layout`, which writes a set's C++ structs and tables when a layout changes."""

from shader_assets.engine.kind import Kind
from shader_assets.engine.step import RecipeResult, Work
from shader_assets.outputs.host import step_inputs
from shader_assets.steps.set_plan import SetPlan


def add_steps(plan: SetPlan, kind: Kind) -> None:
    """Adds the set's one step that writes `<set>_layout.h`."""
    plan.add_for_set(kind, WriteStructs.of(plan, plan.set.cpp_types), step_inputs.layout_needs(plan))


class WriteStructs(step_inputs.LayoutRecipe, frozen=True):
    """The recipe that writes a set's layouts as a C++ header."""

    async def make(self, work: Work) -> RecipeResult:
        """Returns the layout header to publish."""
        from shader_assets.outputs.cpp import layout

        return step_inputs.result(work, [layout.file(self.reflected(work))])
