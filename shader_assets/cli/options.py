"""Arguments that several commands share, and the examples in their help."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from shader_assets.base import macros
from shader_assets.errors import ShaderAssetsError
from shader_assets.spirv.target import SPIRV_TARGETS, TARGETS
from shader_assets.toolchain import install

FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False)
FOLDER = click.Path(file_okay=False, path_type=Path)
TARGET = click.Choice(list(TARGETS), case_sensitive=False)
SPIRV_TARGET = click.Choice(list(SPIRV_TARGETS), case_sensitive=False)
VULKAN_TARGET = click.Choice([name for name in TARGETS if name.startswith("vulkan")], case_sensitive=False)


def _complete_profile(context: click.Context, _option: click.Parameter, start: str) -> list[str]:
    """Returns the project's profiles whose names begin with `start`, for the shell's Tab key."""
    from shader_assets.engine.files import Files
    from shader_assets.project.load import profile_names, project_folder

    # While an option still lacks its value, click leaves the arguments before it unassigned.
    given = context.args[0] if context.args else context.params.get("project") or context.params.get("old")
    try:
        names = profile_names(Files(project_folder(given or ".")))
    except ShaderAssetsError:
        return []
    return [name for name in names if name.lower().startswith(start.lower())]


project = click.argument("project", default=".", type=click.Path(exists=True, path_type=Path))
target = click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="ENV",
    help="Build only for this target, such as vulkan1.3. Repeatable.",
)
profile = click.option(
    "--profile",
    metavar="NAME",
    shell_complete=_complete_profile,
    help="Use the settings and the output folder of [profiles.NAME] in shaders.toml.",
)
select = click.option(
    "--select",
    multiple=True,
    metavar="GLOB",
    help="Build only the sets, shaders or modules that match, such as 'post/*' or lit.frag.FOG-1. "
    "Repeatable.",
)
out = click.option(
    "--out", type=FOLDER, metavar="DIR", help="Use this output folder, whatever the `out` setting says."
)
cache = click.option(
    "--cache", type=FOLDER, metavar="DIR", help="Use this cache folder in place of the usual one."
)
jobs = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1),
    metavar="N",
    help="Run N worker processes. The default is one for each core.",
)
define_option = partial(
    click.option,
    "-D",
    "--define",
    "defines",
    multiple=True,
    metavar="NAME[=VALUE]",
    callback=lambda _, __, words: macros.from_words(words),
)
defines = define_option(
    help="Define a macro for all shaders, overriding the `defines` setting. VALUE is 1 by default. "
    "Repeatable.",
)
gpus = click.option(
    "--no-gpus",
    "gpus",
    flag_value=False,
    default=True,
    help="Skip the measurements that the `gpus` setting asks for, so that no GPU driver is needed.",
)
copies = click.option(
    "--no-copies",
    "copies",
    flag_value=False,
    default=True,
    help="Neither write nor remove the files that `copy_to` and `header_to` ask for.",
)
scheduler = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run the work on the Dask cluster whose scheduler is at this address.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")


def examples(*arguments: str) -> str:
    """Returns the end of a command's help, with a line `shader-assets ...` for each of `arguments`."""
    # click does not wrap a paragraph that starts with \b.
    return "\n  shader-assets ".join(["\b\nExamples:", *arguments])


def of_build(command: Callable[..., Any]) -> Callable[..., Any]:
    """Returns a command with the options that say what `build` makes, and where it does the work.

    Commands that report on a build take them too, so that they describe the same one. `select` is for
    `Builder.select`, and the others are named as `Builder` takes them.
    """
    for option in reversed((profile, target, select, defines, copies, gpus, out, cache, jobs, scheduler)):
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
