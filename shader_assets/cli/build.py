"""`shader-assets build`, which brings a project's outputs up to date."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from shader_assets.builder import Builder, BuildResult
from shader_assets.cli import messages, options, progress
from shader_assets.errors import ShaderAssetsError
from shader_assets.project.load import project_folder


@click.command(
    "build",
    epilog=options.examples(
        "build",
        "build shaders --target vulkan1.1 -D QUALITY=2",
        "build game --profile release",
        "build --select '**/*.frag'",
        "build --diagnostics msvc",
        "build --watch --host build/game",
    ),
)
@options.project
@options.of_build
@options.as_json
@messages.option
@click.option("--watch", is_flag=True, help="Keep running, and rebuild whenever you save a file.")
@click.option(
    "--host",
    type=options.FILE,
    help="With --watch, the path of your executable. Each edit is compared with the shader layouts that "
    "it was built with, to tell you whether it must be rebuilt.",
)
@click.option(
    "--check", is_flag=True, help="Write nothing, and exit with status 1 if any output is out of date."
)
@click.option(
    "--depfile",
    type=options.FILE,
    help="Write a depfile for Make or Ninja, which lists every input of the build.",
)
@click.option(
    "--stamp",
    type=options.FILE,
    help="Touch this file if the build succeeds. It is the target of the depfile's rule.",
)
@click.option(
    "--no-server",
    is_flag=True,
    expose_value=False,
    help="Build in this process, and neither use nor start the build server.",
)
def command(
    select: tuple[str, ...],
    as_json: bool,
    diagnostics: str,
    watch: bool,
    host: Path | None,
    check: bool,
    depfile: Path | None,
    stamp: Path | None,
    **where: Any,
) -> None:
    """Build the shaders that have changed.

    PROJECT is a folder of shaders or its shaders.toml, and is the current folder by default. Without a
    shaders.toml, every shader in the folder and its subfolders is compiled for Vulkan 1.3 into build/.
    """
    if [check, watch, bool(depfile or stamp)].count(True) > 1:
        raise click.UsageError("choose one of --check, --watch, and --depfile or --stamp")
    if host and not watch:
        raise click.UsageError("--host works only with --watch")
    messages.choose(diagnostics, project_folder(where["project"]))
    try:
        if watch:
            from shader_assets.cli.watch import keep_building

            with Builder(progress=progress.Terminal(), **where) as builder:
                keep_building(builder, select, as_json, host)
        result = _check(select, where) if check else _build(select, depfile, stamp, where)
    except ShaderAssetsError as error:
        if as_json and not watch:
            click.echo(progress.to_json(progress.stopped_by(error), check))
        raise
    stale = check and bool(result.written or result.removed)
    if as_json:
        click.echo(progress.to_json(result, check))
    elif check:
        for path in result.written + result.removed:
            messages.say(f"{path} {'is not current' if path in result.written else 'is left over'}")
        click.echo("the outputs are not current" if stale or not result.ok else "the outputs are current")
    else:
        messages.say(progress.summary(result))
    if stale or not result.ok:
        raise SystemExit(1)


def _build(
    select: Sequence[str], depfile: Path | None, stamp: Path | None, where: dict[str, Any]
) -> BuildResult:
    """Builds the project, prints the messages, writes any depfile and stamp, and returns the result."""
    projects, terminal = progress.given()
    with projects.open(select=select, progress=terminal, **where) as rebuilder:
        progress.show_diagnostics(result := rebuilder.build())
        if depfile or stamp:
            from shader_assets.buildsystems import stamps

            for warning in stamps.record(rebuilder, result, depfile, stamp):
                messages.show(warning)
    return result


def _check(select: Sequence[str], where: dict[str, Any]) -> BuildResult:
    """Prints the messages of a build that writes nothing, and returns what it would have done."""
    from shader_assets.buildsystems.other_machines import notes

    with Builder(progress=progress.Terminal(), **where) as builder:
        planned = builder.plan(dry=True, select=select)
        steps = builder.select(planned, select, check=True)
        with builder.building(planned, steps, dry=True) as (session, result):
            result.diagnostics.extend(notes(session.outputs))
    progress.show_diagnostics(result)
    return result
