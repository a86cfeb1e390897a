"""The copy step, which puts a further copy of each edited module where `copy_to` says."""

import os
import posixpath
from collections.abc import Callable
from functools import cache, partial

from shader_assets.base import paths
from shader_assets.engine.step import Output, Recipe, RecipeResult, Refuse, Work
from shader_assets.errors import Diagnostic
from shader_assets.kinds import COPY, EDITED
from shader_assets.project import copies
from shader_assets.project.model import Project
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import EditedModule, modules_of
from shader_assets.tracking.recorder import Recorder


def add_steps(plan: SetPlan, project: Project, recorder: Recorder, prebuilt: Callable[[], set[str]]) -> None:
    """Adds a copy step for each shader that has `copy_to`. One whose copy would be a source only fails.

    A target that the project does not list gets copies only if the pattern has `{target}`. `prebuilt` returns
    the real paths of the project's `.spv` sources, as `os.path.normcase` spells them.
    """
    needed = "{target}" if plan.target in project.unlisted_targets else ""
    shaders = [shader for shader in plan.shaders if (to := shader.settings.copy_to) and needed in to.lower()]
    if not shaders:
        return
    root, out = recorder.real_path(str(project.root)), recorder.real_path(str(project.out))
    sources = prebuilt()

    @cache
    def from_out(folder: str) -> str:
        """Returns the way from the output folder to a real folder, to put before a file's name."""
        way = paths.relative(folder, out)
        return "" if way == os.curdir else posixpath.join(way, "")

    for shader in shaders:
        pattern, places = os.path.expanduser(shader.settings.copy_to or ""), {}
        recipe: Recipe | None = None
        for name in shader.modules(plan.target):
            path = copies.path(pattern, name, dict(shader.entries)[name.entry], plan.set.name, plan.target)
            folder, file = os.path.split(os.path.join(root, path))
            folder = recorder.real_path(folder)
            if sources and os.path.normcase(recorder.real_path(os.path.join(folder, file))) in sources:
                text = f"its copy would replace the source {path}; change `copy_to`, or `exclude` that file"
                recipe = Refuse(Diagnostic(text))
            elif source := project.source_at(os.path.join(folder, file)):
                text = f"its copy {source} would become a source; change `copy_to`, or `exclude` the copies"
                recipe = Refuse(Diagnostic(text))
            places[name.path] = from_out(folder) + file
        recipe = recipe or CopyModules(tuple(places.items()))
        plan.add(COPY, shader, recipe, [plan.asset(EDITED, shader)], files=list(places.values()))


class CopyModules(Recipe, frozen=True):
    """The recipe that publishes a copy of each of a shader's edited modules."""

    copy_to: tuple[tuple[str, str], ...]
    """Each module's path, and that of its copy from the output folder."""

    async def make(self, work: Work) -> RecipeResult:
        """Returns an output for each edited module, at the path of its copy."""
        places, modules = dict(self.copy_to), modules_of(work.inputs, EditedModule)
        blobs = ((places[module.name.path], module.binary.spirv) for module in modules)
        return RecipeResult(outputs=[Output(path, blob, partial(work.load, blob)) for path, blob in blobs])
