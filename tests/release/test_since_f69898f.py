"""What releases have stored and shown since f69898f still opens, and is built upon.

Each stored game was built in Dagster, changed by `observe.edit_game` and built again. So its history has
warnings that only the stored accepted layouts and GPU figures can give again.
"""

import json
import shutil
import tomllib

import dagster as dg
import jsonschema
import pytest

import shader_assets
from shader_assets.cli.dev import dagster_home
from tests.release import observe
from tests.release.compare import lost
from tests.release.conftest import RELEASES
from tests.support.deployment import Deployment, edit, key
from tests.support.projects import compute

LAYOUT_CHECK, GPU_CHECK = "post/post_spirv.cpp:compatible_layout", "post/post/smooth.comp.gpu:gpu_cost"


@pytest.fixture(params=[name for name in RELEASES if name != "8ecb54a"])
def release(request):
    """The folder of each pinned release from f69898f on."""
    return observe.HERE / request.param


@pytest.fixture
def deployment(stored):
    """Today's definitions of the stored game, on the release's Dagster history."""
    dagster_home.prepare(home := stored.root / ".shader-assets" / "dagster")
    with dg.DagsterInstance.from_config(str(home)) as instance:
        yield Deployment(stored, instance)


@pytest.fixture
def ledger(stored):
    """The path of the stored ledger. Its lines that start with a brace are seals."""
    return stored.out / ".shader-assets" / ".ledger"


def test_the_accepted_layouts_are_still_the_baseline(deployment):
    shutil.rmtree(deployment.workspace.out)
    assert LAYOUT_CHECK in observe.failed_checks(deployment.run(job="build_set_post"))

    # Going back passes only if today's code reads the same layouts from the history as from the shaders.
    edit(deployment.workspace, "post/smooth.comp", "float gain; ", "")
    deployment.workspace.write({"post/retired.comp": compute()})
    deployment.reload()
    assert LAYOUT_CHECK not in observe.failed_checks(deployment.run(job="build_set_post"))


def test_accept_layouts_replaces_the_stored_ones(deployment):
    assert deployment.run(job="accept_layouts").success
    assert list(observe.failed_checks(deployment.run(job="build_set_post"))) == [GPU_CHECK]


def test_a_stored_warning_of_gpu_cost_outlasts_a_rerun(facts, deployment):
    warning = observe.failed_checks(deployment.run(job="build_set_post"))[GPU_CHECK]
    assert warning == facts["history"]["failed_checks"][GPU_CHECK]


def test_the_figures_from_before_a_stored_warning_are_the_accepted_ones(facts, deployment):
    stored_warning = facts["history"]["failed_checks"][GPU_CHECK]
    edit(deployment.workspace, "lists/smooth.json", '"TAPS": 28', '"TAPS": 20')
    warning = observe.failed_checks(deployment.run(job="build_set_post"))[GPU_CHECK]
    assert warning != stored_warning and warning.split(" to ")[0] == stored_warning.split(" to ")[0]

    # The variant `near` had no warning, so its last figures are the accepted ones.
    edit(deployment.workspace, "lists/smooth.json", '"TAPS": 20', '"TAPS": 3')
    edit(deployment.workspace, "lists/smooth.json", '"TAPS": 2,', '"TAPS": 20,')
    warning = observe.failed_checks(deployment.run(job="build_set_post"))[GPU_CHECK]
    assert warning.startswith("post/smooth.comp.near on navi21: registers ") and "more)" not in warning


def test_accept_gpu_figures_replaces_the_stored_ones(deployment):
    stored_worst = deployment.metadata("post/post/smooth.comp.gpu")["navi21_registers"]
    assert deployment.run(job="accept_gpu_figures").success
    assert list(observe.failed_checks(deployment.run(job="build_set_post"))) == [LAYOUT_CHECK]
    edit(deployment.workspace, "lists/smooth.json", '"TAPS": 28', '"TAPS": 44')
    warning = observe.failed_checks(deployment.run(job="build_set_post"))[GPU_CHECK]
    assert warning.startswith(f"post/smooth.comp.far on navi21: registers {stored_worst} to ")


def test_an_asset_that_the_release_saw_removed_can_be_wiped(deployment):
    retired, instance = key("post/post/retired.comp.spv"), deployment.instance
    assert instance.has_asset_key(retired)
    assert (
        deployment.defs.resolve_job_def("wipe_removed_assets").execute_in_process(instance=instance).success
    )
    assert not instance.has_asset_key(retired)
    assert instance.has_asset_key(key("post/post/smooth.comp.spv"))


def test_variant_lists_give_the_same_variants(stored):
    def variants(outputs):
        paths = [path for path in outputs if "/smooth.comp." in path or "/fade.fx." in path]
        manifests = [path.removesuffix(".spv") + ".json" for path in paths if path.endswith(".spv")]
        return {path: json.loads(outputs[path])["variant"] for path in manifests}

    old = variants(stored.outputs())
    assert len(old) == 4
    assert variants(stored.clean_outputs()) == old


@pytest.mark.parametrize("is_true", [True, False])
def test_the_seals_hash_still_says_whether_the_ledger_is_whole(stored, ledger, is_true):
    # It looks like an output, so a build takes it for one if the ledger may have lost its line.
    lookalike = shutil.copy(stored.out / "vulkan1.3/scene_layout.h", stored.out / "vulkan1.3/fx_layout.h")
    if not is_true:
        ledger.write_bytes(ledger.read_bytes().partition(b"\n")[2])
    stored.build_well()
    assert lookalike.exists() == is_true


def test_the_seal_still_names_the_project(stored, ledger):
    other = stored.top / "other"
    other.mkdir()
    (other / "a.comp").write_text(compute())
    sealed = ledger.read_bytes()
    ledger.write_bytes(b"".join(line for line in sealed.splitlines(True) if not line.startswith(b"{")))
    with pytest.raises(shader_assets.ConfigError, match="no shader in common"):
        shader_assets.build(other, out=stored.out)

    # The folder that the seal names has gone, which hands the outputs over.
    ledger.write_bytes(sealed)
    assert shader_assets.build(other, out=stored.out).ok


def test_the_releases_copies_go_with_their_shader(stored):
    assert len(list((stored.root / "shipped").rglob("*.spv"))) == 2
    (stored.root / "post/smooth.comp").unlink()
    stored.build_well()
    assert list((stored.root / "shipped").rglob("*.spv")) == []


def test_the_settings_fit_todays_schema(stored):
    schema = json.loads(stored.cli("schema").stdout)
    validator = jsonschema.validators.validator_for(schema)(schema)
    settings = tomllib.loads((stored.root / "shaders.toml").read_text())
    assert [error.message for error in validator.iter_errors(settings)] == []
    assert not validator.is_valid(settings | {"wrong": 1})


def test_the_json_of_diff_since_and_watch(release, facts, tmp_path):
    assert lost(facts["printed_changes"], observe.printed_changes(observe.new_game(release, tmp_path))) == []


def test_a_teams_own_definitions(release, facts, tmp_path):
    assert observe.dagster_program(release, tmp_path) == facts["dagster_program"]
