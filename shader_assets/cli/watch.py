"""`shader-assets build --watch`"""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

import click
import watchfiles

from shader_assets import changes
from shader_assets.builder import Builder, BuildResult, Plan
from shader_assets.cli import progress
from shader_assets.cli.running_host import ModuleChange, RunningHost
from shader_assets.errors import ConfigError, Diagnostic, ShaderAssetsError, first_few
from shader_assets.project.model import CONFIG

_VERDICTS = {
    "code": "code only, safe to hot-reload",
    "compatible": "layout changed, compatible with existing host code",
    "breaking": "layout changed, rebuild the host",
    "new": "new",
    "removed": "removed",
}
_MOST_LINES = 20
# Long enough for an editor to finish one save.
_QUIET_MS = 5


def _describe(modules: Sequence[ModuleChange], behind: Sequence[ModuleChange]) -> Iterator[str]:
    for each in sorted(modules, key=lambda each: each.change == "code")[:_MOST_LINES]:
        yield f"{each.module} ({each.target}): {_VERDICTS[each.change]}"
        yield from (f"  {detail}" for detail in each.details)
    if len(modules) > _MOST_LINES:
        yield f"and {len(modules) - _MOST_LINES} more modules"
    if earlier := sorted({each.module for each in behind} - {each.module for each in modules}):
        yield f"the host still has to be rebuilt for {first_few(earlier)}"


def _modified(path: Path | None) -> int | None:
    try:
        return path.stat().st_mtime_ns if path else None
    except OSError:
        return None


class _Watcher:
    def __init__(self, builder: Builder, select: Sequence[str], as_json: bool, program: Path | None) -> None:
        self._builder, self._select, self._as_json, self._program = builder, select, as_json, program
        self._shown: list[Diagnostic] | None = None
        self.folders = {str(builder.root)}
        planned = builder.plan()
        builder.select(planned, select)  # A wrong setting at the start ends the command.
        self._host, self._linked = RunningHost(planned), _modified(program)

    def build(self) -> None:
        try:
            planned = self._builder.plan()
            result, modules = self._run(planned)
        except ShaderAssetsError as error:
            self._show(BuildResult([], [], [], [CONFIG], list(error.diagnostics), []), [])
            return
        first = self._shown is None
        self._show(result, [each for each in modules if not (first and each.change == "new")])
        inputs = changes.inputs(planned, result)
        # An edit to a linked file shows in the folder that really holds it.
        inputs += [os.path.realpath(path) for path in inputs if os.path.islink(path)]
        self.folders = {path if os.path.isdir(path) else os.path.dirname(path) for path in inputs}
        if first:
            self._builder.warm(planned, self._builder.select(planned, self._select))
            click.echo("watching for changes; Ctrl-C stops", err=True)

    def _run(self, planned: Plan) -> tuple[BuildResult, list[ModuleChange]]:
        # A link that fails removes the program, and the old one may still be running.
        linked = _modified(self._program) or self._linked
        if linked != self._linked or planned.project.out != self._host.out:
            self._host, self._linked = RunningHost(planned), linked
        with progress.building(self._builder, planned, self._select) as (_, result):
            return result, self._host.judge(result)

    def _show(self, result: BuildResult, modules: Sequence[ModuleChange]) -> None:
        """Says nothing if nothing is new: the output may go to a file in a watched folder."""
        if result.diagnostics == self._shown and not (result.compiled or result.written or result.removed):
            return
        for diagnostic in result.diagnostics:
            if diagnostic.level == "error" or diagnostic not in (self._shown or ()):
                click.echo(diagnostic, err=True)
        self._shown = result.diagnostics
        behind = list(self._host.behind.values())
        if self._as_json:
            click.echo(progress.to_json(result, changes=modules, behind=behind))
            return
        for line in _describe(modules, behind):
            click.echo(line)
        click.echo(progress.summary(result) + ("" if result.ok else "; the last good outputs stay"))


def keep_building(builder: Builder, select: Sequence[str], as_json: bool, program: Path | None) -> NoReturn:
    """`program` is the host's. Once it is newer, edits are judged against the outputs of that time."""
    watcher = _Watcher(builder, select, as_json, program)
    while True:
        watched = set(filter(os.path.isdir, watcher.folders))
        if not watched:
            raise ConfigError(f"{builder.root} has gone")
        events = watchfiles.watch(
            *watched,
            watch_filter=None,
            recursive=False,
            step=_QUIET_MS,
            debounce=200,
            rust_timeout=50,
            yield_on_timeout=True,
        )
        with contextlib.closing(events), contextlib.suppress(FileNotFoundError):  # A folder has just gone.
            # The first item says that the watch is set, so that no edit can slip in before the build.
            changed = next(events)
            # A folder that was replaced has lost its watch.
            while not any(path in watched for _, path in changed):
                watcher.build()
                if watcher.folders != watched:
                    break
                changed = next(filter(None, events))
