"""Long random runs against clean builds: `python -m tools.soak --help` from the repository's root."""

import contextlib
import itertools
import os
import random
import shutil
import tempfile
import time
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path

import click

from tests.support.accidents import ACCIDENTS
from tests.support.doors import DOORS, SERVED_DOORS
from tests.support.kills import Kills, ServedKills
from tests.support.projects import Workspace
from tests.support.resident import ServedWorkspace, Servers
from tests.support.trial import Trial, TrialFailed

# The doors take turns at one project, so each meets what the others have left.
STEPS_A_TURN = 25


def matching(patterns):
    """Returns the kinds of accident that match any of the globs. A glob that matches none is an error."""
    for pattern in patterns:
        if not any(fnmatch(kind, pattern) for kind in ACCIDENTS):
            raise click.UsageError(f"no kind matches {pattern}; the kinds are {', '.join(ACCIDENTS)}")
    return [kind for kind in ACCIDENTS if any(fnmatch(kind, pattern) for pattern in patterns)]


def endless_deck(trial, door, kinds):
    """Yields the kinds of accident that can happen at a door, shuffled anew each time round, for ever."""
    while True:
        yield from trial.shuffled(door, kinds)


def show_counts(steps, doors):
    """Prints a table of how often each kind of accident happened at each door."""
    counts = Counter(steps)
    rows = {kind: [counts[door, kind] for door in doors] for kind in sorted({kind for _, kind in steps})}
    columns = {name: max(7, len(name) + 2) for name in [*doors, "all"]}
    rows["all"] = [sum(used == door for used, _ in steps) for door in doors]
    width = max(map(len, rows))
    click.echo(" " * width + "".join(map(str.rjust, columns, columns.values())))
    for kind, row in rows.items():
        cells = map(str, [*row, sum(row)])
        click.echo(kind.ljust(width) + "".join(map(str.rjust, cells, columns.values())))


def soak_accidents(top, steps, seed, doors, kinds):
    """Lets `steps` random accidents happen to one project in the folder `top`, and prints the counts."""
    start = time.monotonic()
    with Trial(top, seed) as trial:
        decks = {door: endless_deck(trial, door, kinds) for door in doors}
        turns = itertools.cycle(doors)
        while left := steps - len(trial.steps):
            door = next(turns)
            trial.run(door, itertools.islice(decks[door], min(left, STEPS_A_TURN)))
            click.echo(f"{len(trial.steps)} of {steps} steps", err=True)
        show_counts(trial.steps, doors)
        if counts := trial.served_counts():
            click.echo(
                f"of {counts.total()} builds that a server was offered, it did {counts['kept']} with a kept "
                f"plan and {counts['planned']} with a new one, and left {counts['alone']} to their commands"
            )
        if len(kinds) > len(ACCIDENTS) / 2:  # A few chosen kinds may rightly end the server every time.
            trial.require_serving()
    seconds = (time.monotonic() - start) / steps
    click.echo(f"{steps} steps with seed {seed}, {seconds:.2f} s each: every build equal to a clean one")


def soak_kills(top, rounds, seed, is_served):
    """Kills `rounds` builds of one project in the folder `top`, and prints how many were publishing."""
    with contextlib.closing(Servers()) as servers:
        kills = ServedKills(ServedWorkspace(top, servers)) if is_served else Kills(Workspace(top))
        kills.run(rounds, seed)
    click.echo(", ".join(f"{count} {what}" for what, count in kills.counts.items()))
    click.echo(f"{rounds} kills with seed {seed}: all files whole, all next builds clean")


@click.command()
@click.argument("steps", type=click.IntRange(1), default=100)
@click.argument("seed", type=int, default=lambda: random.randrange(10**6))
@click.option(
    "--kills",
    is_flag=True,
    help="Kill a build at a random moment instead: with `--door served`, its client or its server.",
)
@click.option("--door", "doors", type=click.Choice(list(DOORS)), multiple=True, help="Only this front door.")
@click.option("--only", metavar="GLOB", multiple=True, default=["*"], help="Only these kinds of accident.")
@click.option("--skip", metavar="GLOB", multiple=True, help="Not these kinds of accident.")
def main(steps, seed, kills, doors, only, skip):
    """Lets STEPS accidents happen to a project, and compares each next build with a clean one."""
    os.environ["SHADER_ASSETS_SERVER"] = "0"  # The doors that want a server have their own.
    skipped = matching(skip)
    kinds = [kind for kind in matching(only) if kind not in skipped]
    doors = [door for door in doors or DOORS if any(door in ACCIDENTS[kind].doors for kind in kinds)]
    if not doors:
        raise click.UsageError("none of these kinds can happen at these doors")
    top = Path(tempfile.mkdtemp(prefix="soak-"))
    click.echo(f"seed {seed}, in {top}, which stays if a step fails", err=True)
    try:
        if kills:
            soak_kills(top, steps, seed, is_served=set(doors) <= set(SERVED_DOORS))
        else:
            soak_accidents(top, steps, seed, doors, kinds)
    except TrialFailed as failure:
        raise SystemExit(str(failure)) from None
    shutil.rmtree(top)


if __name__ == "__main__":
    main()
