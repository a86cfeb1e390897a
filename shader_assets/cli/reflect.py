"""The command `shader-assets reflect`, which prints the manifest of one SPIR-V or DXIL file."""

import click

from shader_assets.cli import options
from shader_assets.layout import files, manifest


@click.command("reflect", epilog=options.examples("reflect lit.frag.spv"))
@click.argument("module", metavar="FILE", type=options.EXISTING_FILE)
def command(module: str) -> None:
    """Print the layout of a SPIR-V or DXIL file as JSON.

    The result is the file's manifest, as a build writes it: descriptors, push constants, inputs, outputs
    and so on. The file may come from any compiler, and no project is needed.
    """
    _, reflected = files.reflect_bytes(files.read_bytes(module), module)
    click.echo(manifest.encode(reflected), nl=False)
