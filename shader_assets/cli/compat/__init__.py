"""`shader-assets compat`: drop-ins for three scripts. docs/migrating.md describes them."""

import click

from shader_assets.cli.compat import faset, generate_spirv, spvedit

command = click.Group(
    "compat",
    [faset.command, spvedit.command, generate_spirv.command],
    help="Drop-ins for three scripts, with their arguments and files.",
)
