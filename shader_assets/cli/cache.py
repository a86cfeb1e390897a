"""`shader-assets cache`, which shows or empties the cache."""

from pathlib import Path

import click

from shader_assets.cli import options
from shader_assets.engine import cache as store
from shader_assets.errors import readable_size
from shader_assets.project.load import cache_settings, project_folder


@click.command("cache")
@options.project
@options.cache
@click.option("--clear", is_flag=True, help="Empty it.")
def command(project: Path, cache: Path | None, clear: bool) -> None:
    """Shows the cache's place and size."""
    folder, limit = cache_settings(project_folder(project))
    folder = cache.absolute() if cache else folder
    if clear:
        store.clear(folder)
    click.echo(f"{folder}\n{readable_size(store.size(folder))} of at most {readable_size(limit)}")
