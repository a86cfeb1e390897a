"""What a release stored opens whole, and is built upon."""

import json
import shutil
from importlib import resources

import dagster as dg
import jsonschema
import pytest

from shader_assets.cli.dev import dagster_home
from tests.release import observe
from tests.release.compare import lost
from tests.support.deployment import Deployment, edit, verdicts

RENAMED = {
    "input colour was renamed to in.var.COLOR0",
    "output entryPointParam_PSMain was renamed to out.var.SV_Target",
}
"""A deliberate break, which the changelog explains: HLSL that Slang builds now has DXC's names.

This is all that `diff` may say of the layouts of the stored game's one HLSL shader. Where the game does not
set `entry_name`, the entry point is renamed too. Dagster's check warns until the layouts are accepted.
"""
RENAMED_ENTRY = "entry point main was renamed to PSMain"
RENAMED_CHECK = "fx/fx_spirv.cpp:compatible_layout"


def from_glsl(path):
    return observe.is_glsl_module(f"{path}.spv")


def test_settings_give_the_same_modules_manifests_slot_maps_and_pipelines(stored):
    old = {path: data for path, data in stored.outputs().items() if path.startswith("vulkan1.3/")}
    new = stored.clean_outputs()
    assert old.keys() <= new.keys()
    modules = list(filter(observe.is_glsl_module, old))
    assert len(modules) >= 9
    assert [path for path in modules if old[path] != new[path]] == []
    documents = {path: json.loads(old[path]) for path in old if path.endswith(".json") and from_glsl(path)}
    formats = {each.get("format") for each in documents.values()}
    assert formats >= {"shader-assets.manifest", "shader-assets.slots", "shader-assets.pipelines"}
    assert lost(documents, {path: json.loads(new[path]) for path in documents}) == []


def test_manifests_open_without_their_modules_and_fit_the_schema(stored):
    schema = json.loads(resources.files("shader_assets").joinpath("spirv/manifest.schema.json").read_bytes())
    old = shutil.copytree(stored.out, stored.top / "old")
    modules = list(old.rglob("*.spv"))
    assert len(modules) >= 12
    for module in modules:
        jsonschema.validate(json.loads(module.with_suffix(".json").read_bytes()), schema)
        module.unlink()
    edit(stored, "scene/sparks.comp", "uint count;", "uint count; vec4 wind;")
    stored.build_well()
    done = stored.cli("diff", old, "build")
    assert done.returncode == 1
    assert "vulkan1.3/scene/scene/sparks.comp: pool.sparks moved from 16 to 32\n" in done.stdout
    assert {line.partition(":")[0] for line in done.stdout.splitlines() if from_glsl(line)} == {
        "vulkan1.3/scene/scene/sparks.comp",
        "breaking",
    }


def test_only_the_names_of_hlsl_have_changed(stored):
    old = shutil.copytree(stored.out / "vulkan1.3", stored.top / "old")
    stored.build_well()
    lines = stored.cli("diff", old, stored.out / "vulkan1.3").stdout.splitlines()[:-1]
    changes = {line.partition(": ")[2] for line in lines} - {"the code changed"}
    names_its_entry = "entry_name" in (stored.root / "shaders.toml").read_text()
    assert changes == (RENAMED if names_its_entry else {*RENAMED, RENAMED_ENTRY})


def test_the_ledger_still_says_whose_each_file_is(stored):
    # Only the ledger knows that these were asked for by name, and so outlive a plain build.
    by_name = {path: data for path, data in stored.outputs().items() if path.startswith("vulkan1.1/")}
    assert by_name
    result = stored.build_well()
    assert result.removed == []
    assert list(filter(observe.is_glsl_module, result.written)) == []
    assert stored.outputs() == stored.clean_outputs() | by_name


@pytest.mark.parametrize("fresh_clone", [False, True])
def test_the_releases_files_go_with_their_shaders_and_sets(stored, fresh_clone):
    if fresh_clone:
        shutil.rmtree(stored.out / ".shader-assets")
    stored.configure('targets = ["vulkan1.1", "vulkan1.3"]\n[sets.scene]\nsources = "scene/sparks.comp"')
    stored.build_well()
    assert stored.outputs() == stored.clean_outputs()


def test_dagsters_history_opens_whole_and_grows(facts, stored):
    old, home = facts["history"], stored.root / ".shader-assets" / "dagster"
    dagster_home.prepare(home)  # As `dev` does, for a folder that has moved.
    with dg.DagsterInstance.from_config(str(home)) as instance:
        assert observe.history(instance) == old["runs"]
        assert observe.materializations(instance) == old["assets"]

        deployment = Deployment(stored, instance)
        deployment.cursor = old["cursor"]
        # The sensor may find nothing to do, so a whole run follows to record today's versions.
        runs = [*deployment.settle(), deployment.run()]
        assert all(run.success for run in runs)
        assert deployment.unsynced() == set()
        assert observe.failed_checks(*runs).keys() == {*old["failed_checks"], RENAMED_CHECK}
        assert lost(old["runs"], observe.history(instance)) == []

        # A version that moved by itself would show as a change to the shader.
        new = observe.materializations(instance)
        endings = (".compiled", ".spv", ".json")
        kept = [name for name in old["assets"] if name.endswith(endings) and from_glsl(name)]
        assert [name for name in kept if new[name]["version"] != old["assets"][name]["version"]] == []
        assert lost({name: each["metadata"] for name, each in old["assets"].items()}, _metadata(new)) == []

        assert deployment.run(job="accept_layouts").success
        assert RENAMED_CHECK not in observe.failed_checks(deployment.run(job="build_set_fx"))

        edit(stored, "scene/sparks.comp", "uint count;", "uint count; vec4 wind;")
        assert "scene/scene_spirv.cpp:compatible_layout" in observe.failed_checks(*deployment.settle())
        nightly = deployment.run(job="build_set_math", tags={"shader-assets/verify": "true"})
        assert verdicts(nightly)["reproducible"].passed


def _metadata(assets):
    return {name: each["metadata"] for name, each in assets.items()}
