"""The command `shader-assets reflect`, which prints the manifest of one SPIR-V file."""

import click

from shader_assets.layout import files, manifest


@click.command("reflect")
@click.argument("module", metavar="FILE.spv", type=click.Path(exists=True, dir_okay=False))
def command(module: str) -> None:
    """Prints the manifest of any SPIR-V module."""
    _, reflected = files.reflect_bytes(files.read_bytes(module), module)
    click.echo(manifest.encode(reflected), nl=False)
