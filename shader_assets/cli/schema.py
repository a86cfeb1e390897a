"""`shader-assets schema`, which prints the JSON Schema of shaders.toml."""

import click

from shader_assets.cli import options
from shader_assets.project import schema


@click.command("schema", epilog=options.examples("schema > shaders.schema.json"))
def command() -> None:
    """Print the JSON Schema of shaders.toml.

    Editors use it to complete settings and to show their help. Save it beside shaders.toml, and start that
    file with the line `#:schema ./shaders.schema.json`.
    """
    click.echo(schema.text(), nl=False)
