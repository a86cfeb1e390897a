import re

import pytest

from shader_assets.compilers.glslang import compiler as glslang
from shader_assets.errors import ShaderError
from shader_assets.outputs.cross.languages import translate
from shader_assets.outputs.cross.opengl.spirv import to_opengl
from shader_assets.toolchain import spirv_tools
from tests.outputs.cross.compilers import (
    cross,
    cross_pipeline,
    layout,
    link_glsl,
    mix,
    module,
    options,
    places,
)

PLAIN = "layout(location = 0) out highp vec4 colour; void main() { colour = vec4(1); }"
SEPARATE = """
#extension GL_EXT_samplerless_texture_functions : require
layout(set = 0, binding = 0) uniform texture2D albedo;
layout(set = 0, binding = 1) uniform sampler smooth_;
layout(set = 1, binding = 0) uniform sampler sharp;
layout(set = 1, binding = 1) uniform texture2D table;
layout(location = 0) out vec4 colour;
void main() {
    colour = texture(sampler2D(albedo, smooth_), vec2(0)) + texture(sampler2D(albedo, sharp), vec2(0))
        + texelFetch(table, ivec2(0), 0);
}
"""
VERTEX = """
layout(set = 0, binding = 0) uniform UBO { mat4 to_clip; } ubo;
layout(set = 1, binding = 0) uniform Shared { vec4 tint; } both;
layout(push_constant) uniform Push { mat4 model; } push;
layout(location = 3) out vec2 out_uv;
void main() {
    out_uv = both.tint.xy;
    gl_Position = ubo.to_clip * push.model[gl_VertexIndex + gl_InstanceIndex];
}
"""
FRAGMENT = """
layout(set = 0, binding = 1) uniform UBO { float gain; } ubo;
layout(set = 1, binding = 0) uniform Shared { vec4 tint; } both;
layout(push_constant) uniform Push { layout(offset = 64) vec4 fog; } push;
layout(location = 3) in vec2 in_uv;
layout(location = 0) out vec4 colour;
void main() { colour = both.tint * ubo.gain + push.fog + in_uv.xyxy; }
"""


@pytest.mark.parametrize("language", ["glsl", "essl"])
def test_sets_and_arrays_get_slots_that_do_not_overlap(language):
    result = cross(mix(), language)
    assert places(result) == {
        ("frame", "uniform_buffer"): 0,
        ("item", "uniform_buffer"): 1,
        ("cascades", "texture"): 0,
        ("grain", "texture"): 4,
    }
    assert "layout(binding = 1, std140) uniform Item" in result.text
    assert re.search(r"layout\(binding = 4\) uniform (highp )?sampler2D grain;", result.text)
    link_glsl(frag=result.text)


@pytest.mark.parametrize(
    ("own", "language", "given", "expected"),
    [
        ("460", "glsl", {}, "460"),
        ("460", "glsl", {"version": 330}, "330"),
        ("460", "glsl", {"es": True}, "310 es"),
        ("460", "glsl", {"version": 300}, "300 es"),
        ("460", "essl", {}, "310 es"),
        ("460", "essl", {"version": 100}, "100"),
        ("320 es", "glsl", {}, "320 es"),
        ("320 es", "glsl", {"es": False}, "450"),
        ("320 es", "essl", {}, "320 es"),
    ],
)
def test_the_version_is_the_one_asked_for_else_the_modules(own, language, given, expected):
    assert cross(module(PLAIN, version=own), language, **given).text.startswith(f"#version {expected}\n")


def test_a_stripped_module_is_450_and_keeps_the_declared_names():
    stripped, _ = spirv_tools.optimize(mix(), ["--strip-debug"], "vulkan1.3")
    text = translate(stripped, layout(mix()), "glsl", options("glsl")).text
    assert text.startswith("#version 450\n")
    assert "uniform Frame" in text and "sampler2D grain" in text


def test_each_image_and_sampler_pair_gets_a_texture_unit():
    result = cross(module(SEPARATE), "glsl")
    assert [(s.set, s.binding, s.sampler, s.slot, s.symbol) for s in result.slots.slots] == [
        (0, 0, (0, 1), 0, "SPIRV_Cross_Combinedalbedosmooth"),
        (0, 0, (1, 0), 1, "SPIRV_Cross_Combinedalbedosharp"),
        (1, 1, None, 2, "SPIRV_Cross_CombinedtableSPIRV_Cross_DummySampler"),
    ]
    for slot in result.slots.slots:
        assert f"layout(binding = {slot.slot}) uniform sampler2D {slot.symbol};" in result.text
    link_glsl(frag=result.text)


def test_vulkan_semantics_keep_the_layout():
    spirv = module(SEPARATE)
    text = cross(spirv, "glsl", vulkan_semantics=True).text
    again = glslang.compile_text(text.encode(), "fragment", "vulkan1.2").spirv
    assert layout(again).descriptors == layout(spirv).descriptors


def test_unused_variables_go_when_asked_and_no_slot_moves():
    spirv = module("layout(binding = 0) uniform sampler2D idle; layout(location = 1) in vec2 spare;" + PLAIN)
    kept, removed = cross(spirv, "glsl"), cross(spirv, "glsl", remove_unused_variables=True)
    assert "idle" in kept.text and "spare" in kept.text
    assert "idle" not in removed.text and "spare" not in removed.text
    assert kept.slots == removed.slots


def test_flattened_blocks_are_arrays_at_their_own_locations():
    result = cross(module(FRAGMENT), "glsl", flatten_blocks=True)
    declared = re.findall(r"layout\(location = (\d+)\) uniform vec4 (\w+)\[(\d+)\]", result.text)
    assert sorted(declared) == [("0", "UBO", "1"), ("1", "Shared", "1"), ("2", "Push", "5")]
    assert [(s.slot, s.symbol, s.count) for s in result.slots.slots] == [
        (0, "UBO", 1),
        (1, "Shared", 1),
        (2, "Push", 5),
    ]
    link_glsl(frag=result.text)


@pytest.mark.parametrize(("language", "version"), [("glsl", 450), ("essl", 310), ("essl", 300)])
def test_the_stages_of_a_pipeline_link_although_their_blocks_share_names(language, version):
    vertex, fragment = cross_pipeline([module(VERTEX, "vert"), module(FRAGMENT)], language, version=version)
    assert places(vertex)["both", "uniform_buffer"] == places(fragment)["both", "uniform_buffer"] == 2
    assert [slot.symbol for slot in vertex.slots.slots[:2]] == ["UBO_vert", "Shared"]
    assert ("varying_3" in vertex.text and "varying_3" in fragment.text) == (version == 300)
    link_glsl(vert=vertex.text, frag=fragment.text)


def test_a_push_block_that_std140_cannot_hold_becomes_plain_uniforms():
    body = "layout(push_constant) uniform Push { float taps[3]; float gain; } push;"
    spirv = module(body + "layout(location = 0) out float o; void main() { o = push.taps[2] * push.gain; }")
    result = cross(spirv, "glsl")
    assert [(s.kind, s.slot, s.count, s.symbol) for s in result.slots.slots] == [
        ("uniform", 0, 4, "push_frag")
    ]
    assert "layout(location = 0) uniform push_frag_Struct push_frag;" in result.text
    spirv_tools.validate(to_opengl(spirv, layout(spirv), options("glsl")), "opengl4.5")


def test_text_that_the_version_would_refuse_is_an_error():
    spirv = module("layout(location = 0) out vec4 o; layout(binding = 0) uniform sampler2DMS s;"
                   "void main() { o = texelFetch(s, ivec2(0), 0); }")  # fmt: skip
    with pytest.raises(ShaderError, match=r"ESSL: version 300 does not take the result: 'sampler2DMS'"):
        cross(spirv, "essl", version=300)


def test_es_gets_the_extensions_that_spirv_cross_forgets():
    spirv = module("layout(location = 0) out vec4 o; layout(binding = 0) uniform samplerCubeArray s[2];"
                   "void main() { for (int i = 0; i < 2; i++) o += texture(s[i], vec4(0)); }")  # fmt: skip
    text = cross(spirv, "essl").text
    assert re.findall(r"#extension (\w+)", text) == ["GL_EXT_gpu_shader5", "GL_EXT_texture_cube_map_array"]
    link_glsl(frag=text)


def test_a_vulkan_style_shader_becomes_a_module_for_opengl():
    spirv = module(VERTEX, "vert", target="opengl4.5")
    result = to_opengl(spirv, layout(spirv), options("glsl"))
    spirv_tools.validate(result, "opengl4.5")
    reflected = layout(result)
    assert [(d.name, d.set, d.binding) for d in reflected.descriptors] == [
        ("ubo", 0, 0),
        ("both", 0, 1),
        ("push", 0, 2),
    ]
    assert not reflected.push_constants
    assert {"VertexId", "InstanceId", "BaseInstance"} <= {b.name for b in reflected.entry_points[0].builtins}


def test_a_module_for_opengl_keeps_its_specialization_constants():
    spirv = module(
        """layout(local_size_x = 8, local_size_x_id = 1) in; layout(constant_id = 7) const int TAPS = 5;
        layout(binding = 0) buffer B { int n; }; void main() { n = TAPS + int(gl_WorkGroupSize.x); }""",
        "comp",
        target="opengl4.5",
    )
    result = layout(to_opengl(spirv, layout(spirv), options("glsl")))
    assert {(c.id, c.default) for c in result.spec_constants if c.id} == {(1, 8), (7, 5)}
    assert result.entry_points[0].workgroup_size_ids == (1, None, None)


def test_varyings_that_share_a_location_are_named_for_their_components():
    body = """layout(location = 0, component = 2) in float b; layout(location = 0) in vec2 a;
        layout(location = 0) out vec3 o; void main() { o = vec3(b, a); }"""
    assert "vec3(varying_0_2, varying_0)" in cross(module(body), "essl", version=300).text
