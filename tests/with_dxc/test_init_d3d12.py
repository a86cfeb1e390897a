"""`init` on trees for Direct3D 12."""

import os

import pytest

from shader_assets.adopt import direct3d
from shader_assets.adopt.survey import survey
from shader_assets.adopt.tree import Tree
from shader_assets.project.choose_dxc import Choice
from shader_assets.toolchain.install import Program
from tests.adopt.adopting import settings
from tests.support.projects import compute

PLAIN = """cbuffer C : register(b0) { uint c; }
RWStructuredBuffer<uint> dst : register(u0);
[numthreads(1, 1, 1)] void main() { dst[0] = c; }
"""
SIGNED = PLAIN.replace("[numthreads", '[RootSignature("CBV(b0), UAV(u0)")] [numthreads')


@pytest.fixture
def with_dxc(dxc):
    """The variables with which a command finds DXC."""
    return {"PATH": f"{dxc.parent}{os.pathsep}{os.environ['PATH']}"}


def init_and_build(workspace, with_dxc, *options):
    """Returns init's report, and the next build's modules as `target/name`."""
    done = workspace.cli("init", "--force", *options, env=with_dxc)
    assert done.returncode == 0, done.stderr
    assert (built := workspace.cli("build", env=with_dxc)).returncode == 0, built.stderr
    files = (path for path in workspace.root.glob("build/*/shaders/*") if path.suffix in (".spv", ".dxil"))
    return done.stdout, {f"{path.parent.parent.name}/{path.stem}" for path in files}


@pytest.mark.parametrize(
    ("files", "target", "note"),
    [
        ({}, "vulkan1.3", None),
        ({"b.hlsl": SIGNED}, "d3d12", None),
        ({"host/pch.h": "#include <directx/d3d12.h>\n"}, "d3d12", None),
        ({"b.hlsl": '#define ROOT "RootFlags(0), CBV(b0)"\n' + PLAIN}, "d3d12", None),
        ({"a.dxil": ""}, "d3d12", None),
        ({"b.hlsl": SIGNED, "c.comp": compute()}, "vulkan1.3", "c.comp"),
        ({"b.hlsl": "#ifdef __spirv__\n#endif\n" + SIGNED}, "vulkan1.3", "b.hlsl"),
        ({"b.hlsl": SIGNED, "vk.cpp": "#include <vulkan/vulkan.hpp>\n"}, "vulkan1.3", "vk.cpp"),
    ],
)
def test_only_a_tree_with_signs_of_direct3d_alone_gets_it(workspace, files, target, note):
    tree = Tree(workspace.write({"a.hlsl": PLAIN} | files).root)
    found = Choice(None, {}, Program("dxc", ""))
    draft = direct3d.choose(survey(tree, 3), tree, lambda: found, fit=lambda draft: draft)
    both = (
        f"found both Direct3D (b.hlsl) and Vulkan ({note}); "
        "to build for both, run `init --force --target vulkan1.3 --target d3d12`"
    )
    assert (draft.targets, draft.notes) == ([target], (both,) if note else ())


def test_a_direct3d_tree_builds_with_no_shifts_and_without_a_dxc_is_told_what_to_get(workspace, with_dxc):
    workspace.write({"fillCS.hlsl": SIGNED, "fill2CS.hlsl": '#include "fillCS.hlsl"\n'})
    refused = workspace.cli("init", "--target", "d3d12")
    assert refused.returncode == 2 and "needs DXC: install the Vulkan SDK" in refused.stderr
    assert not (workspace.root / "shaders.toml").exists()
    assert "found only Direct3D (fillCS.hlsl), but the target d3d12 needs DXC" in workspace.cli("init").stdout
    assert settings(workspace)["targets"] == ["vulkan1.3"]

    workspace.write({"brokenCS.hlsl": PLAIN.replace("= c", "= ?")})
    report = workspace.cli("init", "--force", "-j1", env=with_dxc).stdout
    assert "HLSL: 2 of 3 shaders built\nthe target is d3d12, since it found only Direct3D" in report
    assert "hlsl" not in settings(workspace)
    assert workspace.cli("build", "-j1", env=with_dxc).returncode == 0
    built = sorted(path.name for path in workspace.root.glob("build/d3d12/shaders/*.dxil"))
    assert built == ["fill2CS.hlsl.main.dxil", "fillCS.hlsl.main.dxil"]

    report = workspace.write({"a.comp": compute()}).cli("init", "--force", "--target=d3d12", env=with_dxc)
    assert "GLSL: 0 of 1 shader built\nHLSL: 2 of 3 shaders built\nthe target is d3d12\n" in report.stdout


def test_the_api_that_works_is_kept_and_the_others_error_is_told(workspace, with_dxc):
    header = "#ifdef __spirv__\nstatic const uint set = BINDLESS_SET;\n#endif\n"
    workspace.write({"globals.hlsli": header, "a.hlsl": '#include "globals.hlsli"\n' + SIGNED})
    report, built = init_and_build(workspace, with_dxc)
    assert built == {"d3d12/a.hlsl.main"} and "HLSL: 1 of 1" in report
    assert "Vulkan builds 0 of the 1 shaders" in report and "BINDLESS_SET (globals.hlsli:2)" in report

    report, built = init_and_build(workspace.write({"b.comp": compute()}), with_dxc)
    assert built == {"d3d12/a.hlsl.main", "vulkan1.3/b.comp"}
    assert "left out a.hlsl from the build for Vulkan: it probably needs macros" in report


def test_with_two_targets_each_shader_is_built_for_those_that_take_it(workspace, with_dxc):
    files = {
        "both.hlsl": PLAIN,
        "vk.hlsl": PLAIN.replace("= c", "= vk::RawBufferLoad<uint>(8)"),
        "a.comp": compute(),
        "a.comp.spv": "",
        "b.comp": compute(),
        "broken.comp": compute("?"),
    }
    refused = workspace.write(files).cli("init", "--target=vulkan1.2", "--target=vulkan1.3")
    assert refused.returncode == 2 and "one version of Vulkan" in refused.stderr
    report, built = init_and_build(workspace, with_dxc, "--target=d3d12", "--target=vulkan1.4")
    for_vulkan = {f"vulkan1.4/{name}" for name in ("both.hlsl.main", "vk.hlsl.main", "a.comp", "b.comp")}
    assert built == {"d3d12/both.hlsl.main", *for_vulkan}
    assert "GLSL: 2 of 3 shaders built\nHLSL: 2 of 2 shaders built\n" in report
    assert "left out a.comp, b.comp from the build for d3d12: GLSL cannot" in report
    assert "left out vk.hlsl from the build for d3d12: use of undeclared identifier 'vk'" in report
    assert "left out broken.comp: syntax error" in report and "will not replace a.comp.spv" in report


def test_shaders_get_the_options_that_they_need_and_a_ray_tracing_file_is_one_library(workspace, with_dxc):
    files = {
        "half.hlsl": PLAIN.replace("= c", "= uint16_t(c)"),
        "old.hlsl": PLAIN.replace("= c", "= (c.xx && c.xx).x"),
        "wave.hlsl": PLAIN.replace("[numthreads", "[WaveSize(16, 64)] [numthreads"),
        "rays.hlsl": '[shader("raygeneration")] void a() {}\n[shader("raygeneration")] void b() {}\n',
        "heap.hlsl": PLAIN.replace("dst[0] = c", "RWBuffer<uint> b = ResourceDescriptorHeap[c]; b[0] = c"),
        "shaders.cfg": "heap.hlsl -T cs --compilerOptionsSPIRV -Vd\n",
    }
    files["mixed.hlsl"] = files["rays.hlsl"] + PLAIN
    report, built = init_and_build(workspace.write(files), with_dxc, "--target=d3d12")
    mains = {f"d3d12/{name}.hlsl.main" for name in ("half", "old", "wave", "heap", "mixed")}
    assert built == {"d3d12/rays.hlsl", "d3d12/mixed.hlsl.a", "d3d12/mixed.hlsl.b", *mains}
    assert {rule["match"][0]: rule["hlsl"] for rule in settings(workspace)["rules"] if "hlsl" in rule} == {
        "half.hlsl": {"types_16bit": True},
        "old.hlsl": {"version": 2018},
        "wave.hlsl": {"shader_model": "6.8"},
        "heap.hlsl": {"shader_model": "6.6"},
    }
    assert 'added hlsl.shader_model = "6.8" for wave.hlsl' in report
