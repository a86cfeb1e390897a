import hashlib
import json

from tests.support.projects import compute
from tests.support.tools import CONTRACTS

SET = '[sets.engine]\nsources = ["*.slang", "*.comp"]\nemit = ["faset"]\n'
STEM = "vulkan1.3/engine/overlay.slang"


def overlay(workspace, settings=""):
    source = (CONTRACTS / "faset/overlay.slang").read_text()
    return workspace.write({"overlay.slang": source}).configure(SET + settings)


def test_the_manifests_are_the_engines_and_follow_the_edited_module(workspace):
    result = overlay(workspace).build_well()
    for entry in ("vertexMain", "fragmentMain"):
        expected = (CONTRACTS / f"faset/{entry}.reflection.json").read_bytes()
        assert workspace.outputs()[f"{STEM}.{entry}.reflection.json"] == expected
    (step,) = [outcome.step for outcome in result.outcomes if outcome.step.kind.name == "faset"]
    assert (step.asset, step.needs) == ("engine/overlay.slang.reflection.json", ("engine/overlay.slang.spv",))
    assert result.compiled == ["overlay.slang"] * 2
    assert workspace.build_well().written == []


def test_the_manifest_describes_the_shipped_module_of_each_variant(workspace):
    edits = '[{ pass = "remap-bindings", sets = { 0 = 2 } }, { pass = "rename-entry", to = "draw" }]'
    overlay(
        workspace, f'edits = {edits}\nstrip = true\nentries = ["fragmentMain"]\nvariants = {{ N = [2, 5] }}'
    )
    source = (workspace.root / "overlay.slang").read_text().replace("masks[3]", "masks[N]")
    workspace.write({"overlay.slang": source}).build_well()
    files = workspace.outputs()
    for count in (2, 5):
        manifest = json.loads(files[f"{STEM}.fragmentMain.N-{count}.reflection.json"])
        assert (
            manifest["spirv_sha256"]
            == hashlib.sha256(files[f"{STEM}.fragmentMain.N-{count}.spv"]).hexdigest()
        )
        assert manifest["entry_point"] == "draw"
        assert [
            (d["name"], d["set"], d["binding"], d["count"]) for d in manifest["layout"]["descriptors"]
        ] == [
            ("masks", 1, 0, count),
            ("atlas", 2, 0, 1),
            ("atlas_sampler", 2, 1, 1),
        ]


def test_an_edit_that_the_manifest_cannot_follow_is_refused(workspace):
    edit = '{ pass = "decorate", target = "input.fade", set = { Location = 5 } }'
    (error,) = overlay(workspace, f'entries = ["fragmentMain"]\nedits = [{edit}]').errors()
    assert error.startswith("overlay.slang:1: error: the edits move a location or a push constant")


def test_a_glsl_shader_is_refused_unless_it_is_skipped(workspace):
    (error,) = workspace.write({"a.comp": compute()}).configure(SET).errors()
    assert error.startswith("a.comp:1: error: Faset's manifest is made from Slang's reflection")
    assert workspace.configure(SET + 'skip = ["faset"]').errors() == []
