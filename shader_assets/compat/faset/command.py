"""The command `shader-assets compat faset`, which replaces the Faset engine's script for compiling Slang."""

import os
import re
from pathlib import Path

import click

from shader_assets.cli import options
from shader_assets.cli.one_off import publish, run_recipe
from shader_assets.compat.faset import steps
from shader_assets.compilers.unit import CompileOptions, Unit
from shader_assets.engine.step import Work
from shader_assets.kinds import FASET
from shader_assets.project.model import EditOptions
from shader_assets.steps.edit_module import EditModule, ModuleEditor
from shader_assets.toolchain.install import Program

# Its SPIR-V is 1.6, the profile that the engine asks for.
_TARGET = "vulkan1.3"
_IDENTIFIER = re.compile(r"(?!\d)\w+")


@click.command(
    "faset", epilog=options.examples("compat faset --source sprite.slang --entry main --output out")
)
@click.option(
    "--compiler",
    metavar="SLANGC",
    callback=options.find_program,
    help="Run this slangc instead of the built-in Slang.",
)
@click.option(
    "--source",
    required=True,
    metavar="FILE",
    type=options.EXISTING_FILE,
    help="The Slang or HLSL file to compile.",
)
@click.option(
    "--entry",
    required=True,
    metavar="NAME",
    help="The entry point to compile. The output files are named after it.",
)
@click.option(
    "--output", required=True, metavar="DIR", type=options.FOLDER, help="The folder to write the files to."
)
@click.option(
    "--define", "defines", multiple=True, metavar="NAME[=VALUE]", help="Define a macro. Repeatable."
)
@options.cache
def command(
    compiler: Program | None,
    source: str,
    entry: str,
    output: Path,
    defines: tuple[str, ...],
    cache: Path | None,
) -> None:
    """Compile a Slang shader for the Faset engine.

    It writes the SPIR-V of one entry point, Slang's reflection, and the engine's own manifest.
    """
    values = {name.strip(): value for name, _, value in (define.partition("=") for define in defines)}
    for name in (entry, *values):
        if not _IDENTIFIER.fullmatch(name):
            raise click.UsageError(f"{name!r} is not an identifier")
    unit = Unit(
        Path(os.path.normpath(source)).as_posix(),
        stage=None,
        target=_TARGET,
        options=CompileOptions(defines=tuple(values.items())),
        entry=entry,
        language="hlsl" if source.lower().endswith(".hlsl") else "slang",
        program=compiler,
    )

    async def make(work: Work) -> dict[Path, bytes]:
        """Compiles and validates the entry point. Returns its three files, in the order to write them."""
        (binary,) = await work.run([steps.compile_with_reflection(unit)])
        (edited,) = await work.run(
            [EditModule(binary, ModuleEditor(_TARGET, EditOptions(scalar_layout=True)))]
        )
        first, last = zip(FASET.suffixes, steps.files(work, binary, edited, entry), strict=True)
        # In this order, an engine that reloads midway finds a hash that does not fit, and waits.
        files = (first, (".spv", edited.spirv), last)
        return {output / f"{entry}{suffix}": work.load(blob) for suffix, blob in files}

    publish(run_recipe(make, unit.path, cache))
