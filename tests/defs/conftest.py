import functools
import math
import shutil

import dagster as dg
import pytest
from alembic.script import ScriptDirectory
from dagster._core.storage.defs_state.base import DefsStateStorage

from shader_assets.cli.dev import dagster_home
from shader_assets.defs.sensor import dry_run
from tests.support.deployment import FILES, Deployment


@pytest.fixture(autouse=True)
def _every_shader_is_quick(monkeypatch):
    """The sensor tries out an edit only in shaders that compile quickly, as none does on a busy machine."""
    monkeypatch.setattr(dry_run, "_TRIAL_SECONDS", math.inf)
    monkeypatch.setattr(dry_run, "_JOB_SECONDS", math.inf)


@pytest.fixture(autouse=True, scope="module")
def _read_migrations_once():
    """Dagster reads all of its migration scripts for each database that it opens, and each run has one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ScriptDirectory, "from_config", functools.cache(ScriptDirectory.from_config))
        yield


@pytest.fixture(scope="session")
def empty_home(tmp_path_factory):
    """A Dagster home with no history. Copying its databases is quicker than making them."""
    home = tmp_path_factory.mktemp("dagster-home")
    dagster_home.prepare(home)
    with dg.DagsterInstance.from_config(str(home)) as instance:
        instance.get_runs()
        instance.all_instigator_state()
    return home


@pytest.fixture
def instance(tmp_path, empty_home):
    """As `shader-assets dev` sets it up."""
    dagster_home.prepare(home := shutil.copytree(empty_home, tmp_path / "home"))
    with dg.DagsterInstance.from_config(str(home)) as instance:
        yield instance
        # The garbage collector would close it in a later test, and so make this dead one current again.
        assert DefsStateStorage.get() is instance.defs_state_storage, "the test left another instance open"


@pytest.fixture
def scene(workspace):
    return workspace.write(FILES)


@pytest.fixture
def built(scene, instance):
    deployment = Deployment(scene, instance)
    assert deployment.run().success
    return deployment
