"""GPU figures on a real Dagster instance, from RADV's null device."""

import shutil
from pathlib import Path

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
from tests.support.kernels import (
    LARGE,
    RAYS,
    SMALL,
    SPILLING,
    another_radv,
    kernel,
    radv_manifest,
    without_drivers,
)

KERNEL = "shaders/k.comp.gpu"
MEDIAN, EXAMPLE = "scene/median.comp.gpu", Path(__file__).parents[2] / "docs/examples/gpu-figures"
FIRST = True, "The first measurement, so these figures are accepted."
NO_WORSE = True, "No worse than the accepted figures."
ACCEPTED = True, "These figures are now the accepted ones."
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


@pytest.fixture
def example(workspace, instance):
    """The manual's example, with the figures of `median.comp` accepted."""
    deployment = Deployment(workspace.copy(EXAMPLE), instance)
    assert cost(deployment.run([MEDIAN]), MEDIAN) == FIRST
    return deployment


def cost_after(example, path, old, new):
    edit(example.workspace, path, old, new)
    return cost(example.run([MEDIAN]), MEDIAN)


def test_a_profile_is_not_compared_with_the_figures_of_another_build(example, instance):
    edit(example.workspace, "median.comp", "TAPS * TAPS", "(TAPS + MORE) * (TAPS + MORE)")
    settings = example.workspace.root / "shaders.toml"
    settings.write_text(settings.read_text() + "\n[profiles.debug]\ndefines.MORE = 6\n")
    assert cost(Deployment(example.workspace, instance, profile="debug").run([MEDIAN]), MEDIAN) == FIRST


def test_a_move_to_scratch_memory_warns_and_undoing_it_does_not(example):
    passed, description = cost_after(example, "median.comp", "TAPS * TAPS", "(TAPS + 6) * (TAPS + 6)")
    assert example.metadata(MEDIAN)["navi21_scratch_bytes"] > 30_000
    assert not passed and "scratch bytes 0 to " in description and description.endswith("(and 3 more)")
    assert cost_after(example, "median.comp", "(TAPS + 6) * (TAPS + 6)", "TAPS * TAPS") == NO_WORSE


def test_a_heavier_variant_warns_until_it_is_removed_or_accepted(example):
    before = example.metadata(MEDIAN)["navi21_occupancy"]
    passed, description = cost_after(example, "shaders.toml", "[3, 5]", "[3, 5, 7]")
    assert not passed and description == (
        "median.comp.TAPS-7 on navi21: new, and worse than the shader's other modules: "
        f"occupancy {before} to {example.metadata(MEDIAN)['navi21_occupancy']} (and 1 more)"
    )
    assert cost_after(example, "shaders.toml", "[3, 5, 7]", "[2, 3, 5]") == NO_WORSE
    assert cost_after(example, "shaders.toml", "[2, 3, 5]", "[3, 7]") == (False, description)
    assert cost(example.run(job="accept_gpu_figures"), MEDIAN) == ACCEPTED
    assert cost(example.run([MEDIAN]), MEDIAN) == NO_WORSE


def test_a_warning_outlasts_a_small_edit_and_ends_when_it_is_accepted(example):
    assert not cost_after(example, "median.comp", "TAPS * TAPS", "TAPS * TAPS + 14")[0]
    warned = example.metadata(MEDIAN)
    assert not cost_after(example, "median.comp", "vec4(median)", "vec4(median * median + 1.0)")[0]
    assert example.metadata(MEDIAN)["navi21_code_bytes"] != warned["navi21_code_bytes"]
    assert example.run(job="accept_layouts").success and not cost(example.run([MEDIAN]), MEDIAN)[0]
    assert cost(example.run(job="accept_gpu_figures"), MEDIAN) == ACCEPTED
    assert cost_after(example, "median.comp", "median + 1.0", "median + 3.0") == NO_WORSE


def test_a_warning_outlasts_the_loss_of_any_one_record_of_it(workspace, instance):
    deployment = Deployment(workspace.write({"k.comp": kernel(SMALL)}).configure(ONE_GPU), instance)
    deployment.run([KERNEL])
    workspace.write({"k.comp": kernel(LARGE)})
    warning = cost(deployment.run([KERNEL]))
    assert not warning[0]

    for run in instance.get_runs():
        instance.delete_run(run.run_id)
    shutil.rmtree(workspace.top / "cache")
    shutil.rmtree(workspace.out)
    assert cost(deployment.run([KERNEL])) == warning
    for wiped in ("report", KERNEL):
        instance.wipe_assets([key(wiped)])
        assert cost(deployment.run([KERNEL])) == warning

    workspace.configure('cache = "../cache"')
    deployment.reload()
    assert deployment.run().success and not deployment.defs.get_repository_def().has_job("accept_gpu_figures")
    assert deployment.run(job="wipe_removed_assets", target=None).success
    workspace.configure(f'{ONE_GPU}dagster.assets = "set"')
    deployment.reload()
    assert cost(deployment.run(), "shaders/modules.gpu") == warning


def test_a_start_without_gpus_removes_no_history_and_its_edits_are_judged_later(
    workspace, instance, monkeypatch
):
    deployment = Deployment(workspace.write({"k.comp": kernel(SMALL)}).configure(ONE_GPU), instance)
    assert cost(deployment.run()) == FIRST
    with monkeypatch.context() as patch:
        patch.setenv("SHADER_ASSETS_NO_GPUS", "1")
        workspace.write({"k.comp": kernel(LARGE)})
        deployment = Deployment(workspace, instance)
        deployment.settle()
        assert deployment.run(job="wipe_removed_assets", target=None).success
        assert instance.has_asset_key(key(KERNEL))
    deployment = Deployment(workspace, instance)
    deployment.settle()
    assert deployment.metadata(KERNEL)["navi21_registers"] > LARGE
    assert not cost(deployment.run([KERNEL]))[0]


@pytest.mark.parametrize("assets", ["shader", "set"])
def test_a_warning_follows_a_renamed_shader_and_set(workspace, instance, assets):
    workspace.write({"old.comp": kernel(SMALL)}).configure(f'{ONE_GPU}dagster.assets = "{assets}"')
    deployment, asset = (
        Deployment(workspace, instance),
        KERNEL if assets == "shader" else "shaders/modules.gpu",
    )
    deployment.run()
    workspace.write({"old.comp": kernel(LARGE)})
    warning = verdicts(deployment.run())["gpu_cost"].description
    (workspace.root / "old.comp").rename(workspace.root / "k.comp")
    deployment.reload()
    assert cost(deployment.run(), asset) == (False, warning.replace("old.comp", "k.comp"))
    edit(workspace, "shaders.toml", "gpus =", 'sets.post.sources = ["*.comp"]\ngpus =')
    deployment.reload()
    asset = asset.replace("shaders/", "post/")
    assert cost(deployment.run(), asset) == (False, warning.replace("old.comp", "k.comp"))
    workspace.write({"k.comp": kernel(SMALL)})
    assert cost(deployment.run([asset]), asset) == NO_WORSE


def test_each_target_has_its_own_accepted_figures(workspace, instance):
    targets = ("vulkan1.2", "vulkan1.3")
    workspace.write({"k.comp": kernel(SMALL)}).configure(f"{ONE_GPU}targets = {list(targets)}")
    deployment = Deployment(workspace, instance)
    assert [cost(deployment.run([KERNEL], target)) for target in targets] == [FIRST, FIRST]
    workspace.write({"k.comp": kernel(LARGE)})
    assert deployment.run(job="accept_gpu_figures", target=targets[0]).success
    assert [cost(deployment.run([KERNEL], target))[0] for target in targets] == [True, False]
    assert deployment.run(job="accept_gpu_figures", target=None).success
    assert cost(deployment.run([KERNEL], targets[1])) == NO_WORSE


def test_a_warning_outlasts_a_new_driver_and_other_chips_until_it_is_mended(workspace, instance, monkeypatch):
    deployment = Deployment(workspace.write({"k.comp": kernel(SMALL)}).configure(ONE_GPU), instance)
    deployment.run([KERNEL])
    workspace.write({"k.comp": kernel(LARGE)})
    _, warning = cost(deployment.run([KERNEL]))
    set_variables(monkeypatch, another_radv(workspace.top / "radv"))
    advice = "(undo the change exactly, or run accept_gpu_figures)"
    workspace.write({"k.comp": kernel(SMALL - 1)})  # The good figures may be the new driver's doing.
    passed, description = cost(deployment.run([KERNEL]))
    assert description.startswith(f"{warning}; as measured by the earlier driver, ")
    assert not passed and description.endswith(advice)

    workspace.write({"k.comp": kernel(LARGE)}).configure(ONE_GPU.replace("navi21", "gfx1030"))
    passed, description = cost(deployment.run([KERNEL]))
    warning = warning.replace("navi21", "gfx1030")
    assert not passed and description.startswith(f"{warning}; the driver changed too, from ")

    workspace.configure(ONE_GPU.replace("navi21", "polaris10"))
    assert cost(deployment.run([KERNEL])) == (False, f"{description}; as last measured {advice}")
    workspace.write({"k.comp": kernel(SMALL - 1)}).configure(ONE_GPU)
    changed = "The driver of navi21 has changed, so its figures are accepted."
    assert cost(deployment.run([KERNEL])) == (True, changed)


def test_a_chip_with_only_some_figures_is_judged_by_those_and_the_check_says_so(workspace, instance):
    workspace.write({"k.comp": kernel(SMALL)}).configure(ONE_GPU.replace("navi21", "tigerlake"))
    deployment = Deployment(workspace, instance)
    assert cost(deployment.run([KERNEL])) == (True, f"{FIRST[1]} tigerlake gives no occupancy to judge.")
    workspace.write({"k.comp": kernel(SPILLING)})
    passed, description = cost(deployment.run([KERNEL]))
    assert not passed and description.startswith("k.comp on tigerlake: spills 0 to ")


def test_a_fall_warns_through_a_command_line_build_and_reruns_until_it_is_undone(workspace, instance):
    deployment = Deployment(workspace.write({"k.comp": kernel(SMALL)}).configure(ONE_GPU), instance)
    assert cost(deployment.run()) == FIRST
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
    assert cost(deployment.run([KERNEL])) == NO_WORSE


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


def test_a_missing_driver_among_several_fails_one_check_until_it_comes(workspace, instance, monkeypatch):
    (drivers := workspace.top / "no-drivers" / "vulkan" / "icd.d").mkdir(parents=True)
    shutil.copy(radv_manifest(), drivers)
    set_variables(monkeypatch, without_drivers(workspace.top))
    workspace.write({"k.comp": kernel(SMALL)}).configure(ONE_GPU.replace("]", ', "tigerlake"]'))
    deployment = Deployment(workspace, instance)
    [result] = deployment.settle()
    [failed] = (verdict for verdict in verdicts(result).values() if not verdict.passed)
    assert failed.check_name == "gpu_drivers" and "names an Intel chip" in failed.description
    assert deployment.metadata(KERNEL)["navi21_spills"] == 0 and deployment.tick() == []

    shutil.copy(next(radv_manifest().parent.glob("intel_icd*")), drivers)
    assert verdicts(*deployment.settle())["gpu_drivers"].passed
    assert deployment.metadata(KERNEL)["tigerlake_spills"] == 0
