"""Compares HLSL through Slang with DXC on random programs: `python -m tools.compare_hlsl --help`."""

import random
import re
from collections import defaultdict
from pathlib import Path

import click

from tests.support.hlsl_programs.cases import SUBJECTS
from tests.support.hlsl_programs.comparison import Comparison
from tests.support.hlsl_programs.programs import generate
from tests.support.hlsl_programs.reducer import reduced

PROGRAMS_AT_ONCE = 50


def show_refusals(compiler, refusals):
    """Prints each kind of refusal, the commonest first, with its count and its shortest case."""
    kinds = defaultdict(list)
    for refusal, program in refusals:
        ((number, case),) = program.cases.items()
        kind = re.sub(
            r"`.*`|(u?int|float|half|double|bool)(\d+_t)?|\d+", "…", refusal.text.partition("\n")[0]
        )
        kinds[kind, refusal.has_line].append((case.code(number), refusal.text))
    for (_, has_line), found in sorted(kinds.items(), key=lambda kind: -len(kind[1])):
        code, text = min(found, key=lambda example: len(example[0]))
        click.echo(
            f"// {compiler} refused {len(found)}{'' if has_line else ', with no line'}: {text}\n{code}\n"
        )


@click.command()
@click.argument("programs", type=click.IntRange(1), default=100)
@click.argument("seed", type=int, default=lambda: random.randrange(10**9))
@click.option("--only", type=click.Choice([subject.__name__ for subject in SUBJECTS]), multiple=True,
              help="Only cases about this subject.")  # fmt: skip
@click.option("--reduce", "most", default=10, help="Make this many of the differences as small as can be.")
@click.option("--refusals", is_flag=True, help="Show each kind of refusal too.")
@click.option("--keep", type=click.Path(exists=True, file_okay=False, path_type=Path),
              help="A folder that keeps DXC's values, for running the same seeds again.")  # fmt: skip
def main(programs, seed, only, most, refusals, keep):
    """Runs PROGRAMS random compute shaders from both compilers, and prints the cases whose values differ.

    The shaders have the seeds from SEED on. The exit status is 1 if any case differs.
    """
    click.echo(f"seeds {seed} to {seed + programs - 1}", err=True)
    with Comparison(keep) as comparison:
        for first in range(0, programs, PROGRAMS_AT_ONCE):
            seeds = range(seed, seed + programs)[first : first + PROGRAMS_AT_ONCE]
            for at, found in zip(
                seeds, comparison.compare([generate(at, only) for at in seeds]), strict=True
            ):
                for difference in found:
                    click.echo(
                        f"// seed {at}\n{reduced(difference, comparison) if most > 0 else difference}\n"
                    )
                    most -= 1
            click.echo(comparison.summary(), err=True)
    for fault in comparison.optimiser_faults:
        click.echo(f"// DXC gives Slang's values with -O0\n{fault}\n")
    for compiler, found in comparison.refusals.items() if refusals else ():
        show_refusals(compiler, found)
    click.echo(comparison.summary())
    raise SystemExit(bool(comparison.counts["differing"]))


if __name__ == "__main__":
    main()
