"""The process that `shader-assets dev` starts: it takes the project's lock, and runs the program `dagster`.

Its arguments are a lock file, the UI's address, `own` or `shared` for Dagster's home, and then the program's.
"""

import runpy
import sys
import warnings
from pathlib import Path

import dagster as dg
import filelock

from shader_assets.defs import private_api
from shader_assets.defs.sensor.past_runs import UNFINISHED


def main(lock: Path, url: str, *, own_home: bool) -> None:
    """Runs Dagster's command line with `sys.argv` while holding `lock`, and writes `url` beside the lock.

    `own_home` says that no other server uses this Dagster home, so runs that it lists as unfinished are
    cancelled first. Raises `filelock.Timeout` if another process has the lock.
    """
    with filelock.FileLock(lock, timeout=0):
        lock.with_suffix(".url").write_text(url)
        if own_home:
            # Their processes ended with the last server, and the UI would show them as running for ever.
            with dg.DagsterInstance.get() as instance:
                unfinished = dg.RunsFilter(statuses=[*UNFINISHED, dg.DagsterRunStatus.CANCELING])
                for record in instance.get_run_records(unfinished):
                    private_api.cancel(instance, record.dagster_run, "The server stopped during this run.")
        warnings.simplefilter("ignore", dg.SupersessionWarning)
        runpy.run_module("dagster", run_name="__main__")


if __name__ == "__main__":
    lock_file, address, home, *sys.argv[1:] = sys.argv[1:]
    try:
        main(Path(lock_file), address, own_home=home == "own")
    except filelock.Timeout:
        sys.exit("Another `shader-assets dev` has just started on this project.")
