"""Depfiles and stamps, which tell a build system that judges by file times when to run a build."""

import os
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from shader_assets.base.folders import VULKAN_DRIVERS
from shader_assets.base.paths import relative
from shader_assets.builder import BuildResult, Plan
from shader_assets.buildsystems import depfile
from shader_assets.engine.files import overwrite
from shader_assets.errors import ConfigError, Diagnostic
from shader_assets.rebuilder import Rebuilder
from shader_assets.tracking.links import PathResolver, ResolvedPath, follow
from shader_assets.tracking.recorder import (
    FILE,
    OUTPUT,
    REAL_PATH,
    TOOL,
    VERSION,
    WITHOUT_PATH,
    Recorder,
    Status,
)


def record(
    rebuilder: Rebuilder, result: BuildResult, rule: Path | None, stamp: Path | None
) -> list[Diagnostic]:
    """Writes the depfile `rule` and touches `stamp` after a build, for `--depfile` and `--stamp`.

    Returns warnings. After a failed build it only removes the stamp. If an input was saved during the build,
    it leaves them out of date, so that the build system runs the build again.
    """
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
    again = changed_during_build(rebuilder)
    if rule is None:
        if again and stamp:
            stamp.unlink()
        return []
    targets = [str(stamp)] if stamp else _output_targets(rebuilder, rule) or [depfile.ALWAYS]
    return write_depfile(rule, targets, inputs(rebuilder.planned), stamp, again=again)


def _output_targets(rebuilder: Rebuilder, rule: Path) -> list[str]:
    """Returns the build's outputs as the targets of the depfile `rule`, without any that it cannot spell.

    Make compares names as text, so they are relative if the depfile's own name is.
    """
    paths = [rebuilder.planned.project.out / path for path in outputs(rebuilder)]
    names = [str(path) if rule.is_absolute() else relative(path, os.curdir) for path in paths]
    return [name for name in names if depfile.can_name(name)]


def inputs(planned: Plan, volatile: Sequence[str] = ()) -> list[str]:
    """Returns a depfile's inputs: the files and folders whose times show any change to what the build read.

    Within the output folder, the cache and the `volatile` folders, which every build changes, only files
    count.
    """
    project, resolver, found = planned.project, PathResolver(), set[str]()
    folders = [str(project.root), *map(str, project.skipped), *volatile]
    root, *others = (_as_prefix(os.path.realpath(folder)) for folder in folders)
    busy = tuple(folder for folder in others if not root.startswith(folder))
    for (kind, path), (status, _) in planned.files.recorder.observations.items():
        if kind == VERSION:  # No file's time shows that the tool behind such a wrapper has changed.
            found.add(depfile.ALWAYS)
        if kind != OUTPUT and kind not in WITHOUT_PATH:
            names = _names_while_unchanged if status and kind == FILE else _names
            found.update(names(kind, path, status, resolver.folder_of(path), busy))
    return sorted(found)


def _names(
    kind: str, path: str, _status: Status | None, folder: ResolvedPath, busy: tuple[str, ...]
) -> list[str]:
    """Returns a depfile's inputs for one query. `folder` is where the folder of its path leads.

    `busy` has the folders that every build changes. `_status` only keys the cache below.
    """
    resolved = follow(folder, os.path.basename(path))
    if kind not in (FILE, TOOL) and _as_prefix(resolved.real).startswith(busy):
        return []
    # Make follows a link, and its new target may be old. The folder that holds the link is not.
    found = list(map(os.path.dirname, resolved.links))
    if not resolved.exists:
        # No output follows a driver, and the nearest folder that exists may be the busy home folder.
        found += [] if path.endswith((VULKAN_DRIVERS, "drirc")) else [os.path.dirname(resolved.real)]
    elif kind != REAL_PATH:
        found.append(
            resolved.real if ".." in path.replace(os.sep, "/").split("/") else os.path.normpath(path)
        )
    return found


_names_while_unchanged = lru_cache(2**16)(_names)


def _as_prefix(folder: str) -> str:
    """Returns a folder's path with a last separator, and on Windows in lower case, for `startswith`."""
    return os.path.normcase(os.path.join(folder, ""))


def outputs(rebuilder: Rebuilder) -> list[str]:
    """Returns the paths of all the files of a build's steps, from the output folder.

    A set's own files come first, since other tools most likely name those.
    """
    return [
        path for outcome in reversed(rebuilder.outcomes) if outcome.record for path in outcome.record.files
    ]


def changed_during_build(rebuilder: Rebuilder) -> bool:
    """Returns whether an input has changed since the build read it.

    Such a file is older than the outputs, and yet not in them, so its time would not start another build.
    """
    builder, planned = rebuilder.builder, rebuilder.planned
    recorder = Recorder(dict(planned.files.recorder.observations))
    changed = {
        kind for kind, _ in recorder.changes(query for query in recorder.observations if query[0] != OUTPUT)
    }
    try:
        # A folder may have gained no more than the outputs or the stamp.
        return (
            FILE in changed
            or TOOL in changed
            or (bool(changed) and builder.plan(select=planned.select).steps != planned.steps)
        )
    except ConfigError:
        return True


def write_depfile(
    path: Path,
    targets: Iterable[str],
    needed: Sequence[str],
    stamp: Path | None,
    *,
    again: bool,
    cmake: bool = False,
) -> list[Diagnostic]:
    """Writes a depfile in which `targets` depend on `needed`, and returns warnings.

    With `again`, or if the depfile cannot spell one of the inputs, the rule is always out of date. With
    `cmake`, a name must be one that CMake can read too, besides Make and Ninja. A failure to write it
    removes `stamp`.
    """
    unnameable = {name for name in needed if not depfile.can_name(name, cmake=cmake)}
    named = [name for name in needed if name not in unnameable]
    if again or unnameable:
        named.append(depfile.ALWAYS)
    try:
        overwrite(path, depfile.render(targets, named))  # A rename would give its folder a new time.
    except OSError:
        if stamp:  # With an outdated depfile, it would hide inputs from the next build.
            stamp.unlink(missing_ok=True)
        raise
    if not unnameable:
        return []
    first = min(unnameable)
    text = f"a depfile cannot name {first!r}, so every build will run shader-assets to look for changes"
    return [Diagnostic(text, level="warning")]
