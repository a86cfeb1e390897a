"""Starts each run's process as a fork of one that has already loaded Dagster and the definitions.

That one is Python's fork server, and it never runs anything itself, so no run can affect a later one. Dagster
still starts, cancels and watches the runs as it would any others. `preload` is what the fork server loads.
"""

import contextlib
import multiprocessing
import os
import sys
import sysconfig
from collections.abc import Callable, Sequence
from multiprocessing.context import SpawnContext
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from shader_assets.defs import private_api
from shader_assets.engine.identity import code_digest
from shader_assets.tracking.recorder import Recorder

PROJECT_VARIABLE = "SHADER_ASSETS_PRELOADED_PROJECT"
_PRELOAD = f"{__name__}.preload"


def _run_in_fork(target: Callable[..., None], *args: object) -> None:
    """Calls Dagster's function for a run, after dropping the loaded definitions if they are out of date."""
    if preload := sys.modules.get(_PRELOAD):
        preload.drop_if_stale()
    target(*args)


class _WarmProcess(BaseProcess):
    """A fork of the fork server, or a new interpreter if that cannot be started or reached."""

    _start_method = "spawn"

    @staticmethod
    def _Popen(process: BaseProcess) -> object:
        """Starts the process. This is the method that each kind of process in `multiprocessing` defines."""
        from multiprocessing import popen_forkserver, popen_spawn_posix

        try:
            return popen_forkserver.Popen(process)
        except (OSError, EOFError):  # Its socket is in the temporary folder, which anyone may empty.
            return popen_spawn_posix.Popen(process)


class _WarmContext(SpawnContext):
    """Makes processes by forking the fork server, or as new interpreters once the code has changed."""

    def __init__(self) -> None:
        """Notes this package's files, and the names of the installed packages, which have their versions."""
        self._code = Recorder()
        code_digest(self._code)
        self._code.listing(sysconfig.get_path("purelib"))

    def Process(self, target: Callable[..., None], args: Sequence[Any]) -> BaseProcess:  # type: ignore[override]
        """Returns a process, not yet started, that calls `target` with `args`."""
        if Recorder(dict(self._code.observations)).changes():
            return multiprocessing.get_context("spawn").Process(target=target, args=args)
        return _WarmProcess(target=_run_in_fork, args=(target, *args))


def enable(project: Path) -> None:
    """Has the code server that is loading `project` start its runs warm. Elsewhere it does nothing.

    Only on Linux: Windows cannot fork, and the system libraries of macOS do not survive it.
    """
    if sys.platform == "linux" and private_api.start_runs_with(_WarmContext):
        from multiprocessing import forkserver

        os.environ[PROJECT_VARIABLE] = os.path.abspath(project)
        forkserver.set_forkserver_preload([_PRELOAD])
        with contextlib.suppress(OSError):  # The temporary folder's path may be too long for a socket.
            forkserver.ensure_running()
