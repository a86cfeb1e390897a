"""`python -m benchmarks [FOLDER]`"""

import os
import platform
import signal
import sys
import tempfile
from functools import partial
from pathlib import Path

import click

import shader_assets
from benchmarks import generate, measure, rows
from benchmarks.bench import Bench
from benchmarks.measure import BenchmarkError
from benchmarks.scenarios import SCENARIOS
from shader_assets.cli import options
from shader_assets.errors import ShaderAssetsError
from shader_assets.toolchain.install import Program

_SETTINGS = {"default": "Default settings", "optimised": "Optimised"}


def _cache_bytecode(bench: Bench) -> None:
    """An installed package has its bytecode. It goes to a folder of its own, and the checkout stays clean."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(bench.fresh())
    measure.run([sys.executable, "-m", "compileall", "-q", *shader_assets.__path__])
    # This reaches the libraries that a build imports, and installs the toolchain if need be.
    generate.generate(root := bench.fresh(), 4)
    bench.product(root).build()


def _scenarios(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    names = [name.strip().lower() for each in given for name in each.split(",")]
    if unknown := set(names) - set(SCENARIOS):
        raise click.BadParameter(f"there is no {min(unknown)!r}; the scenarios are {', '.join(SCENARIOS)}")
    return names


def _print_table(bench: Bench, names: list[str]) -> bool:
    """Runs scenarios and prints their rows. Returns whether all ran, and gave their peers' bytes."""
    sound = True
    click.echo(rows.HEADING)
    for name in names:
        try:
            for row in SCENARIOS[name](bench):
                click.echo(row)
                sound &= not row.differing
        except (BenchmarkError, ShaderAssetsError) as error:
            click.echo(f"{name}: {error}", err=True)
            sound = False
    return sound


@click.command(context_settings={"show_default": True})
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", multiple=True, callback=_scenarios, help=f"Some of {', '.join(SCENARIOS)}.")
@click.option("--settings", type=click.Choice(list(_SETTINGS)), help="Only these, and not both.")
@click.option("--runs", default=3, type=click.IntRange(1), help="Runs of each; five times as many if quick.")
@click.option("-j", "--jobs", default=measure.cores(), type=click.IntRange(1), help="Processes at once.")
@click.option(
    "--count", default=350, type=click.IntRange(1), help="Generated GLSL shaders; the rest follows."
)
@click.option("--axes", default=12, type=click.IntRange(1, 16), help="Two-valued axes of `variants`.")
@click.option("--dxc", metavar="PROGRAM", callback=options.find_program, help="Adds the scenario `dxc`.")
def main(
    folder: Path | None,
    only: list[str],
    settings: str | None,
    runs: int,
    jobs: int,
    count: int,
    axes: int,
    dxc: Program | None,
) -> None:
    """Measures shader-assets beside its peers, on a copy of FOLDER or on generated shaders.

    Each scenario runs with default settings, and then with the optimiser.
    A scenario for which FOLDER has no shaders uses generated ones, as `growth`, `scale` and `variants` do.
    Exits with 1 if a scenario cannot run, or if any bytes differ from a peer's.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that its servers are stopped.
    sound, names = True, only or [name for name in SCENARIOS if dxc or name != "dxc"]
    with tempfile.TemporaryDirectory(prefix="shader-benchmarks-") as scratch:
        sizes = {"runs": runs, "jobs": jobs, "count": count, "axes": axes}
        make = partial(Bench, Path(scratch), folder and folder.resolve(), dxc=dxc and dxc.path, **sizes)
        _cache_bytecode(bench := make())
        machine = f"{platform.machine()}, {measure.cores()} cores, Python {platform.python_version()}"
        click.echo(f"{machine}, -j{jobs}. Medians of {runs} runs, or of {bench.quick_runs} for quick work.")
        for mode in [settings] if settings else _SETTINGS:
            click.echo(f"\n{_SETTINGS[mode]}:\n")
            sound &= _print_table(make(optimize=mode == "optimised"), names)
    sys.exit(not sound)


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
