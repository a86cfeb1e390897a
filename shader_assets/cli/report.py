"""The command `shader-assets report`, which prints or writes the report and publishes nothing."""

from pathlib import Path
from typing import Any

import click

from shader_assets.builder import Builder
from shader_assets.cli import options, progress
from shader_assets.engine.files import overwrite

_EXTENSIONS = {".txt": "table", ".csv": "csv", ".json": "json", ".html": "html", ".htm": "html"}
_FORMATS = list(dict.fromkeys(_EXTENSIONS.values()))


def _format(format_option: str | None, as_json: bool, output: Path | None) -> str:
    """Returns the report's format: that of `--json`, `--format` or the output's extension, or `table`.

    Raises UsageError if the options contradict each other, or the extension is unknown.
    """
    if as_json and format_option not in (None, "json"):
        raise click.UsageError(f"--json contradicts --format {format_option}")
    if as_json:
        return "json"
    if chosen := format_option or (_EXTENSIONS.get(output.suffix.lower()) if output else "table"):
        return chosen
    raise click.UsageError(f"{output} ends in none of {', '.join(_EXTENSIONS)}; give --format")


@click.command("report", epilog=options.examples("report", "report shaders -o report.html"))
@options.project
@click.option(
    "--format",
    "form",
    type=click.Choice(_FORMATS, case_sensitive=False),
    help="The form of the report. By default it follows the extension of -o, or else is a table.",
)
@options.as_json
@click.option(
    "-o", "--output", type=options.FILE, help="Write the report to this file instead of printing it."
)
@options.of_build
def command(
    form: str | None, as_json: bool, output: Path | None, select: tuple[str, ...], **where: Any
) -> None:
    """Show each shader's size, resources and build time.

    PROJECT is a folder of shaders or its shaders.toml, and is the current folder by default. Shaders that
    have changed are compiled first, but nothing is written to the output folder. If the `gpus` setting
    names any GPUs, the report also shows what each shader costs on them.
    """
    form = _format(form, as_json, output)
    from shader_assets.report.collect import build_report
    from shader_assets.report.files import render

    with Builder(progress=progress.Terminal(), **where) as builder:
        report, result = build_report(builder, select)
    progress.show_diagnostics(result)
    data = render(report, form, builder.root.name)
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
        overwrite(output, data)  # The caller may hold it open.
    else:
        click.echo(data, nl=False)
    if not result.ok:
        raise SystemExit(1)
