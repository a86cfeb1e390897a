"""`shader-assets schema`, which prints the JSON Schema of shaders.toml."""

import click

from shader_assets.project import schema


@click.command("schema")
def command() -> None:
    """Prints the JSON Schema of shaders.toml, for completion in editors."""
    click.echo(schema.text(), nl=False)
