"""The step of the format `rust`, which writes a set's modules, structs and tables as one Rust file."""

from functools import partial

from msgspec.structs import replace

from shader_assets.base.memo import Memo
from shader_assets.engine.kind import Kind
from shader_assets.engine.step import RecipeResult, Work
from shader_assets.kinds import EDITED
from shader_assets.outputs.host import step_inputs
from shader_assets.outputs.host.variants import DeclaredAxes, declared_axes
from shader_assets.steps.set_plan import SetPlan

_LAYOUTS = Memo[bytes](32 * 2**20)
"""The text of sets' layouts, which an edit to a function body leaves as it was."""


def add_steps(plan: SetPlan, kind: Kind) -> None:
    """Adds the set's one step that writes `<set>.rs`."""
    needs = plan.assets(EDITED) + step_inputs.text_needs(plan) + step_inputs.layout_needs(plan)
    recipe = replace(WriteRust.of(plan, plan.set.rust_types), axes=declared_axes(plan.declared))
    plan.add_for_set(kind, recipe, needs)


class WriteRust(step_inputs.LayoutRecipe, frozen=True):
    """The recipe that writes a set's edited modules, embedded translations and layouts as Rust."""

    axes: DeclaredAxes = ()

    async def make(self, work: Work) -> RecipeResult:
        """Returns the Rust file to publish."""
        from shader_assets.outputs.rust import file

        key = work.key((self, [record.digest for record in work.inputs_of(*step_inputs.LAYOUT_KINDS)]))
        layouts = partial(_LAYOUTS.get_or_make, key, lambda: file.layouts(self.reflected(work)))
        generated = file.file(self.set, step_inputs.embedded(work), layouts, work.load, self.axes)
        return step_inputs.result(work, [generated])
