import pytest

from shader_assets.compilers.slang import compiler as slang
from shader_assets.compilers.unit import Unit
from shader_assets.layout.declared import with_unused_declarations
from shader_assets.layout.fingerprint import fingerprint, host_interface
from shader_assets.toolchain import spirv_tools
from tests.layout.shaders import glsl, layout_of, spirv_of

DECLARATIONS = """
    layout(constant_id=1) const int N = 2;
    layout(constant_id=0) const float K = 1.0;
    layout(binding=1) uniform sampler2D image;
    layout(binding=0) buffer Words { uint words[]; };
    layout(binding=0) buffer Quads { vec4 quads[]; };
    layout(push_constant) uniform Push { vec4 a; vec4 b; } push;
    layout(location=1) in vec2 late;
    layout(location=0) in vec2 early;
    layout(location=0) out vec4 colour;
"""
BODIES = [
    "colour = push.a;",
    "colour = quads[N + 1] + float(words[0]) + texture(image, late + early) + push.b;",
    "words[0] = 1; quads[0] = vec4(early, late); gl_FragDepth = gl_FragCoord.x;",
    "ivec2 both = ivec2(N, N); colour = vec4(dFdxFine(K), double(both.x), textureSize(image, 0));",
]


def fragment(body, declarations=DECLARATIONS, **settings):
    return glsl(f"{declarations} void main() {{ {body} }}", "frag", **settings)


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("target", ["vulkan1.0", "vulkan1.3"])
def test_neither_body_nor_target_changes_it(body, target):
    assert fingerprint(fragment(body, target=target)) == fingerprint(fragment(""))


def test_reading_the_workgroup_size_does_not_change_it():
    layouts = [
        glsl(f"layout(local_size_x_id=3, local_size_y=2) in; void main() {{ {body} }}", target=target)
        for body in ("", "uvec3 size = gl_WorkGroupSize * gl_WorkGroupID;")
        for target in ("vulkan1.0", "vulkan1.3")
    ]
    assert len(set(map(fingerprint, layouts))) == 1


def test_neither_ids_nor_debug_information_change_the_layout():
    text = f"{DECLARATIONS} void main() {{ {BODIES[1]} }}"
    spirv = spirv_of(text, "frag")
    renumbered = spirv_tools.optimize(spirv, ["--compact-ids"], "vulkan1.3")[0]
    assert renumbered != spirv
    assert layout_of(renumbered) == layout_of(spirv)
    assert host_interface(glsl(text, "frag", debug=True)) == host_interface(layout_of(spirv))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("N = 2", "N = 3"),
        ("binding=1", "binding=2"),
        ("vec4 b", "vec3 b"),
        ("late", "later"),
        ("Push", "Knobs"),
    ],
)
def test_each_declaration_changes_it(old, new):
    assert fingerprint(fragment("", DECLARATIONS.replace(old, new))) != fingerprint(fragment(""))


def test_the_host_interface_follows_which_resources_are_used_and_not_how():
    assert host_interface(fragment("colour = push.a;")) == host_interface(
        fragment("gl_FragDepth = push.b.x;")
    )
    assert host_interface(fragment("colour = push.a;")) != host_interface(fragment("colour = quads[0];"))


SLANG = """
    struct Push { float2 steps[2]; float4x4 to_clip; };
    [[vk::push_constant]] ConstantBuffer<Push> push;
    [[vk::binding(0, 0)]] Texture2D atlas;
    [[vk::binding(1, 0)]] RWStructuredBuffer<uint> counts;
    [vk::constant_id(3)] const int TAPS = 4;
    struct Inputs { float2 uv; float3 normal; };
    [shader("fragment")] float4 shade(Inputs inputs) : SV_Target { return BODY; }
"""


def slang_layouts(body):
    files = {"a.slang": SLANG.replace("BODY", body).encode()}
    compiled = slang.compile_unit(Unit("a.slang", "fragment", "vulkan1.3", entry="shade"), "slang", files.get)
    real = layout_of(compiled.spirv)
    return real, with_unused_declarations(real, layout_of(compiled.declared))


def test_what_slang_drops_is_put_back_as_unused():
    real, idle = slang_layouts("float4(0)")
    _, busy = slang_layouts("float4(inputs.normal, counts[TAPS] + push.steps[1].x)")
    assert (real.descriptors, real.push_constants, real.entry_points[0].inputs) == ((), (), ())
    assert fingerprint(idle) == fingerprint(busy)
    assert [(d.name, d.used) for d in busy.descriptors] == [("atlas", False), ("counts", True)]
    assert [v.name for v in idle.entry_points[0].inputs] == ["inputs.uv", "inputs.normal"]
    assert [c.name for c in idle.spec_constants] == ["TAPS"]
    assert (idle.entry_points[0].uses, idle.entry_points[0].push_constant_range) == ((), None)
    assert (busy.entry_points[0].uses, busy.entry_points[0].push_constant_range.size) == (((0, 1),), 80)
    assert [m.type for m in busy.push_constants[0].members] == ["float32x2[2]", "float32x4x4"]
