"""`shader-assets cache`, which shows or empties the cache."""

from pathlib import Path

import click

from shader_assets.cli import options
from shader_assets.engine import cache as store
from shader_assets.errors import readable_size
from shader_assets.project.load import cache_settings, project_folder


@click.command("cache", epilog=options.examples("cache", "cache --clear"))
@options.project
@options.cache
@click.option("--clear", is_flag=True, help="Empty the cache. The output folder is left as it is.")
def command(project: Path, cache: Path | None, clear: bool) -> None:
    """Show the cache's folder and size, or empty it.

    The cache holds the results of earlier builds, and by default all your projects share one. PROJECT
    matters only if its shaders.toml sets `cache` or `cache_size`.
    """
    folder, limit = cache_settings(project_folder(project))
    folder = cache.absolute() if cache else folder
    if clear:
        store.clear(folder)
    click.echo(f"{folder}\n{readable_size(store.size(folder))} of at most {readable_size(limit)}")
