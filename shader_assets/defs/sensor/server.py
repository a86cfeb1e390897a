"""What the sensor needs from its server: its age, reloading, warm workers, and waiting for a save.

Only `shader-assets dev` offers the last two.
"""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator

import dagster as dg
import psutil  # type: ignore[import-untyped]

from shader_assets.builder import Builder
from shader_assets.defs import private_api
from shader_assets.tracking.recorder import Recorder

_DEV_PORT = "SHADER_ASSETS_DEV_PORT"
_LOCATION = "shaders"
# The daemon starts a tick every five seconds, if the last has ended by then.
_WAIT_SECONDS = 4.3
_QUIET_MS = 20
_cannot_reload = threading.Event()
"""Set once the server has declined to reload. It would log a warning each time that it is asked."""


def start_time() -> float:
    """Returns when the server was started, in seconds since 1970, or 0 if that cannot be told.

    A reload replaces this process, so it is the start of the program that has started this one.
    """
    with contextlib.suppress(psutil.Error):
        process = psutil.Process()
        # On Windows, a virtual environment's Python is started by a launcher with the same arguments.
        for parent in process.parents():
            if parent.cmdline()[1:] != process.cmdline()[1:]:
                return float(parent.create_time())
    return 0


def reload(context: dg.SensorEvaluationContext) -> bool:
    """Has Dagster load the definitions again, as the UI's button does. Returns whether it could."""
    if port := os.environ.get(_DEV_PORT):
        from dagster_graphql import DagsterGraphQLClient, DagsterGraphQLClientError

        with contextlib.suppress(DagsterGraphQLClientError):  # The daemon may be up before the UI is.
            DagsterGraphQLClient("127.0.0.1", int(port)).reload_repository_location(_LOCATION)
            return True
        return False
    if not _cannot_reload.is_set() and not private_api.reload_location(context):
        _cannot_reload.set()
    return not _cannot_reload.is_set()


def workers(builder: Builder) -> contextlib.AbstractContextManager[object]:
    """Returns a context manager for one tick, which stops the builder's worker processes at its end.

    Under `dev` it does nothing, so that they stay warm for the next tick.
    """
    return contextlib.nullcontext() if _DEV_PORT in os.environ else builder


def until_next_tick(recorder: Callable[[], Recorder]) -> Iterator[None]:
    """Yields each time that a tick should examine the project: at once, and under `dev` after each change.

    It ends when the next tick is due. `recorder` returns the recorder of the latest plan, whose files are the
    ones to watch.
    """
    end = time.monotonic() + _WAIT_SECONDS
    yield
    while _DEV_PORT in os.environ and time.monotonic() < end:
        from shader_assets.watch.changes import ChangeWatcher

        with contextlib.closing(ChangeWatcher(recorder(), quiet_ms=_QUIET_MS)) as changes:
            changed = changes.wait(end - time.monotonic())
        if changed:
            yield
