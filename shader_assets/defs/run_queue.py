"""The run coordinator of `shader-assets dev`: the part of Dagster that decides when a requested run starts.

People's dagster.yaml files name this module and class, so both keep their names.
"""

import dagster as dg


class BackfillQueue(dg.QueuedRunCoordinator[dg.DagsterInstance]):
    """Queues the runs of a backfill, which may be many, and starts any other run at once.

    Dagster's own queue would hold the run that follows a save until the daemon next looks at it.
    """

    def submit_run(self, context: dg.SubmitRunContext) -> dg.DagsterRun:
        """Starts or queues a new run, and returns it with its new status."""
        run = context.dagster_run
        if "dagster/backfill" in run.tags or run.status is not dg.DagsterRunStatus.NOT_STARTED:
            return super().submit_run(context)
        return self._instance.launch_run(run.run_id, context.workspace)
