"""Which profile Dagster builds."""

import sys

import dagster as dg
import filelock

from shader_assets.defs import build_definitions
from shader_assets.project import profiles
from tests.support.deployment import Deployment, edit, key
from tests.support.projects import compute, visible_files

SETTINGS = """cache = "../cache"
dagster.profile = "release"
profiles.debug.defines.SIZE = 2
profiles.release = { defines.SIZE = 3, emit = ["rust"] }
"""
RUST, CPP = key("shaders/shaders.rs"), key("shaders/shaders_spirv.cpp")


def test_runs_build_the_profile_of_the_settings_and_the_sensor_follows_a_change_of_it(workspace, instance):
    workspace.write({"a.comp": compute("SIZE")}).configure(SETTINGS.replace(', emit = ["rust"]', ""))
    deployment = Deployment(workspace, instance, jobs=1)
    assert deployment.run().success
    assert visible_files(workspace.root / "build-release") and not workspace.out.exists()
    assert workspace.build_well(profile="release").written == []
    edit(workspace, "shaders.toml", 'profile = "release"', 'profile = "debug"')
    deployment.reload()
    assert deployment.tick() and deployment.run().success
    assert workspace.build_well(profile="debug").written == []


def test_a_second_dev_does_not_pass_off_the_first_ones_profile_as_another(workspace):
    state = workspace.configure(SETTINGS).root / ".shader-assets/dagster/.dev"
    workspace.write({state / "url": "http://127.0.0.1:1", state / "profile": "release"})
    with filelock.FileLock(state / "dev.lock"):
        same, other = (
            workspace.cli("dev", "--profile", name, env={"DAGSTER_HOME": ""}) for name in ("Release", "debug")
        )
    assert (same.returncode, other.returncode) == (0, 2)
    assert "that UI was started with the profile release" in other.stderr


def test_the_definitions_and_dev_may_name_another_profile(workspace):
    def formats(defs):
        return {RUST, CPP} & defs.resolve_asset_graph().get_all_asset_keys()

    workspace.write({"a.comp": compute("SIZE")}).configure(SETTINGS)
    assert formats(build_definitions(workspace.root)) == {RUST}
    assert formats(build_definitions(workspace.root, profile="")) == {CPP}
    both = (build_definitions(workspace.root, profile=name, prefix=name) for name in ("debug", "release"))
    dg.Definitions.validate_loadable(dg.Definitions.merge(*both))
    load = "import os, sys; sys.path.insert(0, os.getcwd()); from shader_assets.defs.workspace import defs"
    workspace.command = [
        sys.executable,
        "-c",
        f"{load}; print(defs.resolve_asset_graph().get_all_asset_keys())",
    ]
    keys = workspace.cli(env={profiles.OF_DEV: "debug"}).stdout
    assert "shaders_spirv.cpp" in keys and "shaders.rs" not in keys


def test_each_profile_is_compared_with_its_own_accepted_layouts(workspace, instance):
    def is_compatible(profile):
        checks = Deployment(workspace, instance, jobs=1, profile=profile).run().get_asset_check_evaluations()
        return all(check.passed for check in checks)

    block = "layout(binding = SIZE) buffer B { float x; };"
    source = f"#version 450\n{block}\nvoid main() {{ x = 1; }}\n"
    workspace.write({"a.comp": source}).configure(SETTINGS.replace(', emit = ["rust"]', ""))
    assert is_compatible("debug") and is_compatible("release")
    edit(workspace, "shaders.toml", "SIZE = 2", "SIZE = 3")
    assert not is_compatible("debug")
