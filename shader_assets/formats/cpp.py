"""A set's modules as C++ arrays. They follow the modules' bytes."""

from shader_assets import kinds
from shader_assets.emit import cpp
from shader_assets.emit.model import SetName
from shader_assets.engine.step import Product, Recipe, Work
from shader_assets.formats import host_code
from shader_assets.steps.set_plan import SetPlan


def add_steps(plan: SetPlan, kind: kinds.Kind) -> None:
    _, *parts = cpp.source_names(plan.set.name, sum(map(len, plan.modules.values())), plan.set.cpp_files)
    recipe = WriteArrays(host_code.set_name(plan), plan.set.cpp_files)
    plan.add_for_set(kind, recipe, plan.assets(kinds.EDITED) + host_code.text_needs(plan), parts)


class WriteArrays(Recipe, frozen=True):
    set: SetName
    cpp_files: int | None

    async def make(self, work: Work) -> Product:
        return host_code.product(
            work, cpp.files(self.set, host_code.embedded(work), work.load, self.cpp_files)
        )
