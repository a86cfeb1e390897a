"""`shader-assets dev`"""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from shader_assets.builder import Builder
from shader_assets.cli import dagster_home, options, workspace
from shader_assets.errors import ConfigError, ShaderAssetsError

_HOST = "127.0.0.1"
_STOP_SECONDS = 15


@click.command("dev")
@options.project
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True, metavar="N")
def command(project: Path, port: int) -> None:
    """Starts the Dagster UI and daemon on loopback."""
    builder = Builder(project)
    for warning in builder.plan().project.warnings:
        click.echo(warning, err=True)
    _check_port(port)
    home = _home(builder.root)
    with tempfile.TemporaryDirectory(dir=home, prefix=".workspace-") as folder:
        file = Path(folder, "workspace.yaml")
        file.write_text(workspace.text(str(builder.root)), encoding="utf-8")
        # In a group of its own, so that all of its processes can be stopped at once, and no others.
        server = subprocess.Popen(
            [
                *(sys.executable, "-P", "-m", "shader_assets.defs.serve"),
                *([] if os.environ.get("DAGSTER_HOME") else ["--own-home"]),
                *("--workspace", file, "--host", _HOST, "--port", str(port), "--log-level", "warning"),
            ],
            env={**os.environ, "DAGSTER_HOME": str(home), "DAGSTER_DISABLE_TELEMETRY": "1"},
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            if hasattr(signal, "SIGHUP"):  # A closed terminal no longer reaches that group.
                signal.signal(signal.SIGHUP, signal.default_int_handler)
            _serve(server, port)
        finally:
            _stop(server)


def _check_port(port: int) -> None:
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise ConfigError(f"cannot listen on port {port}: {reason}; choose another with --port") from None


def _home(root: Path) -> Path:
    if given := os.environ.get("DAGSTER_HOME"):
        home = Path(given).expanduser().absolute()
    else:
        home = root / ".shader-assets" / "dagster"
        home.mkdir(parents=True, exist_ok=True)
        (home / ".gitignore").write_text("*\n")
    dagster_home.prepare(home)
    return home


def _serve(server: subprocess.Popen[bytes], port: int) -> None:
    click.echo("Starting Dagster...", err=True)
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex((_HOST, port)) == 0:
                click.echo(f"The UI is at http://{_HOST}:{port} (Ctrl-C stops it)")
                break
        with contextlib.suppress(subprocess.TimeoutExpired):
            server.wait(0.2)
    server.wait()
    raise ShaderAssetsError("Dagster stopped; its messages are above")


def _stop(server: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":  # The console has given Ctrl-C to all of them.
        server.wait()
        return
    try:
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(server.pid, signal.SIGINT)
            server.wait(_STOP_SECONDS)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
