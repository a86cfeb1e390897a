"""`shader-assets diff`."""

from pathlib import Path

import click
import msgspec

from shader_assets.errors import ConfigError
from shader_assets.layout import files
from shader_assets.layout.diff import Diff, compare
from shader_assets.layout.verdict import judge, overall

_MEANINGS = {
    "none": "nothing changed",
    "code": "the layout is the same",
    "compatible": "existing host code is still right",
    "breaking": "host code has to change",
}


@click.command("diff")
@click.argument("old", type=click.Path(exists=True, path_type=Path))
@click.argument("new", type=click.Path(exists=True, path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
@click.pass_context
def command(context: click.Context, old: Path, new: Path, as_json: bool) -> None:
    """Compare two modules, manifests or output folders.

    The exit status is 1 if a change breaks host code.
    """
    if old.is_dir() != new.is_dir():
        raise click.UsageError("OLD and NEW must be two files or two folders.")
    found = (
        _compare_folders(old, new) if old.is_dir() else compare(files.read_file(old), files.read_file(new))
    )
    if as_json:
        click.echo(msgspec.json.encode(found))
    else:
        click.echo("\n".join([*found.details, f"{found.change}: {_MEANINGS[found.change]}"]))
    context.exit(1 if found.change == "breaking" else 0)


def _compare_folders(old: Path, new: Path) -> Diff:
    before, after = files.read_folder(old), files.read_folder(new)
    if not before.modules and not after.modules:
        # A check that passed here would hide a wrong path.
        raise ConfigError(f"there are no modules or manifests in {old} or {new}")
    return overall(judge(before, after))
