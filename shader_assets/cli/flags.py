"""`shader-assets flags`, which prints how one file is compiled, for an editor or another compiler."""

import json
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

import click
import msgspec

from shader_assets.base import paths
from shader_assets.builder import Builder
from shader_assets.cli import options
from shader_assets.editors.flags import Choice, Flags, flags_of, possible_projects
from shader_assets.errors import ConfigError, first_few, printable


@click.command(
    "flags",
    epilog=options.examples(
        "flags shaders/lit.frag",
        "flags shaders/lit.frag --target vulkan1.1 --json",
        "flags sprite.slang --entry main",
    ),
)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--project",
    type=click.Path(exists=True, path_type=Path),
    help="The project's folder or shaders.toml. By default it is sought above FILE, and then above the "
    "current folder.",
)
@click.option(
    "--variant",
    multiple=True,
    metavar="NAME",
    help="Take the variant of this name, or with this value of an axis, such as FOG=1. Repeatable.",
)
@click.option("--entry", metavar="NAME", help="Take this entry point of an HLSL or Slang file.")
@click.option("--target", type=options.TARGET, metavar="ENV", help="Take this target.")
@click.option("--set", "in_set", metavar="NAME", help="Take this set, for a shader that is in several.")
@click.option(
    "--shader", type=options.FILE, help="For a header, take this shader among those that include it."
)
@options.profile
@options.defines
@options.as_json
def command(
    file: Path,
    project: Path | None,
    variant: tuple[str, ...],
    entry: str | None,
    target: str | None,
    in_set: str | None,
    shader: Path | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Print the includes and defines of a shader or a header.

    It prints the arguments with which glslang, dxc or slangc compiles FILE, and compiles nothing. With --json
    it gives the language, stage, include folders, defines and variants one by one. A header has the flags of
    a shader that includes it. Where there is a choice, as among variants, the first is taken.
    """
    choice = Choice(shader, in_set, target, entry, variant)
    folders = [project] if project else possible_projects(file)
    for folder in folders:
        if flags := flags_of(file, Builder(folder, targets=[target] if target else [], **settings), choice):
            break
    else:
        raise ConfigError(
            f"the project in {folders[0]} neither compiles this file{f' for {target}' if target else ''} nor "
            "includes it; --project names another",
            printable(str(file)),
        )
    if as_json:
        # Unlike msgspec, json can spell a path that is not UTF-8.
        click.echo(json.dumps(msgspec.to_builtins(flags), separators=(",", ":")))
        return
    click.echo(_choices(flags), err=True)
    click.echo((subprocess.list2cmdline if sys.platform == "win32" else shlex.join)(flags.arguments))


def _choices(flags: Flags) -> str:
    """Returns lines that say which compile the flags are for, and what else each option could choose."""
    shader, *shaders = (paths.relative(path, ".") for path in (flags.shader, *flags.shaders))
    lines = [f"{shader}: {', '.join(filter(None, (flags.language, flags.stage, flags.target)))}"]
    for option, taken, known in (
        ("shader", shader, shaders),
        ("set", flags.set, flags.sets),
        ("target", flags.target, flags.targets),
        ("entry", flags.entry, flags.entries),
        ("variant", flags.variant, [variant.name for variant in flags.variants]),
    ):
        if others := [name or repr("") for name in known if name != taken]:
            lines.append(f"  --{option} {taken or repr('')} (or {first_few(others)})")
    return "\n".join(lines)
