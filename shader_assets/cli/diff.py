"""The command `shader-assets diff`, which compares two builds, or a project with a git revision."""

from pathlib import Path
from typing import Any

import click
import msgspec
from click.core import ParameterSource

from shader_assets.cli import options
from shader_assets.layout.compare_paths import compare_paths
from shader_assets.layout.verdict import MEANINGS

_PATH = click.Path(exists=True, path_type=Path)


@click.command(
    "diff",
    epilog=options.examples(
        "diff old/lit.frag.spv new/lit.frag.spv",
        "diff --since HEAD",
        "diff --since main... shaders --format markdown",
    ),
)
@click.argument("old", type=_PATH, required=False, metavar="OLD")
@click.argument("new", type=_PATH, required=False, metavar="NEW")
@options.as_json
@click.option(
    "--since",
    metavar="REV",
    help="Compare the working tree with this git revision. "
    "`main...` means the commit where your branch left main. All the options below need --since.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "markdown", "json"], case_sensitive=False),
    help="The form of the result, which is text by default. Use markdown for a comment on a pull request.",
)
@click.option(
    "--ignored-from",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Take the files that git ignores, such as generated headers, from this checkout of REV. "
    "Give `.` if they are the same as in the working tree.",
)
@options.of_build
def command(old: Path | None, new: Path | None, as_json: bool, since: str | None, **rest: Any) -> None:
    """Show whether a shader change breaks your host code.

    `diff OLD NEW` compares two SPIR-V or DXIL files, two manifests or two output folders.
    `diff --since REV [PROJECT]` builds a project as it is now and as it was at a git revision, and compares
    the two without writing to the output folder.

    The exit status is 1 if a change breaks host code, if something could not be compared, or if the project
    fails to build.
    """
    context = click.get_current_context()
    if since is not None:
        if new:
            raise click.UsageError("--since takes one PROJECT, and not OLD and NEW.")
        context.exit(_since(since, as_json, project=old or Path(), **rest))
    for option in context.command.params:
        if option.name in rest and context.get_parameter_source(option.name) != ParameterSource.DEFAULT:
            raise click.UsageError(f"{option.opts[-1]} works only with --since.")
    if not (old and new):
        raise click.UsageError(
            f"Missing argument '{'NEW' if old else 'OLD'}'. Give OLD and NEW, or --since REV."
        )
    if old.is_dir() != new.is_dir():
        raise click.UsageError("OLD and NEW must be two files or two folders.")
    found, errors = compare_paths(old, new)
    for error in errors:
        click.echo(error, err=True)
    if as_json:
        click.echo(msgspec.json.encode(found))
    else:
        meaning = MEANINGS.get(found.change, "not everything could be compared")
        click.echo("\n".join([*found.details, f"{found.change}: {meaning}"]))
    context.exit(1 if found.change in ("breaking", "unknown") else 0)


def _since(revision: str, as_json: bool, form: str | None, select: tuple[str, ...], **where: Any) -> int:
    """Prints how the working tree differs from a git revision, and returns the exit status.

    That is 1 if a change breaks host code, if something could not be compared, or if the working tree fails
    to build. `where` has further arguments for `builds.since`.
    """
    if as_json and form not in (None, "json"):
        raise click.UsageError(f"--json contradicts --format {form}")
    from shader_assets.cli import progress
    from shader_assets.since import builds, formats

    found, result = builds.since(revision, select, progress=progress.Terminal(), **where)
    progress.show_diagnostics(result)
    writers = {"text": formats.to_text, "markdown": formats.to_markdown, "json": formats.to_json}
    click.echo(writers["json" if as_json else form or "text"](found).encode(), nl=False)
    return 1 if found.change in ("breaking", "unknown") or not result.ok else 0
