"""What a report is made from. docs/report.md describes the columns."""

import re
from functools import cache
from typing import Any

from msgspec import Struct

from shader_assets.kinds import TRANSLATIONS
from shader_assets.layout.figures import FIGURES, GPU_FIGURES
from shader_assets.report.revision import Revision

Row = dict[str, Any]
"""Plain values by column, with None for a missing figure."""

LANGUAGES = tuple(TRANSLATIONS)
NUMBERS = {each.name: each.title for each in FIGURES} | {"compile_ms": "Compile ms", "edit_ms": "Edit ms"}
"""The title of each numeric column."""
GPU_NUMBERS = {each.name: each.title for each in GPU_FIGURES}
SHADER = ("set", "shader")
MODULE = (*SHADER, "entry", "variant", "target")

# Programs read the CSV by position, so a new figure comes after these.
_FIRST_COLUMNS = """set shader entry variant target language stage failed size instructions compile_ms edit_ms
    descriptors push_bytes capabilities reached not_reached sha256 error"""
COLUMNS = tuple(dict.fromkeys([*_FIRST_COLUMNS.split(), *NUMBERS]))
GPU_COLUMNS = (*GPU_NUMBERS, "not_measured", "driver")
"""What a module has for each GPU."""


def gpu_columns(gpu: str) -> dict[str, str]:
    """What a module's row calls each of `GPU_COLUMNS`."""
    return {name: f"{gpu}_{name}" for name in GPU_COLUMNS}


def module_path(row: Row) -> str:
    """Returns the path of a row's module within its set, without `.spv`, as in `lit.slang.shade.FOG-1`."""
    return ".".join(filter(None, (row["shader"], row["entry"], row["variant"])))


class SetProblem(Struct, frozen=True):
    """With one of a set's own steps, for one target."""

    set: str
    target: str
    name: str
    text: str


class Build(Struct, frozen=True):
    """What belongs to no module's row."""

    date: str | None = None
    """In ISO 8601, with the offset of the local time."""
    revision: Revision | None = None
    failed_steps: tuple[SetProblem, ...] = ()
    """Each step with errors that name no shader, by its asset."""
    unchecked: tuple[SetProblem, ...] = ()
    """Each check that did not run, and why."""
    gpus: tuple[Row, ...] = ()
    """A row for each module and GPU, with the driver's own lists."""


@cache
def natural(name: str) -> list[str | int]:
    """Sorts `blur2` before `blur10`, whatever the letter case."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
