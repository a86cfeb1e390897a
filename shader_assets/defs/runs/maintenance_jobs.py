"""The Dagster jobs that build no asset: `accept_layouts`, `accept_gpu_figures` and `wipe_removed_assets`."""

from collections.abc import Iterator

import dagster as dg
from msgspec import structs

from shader_assets.defs import private_api
from shader_assets.defs.assets.graph import GPU_COST
from shader_assets.defs.assets.loaded import LoadedProject
from shader_assets.defs.history import removed_assets
from shader_assets.defs.history.event_log import EventLog
from shader_assets.defs.runs.build import build
from shader_assets.defs.runs.recording import Event, Recording
from shader_assets.defs.runs.results import Selection
from shader_assets.errors import ShaderAssetsError


def jobs(loaded: LoadedProject) -> list[dg.JobDefinition]:
    """Returns a project's maintenance jobs. It has `accept_gpu_figures` only if it measures on a GPU."""
    layouts = tuple(check for check in loaded.graph.checks if check.name.startswith("compatible_"))
    about = (
        "Accepts the current layouts, which clears the warnings of compatible_layout. "
        "Run it once your program has been rebuilt with them."
    )
    found = [_accepting(loaded, "accept_layouts", "accept", about, Selection("", (), layouts, accept=True))]
    if costs := tuple(check for check in loaded.graph.checks if check.name == GPU_COST):
        about = "Accepts the current GPU figures, which clears the warnings of gpu_cost."
        selection = Selection("", (), costs, accept_figures=True)
        found.append(_accepting(loaded, "accept_gpu_figures", "accept_figures", about, selection))
    return [*found, _wipe_removed_assets(loaded)]


def _accepting(loaded: LoadedProject, job: str, op: str, about: str, wanted: Selection) -> dg.JobDefinition:
    """Returns a job that accepts the present layouts or GPU figures, for one target or for all.

    It builds `wanted` for each target, records the assets whose pages that changes, and reports the checks
    again, which clears their warnings. `job` and `op` are names, and `about` starts the job's description.
    """

    @dg.op(name=loaded.names.prefixed(op), out=dg.Out(dg.Nothing))
    def accept(context: dg.OpExecutionContext) -> Iterator[Event | dg.Output[None]]:
        # Accepts for the run's target, or for every target, and yields the checks' results.
        events = EventLog(context.instance, loaded.names)
        for target in [context.partition_key] if context.has_partition_key else loaded.graph.project.targets:
            selection = structs.replace(wanted, target=target)
            try:
                results = build(loaded, loaded.plan(), selection, events, context.run, context.log)
            except (ShaderAssetsError, OSError) as error:
                raise private_api.failure(str(error)) from None
            recording = Recording(loaded, events, context.run, target, results)
            yield from recording.assets()
            yield from recording.checks(wanted.checks)
        yield dg.Output(None)

    return dg.GraphDefinition(loaded.names.prefixed(job), node_defs=[accept]).to_job(
        description=f"{about} Choose a partition for one target, or none for all targets.",
        partitions_def=loaded.partitions,
        executor_def=dg.in_process_executor,
    )


def _wipe_removed_assets(loaded: LoadedProject) -> dg.JobDefinition:
    """Returns the job that deletes the history of the assets that the project no longer has."""

    @dg.op(name=loaded.names.prefixed("wipe"))
    def wipe(context: dg.OpExecutionContext) -> None:
        # Wipes the removed assets, and logs their names.
        try:
            names = removed_assets.wipe_removed(EventLog(context.instance, loaded.names), loaded.plan())
        except (ShaderAssetsError, OSError) as error:
            raise private_api.failure(str(error)) from None
        context.log.info("\n".join([f"Wiped {len(names)} assets.", *names]))

    return dg.GraphDefinition(loaded.names.prefixed("wipe_removed_assets"), node_defs=[wipe]).to_job(
        description="Deletes the history of assets that the project no longer has. It cannot be undone.",
        executor_def=dg.in_process_executor,
    )
