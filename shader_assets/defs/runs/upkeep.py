"""The jobs that record a decision, and materialize nothing."""

from collections.abc import Iterator

import dagster as dg

from shader_assets.defs import private_api
from shader_assets.defs.assets.loaded import Loaded
from shader_assets.defs.history import catalog
from shader_assets.defs.history.record import Recorded
from shader_assets.defs.runs.build import Selection, build
from shader_assets.errors import ShaderAssetsError


def accept_layouts(loaded: Loaded, targets: dg.StaticPartitionsDefinition) -> dg.JobDefinition:
    @dg.op(name=loaded.names.of("accept"), out=dg.Out(dg.Nothing))
    def accept(context: dg.OpExecutionContext) -> Iterator[dg.AssetCheckEvaluation | dg.Output[None]]:
        recorded = Recorded(context.instance, loaded.names)
        wanted = tuple(check for check in loaded.graph.checks if check.name.startswith("compatible_"))
        for target in [context.partition_key] if context.has_partition_key else targets.get_partition_keys():
            try:
                built = build(
                    loaded, loaded.plan(), Selection(target, (), wanted, accept=True), recorded, context.log
                )
            except (ShaderAssetsError, OSError) as error:
                raise private_api.failure(str(error), {}) from None
            for check, verdict in built.verdicts.items():
                yield verdict.evaluation(check, recorded, target)
        yield dg.Output(None)

    @dg.job(
        name=loaded.names.of("accept_layouts"),
        description="Takes hosts to be rebuilt with today's layouts, for one target or without one for all.",
        partitions_def=targets,
        executor_def=dg.in_process_executor,
    )
    def job() -> None:
        accept()

    return job


def wipe_removed_assets(loaded: Loaded) -> dg.JobDefinition:
    @dg.op(name=loaded.names.of("wipe"))
    def wipe(context: dg.OpExecutionContext) -> None:
        try:
            names = catalog.wipe_removed(context.instance, loaded)
        except (ShaderAssetsError, OSError) as error:
            raise private_api.failure(str(error), {}) from None
        context.log.info("\n".join([f"Wiped {len(names)} assets.", *names]))

    @dg.job(
        name=loaded.names.of("wipe_removed_assets"),
        description="Deletes the history of assets that the project no longer has. It cannot be undone.",
        executor_def=dg.in_process_executor,
    )
    def job() -> None:
        wipe()

    return job
