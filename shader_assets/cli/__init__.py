"""The command line. This file imports little, so that a build reaches the server at once."""

import _signal  # type: ignore[import-not-found]
import gc
import os
import sys

from shader_assets.base import streams
from shader_assets.server import client


def main() -> None:
    """Runs the command line. A build is first offered to the server, before click loads."""
    _collect_seldom()
    streams.set_up()
    # A program started in the background inherits an ignored SIGINT.
    _signal.signal(_signal.SIGINT, _signal.default_int_handler)
    _signal.signal(_signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        if (status := client.hand_over(sys.argv[1:])) is not None:
            os._exit(status)  # All is flushed, and Python's own ending would add a tenth to a quick build.
        from shader_assets.cli import app

        sys.exit(app.run(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()  # The interpreter then leaves without walking them all.


def serve(address: str) -> None:
    """Runs the build server at an address. It listens while the rest loads, so that clients can wait."""
    from shader_assets.server.main import Server

    _collect_seldom()
    server = Server(address)
    try:
        from shader_assets.cli import app

        server.run(app.run)
    finally:
        os._exit(0)


def _collect_seldom() -> None:
    """Makes the garbage collector run rarely, since a build makes many small objects and few cycles."""
    gc.set_threshold(100_000)
