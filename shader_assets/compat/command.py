"""The command group `shader-assets compat`, with drop-ins for three scripts.

docs/reference/drop-ins.md describes them.
"""

import click

from shader_assets.cli import options
from shader_assets.compat.faset import command as faset
from shader_assets.compat.generate_spirv import command as generate_spirv
from shader_assets.compat.spvedit import command as spvedit

command = click.Group(
    "compat",
    [faset.command, spvedit.command, generate_spirv.command],
    help="Stand in for another project's shader script.\n\nEach of these commands takes the same arguments "
    "as the script that it replaces, and writes the same files.",
    epilog=options.examples("compat faset --help"),
)
