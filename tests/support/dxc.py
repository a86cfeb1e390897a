"""The DXC that the tests use: `tools/dxc`, or the program that SHADER_ASSETS_TEST_DXC names."""

import json
import os
import shutil
import subprocess
from pathlib import Path

_OURS = Path(__file__).parents[2] / "tools" / "dxc"
_NAMED = os.environ.get("SHADER_ASSETS_TEST_DXC")
DXC = Path(shutil.which(os.path.expanduser(_NAMED)) or _NAMED).absolute() if _NAMED else _OURS


def run_many(folder, commands):
    """Runs DXC in `folder` with each list of arguments, and returns the exit status and the log of each.

    `tools/dxc` does them all in one process. A crash costs only the command that caused it.
    """
    commands, results = [list(map(str, words)) for words in commands], []
    while left := commands[len(results) :]:
        words, lines = (
            (left[0], []) if _NAMED else (["--batch"], [f"{json.dumps(words)}\n" for words in left])
        )
        done = subprocess.run([DXC, *words], cwd=folder, input="".join(lines).encode(), capture_output=True)
        results += [tuple(json.loads(line)) for line in done.stdout.splitlines() if lines]
        if _NAMED or len(results) < len(commands):
            assert _NAMED or done.returncode, done.stderr
            results.append((done.returncode, done.stderr.decode(errors="replace")))
    return results
