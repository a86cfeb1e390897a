"""Running jobs and writing files for commands that work on single files, with no project or output folder."""

import os
from collections.abc import Callable, Coroutine, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from shader_assets.builder import Builder
from shader_assets.engine.files import replace_files
from shader_assets.engine.step import Work
from shader_assets.errors import ShaderAssetsError

T = TypeVar("T")


def run_recipe(
    make: Callable[[Work], Coroutine[Any, Any, T]], subject: str, cache: Path | None, jobs: int | None = 1
) -> T:
    """Runs a coroutine of jobs on `jobs` workers, prints its warnings, and returns its value.

    Messages with no file of their own get `subject`. Raises ShaderError on failure.
    """
    with Builder(cache=cache, jobs=jobs) as builder:
        value, warnings = builder.run_standalone(make, subject)
    for warning in warnings:
        click.echo(warning, err=True)
    return value


def publish(files: Mapping[Path, bytes]) -> None:
    """Writes files so that none is ever seen half written. Raises ShaderAssetsError on failure.

    Each is renamed into place, in order, and only after all have been written out. A link stays, and the
    file that it leads to is replaced.
    """
    # A device or a pipe is not to be replaced, and a folder fails before anything is.
    special = [path for path in files if path.exists() and not path.is_file()]
    try:
        for path in special:
            path.write_bytes(files[path])
        replace_files({os.path.realpath(path): data for path, data in files.items() if path not in special})
    except OSError as error:
        raise ShaderAssetsError(f"cannot write it: {error.strerror}", str(error.filename or path)) from None
