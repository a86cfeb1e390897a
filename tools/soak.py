"""Kills many builds at random moments: `python -m tools.soak [ROUNDS] [SEED]` from the repository's root."""

import sys
import tempfile
from pathlib import Path

from tests.support.faults import kill_builds
from tests.support.projects import Workspace

if __name__ == "__main__":
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    with tempfile.TemporaryDirectory() as top:
        partial = kill_builds(Workspace(Path(top)), rounds, seed="".join(sys.argv[2:]))
    print(
        f"{rounds} builds killed, {partial} of them while publishing: all files whole, all next builds clean"
    )
