"""`shader-assets compat faset`"""

import os
import re
from pathlib import Path

import click

from shader_assets.builder import Builder
from shader_assets.cli import options
from shader_assets.cli.compat import programs
from shader_assets.cli.publish import publish
from shader_assets.engine.step import Work
from shader_assets.project.model import Language, Program
from shader_assets.steps import faset
from shader_assets.steps.refine import Refine, Treatment
from shader_assets.toolchain.unit import Unit

# Its SPIR-V is 1.6, the profile that the engine asks for.
_TARGET = "vulkan1.3"
_IDENTIFIER = re.compile(r"(?!\d)\w+")


@click.command("faset")
@click.option("--compiler", metavar="SLANGC", callback=programs.find, help="In place of the built-in Slang.")
@click.option("--source", required=True, metavar="FILE", type=click.Path(exists=True, dir_okay=False))
@click.option("--entry", required=True, metavar="NAME")
@click.option("--output", required=True, metavar="DIR", type=options.FOLDER)
@click.option("--define", "defines", multiple=True, metavar="NAME[=VALUE]", help="Repeatable.")
@options.cache
def command(
    compiler: Program | None,
    source: str,
    entry: str,
    output: Path,
    defines: tuple[str, ...],
    cache: Path | None,
) -> None:
    """Compiles a Slang entry point, with the Faset engine's manifest."""
    values = {name.strip(): value for name, _, value in (define.partition("=") for define in defines)}
    for name in (entry, *values):
        if not _IDENTIFIER.fullmatch(name):
            raise click.UsageError(f"{name!r} is not an identifier")
    unit = Unit(
        Path(os.path.normpath(source)).as_posix(), None, _TARGET, defines=tuple(values.items()), entry=entry
    )
    language: Language = "hlsl" if source.lower().endswith(".hlsl") else "slang"

    async def make(work: Work) -> dict[Path, bytes]:
        (reflected,) = await work.run([faset.ReflectSlang(unit, language, compiler)])
        (refined,) = await work.run([Refine(reflected.binary, Treatment(_TARGET, scalar_layout=True))])
        # In this order, an engine that reloads midway finds a hash that does not fit, and waits.
        return {
            output / f"{entry}{faset.SLANG_SUFFIX}": work.load(reflected.json),
            output / f"{entry}.spv": work.load(refined.spirv),
            output / f"{entry}{faset.MANIFEST_SUFFIX}": faset.manifest(work, reflected, refined, entry),
        }

    with Builder(cache=cache, jobs=1) as builder:
        files, messages = builder.perform(make, unit.path)
    for message in messages:
        click.echo(message, err=True)
    publish(files)
