"""`shader-assets cache`"""

from pathlib import Path

import click

from shader_assets.cli import options
from shader_assets.engine import cache as store
from shader_assets.project.load import cache_settings, project_folder


def _readable(size: int) -> str:
    return f"{size / 2**30:.1f} GiB" if size >= 2**30 else f"{size / 2**20:.1f} MiB" if size else "0 bytes"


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
    click.echo(f"{folder}\n{_readable(store.size(folder))} of at most {_readable(limit)}")
