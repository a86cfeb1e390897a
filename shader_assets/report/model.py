"""The data that a report is made from, and the names of its columns.

docs/reference/report.md describes those.
"""

import re
from functools import cache
from typing import Any

from msgspec import Struct

from shader_assets.kinds import TRANSLATIONS
from shader_assets.layout.figures import FIGURES, GPU_FIGURES
from shader_assets.report.revision import Revision

Row = dict[str, Any]
"""One row of a table: plain values by column, with None for a missing figure."""

LANGUAGES = tuple(TRANSLATIONS)
"""The languages that a module can be translated to."""
_TIMES = {"compile_ms": "Compile ms", "edit_ms": "Edit ms"}
NUMBERS = {figure.name: figure.title for figure in FIGURES} | _TIMES
"""The title of each numeric column."""
GPU_NUMBERS = {figure.name: figure.title for figure in GPU_FIGURES}
"""The title of each GPU figure."""
SHADER = ("set", "shader")
"""The columns that identify a shader."""
MODULE = (*SHADER, "entry", "variant", "target")
"""The columns that identify a module."""

# Programs read the CSV by position, so a new figure comes after these.
_FIRST_COLUMNS = """set shader entry variant target language stage failed size instructions compile_ms edit_ms
    descriptors push_bytes capabilities reached not_reached sha256 error"""
COLUMNS = tuple(dict.fromkeys([*_FIRST_COLUMNS.split(), *NUMBERS]))
"""The columns of a module's row, without those for GPUs."""
GPU_COLUMNS = (*GPU_NUMBERS, "not_measured", "driver")
"""The columns that a module has for each GPU, without the GPU's name in front."""


def gpu_columns(gpu: str) -> dict[str, str]:
    """Returns the name in a module's row of each of `GPU_COLUMNS`: `registers` becomes `navi21_registers`."""
    return {name: f"{gpu}_{name}" for name in GPU_COLUMNS}


def module_path(row: Row) -> str:
    """Returns the path of a row's module within its set, with no suffix, as in `lit.slang.shade.FOG-1`."""
    return ".".join(filter(None, (row["shader"], row["entry"], row["variant"])))


class SetProblem(Struct, frozen=True):
    """A step that failed, or a check that did not run, for one set and target as a whole."""

    set: str
    target: str
    name: str
    """The failed step's asset, or the name of the check."""
    text: str
    """The step's errors, or why the check did not run."""


class Build(Struct, frozen=True):
    """All that a report says about a build apart from its modules' rows."""

    date: str | None = None
    """When the report was made, in ISO 8601, with the offset of the local time."""
    revision: Revision | None = None
    failed_steps: tuple[SetProblem, ...] = ()
    """Each step with errors that name no shader, by its asset."""
    unchecked: tuple[SetProblem, ...] = ()
    """Each check that did not run, and why."""
    gpus: tuple[Row, ...] = ()
    """A row for each module and GPU, with the driver's own statistics."""


@cache
def natural(name: str) -> list[str | int]:
    """Returns a sort key for a name that ignores letter case, and puts `blur2` before `blur10`."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
