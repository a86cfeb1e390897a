"""The target d3d12 in the report, `--select`, `--check` and the recognition of outputs."""

import json
import shutil

import pytest

import shader_assets
from shader_assets.report import formats, page, summaries
from tests.support import direct3d
from tests.support.direct3d import packed

pytestmark = pytest.mark.posix
MODULE = "shaders/blur.comp.hlsl.main"
DXIL, OLD_DXIL = f"d3d12/{MODULE}.dxil", f"vulkan1.3/{MODULE}.dxil"


def test_the_report_keeps_dxil_apart_from_spirv(workspace):
    direct3d.project(workspace, direct3d.BOTH, "emit = []").build_well()
    modules = shader_assets.report_table(workspace.root)
    dxil, spirv = ((workspace.out / path).stat().st_size for path in (DXIL, f"vulkan1.3/{MODULE}.spv"))
    assert f"(SPIR-V {spirv:,}, DXIL {dxil:,})" in formats.to_text(modules)
    assert "<dt>SPIR-V</dt>" in page.to_html(modules) and "<dt>DXIL</dt>" in page.to_html(modules)
    assert list(summaries.largest(modules, count=1)["size"]) == [spirv, dxil]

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


def test_a_modules_suffix_selects_the_targets_that_have_it(workspace):
    direct3d.project(workspace, direct3d.BOTH, "emit = ['cpp']\nvariants.N = [1, 2]")
    written = workspace.build_well(select=["*.N-1.spv"]).written
    assert written == [f"vulkan1.3/{MODULE}.N-1.{suffix}" for suffix in ("json", "spv")]
    written = workspace.build_well(select=["*.dxil"]).written
    assert {path.partition("/")[0] for path in written} == {"d3d12"} and "d3d12/shaders_spirv.cpp" in written


def test_a_users_bytecode_in_the_output_folder_outlives_a_lost_ledger_and_its_shader(workspace):
    direct3d.project(workspace, direct3d.BOTH, "emit = []").build_well()
    own = [OLD_DXIL, f"d3d12/{MODULE}.cso", "d3d12/shaders/blur.comp.hlsl.other.dxil"]
    for path in own:
        shutil.copy(workspace.out / DXIL, workspace.out / path)
    shutil.rmtree(workspace.out / ".shader-assets")
    assert workspace.build_well().removed == []
    (workspace.root / "blur.comp.hlsl").unlink()
    shutil.rmtree(workspace.out / ".shader-assets")
    workspace.build()
    assert workspace.outputs().keys() == set(own)


def test_a_copy_does_not_replace_bytecode_for_shader_model_5(workspace):
    old = packed({"RDEF": bytes(300), "SHEX": bytes(8)})
    direct3d.project(workspace, settings="emit = []\ncopy_to = 'blur.cso'").write({"blur.cso": old})
    [error] = workspace.build().diagnostics
    assert "blur.cso is in the way of an output, and is not a SPIR-V module or DXIL" in error.text
    assert (workspace.root / "blur.cso").read_bytes() == old


def test_a_fresh_clone_keeps_its_dxil_until_the_shader_goes(workspace):
    direct3d.project(workspace, settings="emit = []").build_well()
    shutil.rmtree(workspace.out / ".shader-assets")
    result = workspace.build(check=True)
    assert (result.ok, result.written, result.removed) == (True, [], [])
    (workspace.root / "blur.comp.hlsl").unlink()
    assert workspace.build().removed == [DXIL, f"d3d12/{MODULE}.json"]
