"""A selection holds what it builds to its budgets, and says which checks it left out."""

import json

import pytest

from tests.support.projects import compute, fragment

FILES = {
    "a.vert": "#version 450\nvoid main() { gl_Position = vec4(1.0); }",
    "a.frag": fragment(),
    "big.comp": compute(),
    "small.comp": compute(),
}
SETTINGS = """
targets = ["vulkan1.1", "vulkan1.3"]
[sets.scene]
budgets.size = 9999
pipelines.lit = ["a.vert", "a.frag"]
rules = [{ match = "big.comp", budgets = { size = 8 } }]
"""
NOTE = "note: the pipelines of scene were not checked, since some of their shaders are not selected"


@pytest.mark.parametrize("command", ["build", "report"])
def test_each_selected_shader_is_held_to_its_own_budget(workspace, command):
    workspace.write(FILES).configure(SETTINGS)
    for _ in range(2):
        done = workspace.cli(command, "--select", "small.comp")
        assert (done.returncode, done.stderr) == (0, "")
        done = workspace.cli(command, "--select", "big.comp")
        assert done.returncode == 1
        assert done.stderr.startswith("big.comp:1: error: over budget: size is")


def test_a_selection_that_passed_does_not_vouch_for_the_rest(workspace):
    workspace.write(FILES).configure(SETTINGS).build_well(select=["small.comp"])
    assert workspace.build().failed == ["scene/budgets"]


def test_pipelines_that_were_left_out_are_named_in_one_line(workspace):
    workspace.write(FILES).configure(SETTINGS)
    for command in ("build", "build", "report"):
        done = workspace.cli(command, "--select", "a.frag", "--json")
        assert (done.returncode, done.stderr.splitlines()) == (0, [f"shader-assets: {NOTE}"])
    (unchecked,) = json.loads(done.stdout)["unchecked"]
    assert (unchecked["check"], unchecked["targets"]) == ("pipelines", ["vulkan1.1", "vulkan1.3"])
    assert workspace.cli("build", "--select", "a.*", "--target", "vulkan1.1").stderr == ""
