"""Running other build systems on a user's folder."""

import os
import re
import subprocess
import sysconfig
import time
from pathlib import Path

DOCS = Path(__file__).parent.parent.parent / "docs"


def snippet(language, page="reference/build-systems.md"):
    """The page's first code block in this language."""
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)[1]


def write(folder, files):
    # File times move in ticks, and a change within the last build's tick would look older than it.
    time.sleep(0.02)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            (folder / name).unlink()
        else:
            (folder / name).write_text(text, encoding="utf-8")


def run(folder, *command, ok=True):
    """Both output streams of a command that finds this environment's shader-assets on PATH."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    done = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=os.environ | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=300,
    )
    assert (done.returncode == 0) == ok, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout
