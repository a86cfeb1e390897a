"""`shader-assets build --watch`, which rebuilds after every save and says what that means for the host."""

import contextlib
import math
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import click

from shader_assets.builder import Builder, BuildResult, Plan
from shader_assets.cli import messages, progress
from shader_assets.engine.identity import code_queries
from shader_assets.errors import ConfigError, Diagnostic, ShaderAssetsError, ToolchainError
from shader_assets.kinds import GPU
from shader_assets.project.lineage import Lineage
from shader_assets.rebuilder import Rebuilder
from shader_assets.tracking.recorder import Query
from shader_assets.watch.changes import ChangeWatcher
from shader_assets.watch.lines import describe
from shader_assets.watch.running_host import ModuleChange, RunningHost

if TYPE_CHECKING:
    from shader_assets.gpu.watch import FigureWatch

_RETRY_SECONDS = 2


def _record_includes(planned: Plan, failed: Sequence[str]) -> None:
    """Reads the includes of the shaders that failed, so that a change to one starts the next build.

    A compiler that crashed or timed out has not said what it read.
    """
    lineage, names = Lineage(planned.files.read), set(failed)
    for shader_set in planned.project.sets if failed else ():
        for shader in (shader for shader in shader_set.shaders if shader.path in names):
            lineage.files(shader)


class _Watcher:
    """Runs the builds of one `--watch`, and prints what each has changed.

    `should_retry` is true if the last build could not write its outputs, and is worth repeating without any
    change.

    `select` has the globs of `--select`. `program` is the user's executable, with whose layouts the modules
    are compared.
    """

    def __init__(self, builder: Builder, select: Sequence[str], as_json: bool, program: Path | None) -> None:
        self._as_json, self._program = as_json, program
        self._shown: list[Diagnostic] | None = None
        self.should_retry = False
        self.rebuilder = Rebuilder(builder, select)
        # A wrong setting at the start ends the command.
        self._host = RunningHost(self.rebuilder.plan({}), program)

    def build(self, changed: Mapping[Query, object]) -> None:
        """Rebuilds what the `changed` files and other inputs affect, and prints the result or the errors.

        Raises ToolchainError if the code of shader-assets itself has changed.
        """
        if not code_queries().isdisjoint(changed):
            raise ToolchainError("shader-assets itself has changed; start it again")
        try:
            result, modules = self._run(self.rebuilder.plan(changed))
        except ShaderAssetsError as error:
            # The plain kind is for an output folder that cannot be written.
            self.should_retry = type(error) is ShaderAssetsError
            self._show(progress.stopped_by(error), [])
            return
        first, self.should_retry = self._shown is None, self.rebuilder.is_obstructed
        self._show(result, [module for module in modules if not (first and module.change == "new")])

    def _run(self, planned: Plan) -> tuple[BuildResult, list[ModuleChange]]:
        """Runs one build, and returns its result and how the changed modules affect the running host."""
        if planned.project.out != self._host.out:
            self._host = RunningHost(planned, self._program)
        result = self.rebuilder.build()
        _record_includes(planned, result.failed)
        return result, self._host.judge(self.rebuilder.published)

    @cached_property
    def _figures(self) -> "FigureWatch":
        """What follows the GPU figures from build to build. A project without `gpus` never loads it."""
        from shader_assets.gpu.watch import FigureWatch

        return FigureWatch()

    def _show(self, result: BuildResult, modules: Sequence[ModuleChange]) -> None:
        """Prints a build's diagnostics, changed modules, changed GPU figures and summary, as text or JSON.

        It prints nothing if nothing is new, and does not repeat the last build's warnings.
        """
        has_gpus = any(outcome.step.kind is GPU for outcome in result.outcomes)
        figures = self._figures.changes(result.outcomes) if has_gpus else []
        has_news = result.compiled or result.written or result.removed or modules or figures
        if result.diagnostics == self._shown and not has_news:
            return
        for diagnostic in result.diagnostics:
            if diagnostic.level == "error" or diagnostic not in (self._shown or ()):
                messages.show(diagnostic)
        self._shown = result.diagnostics
        behind = list(self._host.behind.values())
        if self._as_json:
            click.echo(progress.to_json(result, changes=modules, behind=behind, gpu_changes=figures))
            return
        for line in describe(modules, behind, figures, self._host.modules):
            messages.say(line)
        messages.say(progress.summary(result) + ("" if result.ok else "; the last good outputs stay"))


def keep_building(
    builder: Builder,
    select: Sequence[str],
    as_json: bool,
    program: Path | None,
    is_outdated: Callable[[], bool] = lambda: False,
) -> None:
    """Builds, and then builds again whenever an input changes, until it is interrupted.

    `program` is the host's executable. Each module is judged against the layouts that it was built with.
    It returns only if `is_outdated` says, before a build, that `builder` no longer has the right settings.
    """
    watcher = _Watcher(builder, select, as_json, program)
    if program and not os.access(program, os.R_OK):
        text = f"cannot read {program}; until then, the host is taken to have the outputs as they are now"
        messages.show(Diagnostic(text, level="warning"))
    watcher.build({})
    builder.switches_profile = False
    watcher.rebuilder.warm()
    with contextlib.closing(ChangeWatcher(watcher.rebuilder.files.recorder)) as changes:
        if changed := changes.wait(0):
            watcher.build(changed)
        click.echo("watching for changes; Ctrl-C stops", err=True)
        while True:
            changed = changes.wait(_RETRY_SECONDS if watcher.should_retry else math.inf)
            if not builder.root.is_dir():
                raise ConfigError(f"{builder.root} has gone")
            if is_outdated():
                return
            watcher.build(changed)
