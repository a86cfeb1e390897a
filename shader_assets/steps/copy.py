"""The copy step, which puts a further copy of each edited module where `copy_to` says.

The headers of `header_to` are placed by the same code.
"""

import os
import posixpath
from collections.abc import Callable
from functools import cache, partial

from shader_assets.base import paths
from shader_assets.engine.kind import Kind
from shader_assets.engine.step import Output, Recipe, RecipeResult, Refuse, Work
from shader_assets.errors import Diagnostic
from shader_assets.kinds import COPY, EDITED
from shader_assets.project import copies
from shader_assets.project.model import Project, Shader
from shader_assets.steps.set_plan import SetPlan
from shader_assets.steps.values import EditedModule, modules_of
from shader_assets.tracking.recorder import Recorder

Places = tuple[tuple[str, str], ...]
"""Each module's path, and that of its file from the output folder."""


def add_steps(plan: SetPlan, project: Project, recorder: Recorder, prebuilt: Callable[[], set[str]]) -> None:
    """Adds a copy step for each shader that has `copy_to`. The arguments are those of `add_placed`."""
    add_placed(plan, project, recorder, prebuilt, COPY, lambda _, places: CopyModules(places))


def add_placed(
    plan: SetPlan,
    project: Project,
    recorder: Recorder,
    prebuilt: Callable[[], set[str]],
    kind: Kind,
    recipe_for: Callable[[Shader, Places], Recipe],
) -> None:
    """Adds a step for each shader that has the setting `kind.placed_by`, which gives each module a path.

    A step whose file would be a source only fails. A target that the project does not list gets files only
    if the pattern has `{target}`. `prebuilt` returns the real paths of the project's `.spv` sources, as
    `os.path.normcase` spells them.
    """
    needed = "{target}" if plan.target in project.unlisted_targets else ""
    patterns = ((shader, getattr(shader.settings, kind.placed_by)) for shader in plan.shaders)
    shaders = [(shader, os.path.expanduser(to)) for shader, to in patterns if to and needed in to.lower()]
    if not shaders:
        return
    root, out = recorder.real_path(str(project.root)), recorder.real_path(str(project.out))
    sources, advice = prebuilt(), f"change `{kind.placed_by}`, or `exclude`"

    @cache
    def from_out(folder: str) -> str:
        """Returns the way from the output folder to a real folder, to put before a file's name."""
        way = paths.relative(folder, out)
        return "" if way == os.curdir else posixpath.join(way, "")

    for shader, pattern in shaders:
        places, problem = {}, None
        for name in shader.modules(plan.target):
            path = copies.path(pattern, name, dict(shader.entries)[name.entry], plan.set.name, plan.target)
            folder, file = os.path.split(os.path.join(root, path))
            folder = recorder.real_path(folder)
            if sources and os.path.normcase(recorder.real_path(os.path.join(folder, file))) in sources:
                problem = f"its {kind.name} would replace the source {path}; {advice} that file"
            elif source := project.source_at(os.path.join(folder, file)):
                problem = f"its {kind.name} {source} would become a source; {advice} the copies"
            places[name.path] = from_out(folder) + file
        recipe = Refuse(Diagnostic(problem)) if problem else recipe_for(shader, tuple(places.items()))
        plan.add(kind, shader, recipe, [plan.asset(EDITED, shader)], files=list(places.values()))


class CopyModules(Recipe, frozen=True):
    """The recipe that publishes a copy of each of a shader's edited modules."""

    copy_to: Places

    async def make(self, work: Work) -> RecipeResult:
        """Returns an output for each edited module, at the path of its copy."""
        places, modules = dict(self.copy_to), modules_of(work.inputs, EditedModule)
        blobs = ((places[module.name.path], module.binary.spirv) for module in modules)
        return RecipeResult(outputs=[Output(path, blob, partial(work.load, blob)) for path, blob in blobs])
