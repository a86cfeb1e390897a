"""What a build changed in each shader, and what its next one depends on."""

import os
from collections.abc import Callable, Iterator

from shader_assets.builder import BuildResult, Plan
from shader_assets.engine.cache import LostBlobError
from shader_assets.engine.files import Digest
from shader_assets.engine.step import Outcome
from shader_assets.project.model import CONFIG
from shader_assets.steps.values import EditedModule, layout_loader, modules_of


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


def module_changes(outcome: Outcome, load: Callable[[Digest], bytes]) -> Iterator[tuple[str, str, list[str]]]:
    """For an edited step: each changed module's path, how it changed, and the details.

    The kinds are `new`, `removed`, and those of `shader-assets diff`: `code`, `compatible` and `breaking`.
    """
    if outcome.record is None or outcome.record is outcome.previous:
        return
    layout = layout_loader(load)
    before = {
        each.name.path: each.refined for each in modules_of(filter(None, [outcome.previous]), EditedModule)
    }
    for module in modules_of([outcome.record], EditedModule):
        path, new = module.name.path, module.refined
        if (old := before.pop(path, None)) is None:
            yield path, "new", []
        elif old.contract != new.contract:
            from shader_assets.layout.diff import compare_layouts

            try:
                diff = compare_layouts(layout(old.layout), layout(new.layout))
            except LostBlobError:
                yield path, "breaking", ["the layout changed, and the cache no longer holds the old one"]
            else:
                yield path, "code" if diff.change == "none" else diff.change, list(diff.details)
        elif old.spirv != new.spirv:
            yield path, "code", []
    for path in before:
        yield path, "removed", []
