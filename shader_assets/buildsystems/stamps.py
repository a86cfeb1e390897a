"""Depfiles and stamps, which tell a build system that judges by file times when to run a build."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from shader_assets.base.folders import VULKAN_DRIVERS
from shader_assets.builder import Builder, BuildResult, Plan
from shader_assets.buildsystems import depfile
from shader_assets.errors import ConfigError, Diagnostic
from shader_assets.tracking.links import Routes
from shader_assets.tracking.recorder import FILE, OUTPUT, PLACE, TOOL, WITHOUT_PATH, Recorder


def record(
    builder: Builder, planned: Plan, result: BuildResult, rule: Path | None, stamp: Path | None
) -> list[Diagnostic]:
    """Does `build --depfile RULE --stamp STAMP`, and gives warnings."""
    if not result.ok:
        if stamp:
            stamp.unlink(missing_ok=True)
        return []
    if rule and stamp and not depfile.can_name(str(stamp)):
        raise ConfigError(f"a depfile cannot name {str(stamp)!r} in a way that both Make and Ninja read")
    # Both files appear before the stamp gets its time, since their folder may be an input.
    for path in filter(None, (rule, stamp)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    if stamp:
        stamp.touch()
    again = overtaken(builder, planned)
    if rule is None:
        if again and stamp:
            stamp.unlink()
        return []
    targets = [str(stamp)] if stamp else _output_targets(planned, result, rule) or [depfile.ALWAYS]
    return write_depfile(rule, targets, inputs(planned), again=again)


def _output_targets(planned: Plan, result: BuildResult, rule: Path) -> list[str]:
    """Make compares names as text, so these are relative if the depfile's own name is."""
    paths = [planned.project.out / path for path in outputs(result)]
    relative = not rule.is_absolute() and planned.project.out.drive == Path.cwd().drive
    names = [os.path.relpath(path) if relative else str(path) for path in paths]
    return [name for name in names if depfile.can_name(name)]


def inputs(planned: Plan, volatile: Sequence[str] = ()) -> list[str]:
    """The files and folders whose times tell of any change to what the build looked at.

    Only files count in the output folder, the cache and the `volatile` folders, which every build changes.
    """
    project, routes, found = planned.project, Routes(), set[str]()
    busy = tuple(os.path.join(os.path.realpath(each), "") for each in [*map(str, project.skipped), *volatile])
    busy = tuple(
        each for each in busy if not os.path.join(os.path.realpath(project.root), "").startswith(each)
    )
    for kind, path in planned.files.recorder.seen:
        if kind in (OUTPUT, *WITHOUT_PATH):
            continue
        route = routes.to(path)
        if kind not in (FILE, TOOL) and os.path.join(route.end, "").startswith(busy):
            continue
        # Make follows a link, and its new target may be old. The folder that holds the link is not.
        found.update(map(os.path.dirname, route.links))
        if not route.arrives:
            # No output follows a driver, and the nearest folder that exists may be the busy home folder.
            found.update([] if path.endswith(VULKAN_DRIVERS) else [os.path.dirname(route.end)])
        elif kind != PLACE:
            found.add(os.path.normpath(path) if ".." not in Path(path).parts else route.end)
    return sorted(found)


def outputs(result: BuildResult) -> list[str]:
    """Paths within the output folder. A set's own files, which other tools most likely name, are first."""
    return [path for each in reversed(result.outcomes) if each.record for path in each.record.files]


def overtaken(builder: Builder, planned: Plan) -> bool:
    """Whether something was saved during the build. It is older than the outputs, and yet not in them."""
    recorder = Recorder(dict(planned.files.recorder.seen))
    changed = {kind for kind, _ in recorder.changes(look for look in recorder.seen if look[0] != OUTPUT)}
    try:
        # A folder may have gained no more than the outputs or the stamp.
        return FILE in changed or TOOL in changed or (bool(changed) and builder.plan().steps != planned.steps)
    except ConfigError:
        return True


def write_depfile(
    path: Path, targets: Iterable[str], needed: Sequence[str], *, again: bool, cmake: bool = False
) -> list[Diagnostic]:
    """With `again`, the rule is out of date from the start. Gives warnings."""
    nameless = {each for each in needed if not depfile.can_name(each, cmake=cmake)}
    named = [each for each in needed if each not in nameless]
    if again or nameless:
        named.append(depfile.ALWAYS)
    path.write_bytes(depfile.render(targets, named))
    if not nameless:
        return []
    text = (
        f"a depfile cannot name {min(nameless)!r}, so every build will run shader-assets to look for changes"
    )
    return [Diagnostic(text, level="warning")]
