"""`shader-assets dev`: runs Dagster's web UI and daemon for a project, as a child process, until it is
stopped.

This process never imports Dagster. `defs/dev/serve.py` is the child.
"""

import os
import socket
import subprocess
import time
from pathlib import Path

import click
import filelock
from click.core import ParameterSource

from shader_assets.builder import Builder
from shader_assets.cli import options, workspace_file
from shader_assets.cli.dev import dagster_home, dagster_process, report_server
from shader_assets.engine.files import digest
from shader_assets.errors import ConfigError, ShaderAssetsError
from shader_assets.planning.plan import NO_GPUS
from shader_assets.project import profiles
from shader_assets.project.model import CONFIG

_HOST = "127.0.0.1"
_OWN_HOME = Path(".shader-assets", "dagster")
_NO_CAPTURE_WARNING = "ignore:::dagster._core.execution.compute_logs"
_WORDS = (
    "In the UI, to materialize is to build, a partition is a target, and a backfill builds several targets."
)


@click.command("dev", epilog=options.examples("dev", "dev shaders --port 3001 --profile debug"))
@options.project
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    default=3000,
    show_default=True,
    metavar="N",
    help="Serve the UI on this port.",
)
@options.profile
@options.gpus
def command(project: Path, port: int, profile: str | None, gpus: bool) -> None:
    """Serve the Dagster web UI for a project.

    The UI shows each shader with its includes, outputs, checks and history, and shaders are rebuilt when
    you save them. It listens on 127.0.0.1 only, and runs until you press Ctrl-C.

    PROJECT is a folder of shaders or its shaders.toml. By default it is the nearest folder that has a
    shaders.toml, from the current one upward, or else the current folder.
    """
    if click.get_current_context().get_parameter_source("project") is ParameterSource.DEFAULT:
        project = _enclosing_project(Path.cwd())
        if project != Path.cwd():
            click.echo(f"Found the project {project}, whose {CONFIG} is above this folder.", err=True)
    if not gpus:
        os.environ[NO_GPUS] = "1"  # Each of Dagster's processes plans the project for itself.
        click.echo("Nothing is measured on GPUs, so GPU budgets are not checked.", err=True)
    if profile is not None:
        os.environ[profiles.OF_DEV] = profile
    builder = Builder(project, profile=os.environ.get(profiles.OF_DEV), for_dagster=True)
    # Links are resolved, so that every path to a project leads to the same lock.
    own_home = (builder.root / _OWN_HOME).resolve()
    home = Path(os.environ.get("DAGSTER_HOME") or own_home).expanduser().resolve()
    state = home / (
        ".dev" if home == own_home else f".dev-{digest(os.fsencode(builder.root.resolve()))[:12]}"
    )
    lock = filelock.FileLock(state / "dev.lock", timeout=0)
    try:
        if state.exists():
            lock.acquire()
            # The server of a `dev` that was killed takes a moment to stop.
            with filelock.FileLock(state / "server.lock"):
                pass
        loaded = builder.plan().project
        for warning in loaded.warnings:
            click.echo(warning, err=True)
        _check_port(port)
        state.mkdir(parents=True, exist_ok=True)
        with lock:
            (state / "profile").write_text(loaded.profile)
            (state / "url").write_text(f"http://{_HOST}:{port}")
            dagster_home.prepare(home)
            if not os.environ.get("DAGSTER_HOME"):
                (home / ".gitignore").write_text("*\n")
            _serve(builder, state, port)
    except filelock.Timeout:
        try:
            click.echo(f"This project's UI is already at {(state / 'url').read_text()}")
        except FileNotFoundError:
            click.echo("Another `shader-assets dev` has just started on this project.")
        else:
            _refuse_other_profile(state / "profile", profile)
    finally:
        lock.release()


def _refuse_other_profile(file: Path, wanted: str | None) -> None:
    """Raises ConfigError if a profile is `wanted`, and `file` says that the running `dev` has another."""
    running = file.read_text() if file.exists() else ""
    if wanted is not None and wanted.strip().lower() != running.lower():
        how = f"the profile {running}" if running else "no profile"
        raise ConfigError(f"that UI was started with {how}; stop it first to build another")


def _enclosing_project(folder: Path) -> Path:
    """Returns the nearest folder with a shaders.toml, from `folder` upward, or else `folder` itself.

    A folder in which `dev` has kept a history stays a project of its own.
    """
    if (folder / _OWN_HOME).is_dir():
        return folder
    return next((above for above in (folder, *folder.parents) if (above / CONFIG).is_file()), folder)


def _serve(builder: Builder, state: Path, port: int) -> None:
    """Runs Dagster's server and the report's until either this process or Dagster's is stopped.

    `state` is the folder for the project's own files, in Dagster's home.
    """
    workspace = state / "workspace.yaml"
    workspace.write_text(workspace_file.text(str(builder.root)), encoding="utf-8")
    unproxied = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    with report_server.serving(builder, _HOST, port, state / "report-ports") as report_url:
        arguments = [
            *(state / "server.lock", "shared" if os.environ.get("DAGSTER_HOME") else "own"),
            *("dev", "-w", workspace, "--host", _HOST, "--port", str(port), "--log-level", "warning"),
        ]
        variables = {
            "DAGSTER_HOME": str(state.parent),
            "DAGSTER_DISABLE_TELEMETRY": "1",
            "SHADER_ASSETS_DEV_PORT": str(port),
            "SHADER_ASSETS_REPORT_URL": report_url,
            "no_proxy": f"{unproxied},{_HOST}" if unproxied else _HOST,
        }
        if not os.environ.get("DAGSTER_HOME"):  # On Windows, Dagster would warn that it captures no output.
            variables["PYTHONWARNINGS"] = f"{os.environ.get('PYTHONWARNINGS', '')},{_NO_CAPTURE_WARNING}"
        with dagster_process.running(arguments, variables) as server:
            _wait_for_server(server, port, report_url)


def _check_port(port: int) -> None:
    """Raises ConfigError if nothing can listen on this port of the loopback address."""
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0]
        raise ConfigError(f"cannot listen on port {port}: {reason}; choose another with --port") from None


def _wait_for_server(server: subprocess.Popen[bytes], port: int, report_url: str) -> None:
    """Prints the addresses once the server accepts connections, and then waits for as long as it runs.

    It never returns: it raises ShaderAssetsError if the server ends by itself.
    """
    click.echo("Starting Dagster...", err=True)
    is_up = False
    while server.poll() is None:
        with socket.socket() as probe:
            if not is_up and probe.connect_ex((_HOST, port)) == 0:
                click.echo(f"The UI is at http://{_HOST}:{port}/asset-groups (Ctrl-C stops it)")
                click.echo(f"The report is at {report_url}")
                click.echo(_WORDS)
                is_up = True
        time.sleep(0.2)  # On Windows, Ctrl-C would not interrupt `server.wait`.
    raise ShaderAssetsError("Dagster stopped; its messages are above")
