"""Assets, jobs, the schedule and the sensor, put together."""

import os

import dagster as dg

from shader_assets.builder import StrPath
from shader_assets.defs.assets import last_good
from shader_assets.defs.assets.graph import Graph
from shader_assets.defs.assets.loaded import PROJECT_TAG, VERIFY_TAG, Loaded
from shader_assets.defs.assets.names import Names
from shader_assets.defs.project import ShaderProject
from shader_assets.defs.runs import upkeep
from shader_assets.defs.runs.ops import Specs, assign_ops
from shader_assets.defs.sensor.tick import Sensor
from shader_assets.defs.translator import ShaderTranslator
from shader_assets.errors import ConfigError
from shader_assets.project.load import project_folder


def build_definitions(
    project: StrPath,
    *,
    prefix: str | None = None,
    out: StrPath | None = None,
    cache: StrPath | None = None,
    jobs: int | None = None,
    automation: bool = True,
    translator: ShaderTranslator | None = None,
    survive_errors: bool = False,
) -> dg.Definitions:
    """A project's definitions. Nothing is compiled here. docs/dagster.md describes the arguments."""
    if jobs is not None and jobs < 1:
        raise ConfigError(f"jobs must be at least 1, and is {jobs}")
    out_folder, cache_folder = (None if each is None else os.path.abspath(each) for each in (out, cache))
    resource = ShaderProject(
        project=str(project_folder(project)), out=out_folder, cache=cache_folder, jobs=jobs
    )
    graph = last_good.graph(resource) if survive_errors else Graph(resource.builder().plan())
    names = Names(prefix, graph, translator or ShaderTranslator())

    selections = {names.of("build_shaders"): ("Builds every set for one target.", list(graph.assets))}
    for name, members in graph.sets.items():
        selections[names.of(f"build_set_{name}")] = f"Builds the set `{name}` for one target.", members
    loaded = Loaded(
        resource, graph, names, assign_ops(graph), {job: each[1] for job, each in selections.items()}
    )
    specs = Specs(loaded)
    # A check that a failed run has selected and not evaluated shows as failed. A verifying run adds these.
    nightly_checks = dg.AssetSelection.checks(
        *(names.check_key(c) for c in graph.checks if c.name == "reproducible")
    )
    builds = [
        dg.define_asset_job(
            job,
            dg.AssetSelection.assets(*map(names.key, members)) - nightly_checks,
            description=description,
            run_tags={PROJECT_TAG: names.project},
            # The build has its own workers. A process for each op would only load Dagster again.
            executor_def=dg.in_process_executor,
        )
        for job, (description, members) in selections.items()
    ]

    @dg.schedule(
        name=names.of("nightly_rebuild"),
        description="Rebuilds every target without the cache, and checks that the bytes are the cached ones.",
        job=builds[0],
        cron_schedule=f"{graph.project.dagster.nightly[1]} {graph.project.dagster.nightly[0]} * * *",
        execution_timezone=graph.project.dagster.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING if automation else dg.DefaultScheduleStatus.STOPPED,
    )
    def nightly() -> list[dg.RunRequest]:
        tags = {VERIFY_TAG: "true"}
        return [dg.RunRequest(target, partition_key=target, tags=tags) for target in graph.project.targets]

    watcher = Sensor(loaded)

    @dg.sensor(
        name=names.of("on_source_change"),
        description="Requests the assets and targets that edits, or command-line builds, have left behind.",
        job=builds[0],
        minimum_interval_seconds=1,
        default_status=dg.DefaultSensorStatus.RUNNING if automation else dg.DefaultSensorStatus.STOPPED,
    )
    def on_source_change(context: dg.SensorEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        return watcher.tick(context)

    return dg.Definitions(
        assets=specs.assets(),
        schedules=[nightly],
        sensors=[on_source_change],
        jobs=[*builds, upkeep.accept_layouts(loaded, specs.partitions), upkeep.wipe_removed_assets(loaded)],
        resources={names.of("shader_project"): resource},
    )
