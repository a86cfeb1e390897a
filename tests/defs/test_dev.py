"""The three ways to start the server."""

import contextlib
import re
import shutil
import signal
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import click
import dagster as dg
import psutil
import pytest
import yaml
from dagster._cli.utils import get_possibly_temporary_instance_for_cli
from dagster._core.remote_origin import GrpcServerCodeLocationOrigin, RemoteJobOrigin, RemoteRepositoryOrigin
from dagster._core.workspace.load import location_origins_from_yaml_paths

from shader_assets.builder import Builder
from shader_assets.cli import workspace_file
from shader_assets.cli.dev import dagster_home, report_server
from shader_assets.defs.dev import serve
from shader_assets.defs.sensor import server as sensors_server
from tests.support.deployment import ARRAYS, TARGET, Deployment, definitions_file, edit
from tests.support.projects import COMMAND, compute
from tests.support.server import PATIENCE, Server, free_port

REPOSITORY = Path(__file__).parents[2]
PROGRAMS = Path(sys.executable).parent


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        return response.read().decode()


def test_dev_keeps_its_history_serves_loopback_and_leaves_nothing_after_ctrl_c(scene, empty_home):
    # What an earlier `dev` has left: a run, one that died with it, and the port in the report's links.
    dagster_home.prepare(home := shutil.copytree(empty_home, scene.root / ".shader-assets" / "dagster"))
    (ports := home / ".dev" / "report-ports").parent.mkdir()
    with (
        report_server.serving(Builder(scene.root), "127.0.0.1", free_port(), ports) as report_url,
        dg.DagsterInstance.from_config(str(home)) as instance,
    ):
        deployment = Deployment(scene, instance)
        earlier = deployment.run().run_id
        job = deployment.defs.resolve_job_def("build_shaders")
        orphan = instance.create_run_for_job(job, tags={"dagster/partition": TARGET}).run_id
    edit(scene, "scene/lit.frag", "2.0", "4.0")
    scene.write({"scene/dagster.yaml": workspace_file.SETTINGS})
    moved, log = scene.root.rename(scene.top / "moved é"), scene.top / "log"
    (link := scene.top / "link").symlink_to(moved)

    # Dagster restarts a code server that has ended. Looking often, it also does so after Ctrl-C.
    often = {"DAGSTER_CODE_SERVER_AUTO_RESTART_INTERVAL": "1"}
    with Server([*COMMAND, "dev"], moved / "scene", log, often) as server:
        assert server.ended([{"id": earlier}])["status"] == "SUCCESS"
        statuses = {run["id"]: run["status"] for run in server.runs()}
        assert (statuses[earlier], statuses[orphan]) == ("SUCCESS", "CANCELED")
        for path in (moved, link):
            second = subprocess.run(
                [*COMMAND, "dev", path, "--port", str(server.port)], capture_output=True, text=True
            )
            assert (second.returncode, second.stdout) == (
                0,
                f"This project's UI is already at {server.url}\n",
            )
        entries = "assetMaterializations {metadataEntries {... on UrlMetadataEntry {url}}}"
        query = f'{{assetOrError(assetKey: {{path: ["report"]}}) {{... on Asset {{{entries}}}}}}}'
        [stored_link] = server.until(lambda: set(re.findall(r"http://[^']+", str(server.query(query)))))
        assert stored_link == f"{report_url}/{TARGET}.html"
        assert "scene/lit.frag" in fetch(stored_link) and "scene/lit.frag" in fetch(report_url)
        sockets = []
        for process in server.descendants():
            with contextlib.suppress(psutil.NoSuchProcess):  # The run's process may be exiting.
                sockets += process.net_connections()
        assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(PATIENCE) == 130
        server.until_gone()
    printed, stopping, afterwards = click.unstyle(log.read_text()).partition("Stopping Dagster...\n")
    # On a busy machine, Dagster may also log that one of its processes is late.
    assert set(printed.splitlines()) >= {
        f"Found the project {moved}, whose shaders.toml is above this folder.",
        "Starting Dagster...",
        f"The UI is at {server.url}/asset-groups (Ctrl-C stops it)",
        f"The report is at {report_url}",
        "In the UI, to materialize is to build, a partition is a target, "
        "and a backfill builds several targets.",
    }
    assert not re.search("Warning|warning:| - INFO - |dagster.yaml", printed)
    assert stopping and "WARNING" not in afterwards
    assert (moved / ".shader-assets/dagster/.gitignore").read_text() == "*\n"
    assert not scene.root.exists()


def test_telemetry_is_off_in_our_home_and_wherever_the_manual_starts_dagsters_own_command(
    workspace, empty_home, monkeypatch
):
    assert yaml.safe_load((empty_home / "dagster.yaml").read_text())["telemetry"] == {"enabled": False}
    for folder in (REPOSITORY, REPOSITORY / "docs/examples/own-asset"):
        assert (folder / "dagster.yaml").read_text() == workspace_file.SETTINGS
    workspace.write({"shaders.toml": ""}).cli("init")
    monkeypatch.chdir(workspace.root)
    monkeypatch.delenv("DAGSTER_HOME", raising=False)
    with get_possibly_temporary_instance_for_cli("dagster dev") as instance:
        assert not instance.telemetry_enabled


def test_dev_names_wrong_settings_and_a_busy_port(scene):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        busy = scene.cli("dev", "--port", port)
        wrong = scene.configure('optimize = "fastest"\n').cli("dev", "--port", port)
    assert (busy.returncode, wrong.returncode) == (2, 2)
    assert f"cannot listen on port {port}" in busy.stderr
    assert wrong.stderr.startswith("shaders.toml:1: error: ")
    assert not (scene.root / ".shader-assets").exists()


def test_dev_names_a_fault_in_dagsters_settings(scene, monkeypatch):
    dagster_home.prepare(home := scene.root / ".shader-assets" / "dagster")
    (home / "dagster.yaml").write_text("no_such: 1\n")
    failed = scene.cli("dev", "--port", free_port())
    assert failed.returncode != 0
    assert re.search('(?s)dagster.yaml: error: .*"no_such".*Dagster stopped', failed.stderr)
    (home / "dagster.yaml").write_text("nux:\n\tenabled: no\n")
    monkeypatch.setenv("DAGSTER_HOME", str(home))
    with pytest.raises(SystemExit, match=r"(?s)dagster\.yaml: error: .*line 2"):
        serve._instance()


def test_a_users_settings_are_never_overwritten(tmp_path):
    own = b"event_log_storage:\r\n  config:\r\n    base_dir: /elsewhere\r\n"
    (tmp_path / "dagster.yaml").write_bytes(own)
    dagster_home.prepare(tmp_path)
    assert (tmp_path / "dagster.yaml").read_bytes() == own


def test_edits_to_our_settings_survive_a_move(tmp_path):
    dagster_home.prepare(tmp_path / "old")
    with (tmp_path / "old" / "dagster.yaml").open("a") as file:
        file.write("run_retries: {enabled: true}\n")
    dagster_home.prepare(new := (tmp_path / "old").rename(tmp_path / "new"))
    settings = yaml.safe_load((new / "dagster.yaml").read_text())
    assert settings["run_retries"] == {"enabled": True}
    assert settings["event_log_storage"]["config"]["base_dir"] == str(new / "history" / "runs")


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_the_run_coordinator_of_an_earlier_release_is_replaced_unless_edited(tmp_path, end):
    dagster_home.prepare(tmp_path)
    present = (file := tmp_path / "dagster.yaml").read_text()
    written = (
        "# By default the queue holds each run for up to five seconds.\nrun_coordinator:\n"
        "  module: dagster.core.run_coordinator\n  class: DefaultRunCoordinator\n"
    )
    former, edited = (
        re.sub(r"#.*\nrun_coordinator:\n(  .*\n)+", text, present)
        for text in (written, f"{written}  config: {{}}\n")
    )
    assert former != present
    for before, after in ((former, present), (edited, edited)):
        file.write_text(before, newline=end)
        dagster_home.prepare(tmp_path)
        assert file.read_bytes() == after.replace("\n", end).encode()
    file.write_text(former)
    file.chmod(0o444)
    dagster_home.prepare(tmp_path)
    assert file.read_text() == former


def test_the_runs_of_a_backfill_wait_in_the_queue(scene, instance):
    job = Deployment(scene, instance).defs.resolve_job_def("build_shaders")
    origin = GrpcServerCodeLocationOrigin(host="127.0.0.1", port=free_port())
    run = instance.create_run_for_job(
        job,
        tags={"dagster/partition": TARGET, "dagster/backfill": "all"},
        remote_job_origin=RemoteJobOrigin(RemoteRepositoryOrigin(origin, "__repository__"), job.name),
    )
    queued = instance.run_coordinator.submit_run(dg.SubmitRunContext(run, None))
    assert queued.status is dg.DagsterRunStatus.QUEUED


def test_the_report_answers_on_every_port_that_a_link_has_had(scene):
    scene.configure('targets = ["vulkan1.2", "vulkan1.3"]\n')
    arguments = Builder(scene.root), "127.0.0.1", free_port(), scene.top / "ports"
    with report_server.serving(*arguments) as first, report_server.serving(*arguments) as while_taken:
        assert first != while_taken
    with report_server.serving(*arguments) as later:
        assert later == first
        assert 'href="/vulkan1.2.html"' in fetch(first) == fetch(while_taken)


@pytest.mark.parametrize(("command", "reloads"), [("api grpc", False), ("code-server start", True)])
def test_the_sensor_claims_a_reload_only_from_a_server_that_can(scene, instance, command, reloads):
    module = ["-f", definitions_file(scene), "--host", "127.0.0.1"]
    with Server([PROGRAMS / "dagster", *command.split(), *module], scene.top, scene.top / "log") as server:
        server.until(lambda: socket.create_connection(("127.0.0.1", server.port)).close() is None)
        origin = GrpcServerCodeLocationOrigin(host="127.0.0.1", port=server.port)
        with origin.create_location(instance) as location:
            [repository] = location.get_repositories().values()
            scene.write({"scene/new.comp": compute()})
            tick = location.get_sensor_execution_data(
                instance, repository.handle, "on_source_change", None, None, None, None, None
            )
    assert ("were reloaded" in (tick.skip_message or "")) == reloads
    assert bool(tick.run_requests) != reloads


def test_a_shader_that_is_away_during_its_reload_gets_another(scene, instance, monkeypatch):
    monkeypatch.setattr(sensors_server, "reload", lambda _: True)
    deployment = Deployment(scene, instance)
    for _ in range(2):
        scene.write({"scene/new.comp": compute()})
        assert deployment.tick() == [] and "were reloaded" in deployment.skip_message
        (scene.root / "scene/new.comp").unlink()
        deployment.reload()


def test_dg_loads_the_repositorys_workspace_from_any_folder(scene, tmp_path):
    # `dg dev` starts `dagster dev`. Both get a copy, since the sensor would build into the checkout.
    shutil.copytree(scene.root, (checkout := tmp_path / "checkout") / "shaders")
    shutil.copy(REPOSITORY / "workspace.yaml", checkout)
    (checkout / "shader_assets").symlink_to(REPOSITORY / "shader_assets")
    (home := tmp_path / "home").mkdir()
    (home / "dagster.yaml").write_text(workspace_file.SETTINGS)
    command = [PROGRAMS / "dg", "dev", "-w", checkout / "workspace.yaml", "--host", "127.0.0.1"]
    env = {"DAGSTER_HOME": str(home), "DAGSTER_DG_UPDATE_CHECK_ENABLED": "0"}
    with Server(command, tmp_path, tmp_path / "log", env) as server:
        assert {ARRAYS, "report"} < server.until(server.assets)
    assert list(home.glob("logs/*")) == []  # Where Dagster gathers what it will send.


def test_a_users_workspace_loads_beside_it_and_is_refused_elsewhere(scene, instance, monkeypatch):
    (file := scene.top / "workspace.yaml").write_text(workspace_file.text("project"))
    [origin] = location_origins_from_yaml_paths([str(file)])
    monkeypatch.chdir(scene.top)
    with origin.create_single_location(instance) as location:
        [repository] = location.get_repositories().values()
        assert ARRAYS in {each.asset_key.to_user_string() for each in repository.get_asset_node_snaps()}
    monkeypatch.chdir(scene.write({"workspace.yaml": "load_from: [{python_module: studio}]"}).root)
    with (
        pytest.raises(dg.DagsterError, match="start it beside workspace"),
        origin.create_single_location(instance),
    ):
        pass
