"""The steps of `symbols_to`: one for each shader's debug twins, and one for the set's host code.

A twin is `<target>/<set>/<module>/<key>.spv` in that folder. The key is a hash of the stripped module, so a
program finds it from the words that it has loaded, and a changed shader never replaces a shipped one's twin.

DXIL has a PDB instead, `<target>/<set>/<hash>.pdb`. DXC names it, and puts the name in the module.
"""

import os
import posixpath
from functools import cache, partial

from shader_assets.base import paths
from shader_assets.engine.step import Output, Recipe, RecipeResult, Refuse, Work
from shader_assets.errors import Diagnostic
from shader_assets.kinds import EDITED, SYMBOL_TAGS, SYMBOLS
from shader_assets.outputs.host.model import SetName
from shader_assets.project.model import Project
from shader_assets.spirv.target import TARGETS
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import EditedModule, modules_of


def add_steps(plan: SetPlan, project: Project) -> None:
    """Adds the steps for a set in which some shader has `symbols_to`. RenderDoc reads no twins for OpenGL."""
    target = TARGETS[plan.target]
    if not (target.obeys_vulkan or target.is_dxil):
        return
    real_path = plan.recorder.real_path
    root, out = real_path(str(project.root)), real_path(str(project.out))

    @cache
    def recipe(symbols_to: str) -> Recipe:
        """Returns the recipe for the shaders with this setting. It fails if a twin would become a source."""
        top = real_path(os.path.normpath(os.path.join(root, os.path.expanduser(symbols_to))))
        folder = os.path.join(top, plan.target, plan.set.name)
        if not target.is_dxil and project.source_at(os.path.join(folder, "module", "twin.spv")):
            return Refuse(Diagnostic(f"its debug twin would become a source; add {symbols_to} to `exclude`"))
        return KeepTwins(paths.relative(folder, out))

    for shader in plan.shaders:
        if symbols_to := shader.settings.edit.symbols_to:
            plan.add(SYMBOLS, shader, recipe(symbols_to), [plan.asset(EDITED, shader)])
    if not target.is_dxil:
        name = SetName(plan.set.name, plan.target, plan.set.cpp_namespace)
        plan.add_for_set(SYMBOL_TAGS, WriteTags(name), ())


class KeepTwins(Recipe, frozen=True):
    """The recipe that publishes the debug twin, or the PDB, of each of a shader's modules."""

    folder: str
    """The way from the output folder to the twins of the shader's set and target."""

    async def make(self, work: Work) -> RecipeResult:
        """Returns an output for each twin."""
        outputs, is_dxil = [], TARGETS[work.step.partition].is_dxil
        for module in modules_of(work.inputs, EditedModule):
            assert module.binary.twin
            blob, key = module.binary.twin
            path = posixpath.join(self.folder, key if is_dxil else f"{module.name.path}/{key}.spv")
            outputs.append(Output(path, blob, partial(work.load, blob)))
        return RecipeResult(outputs=outputs)


class WriteTags(Recipe, frozen=True):
    """The recipe that writes `<set>_symbols.h` and `<set>_symbols.rs`, which no edit to a shader changes."""

    set: SetName

    async def make(self, work: Work) -> RecipeResult:
        """Returns the two files to publish."""
        from shader_assets.outputs.symbols import host_code

        texts = host_code.cpp(self.set), host_code.rust(self.set)
        return RecipeResult(outputs=work.outputs(None, *map(work.store, texts)))
