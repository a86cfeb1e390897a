"""No folder hides a shader silently, and none is too deep for an answer."""

import subprocess

import pytest

from shader_assets.errors import ConfigError
from tests.support.projects import compute


@pytest.mark.parametrize("option", ["out", "cache"])
def test_a_folder_of_sources_is_refused_for_outputs_or_cache(workspace, option):
    workspace.write({"forward/a.comp": compute(1), "b.comp": compute(2)}).configure("emit = ['glsl']")
    with pytest.raises(ConfigError, match=r"cannot be built \(forward/a\.comp\)"):
        workspace.build(**{option: workspace.root / "forward"})
    assert workspace.build_well().diagnostics == []
    assert sorted(path for path in workspace.outputs() if path.endswith(".spv")) == [
        "vulkan1.3/shaders/b.comp.spv",
        "vulkan1.3/shaders/forward/a.comp.spv",
    ]


def test_shaders_where_a_targets_outputs_would_go_are_refused(workspace):
    workspace.write({"forward/webgpu/post/a.comp": compute()})
    with pytest.raises(ConfigError, match=r"forward/webgpu/post/a\.comp"):
        workspace.build(out=workspace.root / "forward")
    assert workspace.build_well().compiled == ["forward/webgpu/post/a.comp"]


@pytest.mark.parametrize(
    "more",
    [{"shaders.toml": "exclude = ['build']"}, {"build/CMakeCache.txt": ""}, {"build/CMakeFiles/log": ""}],
)
def test_a_build_tree_or_an_excluded_output_folder_may_hold_shaders(workspace, more):
    workspace.write({"a.comp": compute(), "build/_deps/b.comp": compute()})
    with pytest.raises(ConfigError, match=r"build/_deps/b\.comp"):
        workspace.build()
    assert workspace.write(more).build_well().diagnostics == []


def test_folders_past_the_limit_are_named_and_can_be_excluded(workspace):
    deep = "a/" * 450
    workspace.write({f"{deep}b.comp": compute()})
    subprocess.run(["mkdir", "-p", "z/" * 1100], cwd=workspace.root, check=True)
    try:
        done = workspace.cli("build")
        assert done.returncode == 2 and "more than 500 deep in z/z/" in done.stderr
        assert workspace.configure("exclude = ['z']").cli("build", "--out", "y/" * 1100).returncode == 2
        assert workspace.cli("build").returncode == 0
        assert workspace.workgroup(f"{deep}b.comp") == 1
    finally:
        subprocess.run(["rm", "-r", workspace.root], check=True)


def test_a_link_from_the_output_folder_to_the_sources_hides_nothing(workspace):
    workspace.write({"fx/a.comp": compute()}).out.mkdir()
    (workspace.out / "fx").symlink_to("../fx")
    assert workspace.build_well().diagnostics == []
