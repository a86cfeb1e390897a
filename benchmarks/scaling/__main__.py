"""`python -m benchmarks.scaling [CASE]...`"""

import sys
from fnmatch import fnmatchcase

import click

from benchmarks.measure import BenchmarkError
from benchmarks.scaling import growth
from benchmarks.scaling.cases import CASES


@click.command(context_settings={"show_default": True}, epilog=f"The cases are {', '.join(CASES)}.")
@click.argument("patterns", metavar="[CASE]...", nargs=-1)
@click.option("--runs", default=1, type=click.IntRange(1), help="Runs at each size. The quickest counts.")
@click.option("--size", type=click.IntRange(2), help="Use this in place of each case's usual size.")
def main(patterns: tuple[str, ...], runs: int, size: int | None) -> None:
    """Measures commands and settings at their usual size and at ten times that, and prints a table.

    A CASE is a name, or a glob such as 'emit/*'. By default all run. Exits with 1 if one cannot run.
    """
    chosen: list[str] = []
    for pattern in patterns or ["*"]:
        if not (names := [name for name in CASES if fnmatchcase(name, pattern)]):
            raise click.UsageError(f"there is no case {pattern!r}; --help lists them")
        chosen += names
    growth.run(CASES["build"], 1)  # This installs the toolchain if need be.
    click.echo(growth.HEADING)
    sound = True
    for name in dict.fromkeys(chosen):
        try:
            click.echo(growth.row(CASES[name], size or CASES[name].usual, runs))
        except BenchmarkError as error:
            click.echo(f"{name}: {error}", err=True)
            sound = False
    sys.exit(not sound)


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.scaling")
