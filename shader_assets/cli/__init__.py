"""The command line. This file imports little, so that a build with nothing to do ends at once."""

import gc
import io
import sys

from shader_assets.cli import receipt


def main() -> None:
    """Runs the command line.

    A `build` whose receipt shows that nothing has changed ends before click loads.
    """
    # A build makes many small objects and few cycles.
    gc.set_threshold(100_000)
    _set_up_streams()
    try:
        if sys.argv[1:2] == ["build"]:
            if (hints := receipt.replay()) is None:
                return
            from shader_assets.engine import process

            process.start_early(["shader_assets.steps.preload", *hints])
        _run_command()
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()  # The interpreter then leaves without walking them all.


def _set_up_streams() -> None:
    """Makes the standard streams print a file's name as it is on disk, so that a script can use it.

    On Windows that is in UTF-8. A pipe there would have a code page such as 1252, and CRLF line ends.
    """
    for stream, errors in ((sys.stdout, sys.getfilesystemencodeerrors()), (sys.stderr, "backslashreplace")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=sys.getfilesystemencoding(), errors=errors, newline="\n")


def _run_command() -> None:
    """Sets up the signal handlers, and has click run the command in `sys.argv`."""
    import signal

    from shader_assets.cli.app import cli

    # A program started in the background inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # On Windows, click would replace the glob of `--select "*.comp"` by the files that it matches.
    cli(prog_name="shader-assets", windows_expand_args=False)
