"""`shader-assets editor`, which gives VS Code's shader extensions the project's includes and defines."""

import os
from pathlib import Path
from typing import Any

import click

from shader_assets.base import paths
from shader_assets.builder import Builder
from shader_assets.cli import messages, options
from shader_assets.editors import vscode
from shader_assets.errors import printable


@click.command("editor", epilog=options.examples("editor", "editor shaders --workspace . -D QUALITY=2"))
@options.project
@click.option(
    "--workspace",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="The folder that you open in VS Code. By default it is the nearest with .vscode or .git, from the "
    "project upward.",
)
@click.option(
    "--variant",
    multiple=True,
    metavar="NAME",
    help="Write the macros of the variant with this name, or with this value of an axis, such as FOG=1. By "
    "default each shader's first variant counts. Repeatable.",
)
@click.option("--target", type=options.TARGET, metavar="ENV", help="Count only the shaders of this target.")
@options.profile
@options.defines
def command(workspace: Path | None, variant: tuple[str, ...], target: str | None, **where: Any) -> None:
    """Write the includes and defines into VS Code's settings.

    They go into .vscode/settings.json, for Slang's extension and for shader-validator. Your other settings
    and your comments stay as they are. Run it again after you change `include`, `defines` or `variants`.

    PROJECT is a folder of shaders or its shaders.toml, and is the current folder by default.
    """
    builder = Builder(targets=[target] if target else [], **where)
    folder = Path(os.path.abspath(workspace)) if workspace else vscode.workspace_of(builder.root)
    is_changed, notes = vscode.update(builder.plan(dry=True), folder, target, variant)
    messages.show(*notes)
    file = printable(paths.relative(folder / vscode.SETTINGS, "."))
    click.echo(f"wrote {file}" if is_changed else f"nothing to change in {file}")
