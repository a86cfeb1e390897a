"""After `init`, DXC gives what it gives with ShaderMake's own arguments."""

import os

from tests.adopt.adopting import adopt, settings
from tests.adopt.test_init_lists import REGISTERS, SHIFTED, bindings
from tests.support.dxc import run_many

STENCIL = "uint main() : SV_StencilRef { return 1; }"


def test_the_shifts_and_extensions_are_shadermakes(workspace, counted, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.path.dirname(counted)}{os.pathsep}{os.environ['PATH']}")
    files = {"a.hlsl": REGISTERS, "b.hlsl": STENCIL, "shaders.cfg": "a.hlsl -T cs\nb.hlsl -T ps"}
    adopt(workspace.write(files))
    assert settings(workspace)["hlsl"]["compiler"] == "dxc"
    assert bindings(workspace, "a.hlsl.main") == SHIFTED
    assert workspace.manifest("b.hlsl.main")["extensions"] == ["SPV_EXT_shader_stencil_export"]

    shifts = (
        f"-fvk-{kind}-shift {100 * n} {space}" for space in range(8) for n, kind in enumerate("stbu", 1)
    )
    line = (
        "-Fo a.spv -T cs_6_5 -E main -O3 -enable-16bit-types -spirv -fspv-target-env=vulkan1.3 "
        f"-fspv-extension=SPV_EXT_descriptor_indexing -fspv-extension=KHR {' '.join(shifts)} a.hlsl"
    )
    run_many(workspace.root, [line.split()])
    assert (workspace.root / "a.spv").read_bytes() == workspace.module("a.hlsl.main")
