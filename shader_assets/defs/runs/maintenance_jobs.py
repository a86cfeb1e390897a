"""The two Dagster jobs that build no asset: `accept_layouts` and `wipe_removed_assets`."""

from collections.abc import Iterator

import dagster as dg

from shader_assets.defs import private_api
from shader_assets.defs.assets.loaded import LoadedProject
from shader_assets.defs.history import removed_assets
from shader_assets.defs.history.event_log import EventLog
from shader_assets.defs.runs.build import build
from shader_assets.defs.runs.recording import Event, Recording
from shader_assets.defs.runs.results import Selection
from shader_assets.errors import ShaderAssetsError


def accept_layouts(loaded: LoadedProject) -> dg.JobDefinition:
    """Returns the job that makes the present layouts the accepted ones, for one target or for all.

    It builds the manifests, records those whose pages show a change, and reports the `compatible_` checks
    again, which clears their warnings.
    """

    @dg.op(name=loaded.names.prefixed("accept"), out=dg.Out(dg.Nothing))
    def accept(context: dg.OpExecutionContext) -> Iterator[Event | dg.Output[None]]:
        # Accepts the layouts of the run's target, or of every target, and yields the checks' results.
        events = EventLog(context.instance, loaded.names)
        wanted = tuple(check for check in loaded.graph.checks if check.name.startswith("compatible_"))
        for target in [context.partition_key] if context.has_partition_key else loaded.graph.project.targets:
            selection = Selection(target, (), wanted, accept=True)
            try:
                results = build(loaded, loaded.plan(), selection, events, context.run, context.log)
            except (ShaderAssetsError, OSError) as error:
                raise private_api.failure(str(error)) from None
            recording = Recording(loaded, events, context.run, target, results)
            yield from recording.assets()
            yield from recording.checks(wanted)
        yield dg.Output(None)

    return dg.GraphDefinition(loaded.names.prefixed("accept_layouts"), node_defs=[accept]).to_job(
        description="Takes hosts to be rebuilt with today's layouts, for one target or without one for all.",
        partitions_def=loaded.partitions,
        executor_def=dg.in_process_executor,
    )


def wipe_removed_assets(loaded: LoadedProject) -> dg.JobDefinition:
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
