"""`shader-assets explain`, which says what the next build would redo."""

from typing import Any

import click
import msgspec

from shader_assets.builder import Builder
from shader_assets.cli import options
from shader_assets.errors import ConfigError


@click.command("explain", epilog=options.examples("explain", "explain shaders --select lit.frag"))
@options.project
@options.of_build
@options.as_json
def command(select: tuple[str, ...], as_json: bool, **where: Any) -> None:
    """Show what the next build would redo, and why.

    Nothing is built or written. Give it the same PROJECT and options as you give `build`.
    """
    builder = Builder(**where)
    planned = builder.plan(dry=True, select=select)
    with builder.session(planned, dry=True) as session:
        redone = list(session.executor.explain(builder.select(planned, select)))
    if errors := [note for note in session.outputs.notes if note.level == "error"]:
        raise ConfigError(errors)
    removed = sorted(session.outputs.removed)
    if as_json:
        steps = [
            {"asset": step.asset, "target": step.partition, "reason": reason, "certain": certain}
            for step, reason, certain in redone
        ]
        click.echo(msgspec.json.encode({"steps": steps, "removed": removed}))
        return
    lines = [f"{step.id}: {reason}" for step, reason, _ in redone]
    lines += [f"{path}: will be removed, since nothing makes it any more" for path in removed]
    click.echo("\n".join(lines) or "nothing to do: everything is up to date")
