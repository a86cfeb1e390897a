"""The files whose change may change a project's next build."""

import os

from shader_assets.builder import BuildResult, Plan
from shader_assets.project.model import CONFIG


def inputs(planned: Plan, result: BuildResult) -> list[str]:
    """The files and folders, as absolute paths, whose change may change the next build."""
    project = planned.project
    paths = {CONFIG, *project.folders, *project.looked_at}
    paths.update(shader.path for each in project.sets for shader in each.shaders)
    paths.update(path for outcome in result.outcomes for path in outcome.reads)
    found = set()
    for path in paths:
        folder, up, rest = path.rpartition("../")
        # `..` leaves the folder that a link leads to.
        start = os.path.realpath(os.path.join(project.root, folder + up)) if up else project.root
        path = os.path.normpath(os.path.join(start, rest))
        while not os.path.exists(path):  # A file that appears changes the folder that it appears in.
            path = os.path.dirname(path)
        found.add(path)
    return sorted(found)
