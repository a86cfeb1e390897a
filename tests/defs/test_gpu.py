"""GPU figures on a real Dagster instance, from RADV's null device."""

import dagster as dg
import pytest

from shader_assets.builder import Builder
from shader_assets.defs.assets.graph import Graph
from tests.support.deployment import (
    ARRAYS,
    FILES,
    SETTINGS,
    Deployment,
    edit,
    errors,
    key,
    made,
    rows,
    verdicts,
)
from tests.support.kernels import LARGE, RAYS, SMALL, SPILLING, another_radv, kernel, without_drivers

KERNEL = "shaders/k.comp.gpu"
ONE_GPU = 'cache = "../cache"\ngpus = ["navi21"]\n'


def cost(result, asset=KERNEL):
    [found] = (
        each
        for each in result.get_asset_check_evaluations()
        if (each.asset_key, each.check_name) == (key(asset), "gpu_cost")
    )
    assert found.severity == dg.AssetCheckSeverity.WARN
    return found.passed, found.description


def set_variables(patch, variables):
    for name, value in variables.items():
        patch.setenv(name, value)


def test_a_fall_warns_through_a_command_line_build_and_reruns_until_the_figures_change(workspace, instance):
    deployment = Deployment(workspace.write({"k.comp": kernel(SMALL)}).configure(ONE_GPU), instance)
    assert cost(deployment.run()) == (True, "The first measurement.")
    small = deployment.metadata(KERNEL)
    assert small["navi21_spills"] == 0 and "NAVI21" in small["driver"].upper()
    assert small["statistics"][0]["statistics"]["VGPRs"] == small["navi21_registers"]
    assert deployment.tick() == []

    workspace.write({"k.comp": kernel(LARGE)}).build_well()
    [result] = deployment.settle()
    large, (passed, description) = deployment.metadata(KERNEL), cost(result)
    assert result.success and not passed
    assert description.startswith(
        f"k.comp on navi21: registers {small['navi21_registers']} to {large['navi21_registers']}, "
        f"occupancy {small['navi21_occupancy']} to {large['navi21_occupancy']}"
    )
    [nightly] = deployment.nightly()
    assert cost(nightly) == (False, description) and verdicts(nightly)["reproducible"].passed
    assert deployment.metadata(KERNEL)["reason"] == "a rebuild without the cache was asked for"

    workspace.write({"k.comp": kernel(SMALL)})
    assert cost(deployment.run([KERNEL])) == (True, "No fall in occupancy, and no new spills.")


def test_a_sets_one_asset_judges_each_module_and_says_what_is_not_measured(workspace, instance):
    workspace.write({"k.comp": kernel(SMALL), "worst.comp": kernel(SPILLING), "rays.comp": RAYS})
    workspace.configure(f"""{ONE_GPU}dagster.assets = "set"
        rules = [{{ match = "rays.comp", gpus = ["polaris10"], budgets.registers = 64 }}]""")
    deployment, asset = Deployment(workspace, instance), "shaders/modules.gpu"
    result, shown = deployment.run(), deployment.metadata(asset)
    table = rows(shown["modules"])
    assert [row[:2] for row in table] == [
        ("worst.comp", "navi21"),
        ("k.comp", "navi21"),
        ("rays.comp", "polaris10"),
    ]
    assert table[0][2:5] == (shown["navi21_registers"], shown["navi21_occupancy"], shown["navi21_spills"])
    assert set(table[2][2:-1]) == {""} and not any(name.startswith("polaris10") for name in shown)
    assert shown["not_measured"] == f"rays.comp on polaris10: {table[2][-1]}"
    assert cost(result, asset)[0] and "Not measured: rays.comp on polaris10" in cost(result, asset)[1]
    budgets = verdicts(result)["budgets"]
    assert (budgets.passed, budgets.severity) == (False, dg.AssetCheckSeverity.WARN)
    assert "Not checked: rays.comp" in budgets.description

    workspace.write({"k.comp": kernel(SPILLING)})
    passed, description = cost(deployment.run([asset]), asset)
    assert deployment.metadata(asset)["navi21_spills"] == shown["navi21_spills"]
    assert not passed and "k.comp on navi21: " in description
    assert f"spills 0 to {shown['navi21_spills']}" in description


def test_a_missing_driver_fails_only_the_gpu_assets_and_each_new_one_measures_again(
    scene, instance, monkeypatch
):
    deployment = Deployment(
        scene.configure(f'gpus = ["navi21"]\nbudgets.registers = 1\n{SETTINGS}'), instance
    )
    measured = {f"scene/{name}.gpu" for name in FILES if name.startswith("scene/")}
    every = {each.to_user_string() for each in deployment.graph.materializable_asset_keys}
    with monkeypatch.context() as patch:
        set_variables(patch, without_drivers(scene.top))
        [result] = deployment.nightly()
        [error] = errors(result)
        assert error.message.count("error:") == 1 and "mesa-vulkan-drivers" in error.message
        assert made(result) == every - measured and deployment.shown_as_failed() == measured
        failed = {name: each.description for name, each in verdicts(result).items() if not each.passed}
        assert failed.keys() == {"budgets", "gpu_cost"}
        assert all("Not checked" in text and "mesa-vulkan-drivers" in text for text in failed.values())
        assert len(deployment.settle()) == 1

    [result] = deployment.settle()
    assert made(result) == {*measured, ARRAYS, "report"} and deployment.shown_as_failed() == set()
    budgets = verdicts(result)["budgets"]
    assert (budgets.passed, budgets.severity) == (False, dg.AssetCheckSeverity.ERROR)
    assert "over budget: registers is" in budgets.description

    versions = {name: deployment.version(name) for name in measured}
    set_variables(monkeypatch, another_radv(scene.top / "radv"))
    [result] = deployment.settle()
    assert made(result) == {*measured, ARRAYS, "report"} and deployment.unsynced() == set()
    assert all(deployment.version(name) != old and cost(result, name)[0] for name, old in versions.items())


@pytest.mark.parametrize("assets", ["shader", "set"])
def test_the_definitions_follow_the_gpus_that_are_named_and_not_the_machine(scene, monkeypatch, assets):
    def shape():
        return Graph(Builder(scene.root).plan()).version_of_shape

    scene.configure(f'gpus = ["navi21"]\nbudgets.spills = 0\ndagster.assets = "{assets}"\n{SETTINGS}')
    here = shape()
    set_variables(monkeypatch, without_drivers(scene.top))
    assert shape() == here
    edit(scene, "shaders.toml", "navi21", "gfx1100")
    assert shape() != here
