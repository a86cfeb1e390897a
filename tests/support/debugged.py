"""A shader with includes inside and outside its project, and what a debugger must be told about it."""

from tests.support.debug_info import DebugInfo
from tests.support.projects import Workspace

LIGHT = """#pragma once
// A light, with its direction.
struct Light {
    float3 direction;
    float intensity;
};
"""
SHADE = """#include "light.h"
float shade(Light light,
            float3 normal) {
    float amount = dot(light.direction, normal);
    return amount * light.intensity;
}
"""
_BODY = """
    Light mine = scene.sun;
    float total = 0.0;
    for (int step = 0; step < scene.count; step++) {
        float3 turned = float3(step, total, 1);
        total += shade(mine, turned);
    }
"""
_START = '#include "brdf/shade.h"\nstruct Scene { Light sun; int count; };\n'
HLSL = f"""// Lit.
{_START}[[vk::binding(0)]] ConstantBuffer<Scene> scene;
[shader("pixel")] float4 main() : SV_Target {{{_BODY}    return total;
}}
"""
GLSL = f"""#version 450
#include "brdf/shade.h"
layout(binding = 0) uniform Scene {{ Light sun; int count; }} scene;
layout(location = 0) out vec4 color;
void main() {{{_BODY}    color = vec4(total);
}}
"""


def check(top, name, settings=""):
    """Builds the shader `name` in two checkouts at different depths, and checks its debug information.

    Returns the module.
    """
    is_glsl = name.endswith(".frag")
    files = {name: GLSL if is_glsl else HLSL, "lib/light.h": LIGHT, "external/brdf/shade.h": SHADE}
    files = {path: text.replace("float3", "vec3") if is_glsl else text for path, text in files.items()}
    (top / "sdk/brdf").mkdir(parents=True)
    (top / "sdk/brdf/shade.h").write_bytes(files["external/brdf/shade.h"].encode())
    settings += f"\ninclude = ['lib', '{top / 'sdk'}']\n"
    module, built = name if is_glsl else f"{name}.main", []
    for folder, line_end in (("one", "\n"), ("deep/er/two", "\r\n")):
        workspace = Workspace(top / folder).configure(f'debug = "source"\n{settings}')
        workspace.write({path: files[path].replace("\n", line_end) for path in (name, "lib/light.h")})
        workspace.build_well()
        built.append(workspace.module(module))
    assert built[0] == built[1]
    assert not any(word in built[0] for word in (top.name.encode(), b"sdk", b"../"))
    info = DebugInfo(built[0])
    assert 'OpExtInstImport "NonSemantic.Shader.DebugInfo.100"' in info.text
    assert info.files().items() >= files.items()
    assert info.declared("DebugLocalVariable") == {
        *(
            f"{name}:6: Light mine",
            f"{name}:7: float total",
            f"{name}:8: int step",
            f"{name}:9: float3 turned",
        ),
        *("external/brdf/shade.h:2: Light light", "external/brdf/shade.h:3: float3 normal"),
        "external/brdf/shade.h:4: float amount",
    }
    members = {text for text in info.declared("DebugTypeMember") if text.endswith(("direction", "intensity"))}
    assert members == {"lib/light.h:4: float3 direction", "lib/light.h:5: float intensity"}
    assert {text for text in info.places("DebugTypeComposite") if text.endswith(" Light")} == {
        "lib/light.h:3: Light"
    }
    assert info.places("DebugFunction") >= {"external/brdf/shade.h:2: shade", f"{name}:5: main"}
    manifest = workspace.manifest(module) | {"spirv_sha256": ""}
    workspace.configure(settings).build_well()
    assert workspace.manifest(module) | {"spirv_sha256": ""} == manifest
    return built[0]
