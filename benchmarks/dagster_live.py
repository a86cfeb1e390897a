"""Times in a running `shader-assets dev`: `python -m benchmarks.dagster_live`.

It uses generated shaders, and reads each run's end from the UI's own GraphQL endpoint.
"""

import contextlib
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

from benchmarks import measure, peers
from benchmarks.generate import generate
from benchmarks.rows import HEADING, Row, Target
from shader_assets.toolchain import install

_SAVES = 5
_PATIENCE = 600
_REPOSITORY = 'repositoryLocationName: "shaders", repositoryName: "__repository__"'


class _Ui:
    def __init__(self, port: int) -> None:
        self._url = f"http://127.0.0.1:{port}/graphql"
        self._known: set[str] = set()

    def ask(self, query: str) -> Any:
        body = json.dumps({"query": query}).encode()
        request = urllib.request.Request(self._url, body, {"content-type": "application/json"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return next(iter(json.load(response)["data"].values()))

    def next_end(self) -> float:
        """Waits for a new run to succeed, and gives the time of its end."""
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            time.sleep(1)
            with contextlib.suppress(OSError):
                for run in self.ask("{runsOrError(limit: 1) {... on Runs {results {id status endTime}}}}")[
                    "results"
                ]:
                    if run["status"] == "FAILURE":
                        raise measure.BenchmarkError(f"the run {run['id']} failed")
                    if run["status"] == "SUCCESS" and run["id"] not in self._known:
                        self._known.add(run["id"])
                        return float(run["endTime"])
        raise measure.BenchmarkError("no run ended")

    def stop_sensor(self) -> None:
        sensor = f'sensorOrError(sensorSelector: {{{_REPOSITORY}, sensorName: "on_source_change"}})'
        found = self.ask(f"{{{sensor} {{... on Sensor {{sensorState {{id}}}}}}}}")
        self.ask(f'mutation {{stopSensor(id: "{found["sensorState"]["id"]}") {{__typename}}}}')

    def launch(self) -> None:
        job = f'selector: {{{_REPOSITORY}, jobName: "build_shaders"}}'
        tags = 'executionMetadata: {tags: [{key: "dagster/partition", value: "vulkan1.3"}]}'
        self.ask(f"mutation {{launchRun(executionParams: {{{job}, {tags}}}) {{__typename}}}}")


@contextlib.contextmanager
def _dev(project: Path) -> Iterator[_Ui]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "shader_assets", "dev", str(project), "--port", str(port)]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    try:
        yield _Ui(port)
    finally:
        server.terminate()
        server.wait()


def _until_the_end(ui: _Ui, action: Callable[[], object], pause: float) -> float:
    time.sleep(pause)
    start = time.time()
    action()
    return ui.next_end() - start


def _rows(scratch: Path, count: int, first: Row | None) -> list[Row]:
    project = scratch / "project"
    edited = project / generate(project, count)[0]
    with (project / "shaders.toml").open("a") as config:
        config.write('cache = "../cache"\n')
    text = edited.read_text()
    with _dev(project) as ui:
        ui.next_end()
        # The pauses differ, so that the saves fall at different moments between the sensor's ticks.
        saves = [
            _until_the_end(
                ui, lambda n=n: edited.write_text(text.replace("1.00001", f"{n + 2}.00001")), 8 + 1.3 * n
            )
            for n in range(_SAVES)
        ]
        save, title = statistics.median(saves), f"From a save to its finished run, {count:,} shaders"
        if first:
            return [Row(title, save, "s", "the smaller project", first.figure, Target("cost", "at most", 2))]
        ui.stop_sensor()
        time.sleep(6)
        shutil.rmtree(project / "build")
        shutil.rmtree(scratch / "cache")
        whole = _until_the_end(ui, ui.launch, 0)
    importing = measure.median([measure.run([sys.executable, "-c", "import dagster"]) for _ in range(5)])
    ninja = peers.ninja(project, peers.tasks(project), scratch / "ninja", measure.cores())
    same = peers.differing(peers.tasks(project), project / "build", scratch / "ninja")
    return [
        Row(title, save, "s", "import dagster", importing, Target("cost", "at most", 2.5)),
        Row(
            "A full materialization",
            whole,
            "s",
            "ninja",
            ninja.seconds,
            Target("speed-up", "at least", 2.5),
            same,
        ),
    ]


@click.command(help=__doc__)
@click.option(
    "--shaders", "counts", type=click.IntRange(1), multiple=True, default=(350, 1500), show_default=True
)
def main(counts: tuple[int, ...]) -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.pop("DAGSTER_HOME", None)
    install.prefix()
    rows: list[Row] = []
    for count in counts:
        with tempfile.TemporaryDirectory() as scratch:
            rows += _rows(Path(scratch), count, rows[0] if rows else None)
    click.echo("\n".join(map(str, [HEADING, *rows])))


if __name__ == "__main__":
    main()
