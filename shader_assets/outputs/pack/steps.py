"""The steps of the format `pack`, which writes a set's modules as one compressed file."""

from functools import partial

import msgspec

from shader_assets.engine.kind import Kind
from shader_assets.engine.step import Output, Recipe, RecipeResult, Work
from shader_assets.kinds import EDITED, LAYOUT_ID, PACK
from shader_assets.outputs.host import step_inputs
from shader_assets.project.model import HostTypes
from shader_assets.steps.set_plan import SetPlan


def add_steps(plan: SetPlan, kind: Kind = PACK) -> None:
    """Adds the steps that find the set's `layout_id` and write its pack, unless the plan has them."""
    if not plan.assets(kind):
        plan.add_for_set(LAYOUT_ID, FindLayoutId.of(plan, HostTypes()), step_inputs.layout_needs(plan))
        plan.add_for_set(kind, WritePack(), plan.assets(EDITED, LAYOUT_ID))


class FindLayoutId(step_inputs.LayoutRecipe, frozen=True):
    """The recipe that works out a set's `layout_id`. It is a step that edits to a body do not redo."""

    async def make(self, work: Work) -> RecipeResult:
        """Returns the id as its value."""
        from shader_assets.outputs.host import declarations

        return RecipeResult(declarations.layout_id(self.reflected(work)))


def layout_id(work: Work) -> str:
    """Returns the set's `layout_id`, for a step that needs the one that finds it."""
    (record,) = work.inputs_of(LAYOUT_ID)
    return msgspec.msgpack.decode(record.value, type=str)


class WritePack(Recipe, frozen=True):
    """The recipe that packs a set's edited modules."""

    async def make(self, work: Work) -> RecipeResult:
        """Compresses the blocks that the cache lacks, and returns the pack to publish."""
        from shader_assets.outputs.pack import write

        modules = {module.name.path: (module.digest, module.size) for module in step_inputs.embedded(work)}
        blocks = await work.run(write.jobs(modules))
        render = partial(write.join, layout_id(work), modules, blocks, work.load)
        (path,) = work.paths(None)
        return RecipeResult(outputs=[Output(path, work.key((layout_id(work), modules)), render)])
