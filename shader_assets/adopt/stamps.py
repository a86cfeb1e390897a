"""Depfiles and stamps, which tell a build system that judges by file times when to run a build."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from shader_assets import changes
from shader_assets.builder import Builder, BuildResult, Plan
from shader_assets.emit import depfile
from shader_assets.errors import ConfigError, Diagnostic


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
    again = overtaken(builder, planned, result)
    if rule is None:
        if again and stamp:
            stamp.unlink()
        return []
    targets = [str(stamp)] if stamp else _output_targets(planned, result, rule) or [depfile.ALWAYS]
    return write_depfile(rule, targets, inputs(planned, result), again=again)


def _output_targets(planned: Plan, result: BuildResult, rule: Path) -> list[str]:
    """Make compares names as text, so these are relative if the depfile's own name is."""
    paths = [planned.project.out / path for path in outputs(result)]
    relative = not rule.is_absolute() and planned.project.out.drive == Path.cwd().drive
    names = [os.path.relpath(path) if relative else str(path) for path in paths]
    return [name for name in names if depfile.can_name(name)]


def inputs(planned: Plan, result: BuildResult) -> list[str]:
    return changes.inputs(planned, result) + [each.path for each in planned.project.programs.values()]


def outputs(result: BuildResult) -> list[str]:
    """Paths within the output folder. A set's own files, which other tools most likely name, are first."""
    return [path for each in reversed(result.outcomes) if each.record for path in each.record.files]


def overtaken(builder: Builder, planned: Plan, result: BuildResult) -> bool:
    """Whether something was saved during the build. It is older than the outputs, and yet not in them."""
    try:
        now = builder.plan()
    except ConfigError:
        return True
    reads = (read for outcome in result.outcomes for read in outcome.reads.items())
    return now.steps != planned.steps or any(now.files.digest(path) != seen for path, seen in reads)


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
