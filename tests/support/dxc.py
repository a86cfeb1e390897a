"""The DXC that the tests use: `tools/dxc`, or the program that SHADER_ASSETS_TEST_DXC names."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.support import stand_ins

_OURS = Path(__file__).parents[2] / "tools" / "dxc"
_PATH = os.environ["PATH"]
_NAMED = os.environ.get("SHADER_ASSETS_TEST_DXC")
DXC = Path(shutil.which(os.path.expanduser(_NAMED)) or _NAMED).absolute() if _NAMED else _OURS


def wrapper(folder, first=""):
    """Writes a script `dxc` that runs the Python code `first` and then DXC. `stand_ins.runs` lists them."""
    # Tests may empty PATH, and Wine is on it.
    code = f"{first}\nos.execve({str(DXC)!r}, [{str(DXC)!r}, *words], os.environ | {{'PATH': {_PATH!r}}})"
    return stand_ins.script(folder / "dxc", code)


def hide_this_machines(scratch):
    """Takes every `dxc` off PATH and forgets the Vulkan SDK. A folder that has one is replaced by links."""
    os.environ.pop("VULKAN_SDK", None)
    folders = os.environ["PATH"].split(os.pathsep)
    for index, folder in enumerate(map(Path, folders)):
        if os.path.isfile(folder / "dxc"):
            (links := scratch / str(index)).mkdir()
            for program in folder.absolute().iterdir():
                if program.name != "dxc":
                    (links / program.name).symlink_to(program)
            folders[index] = str(links)
    os.environ["PATH"] = os.pathsep.join(folders)


def run_many(folder, commands):
    """Runs DXC in `folder` with each list of arguments, and returns the exit status and the log of each.

    `tools/dxc` does them all in one process. A crash costs only the command that caused it.
    """
    from tools.windows.dxc import run_commands  # Windows cannot import it.

    commands = [list(map(str, words)) for words in commands]
    if not _NAMED:
        return [(status, log) for status, _, log in run_commands(commands, folder)]
    done = (subprocess.run([DXC, *words], cwd=folder, capture_output=True) for words in commands)
    return [(run.returncode, run.stderr.decode(errors="replace")) for run in done]
