"""What an asset's page has to show."""

import logging

from tests.support.deployment import ARRAYS, SETTINGS, Deployment, edit, rows, verdicts

MANIFEST = "scene/scene/lit.frag.json"
LIGHTS = """struct Light { vec3 position; float radius; };
#if FOG
layout(binding = 1) uniform Fog { float density; } fog;
#endif
layout(set = 0, binding = 0) uniform Scene { Light lights[4]; vec4 sun;"""
VARIANTS = '[[sets.scene.rules]]\nmatch = "**/lit.frag"\nvariants = { FOG = [0, 1], N = [1, 2, 3] }\n'


def test_rows_and_changes_that_variants_share_stand_once_with_whole_paths_and_strides(scene, instance):
    edit(scene, "scene/lit.frag", "layout(set = 0, binding = 0) uniform Scene { vec4 sun;", LIGHTS)
    deployment = Deployment(scene.configure(SETTINGS + VARIANTS), instance)
    deployment.run()
    columns = deployment.metadata(MANIFEST)["dagster/column_schema"].columns
    assert [(each.name, each.type, each.description) for each in columns] == [
        ("scene", "uniform_buffer", "set 0, binding 0, size 84"),
        ("scene.lights", "struct[4]", "offset 0, size 64, stride 16"),
        ("scene.lights[0].position", "float32x3", "offset 0, size 12"),
        ("scene.lights[0].radius", "float32", "offset 12, size 4"),
        ("scene.sun", "float32x4", "offset 64, size 16"),
        ("scene.gain", "float32", "offset 80, size 4"),
        ("fog", "uniform_buffer", "set 0, binding 1, size 4, only in FOG-1"),
        ("fog.density", "float32", "offset 0, size 4, only in FOG-1"),
    ]
    edit(scene, "scene/lit.frag", "float gain;", "float gain, more;")
    edit(scene, "scene/lit.frag", "float density", "int density")
    deployment.run()
    assert deployment.metadata(MANIFEST)["layout_diff"].splitlines() == [
        "scene/lit.frag (FOG-1): fog.density changed type from float32 to int32",
        "scene/lit.frag: scene.more was added at 84, and is not used",
    ]


def test_a_first_build_says_so_names_its_files_and_logs_no_warning(built):
    assert built.metadata(MANIFEST)["layout_change"] == built.metadata(MANIFEST)["reason"] == "first build"
    arrays = built.metadata(ARRAYS)
    sizes = dict(rows(arrays["files"]))
    assert sizes == {name: len(built.workspace.outputs()[f"vulkan1.3/{name}"]) for name in sizes}
    assert (list(sizes), sum(sizes.values())) == (["scene_spirv.h", "scene_spirv.cpp"], arrays["size_bytes"])
    assert arrays["path"].endswith("scene_spirv.cpp")
    [run] = built.instance.get_runs()
    assert max(event.level for event in built.instance.all_logs(run.run_id)) < logging.WARNING


def test_a_run_for_another_target_keeps_a_shaders_figures(scene, instance):
    rule = '[[sets.scene.rules]]\nmatch = "**/blur.comp"\ntargets = ["vulkan1.1"]\n'
    deployment, name = Deployment(scene.configure(SETTINGS + rule), instance), "scene/scene/blur.comp.spv"
    deployment.run(target="vulkan1.1")
    deployment.run()
    latest = deployment.metadata(name, None)
    assert latest["size_bytes"] == deployment.metadata(name, "vulkan1.1")["size_bytes"]
    assert latest["reason"] == "not built for vulkan1.3; these are the figures of vulkan1.1"


def test_a_failed_checks_description_is_its_first_cause(scene, instance):
    deployment = Deployment(scene.configure(SETTINGS + "budgets = { size = 100 }\n"), instance)
    description = verdicts(deployment.run())["budgets"].description
    assert description.startswith("scene/blur.comp:1: error: ") and "over budget: size is" in description
    assert description.endswith("(also scene/lit.frag, scene/mesh.vert)")
