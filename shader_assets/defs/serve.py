"""What `shader-assets dev` starts: `dagster dev` with the given arguments, after tidying up."""

import sys
import warnings

import dagster as dg
from dagster._cli.dev import dev_command

from shader_assets.defs.sensor import UNFINISHED

if __name__ == "__main__":
    arguments = sys.argv[1:]
    if "--own-home" in arguments:
        arguments.remove("--own-home")
        # Their processes ended with the last server, and the UI would show them as running for ever.
        with dg.DagsterInstance.get() as instance:
            for run in instance.get_runs(
                dg.RunsFilter(statuses=[*UNFINISHED, dg.DagsterRunStatus.CANCELING])
            ):
                instance.report_run_canceled(run, "The server stopped during this run.")
    warnings.simplefilter("ignore", dg.SupersessionWarning)
    dev_command(arguments)
