"""What Dagster adds to a build: `python -m benchmarks.dagster_costs`.

Every figure comes from a fresh process, on generated shaders, with an empty cache and an instance that is
set up as `shader-assets dev` sets up its own.
"""

import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import click
import msgspec
from msgspec import Struct

from benchmarks import measure, peers
from benchmarks.generate import generate
from benchmarks.rows import HEADING, Row, Target
from shader_assets.cli.dev import dagster_home
from shader_assets.toolchain import install

_TARGET = "vulkan1.3"
_IDLE_TICKS = 5


class Sample(Struct, frozen=True):
    assets: int
    load: float
    """Seconds for the definitions and the job, without importing Dagster."""
    first: float
    """Seconds for a cold materialization, which also records every source."""
    again: float
    """Seconds for another, after the cache and the outputs were removed."""
    recording_cpu: float
    """Of a third, with nothing to compile."""
    idle_tick: float
    edit: float
    """Seconds for the tick that follows a body edit, and for the run that it requests."""


def _sample(folder: Path, edited: str) -> Sample:
    import dagster as dg

    from shader_assets.defs import build_definitions

    project, start = folder / "project", time.perf_counter()
    definitions = build_definitions(project)
    job, sensor = (
        definitions.resolve_job_def("build_shaders"),
        definitions.resolve_sensor_def("on_source_change"),
    )
    load = time.perf_counter() - start
    dagster_home.prepare(folder / "home")
    instance = dg.DagsterInstance.from_config(str(folder / "home"))

    def materialize() -> tuple[float, float, int]:
        start, cpu = time.perf_counter(), time.process_time()
        result = job.execute_in_process(partition_key=_TARGET, instance=instance)
        return (
            time.perf_counter() - start,
            time.process_time() - cpu,
            len(result.get_asset_materialization_events()),
        )

    def tick(cursor: str | None) -> tuple[float, str | None, list[dg.RunRequest]]:
        context = dg.build_sensor_context(instance, cursor, definitions=definitions)
        start = time.perf_counter()
        result = sensor.evaluate_tick(context)
        return time.perf_counter() - start, result.cursor, list(result.run_requests or ())

    first, _, assets = materialize()
    shutil.rmtree(project / "build")
    shutil.rmtree(folder / "cache")
    again, recording_cpu = materialize()[0], materialize()[1]
    _, cursor, requests = tick(None)
    if requests:
        raise measure.BenchmarkError("the sensor is not idle after a full materialization")
    idle = statistics.median(tick(cursor)[0] for _ in range(_IDLE_TICKS))
    (project / edited).write_text((project / edited).read_text().replace("1.00001", "2.00001"))
    start = time.perf_counter()
    [request] = tick(cursor)[2]
    job.execute_in_process(partition_key=_TARGET, instance=instance, asset_selection=request.asset_selection)
    return Sample(assets, load, first, again, recording_cpu, idle, time.perf_counter() - start)


def _measure(folder: Path, count: int, assets: str) -> Sample:
    paths = generate(folder / "project", count)
    with (folder / "project" / "shaders.toml").open("a") as config:
        config.write(f'cache = "../cache"\n[dagster]\nassets = "{assets}"\n')
    command = [sys.executable, "-m", __spec__.name, "--sample", folder, paths[0]]
    return msgspec.json.decode(measure.run(command, Path(__file__).parent.parent).output, type=Sample)


def _rows(scratch: Path, counts: tuple[int, ...]) -> list[Row]:
    rows, costs = [], []
    for count in counts:
        each, per_set = (_measure(scratch / f"{count}-{mode}", count, mode) for mode in ("shader", "set"))
        size = f"{count:,} shaders"
        costs.append(cost := each.recording_cpu / each.assets)
        rows.append(Row(f"CPU to record an asset, {size}", cost, target=Target("figure", "at most", 0.020)))
        if count == counts[0]:
            project = scratch / f"{count}-shader" / "project"
            ninja = peers.ninja(project, peers.tasks(project), scratch / "ninja", measure.cores())
            same = peers.differing(peers.tasks(project), project / "build", scratch / "ninja")
            faster = Target("speed-up", "above", 1)
            importing = measure.median(
                [measure.run([sys.executable, "-c", "import dagster"]) for _ in range(5)]
            )
            rows += [
                Row(
                    f"Cold materialization, {each.assets:,} assets",
                    each.again,
                    "s",
                    "ninja",
                    ninja.seconds,
                    faster,
                    same,
                ),
                Row(
                    "The same on a new instance, which records every source",
                    each.first,
                    "s",
                    "ninja",
                    ninja.seconds,
                    faster,
                ),
                Row(
                    f"Idle sensor tick, {size}",
                    each.idle_tick,
                    "s",
                    "import dagster",
                    importing,
                    Target("cost", "under", 1),
                ),
            ]
        else:
            growth = Target("cost", "at most", 1.25)
            rows.append(
                Row(f"Growth of that to {size}", cost, "s", f"{counts[0]:,} shaders", costs[0], growth)
            )
        rows += [
            Row(f"Assets per set, {size}: {work}", figure, "s", "per shader", peer)
            for work, figure, peer in (
                ("loading the definitions", per_set.load, each.load),
                ("cold materialization", per_set.first, each.first),
                ("tick and run after one edit", per_set.edit, each.edit),
            )
        ]
    return rows


@click.command(help=__doc__)
@click.option(
    "--shaders", "counts", type=click.IntRange(1), multiple=True, default=(350, 1500), show_default=True
)
@click.option("--sample", type=(Path, str), hidden=True)
def main(counts: tuple[int, ...], sample: tuple[Path, str] | None) -> None:
    if sample:
        click.echo(msgspec.json.encode(_sample(*sample)))
        return
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    install.prefix()
    with tempfile.TemporaryDirectory() as scratch:
        click.echo("\n".join(map(str, [HEADING, *_rows(Path(scratch), counts)])))


if __name__ == "__main__":
    main()
