"""The process that `shader-assets dev` starts: it runs the program `dagster` for as long as `dev` lives.

Its arguments are a lock file, `own` or `shared` for Dagster's home, and then the program's. Its standard
input is a pipe from `dev`, which is closed when `dev` stops or is killed.
"""

import contextlib
import logging
import os
import runpy
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator

import dagster as dg
import filelock

from shader_assets.base import processes
from shader_assets.defs import private_api
from shader_assets.defs.sensor.active_runs import UNFINISHED

_STOP_SECONDS = 15
_UNUSED_SETTINGS = "Found a dagster instance configuration value"


def _kill_all() -> None:
    """Kills this process and all that it has started."""
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(1)  # On Windows the others are tied to this one.


@contextlib.contextmanager
def _ending_with_dev() -> Iterator[None]:
    """Stops all of the server's processes when `dev` ends: as Ctrl-C would, and then by force."""
    processes.end_children_with_this_process()
    pipe, stopping = processes.take_standard_input(), threading.Event()

    def watch() -> None:
        """Waits for the pipe to close, and stops the server."""
        os.read(pipe, 1)
        stopping.set()
        if sys.platform == "win32":  # Dagster passes it on to its other processes.
            signal.raise_signal(signal.SIGINT)
        else:
            os.killpg(os.getpid(), signal.SIGINT)
        time.sleep(_STOP_SECONDS)
        _kill_all()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        if stopping.is_set():
            _kill_all()


def _instance() -> dg.DagsterInstance:
    """Opens Dagster's home. If it cannot, as for a fault in dagster.yaml, it exits with the cause."""
    try:
        return dg.DagsterInstance.get()
    except Exception as error:  # The file names classes, which may raise anything.
        # After a wrong key, Dagster prints its whole schema.
        cause = str(error).partition(" Expected: ")[0]
        sys.exit(f"{os.path.join(os.environ['DAGSTER_HOME'], 'dagster.yaml')}: error: {cause}")


def main(lock: str, *, own_home: bool) -> None:
    """Runs Dagster's command line with `sys.argv`, and holds the file `lock` meanwhile.

    `own_home` says that no other server uses this Dagster home, so runs that it lists as unfinished are
    cancelled first.
    """
    with filelock.FileLock(lock), _ending_with_dev():
        with _instance() as instance:
            if own_home:
                # Their processes ended with the last server, and the UI would show them as running for ever.
                for record in instance.get_run_records(dg.RunsFilter(statuses=UNFINISHED)):
                    private_api.cancel(instance, record.dagster_run, "The server stopped during this run.")
        # Dagster would warn at each start that it does not use the dagster.yaml which `init` writes.
        logging.getLogger("dagster").addFilter(lambda record: _UNUSED_SETTINGS not in record.getMessage())
        warnings.simplefilter("ignore", dg.SupersessionWarning)
        runpy.run_module("dagster", run_name="__main__")


if __name__ == "__main__":
    lock_file, home, *sys.argv[1:] = sys.argv[1:]
    main(lock_file, own_home=home == "own")
