"""Arguments that several commands share."""

from pathlib import Path

import click

FOLDER = click.Path(file_okay=False, path_type=Path)

project = click.argument("project", default=".", type=click.Path(exists=True, path_type=Path))
target = click.option(
    "--target", "targets", multiple=True, metavar="ENV", help="Only this target. Repeatable."
)
select = click.option(
    "--select", multiple=True, metavar="GLOB", help="Only these shaders or sets. Repeatable."
)
out = click.option(
    "--out", type=FOLDER, metavar="DIR", help="The output folder, in place of the configured one."
)
cache = click.option("--cache", type=FOLDER, metavar="DIR", help="The cache folder.")
jobs = click.option(
    "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Workers. One a core by default."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
