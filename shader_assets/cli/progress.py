"""Shows a build's progress on the terminal, and gives its result as text or JSON."""

import contextlib
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click
import msgspec

from shader_assets.base.screen import Screen
from shader_assets.builder import BuildResult, Progress, Session
from shader_assets.cli import messages
from shader_assets.engine.step import Outcome
from shader_assets.errors import Diagnostic, ShaderAssetsError, printable
from shader_assets.kinds import GPU
from shader_assets.project.model import CONFIG
from shader_assets.rebuilder import Projects

# A quick build ends before the bar would appear, and never pays for importing it.
_BAR_DELAY = 0.4


class Terminal(Progress):
    """Shows how a build is going on standard error, or on the `screen` of the build server's client."""

    def __init__(self, screen: Screen | None = None) -> None:
        self._screen = screen or Screen()

    def waiting(self, out: Path) -> None:
        """Prints that this build waits for another to unlock the output folder `out`."""
        self._screen.say(f"waiting for another build into {out}")

    def collect(self, session: Session, running: Iterable[Outcome], total: int) -> list[Outcome]:
        """Consumes a build's outcomes and returns them, with a progress bar if standard error is a terminal.

        `total` is how many outcomes to expect.
        """
        outcomes: list[Outcome] = []
        with self._bar(session, outcomes, total) if sys.stderr.isatty() else contextlib.nullcontext():
            outcomes.extend(running)
        return outcomes

    @contextlib.contextmanager
    def _bar(self, session: Session, outcomes: Sequence[Outcome], total: int) -> Iterator[None]:
        """A context that shows a progress bar, once the build has proved not to be quick.

        A thread draws the bar from the session's jobs and `outcomes`, which the caller fills up to `total`.
        """
        finished, jobs = threading.Event(), session.dispatcher

        def show() -> None:
            """Waits for the delay and the first finished job, and redraws the bar until the build ends."""
            # The first job is back only after any toolchain install, which has a bar of its own.
            while not finished.wait(_BAR_DELAY) and not jobs.completed:
                pass
            while not finished.is_set():
                done, work = len(outcomes) + jobs.completed, total + jobs.completed + jobs.outstanding
                self._screen.draw(f"Building {len(outcomes)}/{total}", done, work)
                finished.wait(0.1)

        thread = threading.Thread(target=show, daemon=True)
        thread.start()
        try:
            yield
        finally:
            finished.set()
            thread.join()
            self._screen.erase()


def given() -> tuple[Projects, Terminal]:
    """Returns what a build command opens its project with, and what shows its progress.

    In the build server those are the projects that it keeps, and its client's terminal.
    """
    projects, screen = click.get_current_context().obj or (Projects(), Screen())
    return projects, Terminal(screen)


def stopped_by(error: ShaderAssetsError) -> BuildResult:
    """Returns the result of a build that an error stopped as a whole. Its `failed` is shaders.toml."""
    return BuildResult(failed=[CONFIG], diagnostics=list(error.diagnostics))


def show_diagnostics(result: BuildResult) -> None:
    """Prints a build's errors, warnings and notes to standard error."""
    messages.show(*result.diagnostics)


def plural(count: int, noun: str) -> str:
    """Returns a count with its noun, as in `1 file` or `3 files`."""
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def summary(result: BuildResult) -> str:
    """Returns the last line of a build, as in `compiled 2 modules, wrote 4 files` or `up to date`.

    A line for each file that the build has removed comes before it.
    """
    removals = "".join(f"removed {printable(path)}\n" for path in result.removed)
    parts = [f"compiled {plural(len(result.compiled), 'module')}"] if result.compiled else []
    for verb, files in (("wrote", result.written), ("removed", result.removed)):
        parts += [f"{verb} {plural(len(files), 'file')}"] if files else []
    failed = [f"{len(result.failed)} failed"] if result.failed else []
    return removals + (", ".join([*parts, *_measured(result), *failed]) or "up to date")


def _measured(result: BuildResult) -> Iterator[str]:
    """Yields a phrase for each GPU that this build measured on, as in `measured 3 of 4 modules on navi21`."""
    if any(outcome.step.kind is GPU for outcome in result.outcomes):
        from shader_assets.gpu.summary import just_measured

        measured = just_measured(result.outcomes)
        for gpu, modules in measured.by_gpu.items():
            some = f"{count} of " if (count := measured.measured_count(gpu)) < len(modules) else ""
            yield f"measured {some}{plural(len(modules), 'module')} on {gpu}"


def to_json(result: BuildResult, check: bool = False, **more: object) -> bytes:
    """Returns a build's result as the JSON object that `--json` prints, with any further keys in `more`.

    With `check`, the files that a build would write or remove are listed as `stale`.
    """
    changes = {"written": result.written, "removed": result.removed}
    if check:
        changes = {"written": [], "removed": [], "stale": sorted(result.written + result.removed)}
    found = {"failed": result.failed, "diagnostics": list(map(_fields, result.diagnostics))}
    return msgspec.json.encode({"compiled": result.compiled, **changes, **found, **more})


def _fields(message: Diagnostic) -> dict[str, object]:
    """Returns a diagnostic as a JSON object, with escapes for whatever is not valid Unicode."""
    return {
        "path": message.path and printable(message.path),
        "line": message.line,
        "level": message.level,
        "text": message.text.encode(errors="backslashreplace").decode(),
        "included_from": [{"path": printable(path), "line": line} for path, line in message.included_from],
    }
