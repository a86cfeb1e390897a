"""The three ways to start the server."""

import re
import shutil
import signal
import socket
import sys
from pathlib import Path

import dagster as dg
import psutil
import pytest
import yaml
from dagster._core.workspace.load import location_origins_from_yaml_paths

from shader_assets.cli import workspace_file
from shader_assets.cli.dev import dagster_home
from tests.support.deployment import ARRAYS, TARGET, Deployment
from tests.support.projects import COMMAND
from tests.support.server import PATIENCE, Server

REPOSITORY = Path(__file__).parents[2]
PROGRAMS = Path(sys.executable).parent


def test_dev_serves_loopback_keeps_its_history_and_leaves_nothing_behind(scene):
    home, log = scene.root / ".shader-assets" / "dagster", scene.top / "log"
    with Server([*COMMAND, "dev", scene.root], scene.top, log) as server:
        run = server.ended()
        assert run["status"] == "SUCCESS"
        second = scene.cli("dev", "--port", server.port)
        assert (second.returncode, second.stdout) == (0, f"This project's UI is already at {server.url}\n")
        sockets = [each for process in server.descendants() for each in process.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(PATIENCE) == 130
        assert psutil.wait_procs(server.descendants(), PATIENCE)[1] == []
    assert log.read_text().splitlines()[:2] == [
        "Starting Dagster...",
        f"The UI is at {server.url} (Ctrl-C stops it)",
    ]
    assert not re.search("(?i)warn| - INFO - ", log.read_text())
    assert (home / ".gitignore").read_text() == "*\n"
    assert yaml.safe_load((home / "dagster.yaml").read_text())["telemetry"] == {"enabled": False}
    assert scene.outputs() == scene.clean_outputs()

    with dg.DagsterInstance.from_config(str(home)) as instance:
        job = Deployment(scene, instance).defs.resolve_job_def("build_shaders")
        orphan = instance.create_run_for_job(job, tags={"dagster/partition": TARGET})
    moved = scene.root.rename(scene.top / "moved é")
    with Server([*COMMAND, "dev"], moved, log) as server:
        statuses = {each["id"]: each["status"] for each in server.until(server.runs)}
        assert (statuses[run["id"]], statuses[orphan.run_id]) == ("SUCCESS", "CANCELED")
        server.descendants()
        server.process.terminate()
        assert server.process.wait(PATIENCE) == 143
        assert psutil.wait_procs(server.descendants(), PATIENCE)[1] == []
    assert not scene.root.exists()


def test_dev_names_wrong_settings_and_a_busy_port(scene):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        busy = scene.cli("dev", "--port", port)
        wrong = scene.configure('optimize = "fastest"\n').cli("dev", "--port", port)
    assert (busy.returncode, wrong.returncode) == (2, 2)
    assert f"cannot listen on port {port}" in busy.stderr
    assert wrong.stderr.startswith("shaders.toml:1: error: ")
    assert not (scene.root / ".shader-assets").exists()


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


@pytest.mark.parametrize("program", ["dagster", "dg"])
def test_dagsters_own_commands_load_the_repositorys_workspace_from_any_folder(program, tmp_path):
    # A copy, since the sensor would build into the checkout.
    checkout = tmp_path / "checkout"
    shutil.copytree(
        REPOSITORY / "shaders", checkout / "shaders", ignore=shutil.ignore_patterns("build", ".*")
    )
    shutil.copy(REPOSITORY / "workspace.yaml", checkout)
    (checkout / "shader_assets").symlink_to(REPOSITORY / "shader_assets")
    (home := tmp_path / "home").mkdir()
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    command = [PROGRAMS / program, "dev", "-w", checkout / "workspace.yaml", "--host", "127.0.0.1"]
    env = {"DAGSTER_HOME": str(home), "DAGSTER_DG_UPDATE_CHECK_ENABLED": "0"}
    with Server(command, tmp_path, tmp_path / "log", env) as server:
        assert {"forward/forward/lit.frag.spv", "report"} < server.until(server.assets)


def test_a_users_workspace_loads_beside_it_and_is_refused_elsewhere(scene, instance, monkeypatch):
    (file := scene.top / "workspace.yaml").write_text(workspace_file.text("project"))
    [origin] = location_origins_from_yaml_paths([str(file)])
    monkeypatch.chdir(scene.top)
    with origin.create_single_location(instance) as location:
        [repository] = location.get_repositories().values()
        assert ARRAYS in {each.asset_key.to_user_string() for each in repository.get_asset_node_snaps()}
    monkeypatch.chdir(scene.root)
    with (
        pytest.raises(dg.DagsterError, match="start it beside workspace"),
        origin.create_single_location(instance),
    ):
        pass
