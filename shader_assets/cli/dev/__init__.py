"""`shader-assets dev`: runs Dagster's web UI and daemon for a project, as a child process, until it is
stopped.

This process never imports Dagster. `defs/dev/serve.py` is the child.
"""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import filelock

from shader_assets.builder import Builder
from shader_assets.cli import options, workspace_file
from shader_assets.cli.dev import dagster_home, report_server
from shader_assets.engine.files import digest
from shader_assets.errors import ConfigError, ShaderAssetsError

_HOST = "127.0.0.1"
_STOP_SECONDS = 15


@click.command("dev")
@options.project
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True, metavar="N")
def command(project: Path, port: int) -> None:
    """Starts the Dagster UI and daemon on loopback."""
    builder = Builder(project)
    given_home = os.environ.get("DAGSTER_HOME")
    own_home = builder.root / ".shader-assets" / "dagster"
    home = Path(given_home).expanduser().absolute() if given_home else own_home
    # The server holds this, and so still does if this process is killed.
    lock = home / f".dev-{digest(os.fsencode(builder.root))[:12]}.lock"
    if _is_held(lock):
        click.echo(f"This project's UI is already at {lock.with_suffix('.url').read_text()}")
        return
    for warning in builder.plan().project.warnings:
        click.echo(warning, err=True)
    _check_port(port)
    dagster_home.prepare(home)
    if not given_home:
        (home / ".gitignore").write_text("*\n")
    with (
        tempfile.TemporaryDirectory(dir=home, prefix=".workspace-") as folder,
        report_server.serving(builder, _HOST, port + 1) as report_url,
    ):
        file = Path(folder, "workspace.yaml")
        file.write_text(workspace_file.text(str(builder.root)), encoding="utf-8")
        unproxied = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        # In a group of its own, so that all of its processes can be stopped at once, and no others.
        server = subprocess.Popen(
            [
                *(sys.executable, "-P", "-m", "shader_assets.defs.dev.serve"),
                *(lock, f"http://{_HOST}:{port}", "shared" if given_home else "own"),
                *("dev", "--workspace", file, "--host", _HOST, "--port", str(port), "--log-level", "warning"),
            ],
            env={
                **os.environ,
                "DAGSTER_HOME": str(home),
                "DAGSTER_DISABLE_TELEMETRY": "1",
                "SHADER_ASSETS_DEV_PORT": str(port),
                "SHADER_ASSETS_REPORT_URL": report_url,
                "no_proxy": f"{unproxied},{_HOST}" if unproxied else _HOST,
            },
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            if hasattr(signal, "SIGHUP"):  # Closing the terminal does not reach that group.
                signal.signal(signal.SIGHUP, signal.default_int_handler)
            _wait_for_server(server, port)
        finally:
            _stop(server)


def _check_port(port: int) -> None:
    """Raises ConfigError if nothing can listen on this port of the loopback address."""
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise ConfigError(f"cannot listen on port {port}: {reason}; choose another with --port") from None


def _is_held(lock: Path) -> bool:
    """Returns whether a running server holds a project's lock file, and has written its address beside it."""
    if not lock.with_suffix(".url").exists():
        return False
    try:
        with filelock.FileLock(lock, timeout=0):
            return False
    except filelock.Timeout:
        return True


def _wait_for_server(server: subprocess.Popen[bytes], port: int) -> None:
    """Prints the UI's address once the server accepts connections, and then waits for as long as it runs.

    It never returns: it raises ShaderAssetsError if the server ends by itself.
    """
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
    """Stops the server and all of its processes: as Ctrl-C would, and after 15 seconds by force."""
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
