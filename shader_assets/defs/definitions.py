"""Assets, jobs, the schedule and the sensor, put together."""

from collections.abc import Iterable

import dagster as dg

from shader_assets.builder import Builder, StrPath
from shader_assets.defs.assets import Specs, assign_ops
from shader_assets.defs.graph import Graph
from shader_assets.defs.names import Names
from shader_assets.defs.runs import ACCEPT_TAG, VERIFY_TAG, Runs
from shader_assets.defs.sensor import Sensor


def build_definitions(project: StrPath, *, prefix: str | None = None) -> dg.Definitions:
    """A project's definitions. `prefix` goes before every key and name. Nothing is compiled here."""
    builder, names = Builder(project), Names(prefix)
    graph = Graph(builder.plan())
    ops, settings = assign_ops(graph), graph.project.dagster
    assets = Specs(graph, names).assets(ops, Runs(builder.root, graph, names, ops))

    def job(
        name: str, description: str, selected: Iterable[str], tags: dict[str, str] | None = None
    ) -> "dg.UnresolvedAssetJobDefinition":
        return dg.define_asset_job(
            names.of(name),
            dg.AssetSelection.assets(*map(names.key, selected)),
            description=description,
            tags=tags,
            # The build has its own workers. A process for each op would only load Dagster again.
            executor_def=dg.in_process_executor,
        )

    everything = job("build_shaders", "Builds every set for one target.", graph.assets)
    accept = job(
        "accept_layouts",
        "Builds, and takes hosts to be rebuilt with the new layouts.",
        graph.assets,
        {ACCEPT_TAG: "true"},
    )
    set_jobs = [
        job(f"build_set_{each.name}", f"Builds the set `{each.name}` for one target.", members)
        for each in graph.project.sets
        if (members := [asset.name for asset in graph.assets.values() if asset.set == each.name])
    ]

    @dg.schedule(
        name=names.of("nightly_rebuild"),
        description="Rebuilds every target without the cache, and checks that the bytes are the cached ones.",
        job=everything,
        cron_schedule=f"{settings.nightly[1]} {settings.nightly[0]} * * *",
        execution_timezone=settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def nightly() -> list[dg.RunRequest]:
        tags = {VERIFY_TAG: "true"}
        return [dg.RunRequest(target, partition_key=target, tags=tags) for target in graph.project.targets]

    watcher = Sensor(builder.root, graph, names, [each.name for each in (everything, accept, *set_jobs)])

    @dg.sensor(
        name=names.of("on_source_change"),
        description="Requests the assets and targets that edits, or command-line builds, have left behind.",
        job=everything,
        minimum_interval_seconds=1,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def on_source_change(context: dg.SensorEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        return watcher.tick(context)

    return dg.Definitions(assets, [nightly], [on_source_change], [everything, accept, *set_jobs])
