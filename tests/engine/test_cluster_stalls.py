"""The tests share one scheduler and one worker, and each leaves them as it found them, but for the last."""

import contextlib
import gc
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from shader_assets.engine.cluster import ClusterPool
from shader_assets.errors import ConfigError, ToolchainError
from tests.engine import jobs
from tests.engine.jobs import MIB, problems, submit
from tests.support import faults
from tests.support.projects import compute, wait_for

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    top = tmp_path_factory.mktemp("cluster")
    file = top / "scheduler.json"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    env = os.environ | {"TMPDIR": str(top), "PYTHONPATH": str(Path(__file__).parents[2])}

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *local, "--scheduler-file", file]
        return subprocess.Popen(command, cwd=top, env=env, stderr=subprocess.DEVNULL)

    scheduler, worker = start("scheduler", "--port", "0"), start("worker", "--nthreads", "1", "--no-nanny")
    try:
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        yield SimpleNamespace(scheduler=scheduler, worker=worker, **json.loads(file.read_text()))
    finally:
        for process in (worker, scheduler):
            process.kill()
            process.wait()


@pytest.fixture
def pool(cluster, caplog):
    with contextlib.closing(ClusterPool(cluster.address, jobs.prepare, "salt")) as pool:
        pool.timeout = 60
        assert works(pool)
        yield pool
    gc.collect()
    assert [record for record in caplog.get_records("call") + caplog.records if record.exc_info] == []


def works(pool):
    pool.timeout = pool.patience = 60
    submit(pool, job=jobs.Sleep())
    return problems(pool, 1) == {}


@contextlib.contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def test_a_job_past_the_memory_limit_fails_alone(pool):
    pool.memory = 150 * MIB
    submit(pool, greedy=jobs.Hold(160 * MIB), other=jobs.Sleep())
    assert problems(pool, 2) == {
        "greedy": "the compiler needs more than 150.0 MiB of memory (the `memory` setting)"
    }


def test_a_frozen_worker_is_an_error_and_the_next_build_works(pool, cluster):
    pool.timeout, pool.patience = 0.25, 1
    with frozen(cluster.worker), pytest.raises(ToolchainError, match=r"has worked on this build for 1\.25 s"):
        submit(pool, job=jobs.Sleep())
        pool.wait()
    assert works(pool)


@pytest.mark.filterwarnings("ignore:Sending large graph")
def test_a_frozen_scheduler_is_an_error_and_the_next_build_works(pool, cluster):
    pool.patience = 0.3
    with frozen(cluster.scheduler), pytest.raises(ToolchainError, match=r"has not answered for 0\.3 s"):
        submit(pool, {"more than a socket holds": bytes(16 * MIB)}, job=jobs.Sleep())
        pool.wait()
    assert works(pool)


def test_a_cancelled_job_gives_no_reply(pool):
    submit(pool, dropped=jobs.Sleep(0.2))
    pool.cancel()
    submit(pool, kept=jobs.Sleep(0.3))
    assert pool.wait()[0] == "kept"


def test_a_worker_may_take_long_to_install_its_tools(cluster):
    with contextlib.closing(ClusterPool(cluster.address, jobs.prepare_slowly, "other")) as pool:
        pool.timeout, pool.patience = 0.01, 1.5
        submit(pool, job=jobs.Sleep())
        with pytest.raises(ToolchainError, match="on a Dask worker: it has another version"):
            pool.wait()


def test_a_scheduler_that_accepts_and_never_answers_is_named(monkeypatch):
    monkeypatch.setattr("shader_assets.limits.SILENT_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(ConfigError, match=f"cannot reach a Dask scheduler at {address}"):
            ClusterPool(address, jobs.prepare, "salt")


def test_ctrl_c_ends_a_build_whose_scheduler_is_frozen(workspace, cluster):
    gate = workspace.top / "gate"
    workspace.write({"x.comp": compute(), "faults.py": faults.PASSES})
    workspace.configure(faults.rule("x.comp", "pause", gate=gate))
    process = workspace.start("build", "--scheduler", cluster.address)
    wait_for(lambda: faults.paused(gate))
    with frozen(cluster.scheduler):
        gate.touch()
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=60)[1], process.returncode) == ("", 130)


def test_a_result_lost_with_the_last_worker_and_then_a_lost_scheduler(pool, cluster, monkeypatch):
    from distributed import Client

    fetch = Client._gather_remote

    async def lose_the_worker_first(*arguments):
        cluster.worker.kill()
        cluster.worker.wait()
        return await fetch(*arguments)

    monkeypatch.setattr(Client, "_gather_remote", lose_the_worker_first)
    submit(pool, job=jobs.Sleep())
    wait_for(lambda: cluster.worker.returncode)
    pool.patience = 1
    with pytest.raises(ToolchainError, match="the Dask cluster has no workers"):
        pool.wait()
    pool.patience = 60
    submit(pool, job=jobs.Sleep())
    cluster.scheduler.kill()
    with pytest.raises(ToolchainError, match=f"lost the Dask scheduler at {cluster.address}"):
        pool.wait()
