import hashlib
import json
import subprocess
import sys

import pytest

from shader_assets.layout import manifest
from shader_assets.toolchain import spirv_tools
from tests.layout.shaders import layout_of, spirv_of

OLD = "layout(binding=0) buffer Scene { mat4 view; float fog; } scene; void main() { scene.fog = 1; }"
MOVED = OLD.replace("float fog", "vec4 sun; float fog")


@pytest.fixture
def publish(tmp_path):
    """Writes a stripped module and its manifest, as a build does."""

    def write(name, text):
        spirv = spirv_of(text)
        stripped = spirv_tools.optimize(spirv, ["--strip-debug"], "vulkan1.3")[0]
        made = manifest.make(layout_of(spirv), spirv_sha256=hashlib.sha256(stripped).hexdigest(), source=name)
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


def test_a_damaged_manifest_in_a_folder_is_an_error(tmp_path, publish, diff):
    publish("old/a", OLD)
    (tmp_path / "old/a.json").write_text("{")
    done = diff("old", "old")
    assert (done.returncode, done.stdout) == (1, "")
    assert "a.json" in done.stderr and "cannot read the manifest" in done.stderr


@pytest.mark.parametrize("paths", ["old missing", "old old/a.spv", "empty empty"])
def test_paths_that_cannot_be_compared_are_wrong_usage(tmp_path, publish, diff, paths):
    publish("old/a", OLD)
    (tmp_path / "empty").mkdir()
    assert diff(*paths.split()).returncode == 2
