"""The target d3d12 in the report, `--select`, `--check` and the recognition of outputs."""

import json
import shutil

import pytest

import shader_assets
from shader_assets.report import formats, page, summaries
from tests.support import direct3d

pytestmark = pytest.mark.posix
MODULE = "shaders/blur.comp.hlsl.main"
DXIL, OLD_DXIL = f"d3d12/{MODULE}.dxil", f"vulkan1.3/{MODULE}.dxil"


def test_the_report_keeps_dxil_apart_from_spirv(workspace):
    direct3d.project(workspace, direct3d.BOTH, "emit = []").build_well()
    modules = shader_assets.report_table(workspace.root)
    dxil, spirv = ((workspace.out / path).stat().st_size for path in (DXIL, f"vulkan1.3/{MODULE}.spv"))
    assert f"(SPIR-V {spirv:,}, DXIL {dxil:,})" in formats.to_text(modules)
    assert "<dt>SPIR-V</dt>" in page.to_html(modules) and "<dt>DXIL</dt>" in page.to_html(modules)

    alone = modules[modules["target"] == "d3d12"]
    [row] = json.loads(formats.to_json(alone))["modules"]
    assert (row["size"], row["descriptors"], row["push_bytes"], row["stage"]) == (dxil, 4, 12, "compute")
    needs = ["D3D_SHADER_MODEL_6_6", "D3D_SHADER_REQUIRES_WAVE_OPS"]
    assert list(summaries.capabilities(alone)["capability"]) == needs
    assert " ".join(needs) in formats.to_csv(alone)
    for text in (formats.to_text(alone), page.to_html(alone)):
        assert "SPIR-V" not in text


def test_a_module_is_selected_for_a_target_that_the_project_does_not_list(workspace):
    direct3d.project(workspace, "['vulkan1.3']", "emit = []\nvariants.N = [1, 2]")
    options = {"targets": ["d3d12"], "select": ["*.N-2.dxil"]}
    expected = [f"d3d12/{MODULE}.N-2.{suffix}" for suffix in ("dxil", "json")]
    assert workspace.build(check=True, **options).written == expected
    assert workspace.build_well(**options).written == expected
    assert workspace.build(check=True, **options).written == []


@pytest.mark.parametrize("is_listed", [True, False])
def test_a_fresh_clone_loses_the_dxil_that_emit_put_beside_its_spirv(workspace, is_listed):
    direct3d.project(workspace, "['vulkan1.3']", "emit = []").build_well()
    (workspace.out / OLD_DXIL).write_bytes(b"DXBC" + bytes(28))
    shutil.rmtree(workspace.out / ".shader-assets")
    # Without d3d12, nothing says that the file is not the user's own.
    direct3d.project(workspace, direct3d.BOTH if is_listed else "['vulkan1.3']", "emit = []")
    assert workspace.build_well().removed == [OLD_DXIL] * is_listed


def test_a_fresh_clone_keeps_its_dxil_until_the_shader_goes(workspace):
    direct3d.project(workspace, settings="emit = []").build_well()
    shutil.rmtree(workspace.out / ".shader-assets")
    result = workspace.build(check=True)
    assert (result.ok, result.written, result.removed) == (True, [], [])
    (workspace.root / "blur.comp.hlsl").unlink()
    assert workspace.build().removed == [DXIL, f"d3d12/{MODULE}.json"]
