import errno
import os

import dagster as dg

from shader_assets.defs.sensor import dry_run, tick
from tests.support.deployment import (
    ARRAYS,
    PIPELINES,
    SETTINGS,
    STRUCTS,
    TARGET,
    Deployment,
    edit,
    made,
    stages,
    verdicts,
)
from tests.support.projects import compute

LIT = stages("lit.frag")


def selections(requests):
    return {each.partition_key: {key.to_user_string() for key in each.asset_selection} for each in requests}


def rerun(deployment):
    """What the sensor materializes. Then all must be in sync, and as a clean build would leave it."""
    results = deployment.settle()
    assert all(result.success for result in results)
    assert deployment.unsynced() == deployment.shown_as_failed() == set()
    assert deployment.workspace.outputs() == deployment.workspace.clean_outputs()
    return made(*results)


def test_the_sensor_is_on_and_builds_a_new_project_once(scene, instance):
    deployment = Deployment(scene, instance)
    assert (
        deployment.defs.resolve_sensor_def("on_source_change").default_status
        == dg.DefaultSensorStatus.RUNNING
    )
    assert len(deployment.settle()) == 1
    assert deployment.unsynced() == set()
    assert deployment.skip_message == "Everything is up to date."


def test_a_body_edit_reruns_the_shader_and_the_arrays_and_no_layout_consumer(built):
    manifest, before = built.version("scene/scene/lit.frag.json"), built.workspace.outputs()
    edit(built.workspace, "scene/lit.frag", "2.0", "4.0")
    [request] = built.tick()
    assert built.unsynced() == {"scene/scene/lit.frag.compiled"}
    assert built.workspace.outputs() == before
    result = built.execute(request)
    assert made(result) == {*LIT, ARRAYS, "report"}
    assert "pipeline_links" not in verdicts(result)
    assert built.version("scene/scene/lit.frag.json") == manifest
    assert rerun(built) == set()


def test_a_run_fails_while_an_old_output_cannot_be_removed(built, monkeypatch):
    def refuse_modules(path, remove=os.remove):
        if str(path).endswith(".spv"):
            raise PermissionError(errno.EACCES, "Permission denied")
        remove(path)

    (built.workspace.root / "scene/blur.comp").unlink()
    with monkeypatch.context() as patch:
        patch.setattr(os, "remove", refuse_modules)
        result = built.run(["report"])
    (failure,) = result.get_step_failure_events()
    assert "blur.comp.spv: Permission denied" in failure.step_failure_data.error.message
    assert built.run(["report"]).success
    assert f"{TARGET}/scene/scene/blur.comp.spv" not in built.workspace.outputs()


def test_a_layout_edit_also_reruns_host_structs_and_pipeline_checks(built):
    edit(built.workspace, "scene/lit.frag", "float gain;", "float gain; float fog;")
    [result] = built.settle()
    assert made(result) == {*LIT, ARRAYS, STRUCTS, PIPELINES, "report"}
    assert verdicts(result)["pipeline_links"].passed
    assert built.unsynced() == set()


def test_a_comment_edit_stops_where_the_bytes_are_equal(built):
    edit(built.workspace, "scene/lit.frag", "void main", "/* sunlight */ void main")
    assert rerun(built) == {"scene/scene/lit.frag.compiled"}


def test_an_include_edit_reaches_only_the_shaders_that_read_it(built):
    edit(built.workspace, "lib/tint.glsl", "0.25", "0.75")
    # Dagster's lineage also has the include that is under an `#if`, which only a run can put in sync.
    assert rerun(built) == {*LIT, "scene/scene/blur.comp.compiled", ARRAYS, "report"}
    assert built.metadata("scene/scene/blur.comp.compiled")["reason"] == "already up to date"


def test_a_new_header_that_shadows_an_include_is_noticed(built):
    built.workspace.write({"scene/tint.glsl": "#define TINT 0.5\n"})
    assert rerun(built) == {*LIT, ARRAYS, "report"}


def test_a_setting_reaches_only_its_shaders_with_or_without_a_reload(built):
    built.workspace.configure(SETTINGS + '[[sets.scene.rules]]\nmatch = "**/lit.frag"\nstrip = true\n')
    assert made(*built.settle()) == {
        "scene/scene/lit.frag.spv",
        "scene/scene/lit.frag.json",
        ARRAYS,
        "report",
    }
    built.reload()
    assert rerun(built) == set()


def test_added_and_removed_shaders_change_the_sets_files(built):
    built.workspace.write({"scene/new.comp": compute()})
    built.reload()
    assert rerun(built) == {*stages("new.comp"), ARRAYS, STRUCTS, "report"}
    (built.workspace.root / "scene/blur.comp").unlink()
    runs = built.settle()
    assert made(*runs) == {ARRAYS, STRUCTS, "report"}
    log = "\n".join(entry.user_message for run in runs for entry in built.instance.all_logs(run.run_id))
    assert f"removed {TARGET}/scene/scene/blur.comp.spv" in log
    assert built.skip_message == "Shaders or settings changed, and this server cannot reload: restart it."
    built.reload()
    assert rerun(built) == {ARRAYS, STRUCTS}


def test_only_the_affected_targets_are_requested(scene, instance):
    rule = '[[sets.scene.rules]]\nmatch = "**/blur.comp"\ntargets = ["vulkan1.1"]\n'
    deployment = Deployment(scene.configure(SETTINGS + rule), instance)
    assert len(deployment.settle()) == 2
    edit(scene, "scene/blur.comp", "3.0", "5.0")
    requests = deployment.tick()
    assert selections(requests) == {
        "vulkan1.1": {*stages("blur.comp"), ARRAYS, "report"},
        TARGET: {"scene/scene/blur.comp.compiled"},
    }
    for request in requests:
        deployment.execute(request)
    assert deployment.unsynced("vulkan1.1") == deployment.unsynced(TARGET) == set()


def test_the_record_catches_up_after_command_line_builds(built):
    edit(built.workspace, "scene/lit.frag", "vec4 sun; float gain;", "float gain; vec4 sun;")
    built.workspace.build_well()
    edit(built.workspace, "scene/blur.comp", "void main", "/* soon */ void main")
    built.workspace.build_well()
    assert rerun(built) == {*LIT, "scene/scene/blur.comp.compiled", ARRAYS, STRUCTS, PIPELINES, "report"}
    assert built.metadata("scene/scene/lit.frag.json")["layout_change"] == "breaking"


def test_assets_that_were_materialized_out_of_order_come_into_sync(built):
    edit(built.workspace, "scene/lit.frag", "2.0", "4.0")
    built.run([ARRAYS])
    built.run(LIT)
    assert rerun(built) == {ARRAYS, "report"}


def test_a_deleted_output_is_made_again(built):
    built.settle()
    (built.workspace.out / TARGET / "scene_layout.h").unlink()
    assert rerun(built) == {STRUCTS}


def test_a_heavy_shader_is_not_tried_in_the_sensor_and_still_spares_layout_consumers(built, monkeypatch):
    monkeypatch.setattr(dry_run, "_TRIAL_SECONDS", 0)
    edit(built.workspace, "scene/lit.frag", "2.0", "4.0")
    assert list(map(made, built.settle())) == [LIT, {ARRAYS, "report"}]
    assert built.unsynced() == set()


def test_a_broken_shader_waits_for_its_inputs_and_holds_up_no_other(built, monkeypatch):
    monkeypatch.setattr(tick, "_RETRY_SECONDS", -1)
    edit(built.workspace, "scene/lit.frag", "TINT", "SHADE")
    assert [result.success for result in built.settle()] == [False]
    assert built.skip_message == "Some assets have failed. They will be built again when their inputs change."
    edit(built.workspace, "scene/blur.comp", "3.0", "5.0")
    [result] = built.settle()
    assert (result.success, made(result)) == (False, stages("blur.comp"))
    built.workspace.write({"lib/tint.glsl": "#define SHADE 0.5\n"})
    assert rerun(built) == {*LIT, "scene/scene/blur.comp.compiled", ARRAYS, STRUCTS, PIPELINES, "report"}


def test_undoing_a_bad_edit_clears_the_failure_each_time(built):
    keys = []
    for _ in range(2):
        for old, new in (("2.0", "oops"), ("oops", "2.0")):
            edit(built.workspace, "scene/lit.frag", old, new)
            [request] = built.tick()
            keys.append(request.run_key)
            built.execute(request)
            assert bool(built.shown_as_failed()) == (new == "oops")
    assert len(set(keys)) == 4
    assert built.unsynced() == set()


def test_a_wrong_cursor_is_ignored(built):
    built.cursor = "typed by hand"
    assert (built.tick(), built.skip_message) == ([], "Everything is up to date.")


def test_host_structs_follow_the_settings_of_their_slot_maps(scene, instance):
    edit(scene, "shaders.toml", '"cpp-layout"]', '"cpp-layout", "rust", "msl"]')
    deployment = Deployment(scene, instance)
    assert deployment.run().success
    before = deployment.version(STRUCTS)
    edit(scene, "shaders.toml", '"msl"]', '"msl"]\ncross.msl.argument_buffers = true')
    deployment.reload()
    assert {STRUCTS, "scene/scene.rs"} <= deployment.unsynced()
    deployment.settle()
    assert deployment.version(STRUCTS) != before
    assert deployment.unsynced() == set()


def test_host_structs_follow_a_body_edit_that_moves_a_slot(scene, instance):
    kinds = ["texture2D image", "texture2D other", "sampler near", "sampler far"]
    samplers = " ".join(f"layout(binding = {n}) uniform {kind};" for n, kind in enumerate(kinds, 1))
    body = "colour = texture(sampler2D(image, near), uv) + texture(sampler2D(other, far), uv);"
    edit(scene, "scene/lit.frag", "void main() {", f"{samplers}\nvoid main() {{ {body}")
    edit(scene, "shaders.toml", '"cpp-layout"]', '"cpp-layout", "glsl"]')
    deployment = Deployment(scene, instance)
    assert deployment.run().success
    manifest, before = deployment.version("scene/scene/lit.frag.json"), deployment.version(STRUCTS)

    # Only a body shows which sampler goes with which image, so the manifest's version stays.
    edit(
        scene,
        "scene/lit.frag",
        "(image, near), uv)",
        "(image, near), uv) + texture(sampler2D(image, far), uv)",
    )
    assert deployment.run(stages("lit.frag")).success
    assert deployment.version("scene/scene/lit.frag.json") == manifest
    assert STRUCTS in deployment.unsynced()
    deployment.settle()
    assert deployment.version(STRUCTS) != before

    edit(scene, "scene/lit.frag", "2.0", "3.0")
    before = deployment.version(STRUCTS)
    deployment.settle()
    assert deployment.version(STRUCTS) == before
    assert deployment.unsynced() == set()
