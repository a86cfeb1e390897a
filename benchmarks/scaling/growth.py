"""Runs a scaling case at three sizes, and works out how its cost grows."""

import shlex
import sysconfig
import tempfile
from pathlib import Path

from benchmarks import measure, rows
from benchmarks.measure import Run
from benchmarks.scaling.cases import Case

FACTOR = 10
TOO_FAST = 2 * FACTOR
"""A cost in proportion to the size has the ratio 10, and one in proportion to its square has 100."""
HEADING = (
    "| Case | Usual size | CPU, s | At ten times | Ratio | Memory, MB | At ten times | Ratio |\n"
    + "|---" * 8
    + "|"
)
_NOISE_SECONDS = 0.05
_NOISE_MEGABYTES = 2


def run(case: Case, size: int) -> Run:
    """Measures a case's command once, in a new project with an empty cache."""
    with tempfile.TemporaryDirectory(prefix="shader-scaling-") as scratch:
        root = Path(scratch, "project")
        for path, text in case.files(size).items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)
        scripts, cache = shlex.quote(sysconfig.get_path("scripts")), shlex.quote(f"{scratch}/cache")
        environment = f'export PATH={scripts}:"$PATH" SHADER_ASSETS_CACHE={cache}\n'
        environment += "export SHADER_ASSETS_SERVER=0\n"  # A server's work is outside the measured tree.
        measure.run(["sh", "-c", environment + case.before], root)
        return measure.run(["sh", "-c", environment + case.command], root, sample=True)


def cells(start: float, usual: float, large: float, noise: float, digits: int) -> list[str]:
    """Returns a cost at the usual size and at ten times that, both less start-up, and their ratio.

    A usual cost below `noise` counts as `noise`, so that ratio is only a lower bound. One below 10 says
    nothing, and is left out.
    """
    usual, large = max(usual - start, 0), max(large - start, 0)
    ratio = large / max(usual, noise)
    text = f"{ratio:.0f}" if usual >= noise else f"over {ratio:.0f}" if ratio >= FACTOR else ""
    return [f"{usual:.{digits}f}", f"{large:.{digits}f}", f"**{text}**" if ratio > TOO_FAST else text]


def row(case: Case, usual: int, rounds: int) -> str:
    """Measures a case, and returns its line of the table. Its cost at size 1 counts as start-up."""
    sizes = measure.alternate(
        rounds, *(lambda size=size: run(case, size) for size in (1, usual, FACTOR * usual))
    )
    # Other work on the machine can only add to a cost. Only the samples see a process that nobody waits for.
    seconds = [min(max(turn.cpu_seconds, turn.cpu[-1][1]) for turn in turns) for turns in sizes]
    megabytes = [max(turn.tree_peak_bytes for turn in turns) / 1e6 for turns in sizes]
    return rows.line(
        [
            f"`{case.name}`",
            f"{usual:,} {case.grows}",
            *cells(*seconds, _NOISE_SECONDS, 2),
            *cells(*megabytes, _NOISE_MEGABYTES, 0),
        ]
    )
