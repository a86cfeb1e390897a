"""A project that f69898f built with `emit = ["dxil"]` takes the upgrade step, and keeps its history.

The archive has the project with its output folder, ledger and Dagster home, and the sensor's cursor.
"""

import tarfile

import dagster as dg
import pytest

import shader_assets
from shader_assets.cli.dev import dagster_home
from tests.release import observe
from tests.release.compare import lost
from tests.support import dxc
from tests.support.deployment import TARGET, Deployment, edit, key

ASSET, OLD_FILE = "shaders/fill.comp.hlsl.dxil", f"{TARGET}/shaders/fill.comp.hlsl.main.dxil"


@pytest.fixture
def stored(workspace):
    """The project as the release left it, with the tests' DXC."""
    with tarfile.open(observe.HERE / "f69898f/with_dxil.tar.xz") as archive:
        archive.extractall(workspace.top, filter="data")
    edit(workspace, "shaders.toml", '"dxc"', f"'{dxc.program()}'")
    return workspace


def upgrade(workspace):
    """Takes the changelog's step."""
    edit(workspace, "shaders.toml", f'["{TARGET}"]', f'["{TARGET}", "d3d12"]')
    edit(workspace, "shaders.toml", 'skip = ["dxil"]', f'targets = ["{TARGET}"]')
    edit(workspace, "shaders.toml", ', "dxil"', "")


def test_the_old_dxil_stays_until_the_upgrade_step_and_then_goes(stored):
    before = stored.outputs()
    with pytest.raises(shader_assets.ConfigError, match='add "d3d12"'):
        stored.build()
    assert stored.outputs() == before

    upgrade(stored)
    assert stored.build_well().removed == [OLD_FILE]
    assert stored.outputs() == stored.clean_outputs()


def test_the_dxil_asset_keeps_its_history_and_goes_on_in_the_new_partition(stored):
    upgrade(stored)
    dagster_home.prepare(home := stored.root / ".shader-assets" / "dagster")
    with dg.DagsterInstance.from_config(str(home)) as instance:
        old_runs, deployment = observe.history(instance), Deployment(stored, instance)
        assert [run["status"] for run in old_runs.values()] == ["SUCCESS"]
        deployment.cursor = (stored.top / "cursor").read_text()
        runs = deployment.settle()
        assert all(run.success for run in runs) and observe.failed_checks(*runs) == {}
        assert deployment.unsynced() == deployment.unsynced("d3d12") == set()
        assert lost(old_runs, observe.history(instance)) == []

        first = instance.fetch_materializations(key(ASSET), limit=1, ascending=True).records[0]
        assert first.asset_materialization.metadata["path"].value.endswith(OLD_FILE)
        assert deployment.metadata(ASSET)["reason"].startswith("not built for ")
        new_file = stored.out / OLD_FILE.replace(TARGET, "d3d12")
        assert deployment.metadata(ASSET, None)["size_bytes"] == new_file.stat().st_size
        assert not (stored.out / OLD_FILE).exists()
