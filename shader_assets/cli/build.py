"""`shader-assets build`, which brings a project's outputs up to date."""

from pathlib import Path
from typing import Any

import click

from shader_assets.builder import Builder, BuildResult, Plan
from shader_assets.cli import options, progress, receipt
from shader_assets.errors import ShaderAssetsError
from shader_assets.spirv.target import TARGETS
from shader_assets.toolchain import install


@click.command(
    "build",
    epilog=options.examples(
        "build",
        "build shaders --target vulkan1.1 -D QUALITY=2",
        "build --select '**/*.frag'",
        "build --watch --host build/game",
    ),
)
@options.project
@options.of_build
@options.as_json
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
def command(
    select: tuple[str, ...],
    as_json: bool,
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
    try:
        with Builder(progress=progress.Terminal(), **where) as builder:
            if watch:
                from shader_assets.cli.watch import keep_building

                keep_building(builder, select, as_json, host)
            planned = builder.plan(dry=check, select=select)
            steps = builder.select(planned, select, check=check)
            with builder.building(planned, steps, dry=check) as (session, result):
                if check:
                    from shader_assets.buildsystems.other_machines import notes

                    result.diagnostics.extend(notes(session.outputs))
            progress.show_diagnostics(result)
    except ShaderAssetsError as error:
        if as_json and not watch:
            click.echo(progress.to_json(progress.stopped_by(error), check))
        raise
    if result.ok and not (check or depfile or stamp or session.outputs.notes):
        _leave_receipt(planned, result, as_json)
    if depfile or stamp:
        from shader_assets.buildsystems import stamps

        for warning in stamps.record(builder, planned, result, depfile, stamp):
            click.echo(warning, err=True)
    stale = check and bool(result.written or result.removed)
    if as_json:
        click.echo(progress.to_json(result, check))
    elif check:
        for path in result.written + result.removed:
            click.echo(f"{path} {'is not current' if path in result.written else 'is left over'}")
        click.echo("the outputs are not current" if stale or not result.ok else "the outputs are current")
    else:
        click.echo(progress.summary(result))
    if stale or not result.ok:
        raise SystemExit(1)


def _leave_receipt(planned: Plan, result: BuildResult, as_json: bool) -> None:
    """Saves what a build read and what an idle one prints, so that a repeat of the command ends at once."""
    idle = BuildResult(diagnostics=result.diagnostics)
    receipt.leave(
        str(planned.project.cache),
        planned.files.recorder,
        _hints(result.outcomes[0].step.partition) if result.outcomes else [],
        "".join(f"{diagnostic}\n" for diagnostic in result.diagnostics),
        progress.to_json(idle).decode() if as_json else progress.summary(idle),
    )


def _hints(target: str) -> list[str]:
    """Returns the target's Vulkan and SPIR-V versions and the paths of glslang's libraries, or none.

    The receipt keeps them, so that the next command's first worker can warm glslang up for an edited file.
    """
    if not (install.is_installed() and (libraries := install.glslang_libraries())):
        return []
    source = TARGETS[TARGETS[target].source_env]
    return [str(source.vulkan), str(source.spirv), *map(str, libraries)]
