import hashlib
import re
from pathlib import Path

import dagster as dg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shader_assets.builder import Builder
from shader_assets.defs import build_definitions
from shader_assets.defs.assets.names import escape
from shader_assets.errors import ConfigError
from tests.support.deployment import (
    ARRAYS,
    FILES,
    PIPELINES,
    SETTINGS,
    STRUCTS,
    TARGET,
    Deployment,
    edit,
    key,
    made,
    stages,
)
from tests.support.projects import Workspace, compute

SAMPLE = Path(__file__).parents[2] / "shaders"


def parents(graph, name):
    return {each.to_user_string() for each in graph.get(key(name)).parent_keys}


def test_the_graph_is_the_plans():
    graph, expected = build_definitions(SAMPLE).resolve_asset_graph(), {}
    steps = Builder(SAMPLE).plan().steps
    # A step that is no asset passes its needs on to those that need it.
    hidden = {}
    for step in steps:
        needs = (hidden.get(id, [asset]) for asset, id in zip(step.needs, step.need_ids, strict=True))
        if step.kind.is_asset:
            expected.setdefault(step.asset, (step.kind.name, set()))[1].update(*needs)
        else:
            hidden[step.id] = set().union(*needs)
    found = {
        name: (graph.get(key(name)).tags["stage"], {p for p in parents(graph, name) if p[:7] != "source/"})
        for name in {each.to_user_string() for each in graph.materializable_asset_keys} - {"report"}
    }
    assert found == expected
    assert graph.get(key("report")).partitions_def.get_partition_keys() == ("vulkan1.1", "vulkan1.3")


def test_loading_builds_nothing(scene):
    dg.Definitions.validate_loadable(build_definitions(scene.root))
    assert not scene.out.exists()
    assert not scene.cache.exists()


def test_sources_and_includes_are_upstream_with_groups_kinds_and_links(scene):
    scene.write({"scene/fx/glow.comp": compute()})
    graph = build_definitions(scene.root).resolve_asset_graph()
    assert parents(graph, "scene/scene/lit.frag.compiled") == {
        "source/scene/lit.frag",
        "source/lib/tint.glsl",
    }
    source, module = (
        graph.get(key("source/scene/fx/glow.comp")),
        graph.get(key("scene/scene/fx/glow.comp.spv")),
    )
    assert (source.tags["stage"], source.kinds, source.group_name) == ("source", {"glsl"}, "scene/fx")
    assert (module.kinds, module.group_name) == ({"spirv"}, "scene/fx")
    assert graph.get(key("source/lib/tint.glsl")).group_name == "includes/lib"
    [link] = module.metadata["dagster/code_references"].code_references
    assert Path(link.file_path) == scene.root / "scene/fx/glow.comp"
    assert all(graph.get(each).description for each in graph.get_all_asset_keys())


def test_the_files_are_the_command_lines_and_versions_follow_their_bytes(built):
    workspace = built.workspace
    assert workspace.outputs() == workspace.clean_outputs()
    module = workspace.module("scene/lit.frag", shader_set="scene")
    assert built.version("scene/scene/lit.frag.spv") == hashlib.sha256(module).hexdigest()
    source = FILES["scene/lit.frag"].encode()
    assert built.version("source/scene/lit.frag", None) == hashlib.sha256(source).hexdigest()
    assert workspace.build_well().written == []


@pytest.mark.parametrize("kind", ["ephemeral", "sqlite"])
def test_sync_status_is_right_without_a_sensor(scene, tmp_path, kind):
    (home := tmp_path / "stock").mkdir()
    stock = (
        dg.DagsterInstance.ephemeral() if kind == "ephemeral" else dg.DagsterInstance.local_temp(str(home))
    )
    with stock as instance:
        deployment = Deployment(scene, instance)

        def materialize(selection=None):
            selection = selection and list(map(key, selection))
            return dg.materialize(
                deployment.defs.assets, selection=selection, partition_key=TARGET, instance=instance
            )

        materialize()
        assert deployment.unsynced() == set()
        edit(scene, "scene/lit.frag", "2.0", "4.0")
        assert made(materialize(stages("lit.frag"))) == stages("lit.frag")
        assert deployment.unsynced() == {ARRAYS}
        edit(scene, "scene/lit.frag", "float gain;", "float gain; float fog;")
        materialize(stages("lit.frag"))
        assert deployment.unsynced() == {ARRAYS, STRUCTS, PIPELINES}


def test_changed_settings_show_as_unsynced_after_a_reload(built):
    built.workspace.configure(SETTINGS + '[[sets.scene.rules]]\nmatch = "**/blur.comp"\nstrip = true\n')
    built.reload()
    assert built.unsynced() == {"scene/scene/blur.comp.spv"}


def test_two_prefixed_projects_merge_with_a_teams_own(tmp_path, instance):
    one = Workspace(tmp_path / "one").write(FILES)
    two = Workspace(tmp_path / "two").write({"a.comp": compute(), "shaders.toml": 'targets = ["vulkan1.0"]'})
    team = dg.Definitions(
        [dg.AssetSpec("package", deps=[key(f"game/{ARRAYS}")])], executor=dg.in_process_executor
    )
    defs = dg.Definitions.merge(
        build_definitions(one.root, prefix="game"), build_definitions(two.root, prefix="map-editor"), team
    )
    dg.Definitions.validate_loadable(defs)
    assert {each.name for each in (*defs.sensors, *defs.schedules)} == {
        f"{prefix}_{name}"
        for prefix in ("game", "map_editor")
        for name in ("on_source_change", "nightly_rebuild")
    }
    job = defs.resolve_job_def("map_editor_build_shaders")
    assert made(job.execute_in_process(partition_key="vulkan1.0", instance=instance)) == {
        *stages("a.comp", "map-editor/shaders"),
        "map-editor/shaders/shaders_spirv.cpp",
        "map-editor/report",
    }
    assert not one.out.exists()

    def requests(sensor):
        context = dg.build_sensor_context(instance, definitions=defs)
        return defs.resolve_sensor_def(sensor).evaluate_tick(context).run_requests

    assert requests("map_editor_on_source_change") == []
    assert {each.path[0] for each in requests("game_on_source_change")[0].asset_selection} == {"game"}


def test_a_sets_job_builds_only_that_set(scene, instance):
    scene.write({"post/a.comp": compute()}).configure(SETTINGS + '[sets.post]\nsources = ["post/**"]\n')
    result = Deployment(scene, instance).run(job="build_set_post")
    assert made(result) == {*stages("a.comp", "post/post"), "post/post_spirv.cpp"}
    assert not (scene.out / TARGET / "scene").exists()


def test_a_shader_outside_a_target_says_so(scene, instance):
    scene.configure(SETTINGS + '[[sets.scene.rules]]\nmatch = "**/blur.comp"\ntargets = ["vulkan1.1"]\n')
    deployment = Deployment(scene, instance)
    assert deployment.run().success
    assert deployment.metadata("scene/scene/blur.comp.spv") == {"reason": "not built for this target"}
    assert deployment.unsynced() == set()


def test_awkward_names_get_keys_of_their_own(workspace, instance):
    names = ["a.frag.comp", "a_frag.comp", "a-frag.comp", "a b.comp", "a_u0020_b.comp", "größe/ü.comp"]
    workspace.write(dict.fromkeys(names, compute())).configure("emit = []")
    deployment = Deployment(workspace, instance)
    found = made(deployment.run())
    assert len(found) == 3 * len(names) + 1
    assert {
        "shaders/a-frag.comp.spv",
        "shaders/a_u0020_b.comp.spv",
        "shaders/a_u005F_u0020_b.comp.spv",
    } < found
    assert deployment.unsynced() == set()


def test_folders_with_names_beyond_ascii_get_groups_of_their_own(workspace):
    workspace.write({f"{folder}/a.comp": compute() for folder in ("光", "影", "post-fx")})
    graph = build_definitions(workspace.configure("emit = []").root).resolve_asset_graph()
    assert {node.key.path[1]: node.group_name for node in graph.asset_nodes if len(node.key.path) == 3} == {
        "_u5149_": "shaders/_u5149_",
        "_u5F71_": "shaders/_u5F71_",
        "post-fx": "shaders/post_fx",
    }


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(["_", "u", "0020", "005F", " ", "é", "😀", "a"]), min_size=1).map("".join))
def test_escaping_can_be_undone(part):
    escaped = escape(part)
    assert re.fullmatch(r"[A-Za-z0-9_.-]+", escaped)
    assert re.sub(r"_u([0-9A-F]{4,})_", lambda match: chr(int(match[1], 16)), escaped) == part


def test_a_key_that_would_name_two_things_is_refused(workspace):
    workspace.write({"a.comp": compute(), "a.comp.spv": b""})
    workspace.configure('[sets.source]\nsources = ["*.comp", "*.spv"]')
    with pytest.raises(ConfigError, match=r"source/a\.comp\.spv would name both a source and an output"):
        build_definitions(workspace.root)


def test_a_project_with_no_shaders_loads_and_runs(workspace, instance):
    assert Deployment(workspace, instance).run().success


@pytest.mark.full
def test_stages_that_share_slots_stay_in_one_op_of_a_big_set(scene, instance):
    scene.write({f"scene/m{index:02}.comp": compute(index + 1) for index in range(16)})
    scene.configure('targets = ["opengl4.5", "vulkan1.3"]\n' + SETTINGS)
    deployment = Deployment(scene, instance)

    def op(shader):
        return deployment.graph.get(key(f"scene/scene/{shader}.spv")).assets_def.op.name

    assert op("lit.frag") == op("mesh.vert") != op("m15.comp")
    assert deployment.run(target="opengl4.5").success
    assert deployment.unsynced("opengl4.5") == set()
    assert scene.build_well(targets=["opengl4.5"]).written == []


def test_assets_per_set_give_the_same_files_and_stop_at_the_same_places(scene, instance):
    deployment = Deployment(scene.configure(SETTINGS + '[dagster]\nassets = "set"\n'), instance)
    modules = stages("modules", "scene")
    assert made(deployment.run()) == {*modules, ARRAYS, STRUCTS, PIPELINES, "report"}
    assert parents(deployment.graph, "scene/modules.compiled") == {"source/scene"}
    edit(scene, "lib/tint.glsl", "0.25", "0.75")
    assert made(*deployment.settle()) == {*modules, ARRAYS, "report"}
    assert deployment.metadata("scene/modules.spv")["module_count"] == 3
    assert deployment.unsynced() == set()
    assert scene.outputs() == scene.clean_outputs()
