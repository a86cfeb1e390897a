import hashlib
import json
import shutil
import subprocess
import sys

import pytest

from shader_assets.layout import manifest
from shader_assets.layout.compare_paths import compare_paths
from shader_assets.toolchain import spirv_tools
from tests.layout.shaders import layout_of, spirv_of
from tests.support.projects import fragment

OLD = "layout(binding=0) buffer Scene { mat4 view; float fog; } scene; void main() { scene.fog = 1; }"
MOVED = OLD.replace("float fog", "vec4 sun; float fog")
TWINS = OLD.replace("float fog", "float fog; float sun")


@pytest.fixture
def publish(tmp_path):
    """Writes a stripped module and its manifest, as a build does."""

    def write(name, text):
        spirv = spirv_of(text)
        stripped = spirv_tools.optimize(spirv, ["--strip-debug"], "vulkan1.3")[0]
        made = manifest.make(layout_of(spirv), sha256=hashlib.sha256(stripped).hexdigest(), source=name)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{name}.spv").write_bytes(stripped)
        (tmp_path / f"{name}.json").write_bytes(manifest.encode(made))

    return write


@pytest.fixture
def diff(tmp_path):
    command = [sys.executable, "-m", "shader_assets", "diff"]
    return lambda *words: subprocess.run([*command, *words], cwd=tmp_path, capture_output=True, text=True)


def result(done):
    return done.returncode, json.loads(done.stdout)


def test_a_breaking_change_between_modules_fails(tmp_path, diff):
    (tmp_path / "a.spv").write_bytes(spirv_of(OLD))
    (tmp_path / "b.spv").write_bytes(spirv_of(MOVED))
    done = diff("a.spv", "b.spv")
    assert (done.returncode, done.stdout.splitlines()) == (
        1,
        [
            "scene.fog moved from 64 to 80",
            "scene.sun was added at 64, and is not used",
            "breaking: host code has to change",
        ],
    )


def test_a_stripped_module_is_the_same_as_its_manifest(publish, diff):
    publish("a", OLD)
    assert result(diff("a.json", "a.spv", "--json")) == (0, {"change": "none", "details": []})


def test_folders_are_compared_shader_by_shader(tmp_path, publish, diff):
    for name, text in {
        "old/s/a": OLD,
        "new/s/a": OLD.replace("1", "2"),
        "new/s/b": OLD,
        "old/.c/c": OLD,
    }.items():
        publish(name, text)
    (tmp_path / "old/s/a.slots.json").write_text('{"format": "slots"}')
    (tmp_path / "old/notes.json").write_text("// not JSON")
    expected = {"change": "compatible", "details": ["s/b was added", "s/a: the code changed"]}
    assert result(diff("old", "new", "--json")) == (0, expected)
    expected = {"change": "breaking", "details": ["s/b was removed", "s/a: the code changed"]}
    assert result(diff("new", "old", "--json")) == (1, expected)


def test_a_stale_manifest_does_not_hide_a_replaced_module(tmp_path, publish, diff):
    publish("old/a", OLD)
    publish("new/a", OLD)
    (tmp_path / "new/a.spv").write_bytes(spirv_of(MOVED))
    assert "a: scene.fog moved from 64 to 80" in diff("old", "new").stdout


def test_what_cannot_be_compared_is_unknown_and_fails(tmp_path, publish, diff):
    publish("old/a", OLD)
    publish("new/a", OLD)
    (tmp_path / "old/a.json").write_text("{")
    done = diff("old", "new", "--json")
    assert result(done) == (
        1,
        {"change": "unknown", "details": ["a was not compared, since it cannot be read"]},
    )
    assert "a.json" in done.stderr and "cannot read the manifest" in done.stderr


def change(old, new):
    return compare_paths(old, new)[0].change


def test_stripped_modules_are_compared_only_as_far_as_names_are_not_needed(tmp_path, publish):
    for name, text in {"a": TWINS, "b": TWINS.replace("fog; float sun", "sun; float fog")}.items():
        publish(name, text)
    publish("c", OLD)
    publish("d", OLD.replace("1", "2"))
    assert change(tmp_path / "a.spv", tmp_path / "b.spv") == "breaking"
    for manifest_file in tmp_path.glob("*.json"):
        manifest_file.unlink()
    assert change(tmp_path / "a.spv", tmp_path / "b.spv") == "unknown"
    assert change(tmp_path / "c.spv", tmp_path / "d.spv") == "code"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [(OLD, OLD.replace("1", "2"), "code"), (OLD, MOVED, "breaking"), (TWINS, TWINS, "unknown")],
)
def test_a_stripped_module_beside_the_sources_is_not_renamed_by_a_build(workspace, before, after, expected):
    stripped = spirv_tools.optimize(spirv_of(before), ["--strip-debug"], "vulkan1.3")[0]
    workspace.write({"a.comp.spv": stripped, "a.comp": f"#version 450\n{after}"}).build_well()
    built = workspace.out / "vulkan1.3" / "shaders"
    assert change(workspace.root, built) == expected
    assert change(workspace.root / "a.comp.spv", built / "a.comp.json") == expected


@pytest.mark.parametrize("new", ["fx/new", "fx/out/vulkan1.3/shaders"])
def test_a_side_within_the_other_hides_none_of_its_neighbours(workspace, new):
    workspace.write({"fx/a.comp.spv": spirv_of(OLD), f"{new}/fx/a.comp.spv": spirv_of(MOVED)})
    if "out" in new:
        workspace.write({"fx/out/vulkan1.1/shaders/damaged.spv": "?"})
    verdict, errors = compare_paths(workspace.root, workspace.root / new)
    assert (verdict.change, errors) == ("breaking", [])
    assert any("fog moved" in detail for detail in verdict.details)


def test_nothing_in_an_output_folder_is_passed_over(workspace):
    block = "layout(binding = 0) uniform Scene { vec4 sun; } scene;"
    image = "layout(binding = 0) uniform sampler2D map;"
    vertex = f"#version 450\n{block}\nvoid main() {{ gl_Position = scene.sun; }}"
    workspace.write({"a.vert": vertex, "fx/a.frag": fragment("1.0", image)})
    workspace.configure(
        "[sets.s]\nsources = ['a.vert', 'fx/a.frag']\npipelines.p = ['a.vert', 'fx/a.frag']"
    ).build_well()
    old, new = shutil.copytree(workspace.out, workspace.top / "old"), workspace.out

    def with_file(name, data):
        damaged = shutil.copytree(old, workspace.top / f"with-{name.replace('/', '-')}")
        (damaged / "vulkan1.3" / name).write_bytes(data)
        return change(damaged, old), change(old, damaged)

    assert with_file("s_pipelines.json", b"") == ("unknown", "unknown")
    assert with_file("s/a.vert.spv", b"\0" * 20) == ("unknown", "unknown")
    assert with_file("s/a.vert.dxil", b"DXBC") == ("unknown", "unknown")
    (workspace.top / "empty").mkdir()
    assert change(workspace.top / "empty", old) == "unknown"

    # Only the set's pipeline shows this to be breaking, however little of the set is compared.
    workspace.write({"fx/a.frag": fragment("texture(map, vec2(0))", image)}).build()
    for part in ("vulkan1.3/s/fx", "vulkan1.3/s/fx/a.frag.json", "vulkan1.3/s/fx/a.frag.spv"):
        assert change(old / part, new / part) == "breaking"


@pytest.mark.posix
def test_links_to_folders_are_followed(tmp_path, publish):
    for side, text in {"old": OLD, "new": MOVED}.items():
        publish(f"{side}/a", OLD)
        publish(f"{side}-more/b", text)
        (tmp_path / side / "more").symlink_to(tmp_path / f"{side}-more")
        (tmp_path / side / "again").symlink_to(".")
    assert change(tmp_path / "old", tmp_path / "new") == "breaking"


@pytest.mark.parametrize("paths", ["old missing", "old old/a.spv", "empty empty"])
def test_paths_that_cannot_be_compared_are_wrong_usage(tmp_path, publish, diff, paths):
    publish("old/a", OLD)
    (tmp_path / "empty").mkdir()
    assert diff(*paths.split()).returncode == 2
