"""`shader-assets build --watch`"""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click

from shader_assets.builder import Builder, BuildResult, Plan
from shader_assets.cli import progress
from shader_assets.engine.identity import is_code
from shader_assets.engine.step import Record
from shader_assets.errors import ConfigError, Diagnostic, ShaderAssetsError, ToolchainError, first_few
from shader_assets.kinds import GPU
from shader_assets.tracking.recorder import Look
from shader_assets.watch.changes import Changes
from shader_assets.watch.rebuild import Rebuilder
from shader_assets.watch.running_host import ModuleChange, RunningHost

if TYPE_CHECKING:
    from shader_assets.gpu.watch import GpuChange

_VERDICTS = {
    "code": "code only, safe to hot-reload",
    "compatible": "layout changed, compatible with existing host code",
    "breaking": "layout changed, rebuild the host",
    "new": "new",
    "removed": "removed",
}
_MOST_LINES = 20
_RETRY_SECONDS = 2


def _describe(modules: Sequence[ModuleChange], behind: Sequence[ModuleChange]) -> Iterator[str]:
    for each in sorted(modules, key=lambda each: each.change == "code")[:_MOST_LINES]:
        yield f"{each.module} ({each.target}): {_VERDICTS[each.change]}"
        yield from (f"  {detail}" for detail in each.details)
    if len(modules) > _MOST_LINES:
        yield f"and {len(modules) - _MOST_LINES} more modules"
    if earlier := sorted({each.module for each in behind} - {each.module for each in modules}):
        yield f"the host still has to be rebuilt for {first_few(earlier)}"


def _describe_figures(changes: "Sequence[GpuChange]") -> Iterator[str]:
    yield from (f"{each.module} ({each.target}, {each.gpu}): {each.text}" for each in changes[:_MOST_LINES])
    if len(changes) > _MOST_LINES:
        yield f"and {len(changes) - _MOST_LINES} more changes in GPU figures"


def _modified(path: Path | None) -> int | None:
    try:
        return path.stat().st_mtime_ns if path else None
    except OSError:
        return None


class _Watcher:
    def __init__(self, builder: Builder, select: Sequence[str], as_json: bool, program: Path | None) -> None:
        self._as_json, self._program = as_json, program
        self._shown: list[Diagnostic] | None = None
        self.should_retry, self._gpu_records = False, dict[str, Record]()
        self.rebuilder = Rebuilder(builder, select)
        # A wrong setting at the start ends the command.
        self._host, self._linked = RunningHost(self.rebuilder.plan({})), _modified(program)

    def build(self, changed: Mapping[Look, object]) -> None:
        if any(map(is_code, changed)):
            raise ToolchainError("shader-assets itself has changed; start it again")
        try:
            result, modules = self._run(self.rebuilder.plan(changed))
        except ShaderAssetsError as error:
            # The plain kind is for an output folder that cannot be written.
            self.should_retry = type(error) is ShaderAssetsError
            self._show(progress.stopped_by(error), [])
            return
        first, self.should_retry = self._shown is None, self.rebuilder.is_obstructed
        self._show(result, [each for each in modules if not (first and each.change == "new")])

    def _run(self, planned: Plan) -> tuple[BuildResult, list[ModuleChange]]:
        # A link that fails removes the program, and the old one may still be running.
        linked = _modified(self._program) or self._linked
        if linked != self._linked or planned.project.out != self._host.out:
            self._host, self._linked = RunningHost(planned), linked
        result = self.rebuilder.build(progress.collect, progress.waiting_notice(planned.project.out))
        return result, self._host.judge(result)

    def _show(self, result: BuildResult, modules: Sequence[ModuleChange]) -> None:
        """Says nothing if nothing is new."""
        figures = []
        if any(outcome.step.kind is GPU for outcome in result.outcomes):
            from shader_assets.gpu.watch import figure_changes

            figures = figure_changes(result.outcomes, self._gpu_records)
        if result.diagnostics == self._shown and not (
            result.compiled or result.written or result.removed or figures
        ):
            return
        for diagnostic in result.diagnostics:
            if diagnostic.level == "error" or diagnostic not in (self._shown or ()):
                click.echo(diagnostic, err=True)
        self._shown = result.diagnostics
        behind = list(self._host.behind.values())
        if self._as_json:
            click.echo(progress.to_json(result, changes=modules, behind=behind, gpu_changes=figures))
            return
        for line in (*_describe(modules, behind), *_describe_figures(figures)):
            click.echo(line)
        click.echo(progress.summary(result) + ("" if result.ok else "; the last good outputs stay"))


def keep_building(builder: Builder, select: Sequence[str], as_json: bool, program: Path | None) -> NoReturn:
    """`program` is the host's. Once it is newer, edits are judged against the outputs of that time."""
    watcher = _Watcher(builder, select, as_json, program)
    watcher.build({})
    watcher.rebuilder.warm()
    with contextlib.closing(Changes(watcher.rebuilder.files.recorder)) as changes:
        if changed := changes.wait(0):
            watcher.build(changed)
        click.echo("watching for changes; Ctrl-C stops", err=True)
        while True:
            changed = changes.wait(_RETRY_SECONDS if watcher.should_retry else math.inf)
            if not builder.root.is_dir():
                raise ConfigError(f"{builder.root} has gone")
            watcher.build(changed)
