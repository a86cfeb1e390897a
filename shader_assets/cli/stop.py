"""`shader-assets stop`, which ends the build server."""

import click

from shader_assets.cli import options
from shader_assets.server import client


@click.command("stop", epilog=options.examples("stop"))
def command() -> None:
    """End the build server.

    The first build starts a server, which keeps the compilers loaded so that later builds are quick. It ends
    by itself after ten idle minutes. Use this command to get its memory back sooner.
    """
    count = client.stop_all()
    click.echo({0: "no server is running", 1: "stopped the server"}.get(count, f"stopped {count} servers"))
