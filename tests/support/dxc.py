"""The DXC that the tests use: that of `tools/dxc`, or the program that SHADER_ASSETS_TEST_DXC names.

Starting Wine takes ten times as long as a compile, so each test process keeps one Windows process for all.
"""

import atexit
import marshal
import os
import shutil
import socketserver
import subprocess
import sys
import tempfile
import threading
from functools import cache
from pathlib import Path

from tests.support import stand_ins

_NAMED = os.environ.get("SHADER_ASSETS_TEST_DXC")
OURS = Path(__file__).parents[2] / "tools" / "dxc"
DXC = Path(shutil.which(os.path.expanduser(_NAMED)) or _NAMED).absolute() if _NAMED else OURS
"""A program that works by itself. `program()` starts faster."""

_CLIENT = """#!{python} -IS
# shader-assets: runs $0
import _socket, marshal, posix, sys
server = _socket.socket(_socket.AF_UNIX)
server.connect({address!r})
server.sendall(marshal.dumps((sys.argv[1:], posix.getcwd())))
status, printed, log = marshal.load(open(server.detach(), "rb"))
sys.stdout.buffer.write(printed)
sys.stderr.buffer.write(log.encode())
sys.exit(status)
"""


@cache
def program():
    """The path of a `dxc` program, which works as long as this process lives."""
    if _NAMED:
        return DXC
    dxc, folder = _under_wine(), Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder, ignore_errors=True)

    class Relay(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(marshal.dumps(dxc.run(*marshal.load(self.rfile))))

    server = socketserver.UnixStreamServer(str(folder / "socket"), Relay)
    atexit.register(server.server_close)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    (folder / "dxc").write_text(_CLIENT.format(python=sys.executable, address=server.server_address))
    (folder / "dxc").chmod(0o755)
    return folder / "dxc"


def _under_wine():
    from tools.windows.dxc import Dxc  # Windows cannot import it.

    atexit.register((dxc := Dxc()).close)
    return dxc


_for_many = cache(_under_wine)


def run_many(folder, commands):
    """Runs DXC in `folder` with each list of arguments, and returns the exit status and the log of each.

    A crash costs only the command that caused it.
    """
    commands = [list(map(str, words)) for words in commands]
    if not _NAMED:
        return [_for_many().run(words, folder)[::2] for words in commands]
    done = (subprocess.run([DXC, *words], cwd=folder, capture_output=True) for words in commands)
    return [(run.returncode, run.stderr.decode(errors="replace")) for run in done]


def wrapper(folder, first=""):
    """Writes a script `dxc` that runs the Python code `first` and then DXC. `stand_ins.runs` lists them."""
    real = str(program())
    return stand_ins.script(folder / "dxc", f"{first}\nos.execv({real!r}, [{real!r}, *words])")


def hide_this_machines(scratch):
    """Takes every `dxc` off PATH and forgets the Vulkan SDK. A folder that has one is replaced by links."""
    os.environ.pop("VULKAN_SDK", None)
    folders = os.environ["PATH"].split(os.pathsep)
    for index, folder in enumerate(map(Path, folders)):
        if os.path.isfile(folder / "dxc"):
            (links := scratch / str(index)).mkdir()
            for other in folder.absolute().iterdir():
                if other.name != "dxc":
                    (links / other.name).symlink_to(other)
            folders[index] = str(links)
    os.environ["PATH"] = os.pathsep.join(folders)
