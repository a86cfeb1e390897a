import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from shader_assets.builder import Builder
from tests.support.accidents import ACCIDENTS, MID_BUILD
from tests.support.doors import SERVED_DOORS
from tests.support.projects import visible_files
from tests.support.trial import Trial

SEEDS = int(os.environ.get("SHADER_ASSETS_TEST_SEEDS", "1"))
PARTS = 6
"""How many test cases share a seed's accidents, so that none comes near the time limit."""
# The first seed has each kind between builds, at the watch and at one other door, and these during a build.
# Further seeds have every kind at every door.
FIRST_MID_BUILD = ("edit-in-place", "folder-link-retargeted", "output-deleted")
# These go through the server in place of `check`, as do the accidents that only a server can have.
FIRST_SERVED = (
    "cache-deleted",
    "edit-keeping-size-and-time",
    "ledger-lines-lost",
    "options-changed",
    "output-deleted" + MID_BUILD,
    "output-overwritten",
    "users-file-in-the-way",
)
SETTINGS = {
    "targets": ["['vulkan1.3']", "['vulkan1.1', 'vulkan1.3']"],
    "include": ["['near', 'far']", "['far', 'near']", "['far']"],
    "defines": ["{}", "{ EXTRA = 1 }"],
    "variants": ["{}", "{ FOG = [0, 1] }", "[{ name = 'only', defines = { FOG = 1 } }]"],
    "optimize": ["'none'", "'size'"],
    "strip": ["false", "true"],
    "emit": ["['cpp']", "['cpp', 'cpp-layout', 'rust']", "[]"],
    "cpp_files": ["1", "3"],
}


def shader(chance):
    return f"""#version 450
#include "size.h"
#if FOG || EXTRA
#include "fog.h"
#else
const float DENSITY = 1.0;
#endif
layout(local_size_x = SIZE) in;
layout(binding = {chance.randrange(2)}) buffer Data {{ float values[{chance.randrange(1, 3)}]; }};
void main() {{ values[0] = DENSITY * {chance.choice(["1", "2", "2 /* same */", "3", "3", "broken"])}; }}
"""


def change(workspace, chance, settings):
    shaders = sorted(path for path in workspace.root.glob("src/**/*.comp"))
    headers = sorted(path for path in workspace.root.glob("*/*.h") if path.parent.name != "far")
    name = f"src/{chance.choice(['', 'sub/'])}{chance.choice('abc')}.comp"
    match chance.choice(["shader", "shader", "header", "header", "rename", "delete", "setting", "output"]):
        case "shader":
            workspace.write({name: shader(chance)})
        case "header":
            value, folder = chance.randrange(1, 4), chance.choice(["far", "near", "src"])
            options = [("size.h", f"#define SIZE {value}\n"), ("fog.h", f"const float DENSITY = {value};\n")]
            header, text = chance.choice(options)
            workspace.write({f"{folder}/{header}": text})
        case "rename" if shaders:
            (workspace.root / name).parent.mkdir(exist_ok=True)
            chance.choice(shaders).replace(workspace.root / name)
        case "delete" if shaders + headers:
            chance.choice(shaders + headers).unlink()
        case "setting":
            key = chance.choice(list(SETTINGS))
            settings[key] = chance.choice(SETTINGS[key])
        case "output" if outputs := sorted(workspace.outputs()):
            (workspace.out / chance.choice(outputs)).unlink()


@pytest.mark.parametrize("seed", range(1 + SEEDS))
def test_after_random_edits_the_output_equals_a_clean_builds(workspace, seed):
    chance, compared = random.Random(seed), 0
    settings = {key: values[0] for key, values in SETTINGS.items()}
    workspace.write({"far/size.h": "#define SIZE 1\n", "far/fog.h": "const float DENSITY = 1;\n"})
    workspace.write({"src/a.comp": shader(chance)})
    clean = Builder(
        workspace.root, out=workspace.top / "clean/out", cache=workspace.top / "clean/cache", jobs=1
    )
    with Builder(workspace.root, cache=workspace.cache, jobs=2) as incremental, clean:
        for turn in range(80):
            for _ in range(chance.randrange(1, 3)):
                change(workspace, chance, settings)
            workspace.configure("".join(f"{key} = {value}\n" for key, value in settings.items()))
            for path in workspace.root.rglob("*.[ch]*"):  # as if from an archive, all with one old time
                if not path.is_relative_to(workspace.out):
                    os.utime(path, (10**9, 10**9))
            result, expected = incremental.build(), clean.build()
            assert result.failed == expected.failed, turn
            assert result.diagnostics == expected.diagnostics, turn
            made = visible_files(workspace.top / "clean/out")
            # What a failing shader published before stays, so only then may there be more.
            assert (
                workspace.outputs() == made if result.ok else workspace.outputs().items() >= made.items()
            ), turn
            compared += result.ok
            (workspace.top / "clean").rename(workspace.top / f"clean-{turn}")
    assert compared >= 20


def is_for_make(kind):
    """Returns whether an accident tests a depfile: it is about inputs, and shows in their times."""
    accident = ACCIDENTS[kind]
    is_about_inputs = not kind.startswith(
        ("cache", "ledger", "users-file", "second", "rival", "output", "report")
    )
    return "make" in accident.doors and accident.shows_in_times and is_about_inputs


def trial_in_parts(top, seed, door, kinds):
    """Runs the part of a trial whose number it is sent, and ends the trial when it is sent None."""
    part = yield
    with Trial(top, f"{seed}-{door}") as trial:
        deck = trial.shuffled(door, kinds)
        with trial.through(door) as meet:
            while part is not None:
                meet(deck[len(deck) * part // PARTS : len(deck) * (part + 1) // PARTS])
                part = yield
        trial.require_serving()


@pytest.fixture(scope="module", params=range(SEEDS))
def run_part(request, tmp_path_factory):
    """Yields a function that runs one part of every door's trial. The parts share their first builds."""
    seed, top = request.param, tmp_path_factory.mktemp("accidents")
    kinds = {door: list(ACCIDENTS) for door in ("check", "make", "watch", *SERVED_DOORS)}
    if not seed:
        usual = [kind for kind, accident in ACCIDENTS.items() if not accident.mid_build]
        usual += [kind + MID_BUILD for kind in FIRST_MID_BUILD]
        for_make = [kind for kind in usual if is_for_make(kind)]
        served = [*FIRST_SERVED, *(kind for kind in usual if ACCIDENTS[kind].doors == SERVED_DOORS)]
        for_check = [kind for kind in usual if kind not in [*for_make, *served]]
        kinds = {"check": for_check, "make": for_make, "watch": usual, "served": served}
    # The doors mostly wait for processes, so they go at once. Each step of `check` ends in a plain `build`.
    threads = {trial_in_parts(top / door, seed, door, kinds[door]): ThreadPoolExecutor(1) for door in kinds}
    for trial in threads:
        next(trial)

    def run(part):
        runs = [thread.submit(trial.send, part) for trial, thread in threads.items()]
        errors = [future.exception() for future in runs]
        # A trial has stopped once it was told to, or has failed in an earlier part.
        if failures := [error for error in errors if error and not isinstance(error, StopIteration)]:
            raise ExceptionGroup("a door did not give what a clean build does", failures)

    try:
        yield run
        run(None)
    finally:
        for thread in threads.values():
            thread.shutdown()


@pytest.mark.parametrize("part", range(PARTS))
def test_after_each_accident_the_output_equals_a_clean_builds(run_part, part):
    run_part(part)
