"""Runs that start as forks of a process with loaded definitions. The tests share one code server."""

import contextlib
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import dagster as dg
import psutil
import pytest
from dagster._core.remote_origin import GrpcServerCodeLocationOrigin, RemoteJobOrigin, RemoteRepositoryOrigin

from shader_assets.base import folders
from shader_assets.builder import Builder
from shader_assets.defs import private_api, warm
from shader_assets.engine import identity
from tests.support.deployment import FILES, SETTINGS, TARGET, Deployment
from tests.support.projects import Workspace, compute
from tests.support.server import Server


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("warm")).write(FILES)


@contextlib.contextmanager
def code_server(project, env=None):
    command = [Path(sys.executable).parent / "dagster", "api", "grpc", "--host", "127.0.0.1"]
    command += ["-m", "shader_assets.defs.workspace", "-d", project.root]
    with Server(command, project.top, project.top / "log", env) as server:
        server.until(lambda: "Started Dagster code server" in server.log.read_text())
        yield server


@pytest.fixture(scope="module")
def server(project):
    with code_server(project) as server:
        yield server


def launch(server, project, instance):
    """Has the server start a run of everything that the project now has, and returns the run's id."""
    origin = GrpcServerCodeLocationOrigin(host="127.0.0.1", port=server.port)
    job = Deployment(project, instance).defs.resolve_job_def("build_shaders")
    run = instance.create_run_for_job(
        job,
        tags={"dagster/partition": TARGET},
        remote_job_origin=RemoteJobOrigin(RemoteRepositoryOrigin(origin, "__repository__"), job.name),
    )
    dg.DefaultRunLauncher.launch_run_from_grpc_client(instance, run, origin.create_client())
    return run.run_id


def final_status(server, instance, run_id):
    server.until(lambda: instance.get_run_by_id(run_id).is_finished)
    return instance.get_run_by_id(run_id).status.value


def test_a_forked_run_can_be_cancelled_or_crash_and_the_next_succeeds(server, project, instance):
    def waiting_process(run_id):
        server.until(
            lambda: any("Waiting for another build" in e.user_message for e in instance.all_logs(run_id))
        )
        events = (entry.dagster_event for entry in instance.all_logs(run_id) if entry.dagster_event)
        return psutil.Process(next(event.pid for event in events if event.is_step_start))

    with Builder(project.root) as builder, builder.session(builder.plan()):
        process = waiting_process(cancelled := launch(server, project, instance))
        assert process.cmdline() == process.parent().cmdline()
        assert instance.run_launcher.terminate(cancelled)
        assert final_status(server, instance, cancelled) == "CANCELED"
        waiting_process(killed := launch(server, project, instance)).kill()
        assert final_status(server, instance, killed) == "FAILURE"
    assert final_status(server, instance, launch(server, project, instance)) == "SUCCESS"
    assert project.outputs() == project.clean_outputs()


def test_a_run_follows_a_setting_that_the_definitions_do_not_depend_on(server, project, instance):
    project.configure(f'out = "elsewhere"\n{SETTINGS}')
    try:
        assert final_status(server, instance, launch(server, project, instance)) == "SUCCESS"
        assert (project.root / "elsewhere" / TARGET).is_dir()
    finally:
        project.configure(SETTINGS)


def test_a_run_has_a_shader_that_was_added_after_the_server_started(server, project, instance):
    assert final_status(server, instance, launch(server, project, instance)) == "SUCCESS"
    project.write({"scene/new.comp": compute()})
    assert final_status(server, instance, launch(server, project, instance)) == "SUCCESS"
    assert instance.get_latest_materialization_event(dg.AssetKey(["scene", "scene", "new.comp.spv"]))


def test_a_run_starts_after_the_fork_servers_socket_was_cleaned_away(server, project, instance):
    # Not among all descendants: an earlier run has the same command line, and may not have exited yet.
    children = psutil.Process(server.process.pid).children()
    [fork_server] = (child for child in children if "forkserver" in child.cmdline()[-1])
    [address] = (Path(socket.laddr) for socket in fork_server.net_connections("unix") if socket.laddr)
    assert address.stat().st_mode & 0o077 == address.parent.stat().st_mode & 0o077 == 0
    address.rename(away := address.with_name("away"))
    try:
        assert final_status(server, instance, launch(server, project, instance)) == "SUCCESS"
    finally:
        away.rename(address)


def test_a_run_starts_where_the_temporary_folder_is_too_long_for_a_socket(scene, instance):
    (temporary := scene.top / ("t" * 100)).mkdir()
    with code_server(scene, {"TMPDIR": str(temporary)}) as server:
        assert final_status(server, instance, launch(server, scene, instance)) == "SUCCESS"


def test_the_fork_server_has_the_definitions_and_nothing_that_a_fork_would_share(scene):
    script = """
import sys, threading, psutil
from shader_assets.defs.warm import preload

def state():
    process = psutil.Process()
    files = [file.path for file in process.open_files() if ".db" in file.path or "sqlite" in file.path]
    print(preload._WORKSPACE in sys.modules, len(preload.planned_ahead), end=" ")
    print(threading.active_count(), process.children(), files)

preload.drop_if_stale()
state()
preload.Builder = None  # Planning now raises what nobody expects. The run is to report that.
preload.drop_if_stale()
state()
"""
    env = os.environ | {warm.PROJECT_VARIABLE: str(scene.root)}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["True 1 1 [] []", "False 0 1 [] []"], done.stderr


@pytest.mark.parametrize("changed", ["package/module.py", "installed/dagster-2.0.dist-info"])
def test_a_run_gets_a_new_interpreter_once_any_package_has_changed(tmp_path, monkeypatch, changed):
    for name in ("package/module.py", "installed/dagster-1.0.dist-info"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()
    monkeypatch.setattr(folders, "PACKAGE", str(tmp_path / "package"))
    monkeypatch.setattr(identity, "_code", identity._code.__wrapped__)
    monkeypatch.setattr(warm.sysconfig, "get_path", lambda _: str(tmp_path / "installed"))
    context = warm._WarmContext()
    assert isinstance(context.Process(print, ()), warm._WarmProcess)
    (tmp_path / changed).write_text("new")
    for _ in range(2):
        assert isinstance(context.Process(print, ()), multiprocessing.get_context("spawn").Process)


def test_runs_start_as_usual_if_dagster_has_moved_its_part(monkeypatch):
    from dagster._grpc.server import DagsterApiServer

    def load(self):
        return private_api.start_runs_with(lambda: "warm")

    code_server = object.__new__(DagsterApiServer)
    assert not load(code_server)
    code_server._mp_ctx = "usual"
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "dagster._grpc.server", None)
        assert not load(code_server) and code_server._mp_ctx == "usual"
    assert load(code_server) and code_server._mp_ctx == "warm"
