"""The benchmark scenario `gpu`, which times the measuring of GPU figures.

Its peer is the time that the driver spends in `vkCreate*Pipelines`, and no more.
"""

import json
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from types import SimpleNamespace
from typing import Any
from unittest import mock

from benchmarks.bench import Bench
from benchmarks.measure import BenchmarkError, Run, alternate, median
from benchmarks.product import compiled
from benchmarks.rows import Row, Target
from shader_assets.base import folders
from shader_assets.gpu import calls, driver, installed, measure, pipeline
from shader_assets.gpu.pipeline import compile_pipeline
from shader_assets.spirv.target import TARGETS
from shader_assets.toolchain import native
from shader_assets.tracking.recorder import Recorder
from tools.validate_pipelines import pipelines_of

_CHIP, _TARGET = "navi21", "vulkan1.3"


def _seconds_in_driver(modules: Sequence[measure.LoadedModule]) -> list[float]:
    """Measures each module alone, and returns the seconds that the driver took to create each pipeline."""
    spent = []

    def timed(function: Callable[..., int | None], kind: str, *arguments: object) -> Any:
        """Calls `made_by`, and notes the time that it takes if it creates a pipeline."""
        start, made = time.perf_counter(), calls.made_by(function, kind, *arguments)
        if kind == "VkPipeline":
            spent.append(time.perf_counter() - start)
        return made

    native.load_runtime()
    gpu = driver.Gpu(_CHIP, TARGETS[_TARGET].vulkan)
    opened = SimpleNamespace(about=gpu.about, require=gpu.require, compile=partial(compile_pipeline, gpu))
    with mock.patch.object(pipeline, "made_by", timed):
        for module in modules:
            measure.alone(opened, module)
    return spent


def _driver_alone(modules: Sequence[measure.LoadedModule], jobs: int) -> Run:
    """Returns the driver's own time for the modules, shared evenly among `jobs` processes that run at once.

    The run's output is the number of pipelines.
    """
    found = installed.find(_CHIP, Recorder())
    chip = {"LD_PRELOAD": found.shim, "AMDGPU_GPU_ID": _CHIP} if found.shim else {"RADV_FORCE_FAMILY": _CHIP}
    cache = {"MESA_SHADER_CACHE_DISABLE": "true", "XDG_CACHE_HOME": f"{folders.home()}/drivers/{_CHIP}"}
    with (
        mock.patch.dict(os.environ, found.variables | chip | cache, SHADER_ASSETS_HOME=folders.home()),
        ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool,
    ):
        shares = list(pool.map(_seconds_in_driver, [modules[start::jobs] for start in range(jobs)]))
    return Run(sum(map(sum, shares)) / jobs, json.dumps(sum(map(len, shares))))


def gpu(bench: Bench) -> Iterator[Row]:
    """Yields the rows for what `gpus` adds to a cold build, and for a build that has only to measure."""

    def only_measuring() -> Run:
        """Builds from cold with `--no-gpus`, and returns the run of the build that then only measures."""
        without.append(plain.cold())
        if compiled(run := measuring.build()):
            raise BenchmarkError("a build that should only measure has compiled")
        return run

    work, without = bench.glsl_with(f'gpus = ["{_CHIP}"]\n'), list[Run]()
    measuring = bench.product(work.root)
    plain = measuring.with_options("--no-gpus")
    distinct = list(dict.fromkeys(modules[0] for _, modules, _ in pipelines_of(work.root, _TARGET)))
    whole, alone, peer = alternate(
        bench.quick_runs, measuring.cold, only_measuring, partial(_driver_alone, distinct, bench.jobs)
    )
    row = partial(Row, unit="s", peer=f"the driver, {peer[0].output} pipelines", peer_figure=median(peer))
    added, target = median(whole) - median(without), Target("cost", "at most", 1.5)
    yield row(f"What {_CHIP} adds to a cold build ({work})", added, target=target)
    yield row("A build that has only that to do", median(alone))
