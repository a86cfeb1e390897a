"""`flags` and `editor` for Direct3D 12."""

import json

from tests.editors.support import run
from tests.support.dxc import run_many
from tests.with_dxc.test_dxil import FILES, SETTINGS, path

RAYS = """
struct Payload { float3 colour; };
[shader("miss")] void sky(inout Payload payload) { payload.colour = HEIGHT; }
[shader("miss")] void dark(inout Payload payload) { payload.colour = 0; }
"""


def flags(workspace, *arguments):
    return json.loads(run(workspace.root, "flags", *arguments, "--target", "d3d12", "--json").stdout)


def test_dxc_gives_the_builds_bytes_with_the_printed_arguments(project):
    rule = (
        "rules = [{ match = 'rays.hlsl', one_module = true, targets = ['d3d12'], hlsl.shader_model = '6.3' }]"
    )
    workspace = project(FILES | {"rays.hlsl": RAYS}, SETTINGS + rule)
    workspace.build_well()
    for source, module in (("a.hlsl", "a.hlsl.run.DEPTH-6"), ("rays.hlsl", "rays.hlsl.DEPTH-6")):
        found = flags(workspace, source, "--variant", "DEPTH=6")
        assert found["defines"] == {"HEIGHT": "4", "DEPTH": "6"}
        run_many(workspace.root, [[*found["arguments"], source, "-Fo", "../alone.dxil"]])
        assert (workspace.top / "alone.dxil").read_bytes() == path(workspace, module).read_bytes()
    assert flags(workspace, "direct3d.h")["target"] == "d3d12"


def test_slang_has_the_macros_for_direct3d(workspace):
    workspace.write({"a.slang": '[shader("compute")] [numthreads(HEIGHT, 1, 1)] void run() {}'})
    workspace.configure(SETTINGS.replace('"-Qstrip_reflect"', '"-DFOR_DXC"'))
    found = flags(workspace, "a.slang")
    assert found["defines"] == {"HEIGHT": "4", "DEPTH": "5"}
    assert (
        "-target dxil -profile sm_6_2" in (line := " ".join(found["arguments"])) and "-Xdxc -DFOR_DXC" in line
    )
    for target, height in (("d3d12", 4), ("vulkan1.3", 1)):
        run(workspace.root, "editor", "--workspace", ".", "--target", target)
        written = json.loads((workspace.root / ".vscode/settings.json").read_text())
        assert sorted(written["slang.predefinedMacros"]) == ["DEPTH=5", f"HEIGHT={height}"]
