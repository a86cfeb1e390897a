"""The scaling benchmark at toy size. These tests look at what runs and at the sums, and never at a time."""

import json
import re
import sys

import click
import pytest
from click.testing import CliRunner

from benchmarks import measure
from benchmarks.scaling import growth
from benchmarks.scaling.__main__ import main
from benchmarks.scaling.cases import CASES
from shader_assets.cli.app import cli
from shader_assets.project import schema

SCHEMA = json.loads(schema.text())


def _takes_list_or_table(shape):
    if "$ref" in shape:
        return _takes_list_or_table(SCHEMA["definitions"][shape["$ref"].rpartition("/")[2]])
    forms = [*shape.get("anyOf", ()), *shape.get("allOf", ())]
    return shape.get("type") in ("array", "object") or any(map(_takes_list_or_table, forms))


def _cases_of(subject):
    return [case for name, case in CASES.items() if f"{name}/".startswith(f"{subject}/")]


def test_every_command_has_a_case():
    context, commands = click.Context(cli), []
    for name in cli.list_commands(context):
        command = cli.get_command(context, name)
        inner = command.list_commands(context) if isinstance(command, click.Group) else []
        commands += [f"{name}/{word}" for word in inner] or [name]
    assert {"build", "compat/faset"} <= set(commands)
    assert [name for name in commands if not _cases_of(name)] == []


def test_every_setting_that_takes_a_list_or_a_table_has_a_case_that_sets_it():
    places = [SCHEMA, SCHEMA["properties"]["sets"]["additionalProperties"], SCHEMA["definitions"]["rule"]]
    names = {
        name for place in places for name, shape in place["properties"].items() if _takes_list_or_table(shape)
    }
    assert {"defines", "pipelines", "match", "optimize"} <= names and "strip" not in names
    configs = {name: "".join(case.files(2)["shaders.toml"] for case in _cases_of(name)) for name in names}
    assert [name for name, text in configs.items() if not re.search(rf'\b{name}"? = ', text)] == []


@pytest.mark.full
def test_cases_are_chosen_by_name_and_get_a_row_each():
    done = CliRunner().invoke(main, ["sourc*", "sources", "--size", "2"])
    assert done.exit_code == 0, done.output
    (row,) = done.output.splitlines()[2:]
    assert row.startswith("| `sources` | 2 shaders, each listed | ")
    assert "there is no case 'sauces'" in CliRunner().invoke(main, ["sauces"]).output


@pytest.mark.full
@pytest.mark.parametrize("name", CASES)
def test_a_case_runs(name):
    assert growth.run(CASES[name], 2).status == 0


@pytest.mark.parametrize(
    ("costs", "cells"),
    [
        ((1, 2, 11), ["1.0", "10.0", "10"]),
        ((1, 2, 101), ["1.0", "100.0", "**100**"]),
        ((1, 0.9, 4), ["0.0", "3.0", "**over 30**"]),
        ((1, 1, 1.2), ["0.0", "0.2", ""]),
    ],
)
def test_a_ratio_leaves_out_start_up_and_noise(costs, cells):
    assert growth.cells(*costs, noise=0.1, digits=1) == cells


def test_the_memory_of_a_tree_counts_children():
    child = "import time; held = b'x' * 100_000_000; time.sleep(0.3)"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    assert measure.run([sys.executable, "-c", parent], sample=True).tree_peak_bytes > 100_000_000
