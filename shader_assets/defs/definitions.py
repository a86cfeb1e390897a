"""Puts together a project's Dagster definitions: its assets, jobs, nightly schedule and sensor.

A Dagster job is a named selection of assets that can be launched as a run. A schedule launches runs at set
times, and a sensor is a function that Dagster calls every few seconds to ask whether to launch any.
"""

import os

import dagster as dg

from shader_assets.builder import StrPath
from shader_assets.defs.assets import fallback
from shader_assets.defs.assets.graph import Graph
from shader_assets.defs.assets.loaded import PROJECT_TAG, VERIFY_TAG, LoadedProject
from shader_assets.defs.assets.names import Names
from shader_assets.defs.project import ShaderProject
from shader_assets.defs.runs import maintenance_jobs, ops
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
    profile: str | None = None,
    automation: bool = True,
    translator: ShaderTranslator | None = None,
    survive_errors: bool = False,
) -> dg.Definitions:
    """Returns the Dagster definitions of the project in the folder `project`. Nothing is compiled here.

    `prefix` goes before every key and name, and `out`, `cache` and `jobs` are as on the command line.
    `profile` wins over that of the `[dagster]` table. Without `automation`, the sensor and the schedule start
    stopped. Wrong settings raise ConfigError, unless `survive_errors` is set: the project then keeps the
    assets that it last had, and its runs fail.
    """
    if jobs is not None and jobs < 1:
        raise ConfigError(f"jobs must be at least 1, and is {jobs}")
    out_folder, cache_folder = (None if path is None else os.path.abspath(path) for path in (out, cache))
    resource = ShaderProject(
        project=str(project_folder(project)), out=out_folder, cache=cache_folder, jobs=jobs, profile=profile
    )
    graph = fallback.graph_or_last_known(resource) if survive_errors else Graph(resource.builder().plan())
    names = Names(prefix, graph, translator or ShaderTranslator())

    selections = {names.prefixed("build_shaders"): ("Builds every set for one target.", list(graph.assets))}
    for name, members in graph.sets.items():
        selections[names.prefixed(f"build_set_{name}")] = f"Builds the set `{name}` for one target.", members
    assets_by_job = {job: members for job, (_, members) in selections.items()}
    partitions = dg.StaticPartitionsDefinition(graph.project.targets)
    loaded = LoadedProject(resource, graph, names, partitions, ops.assign_ops(graph), assets_by_job)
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
        name=names.prefixed("nightly_rebuild"),
        description="Rebuilds every target from scratch each night, and checks that the bytes are the same.",
        job=builds[0],
        cron_schedule=f"{graph.project.dagster.nightly[1]} {graph.project.dagster.nightly[0]} * * *",
        execution_timezone=graph.project.dagster.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING if automation else dg.DefaultScheduleStatus.STOPPED,
    )
    def nightly(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest]:
        """Returns a request to rebuild each target without the cache, unless one is still in the queue."""
        tags = {VERIFY_TAG: "true"}
        queued = dg.RunsFilter(job_name=builds[0].name, statuses=[dg.DagsterRunStatus.QUEUED], tags=tags)
        waiting = {
            r.dagster_run.tags.get("dagster/partition") for r in context.instance.get_run_records(queued)
        }
        targets = (target for target in graph.project.targets if target not in waiting)
        return [dg.RunRequest(target, partition_key=target, tags=tags) for target in targets]

    on_source_change = dg.SensorDefinition(
        evaluation_fn=Sensor(loaded).tick,
        name=names.prefixed("on_source_change"),
        description="Watches the project's files, and starts a run for the assets that are out of date.",
        job=builds[0],
        minimum_interval_seconds=1,
        default_status=dg.DefaultSensorStatus.RUNNING if automation else dg.DefaultSensorStatus.STOPPED,
    )

    return dg.Definitions(
        assets=ops.asset_definitions(loaded),
        schedules=[nightly],
        sensors=[on_source_change],
        jobs=[*builds, *maintenance_jobs.jobs(loaded)],
        resources={names.prefixed("shader_project"): resource},
    )
