"""Slang for Direct3D 12, judged by Slang's own way to DXIL, which finds a DXC only on Windows."""

import json

from shader_assets.compilers.slang import api
from shader_assets.toolchain import install, native
from tests.editors.support import run

SOURCE = """
struct Scene { row_major float3x4 view; half gain; Texture2D map; };
ParameterBlock<Scene> scene;
struct Payload { float3 colour; };
[shader("miss")] void sky(inout Payload payload) { payload.colour = scene.view[1].xyz * SCALE; }
[shader("fragment")]
float4 shade(float4 at : SV_Position) : SV_Target { return scene.map[uint2(at.xy)] * scene.gain; }
"""


def test_slang_gives_the_builds_bytes_with_the_printed_arguments(workspace):
    settings = "targets = ['d3d12']\ndxil_defines.SCALE = 3\nstrip = true\ncompiler_args.slang = ['-O3']"
    workspace.write({"a.slang": SOURCE}).configure(settings).build_well()
    for name in ("dxil.dll", "dxcompiler.dll"):  # Slang asks for them by name alone.
        if (library := install.slang_library().with_name(name)).exists():
            native.load(library, {})
    for entry in ("sky", "shade"):
        words = json.loads(run(workspace.root, "flags", "a.slang", "--entry", entry, "--json").stdout)[
            "arguments"
        ]
        code, log = api.run(["a.slang", *words], {"a.slang": SOURCE.encode()}.get)
        assert code == workspace.outputs()[f"d3d12/shaders/a.slang.{entry}.dxil"], log
