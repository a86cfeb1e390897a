"""`shader-assets build`"""

from pathlib import Path

import click

from shader_assets.builder import Builder, BuildResult, Plan
from shader_assets.cli import options, progress


@click.command("build")
@options.project
@options.target
@options.select
@options.out
@options.cache
@options.jobs
@options.as_json
@click.option("--watch", is_flag=True, help="Keep running, and build again on every change.")
@click.option("--check", is_flag=True, help="Write nothing, and exit with 1 if the outputs are not current.")
@click.option(
    "--depfile",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a Makefile rule with all inputs.",
)
@click.option(
    "--stamp",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Touch this on success; it is the depfile's target.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run the work on this Dask cluster.")
def command(
    project: Path,
    targets: tuple[str, ...],
    select: tuple[str, ...],
    out: Path | None,
    cache: Path | None,
    jobs: int | None,
    as_json: bool,
    watch: bool,
    check: bool,
    depfile: Path | None,
    stamp: Path | None,
    scheduler: str | None,
) -> None:
    """Builds what changed."""
    if check + watch + bool(depfile or stamp) > 1:
        raise click.UsageError("choose one of --check, --watch, and --depfile or --stamp")
    with Builder(project, targets=targets, out=out, cache=cache, jobs=jobs, scheduler=scheduler) as builder:
        if watch:
            from shader_assets.cli.watch import keep_building

            keep_building(builder, select, as_json)
        planned = builder.plan()
        result = progress.run(builder, planned, select, check=check)
    if result.ok and (depfile or stamp):
        _write_depfile(planned, result, depfile, stamp)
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


def _write_depfile(planned: Plan, result: BuildResult, depfile: Path | None, stamp: Path | None) -> None:
    from shader_assets import changes
    from shader_assets.emit.depfile import render

    for path in filter(None, (depfile, stamp)):
        path.parent.mkdir(parents=True, exist_ok=True)
    if depfile:
        # A set's own files come last among the outcomes, and are what a build system most likely names.
        files = [path for each in reversed(result.outcomes) if each.record for path in each.record.files]
        targets = [str(stamp)] if stamp else [str(planned.project.out / path) for path in files]
        depfile.write_bytes(render(targets or [str(depfile)], changes.inputs(planned, result)))
    if stamp:
        stamp.touch()
