"""Arguments that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from shader_assets.spirv.target import TARGETS
from shader_assets.toolchain import install

FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False)
FOLDER = click.Path(file_okay=False, path_type=Path)
TARGET = click.Choice(list(TARGETS), case_sensitive=False)
VULKAN_TARGET = click.Choice([name for name in TARGETS if name.startswith("vulkan")], case_sensitive=False)

project = click.argument("project", default=".", type=click.Path(exists=True, path_type=Path))
target = click.option(
    "--target", "targets", multiple=True, metavar="ENV", help="Only this target. Repeatable."
)
select = click.option(
    "--select", multiple=True, metavar="GLOB", help="Only these shaders, modules or sets. Repeatable."
)
out = click.option(
    "--out", type=FOLDER, metavar="DIR", help="The output folder, in place of the configured one."
)
cache = click.option("--cache", type=FOLDER, metavar="DIR", help="The cache folder.")
jobs = click.option(
    "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Workers. One a core by default."
)
defines = click.option(
    "-D",
    "--define",
    "defines",
    multiple=True,
    metavar="NAME[=VALUE]",
    callback=lambda _, __, words: {
        name.strip(): value if equals else 1
        for name, equals, value in (word.partition("=") for word in words)
    },
    help="A macro for all shaders, over those of the settings. Repeatable.",
)
gpus = click.option(
    "--no-gpus", "gpus", flag_value=False, default=True, help="Measure nothing on the GPUs that `gpus` names."
)
copies = click.option(
    "--no-copies", "copies", flag_value=False, default=True, help="Leave the files of `copy_to` as they are."
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run the work on this Dask cluster.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")


def of_build(command: Callable[..., Any]) -> Callable[..., Any]:
    """Returns a command with the options that say what `build` makes, and where it does the work.

    Commands that report on a build take them too, so that they describe the same one. `select` is for
    `Builder.select`, and the others are named as `Builder` takes them.
    """
    for option in reversed((target, select, defines, copies, gpus, out, cache, jobs, scheduler)):
        command = option(command)
    return command


def find_program(
    _context: click.Context, _option: click.Parameter, name: str | None
) -> install.Program | None:
    """Returns the program that an option names, or None if the option is not given.

    It is a click callback, and raises BadParameter if there is no such program.
    """
    if name is None:
        return None
    if found := install.find_program(name, Path.cwd()):
        return found
    raise click.BadParameter(f"there is no program {name}")
