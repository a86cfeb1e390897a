"""The option by which a drop-in takes a tool of the user's."""

import os
from pathlib import Path

import click

from shader_assets.project.load import program
from shader_assets.project.model import Program


def find(_context: click.Context, _option: click.Parameter, name: str | None) -> Program | None:
    if name is None:
        return None
    if found := program(os.path.expanduser(name), Path.cwd()):
        return found
    raise click.BadParameter(f"there is no program {name}")
