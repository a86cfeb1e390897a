"""The project among a team's own definitions."""

import ast
import runpy
import shutil
import sys
import zipfile
from pathlib import Path

import dagster as dg
import pytest

from shader_assets import defs as package
from shader_assets.defs import ShaderTranslator, build_definitions
from shader_assets.defs.assets.loaded import LoadedProject
from shader_assets.errors import ConfigError
from tests.support.deployment import ARRAYS, FILES, TARGET, Deployment, edit, key, made
from tests.support.projects import visible_files

REPOSITORY = Path(__file__).parents[2]


def test_the_options_place_the_files_and_stop_the_automation(scene, instance):
    out, cache = scene.top / "o", scene.top / "c"
    deployment = Deployment(scene, instance, out=out, cache=cache, jobs=1, automation=False)
    statuses = {each.default_status.name for each in (*deployment.defs.sensors, *deployment.defs.schedules)}
    assert (statuses, len(deployment.settle())) == ({"STOPPED"}, 1)
    assert cache.exists() and not scene.out.exists() and not scene.cache.exists()
    assert visible_files(out) == scene.clean_outputs()
    with pytest.raises(ConfigError, match="jobs must be at least 1"):
        build_definitions(scene.root, jobs=0)


class ByStage(ShaderTranslator):
    def get_asset_key(self, asset):
        return asset.key.with_prefix(asset.stage.replace("-", "_"))

    def get_group_name(self, asset):
        return asset.set or "common"

    def get_owners(self, asset):
        return ["team:graphics"]

    def get_tags(self, asset):
        return {"has_source": str(asset.source is not None)}


def test_a_translator_gives_keys_groups_owners_and_tags_that_the_sensor_follows(scene, instance):
    deployment = Deployment(scene, instance, translator=ByStage())
    node = deployment.graph.get(key("source/source/lib/tint.glsl"))
    assert (node.group_name, node.owners) == ("common", ["team:graphics"])
    assert node.tags.items() >= {"has_source": "True", "stage": "source"}.items()
    deployment.settle()
    edit(scene, "scene/lit.frag", "2.0", "4.0")
    assert made(*deployment.settle()) > {"edited/scene/scene/lit.frag.spv", f"cpp/{ARRAYS}", "report/report"}
    assert deployment.unsynced() == set()


def test_a_translator_may_not_give_two_assets_one_key(scene):
    class Careless(ShaderTranslator):
        def get_asset_key(self, asset):
            return dg.AssetKey(asset.stage)

    with pytest.raises(ConfigError, match="one key, source"):
        build_definitions(scene.root, translator=Careless())


def test_the_component_takes_the_same_from_a_defs_yaml(scene, instance, monkeypatch):
    (folder := scene.top / "studio" / "defs" / "shaders").mkdir(parents=True)
    for each in (folder.parent, folder.parent.parent):
        (each / "__init__.py").write_text("")
    (scene.top / "pyproject.toml").write_text(
        '[tool.dg]\ndirectory_type = "project"\n[tool.dg.project]\nroot_module = "studio"\n'
    )
    (folder / "defs.yaml").write_text(
        "type: shader_assets.defs.ShaderProjectComponent\n"
        "attributes: {project: ../../../project, prefix: game, out: made, jobs: 1, automation: false,"
        " profile: ship}\n"
        "post_processing: {assets: [{target: '*', attributes: {owners: ['team:graphics']}}]}\n"
    )
    scene.configure(FILES["shaders.toml"] + "[profiles.ship]\nstrip = true\n")
    monkeypatch.syspath_prepend(scene.top)
    try:
        defs = dg.load_from_defs_folder(path_within_project=folder)
    finally:
        for name in [name for name in sys.modules if name.split(".")[0] == "studio"]:
            del sys.modules[name]
    assert defs.resolve_asset_graph().get(key(f"game/{ARRAYS}")).owners == ["team:graphics"]
    assert defs.resolve_sensor_def("game_on_source_change").default_status.name == "STOPPED"
    defs.resolve_job_def("game_build_shaders").execute_in_process(partition_key=TARGET, instance=instance)
    scene.configure("strip = true\n" + FILES["shaders.toml"])
    assert visible_files(folder / "made") == scene.clean_outputs()


def test_the_examples_own_asset_gets_the_sets_files(tmp_path, instance):
    shutil.copytree(
        REPOSITORY / "shaders", tmp_path / "shaders", ignore=shutil.ignore_patterns("build", ".*")
    )
    example = shutil.copytree(REPOSITORY / "docs/examples/own-asset", tmp_path / "docs/examples/own-asset")
    defs, arrays = runpy.run_path(str(example / "definitions.py"))["defs"], key("forward/forward_spirv.cpp")
    assert defs.resolve_asset_graph().get(arrays).owners == ["team:lighting"]
    defs.resolve_implicit_global_asset_job_def().execute_in_process(
        partition_key=TARGET, instance=instance, asset_selection=[arrays, key("forward_archive")]
    )
    with zipfile.ZipFile(example / f"forward-{TARGET}.zip") as archive:
        assert archive.namelist() == ["forward_spirv.h", "forward_spirv.cpp"]


def test_another_pipelines_runs_do_not_make_the_sensor_plan_again(built, monkeypatch):
    @dg.asset
    def other():
        raise ValueError

    built.settle()
    dg.materialize([other], instance=built.instance, raise_on_error=False)
    built.instance.report_runless_asset_event(dg.AssetMaterialization("other"))
    monkeypatch.delattr(LoadedProject, "plan")
    assert (built.tick(), built.skip_message) == ([], "Everything is up to date.")


def test_only_two_modules_import_what_dagster_keeps_private():
    def is_private(node):
        names = (
            [node.module or ""] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
        )
        return any(name.startswith(("dagster._", "dagster_shared")) for name in names)

    found = {
        path.name
        for path in Path(package.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom) and is_private(node)
    }
    assert found == {"private_api.py", "storage.py"}
