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


@pytest.mark.parametrize(
    ("files", "target", "note"),
    [
        ({}, "vulkan1.3", None),
        ({"b.hlsl": SIGNED}, "d3d12", None),
        ({"host/pch.h": "#include <directx/d3d12.h>\n"}, "d3d12", None),
        ({"a.dxil": ""}, "d3d12", None),
        ({"b.hlsl": SIGNED, "c.comp": compute()}, "vulkan1.3", "c.comp"),
        ({"b.hlsl": "#ifdef __spirv__\n#endif\n" + SIGNED}, "vulkan1.3", "b.hlsl"),
        ({"b.hlsl": SIGNED, "vk.cpp": "#include <vulkan/vulkan.hpp>\n"}, "vulkan1.3", "vk.cpp"),
    ],
)
def test_only_a_tree_with_signs_of_direct3d_alone_gets_it(workspace, files, target, note):
    tree = Tree(workspace.write({"a.hlsl": PLAIN} | files).root)
    draft = direct3d.with_api(survey(tree, 3), tree, lambda: Choice(None, {}, Program("dxc", "")))
    both = f"found both Direct3D (b.hlsl) and Vulkan ({note}); for Direct3D, pass --target d3d12"
    assert (draft.target, draft.notes) == (target, (both,) if note else ())


def test_a_direct3d_tree_builds_with_no_shifts_and_without_a_dxc_is_told_what_to_get(workspace, dxc):
    workspace.write({"fillCS.hlsl": SIGNED, "fill2CS.hlsl": '#include "fillCS.hlsl"\n'})
    refused = workspace.cli("init", "--target", "d3d12")
    assert refused.returncode == 2 and "needs DXC: install the Vulkan SDK" in refused.stderr
    assert not (workspace.root / "shaders.toml").exists()
    assert "found only Direct3D (fillCS.hlsl), but the target d3d12 needs DXC" in workspace.cli("init").stdout
    assert settings(workspace)["targets"] == ["vulkan1.3"]

    with_dxc = {"PATH": f"{dxc.parent}{os.pathsep}{os.environ['PATH']}"}
    workspace.write({"brokenCS.hlsl": PLAIN.replace("= c", "= ?")})
    report = workspace.cli("init", "--force", "-j1", env=with_dxc).stdout
    assert "HLSL: 2 of 3 shaders built\nthe target is d3d12, since it found only Direct3D" in report
    assert "hlsl" not in settings(workspace)
    assert workspace.cli("build", "-j1", env=with_dxc).returncode == 0
    built = sorted(path.name for path in workspace.root.glob("build/d3d12/shaders/*.dxil"))
    assert built == ["fill2CS.hlsl.main.dxil", "fillCS.hlsl.main.dxil"]

    report = workspace.write({"a.comp": compute()}).cli("init", "--force", "--target=d3d12", env=with_dxc)
    assert "GLSL: 0 of 1 shader built\nHLSL: 2 of 3 shaders built\nthe target is d3d12\n" in report.stdout
