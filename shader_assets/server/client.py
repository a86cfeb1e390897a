"""Hands a command to the build server, and shows its progress and result as if it had run here.

The server holds a command's output back until the command has ended. So whatever goes wrong before that, the
command can start again in this process, and nothing is printed twice.

Most of a quick build's time goes to starting Python, so this module imports little.
"""

import _signal  # type: ignore[import-not-found]
import os
import sys
import time

from shader_assets.base import folders
from shader_assets.base.screen import Screen
from shader_assets.server import address
from shader_assets.server.channel import Channel, connect

_START = "import sys; sys.path[:] = sys.argv[2:]; from shader_assets.cli import serve; serve(sys.argv[1])"
_START_SECONDS = 30.0
"""How long a new server may take to listen. On a machine that slow, a build would start no sooner here."""


def hand_over(arguments: list[str]) -> int | None:
    """Has a server run the command with these arguments, and returns its exit status.

    It starts a server if there is none. Returns None if the command must run in this process after all, as
    when the server is busy, dead, stuck or out of date.
    """
    if not (sys.stdout and sys.stderr and address.wants_server(arguments)):
        return None
    try:
        request = arguments, os.getcwd(), dict(os.environ), (sys.stdout.isatty(), sys.stderr.isatty())
        channel = _reach(address.for_this_process())
    except OSError:
        return None
    screen = Screen()
    try:
        channel.send(*request)
        while (message := channel.receive())[0] != "ended":
            if message[0] != "alive":
                getattr(screen, message[0])(*message[1:])
    except TimeoutError:
        kill(channel)  # It may have the output folder locked.
        return None
    except OSError:
        return None
    except (KeyboardInterrupt, SystemExit):
        _interrupt(channel)
        raise
    finally:
        screen.erase()
        channel.close()
    return _print(message[2]) or int(message[1])


def _reach(path: str) -> Channel:
    """Connects to the server at an address, after starting one if need be. Raises OSError."""
    try:
        return connect(path)
    except FileNotFoundError:
        import subprocess

    # It gets none of the caller's pipes, locks or folders, and is out of reach of the terminal's signals.
    server = subprocess.Popen(
        [sys.executable, "-P", "-c", _START, path, *folders.import_path()],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=os.path.dirname(path),
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    deadline = time.monotonic() + _START_SECONDS
    try:
        while True:
            time.sleep(0.002)
            try:
                return connect(path)
            except (FileNotFoundError, PermissionError):  # Windows refuses a file that is being renamed.
                if server.poll() is not None or time.monotonic() > deadline:
                    raise
    finally:
        server.returncode = 0  # It is meant to outlive this process, and Python would warn of that.


def _print(output: list[tuple[bool, bytes]]) -> int:
    """Prints a command's output, each piece with whether it is for standard error. Returns 1 on failure."""
    try:
        for is_message, data in output:
            stream = (sys.stderr if is_message else sys.stdout).buffer
            stream.write(data)
            stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # Or Python would try again as it ends.
        if not isinstance(error, BrokenPipeError):
            print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


def _interrupt(channel: Channel) -> None:
    """Has the server give up the command as on Ctrl-C, and waits until it has stopped writing."""
    try:
        channel.send("interrupt")
        while channel.receive()[0] != "ended":
            pass
    except TimeoutError:
        kill(channel)
    except OSError:
        pass


def kill(channel: Channel) -> bool:
    """Kills the server at the other end of a connection, waits for its end, and returns whether it ended.

    Its workers then end too. A killed build leaves no file half written.
    """
    try:
        if not channel.server:  # It runs in another container.
            return False
        os.kill(channel.server, getattr(_signal, "SIGKILL", _signal.SIGTERM))
        while True:
            channel.receive()
    except OSError as error:
        return not isinstance(error, TimeoutError)


def stop_all() -> int:
    """Ends all of this user's servers, and returns how many there were.

    A build that one of them was running starts again in its own process.
    """
    import contextlib
    import shutil

    count = 0
    with contextlib.suppress(OSError):
        for path in address.everyone():
            with contextlib.suppress(OSError), contextlib.closing(connect(path)) as channel:
                count += kill(channel)
            with contextlib.suppress(OSError):
                os.remove(path)  # A server also ends once its address has gone.
        # Workers remove their temporary files when their server is killed, but there may be no worker left.
        for name in os.listdir(folder := address.folder()):
            if name.startswith("workers-"):
                shutil.rmtree(os.path.join(folder, name), ignore_errors=True)
    return count
