import re
import struct

import pytest

from shader_assets.errors import ShaderError
from tests.outputs.cross.compilers import compile_hlsl, cross, cross_pipeline, link_glsl, mix, module, places
from tests.support.gpu import run_compute
from tests.support.tools import CASES, compile_file

BUFFERS = """
layout(local_size_x = 1) in;
layout(set = 0, binding = 0) readonly buffer In { float given[]; };
layout(set = 1, binding = 0) buffer Out { float result[]; };
layout(push_constant) uniform Push { float taps[3]; } push;
void main() { result[0] = given[given.length() - 1] * push.taps[2] + float(gl_NumWorkGroups.x); }
"""


def registers(text):
    return dict(re.findall(r"(\w+)(?:\[\d*\])? : register\((.*)\)", text))


def test_hlsl_5_0_has_one_run_of_registers_for_each_kind():
    result = cross(mix(), "hlsl", shader_model="5.0")
    assert registers(result.text) == {
        "Frame": "b0",
        "Item": "b1",
        "cascades": "t0",
        "_cascades_sampler": "s0",
        "grain": "t4",
        "_grain_sampler": "s4",
    }
    assert places(result)["grain", "srv"] == places(result)["grain", "sampler"] == 4
    compile_hlsl(result.text)


def test_later_hlsl_has_a_space_for_each_set():
    result = cross(mix(), "hlsl")
    assert (registers(result.text)["Item"], registers(result.text)["grain"]) == ("b0, space1", "t4, space0")
    assert {(slot.set, slot.space) for slot in result.slots.slots} == {(0, 0), (1, 1)}
    compile_hlsl(result.text)


def test_an_unbounded_array_gets_a_space_of_its_own():
    spirv = module("""#extension GL_EXT_nonuniform_qualifier : require
        layout(binding = 0) uniform texture2D many[]; layout(binding = 1) uniform sampler2D one;
        layout(binding = 2) uniform sampler how;
        layout(location = 0) flat in int i; layout(location = 0) out vec4 o;
        void main() { o = texture(sampler2D(many[i], how), vec2(0)) + texture(one, vec2(0)); }""")
    found = registers(cross(spirv, "hlsl").text)
    assert (found["many"], found["one"]) == ("t0, space1", "t0, space0")
    with pytest.raises(ShaderError, match=r"unbounded array of resources \(many\)"):
        cross(spirv, "hlsl", shader_model="5.0")


@pytest.mark.parametrize(("as_uav", "kind"), [(False, "srv"), (True, "uav")])
def test_hlsl_has_registers_for_what_vulkan_does_not_bind(as_uav, kind):
    result = cross(module(BUFFERS, "comp"), "hlsl", storage_buffers_as_uav=as_uav)
    assert [(slot.name, slot.role, slot.kind, slot.slot, slot.space) for slot in result.slots.slots] == [
        ("In", "descriptor", kind, 0, 0),
        ("Out", "descriptor", "uav", 0, 1),
        ("push", "push_constants", "cbv", 0, 0),
        ("num_workgroups", "auxiliary", "cbv", 1, 0),
    ]
    read = "u0, space0" if as_uav else "t0, space0"
    assert sorted(registers(result.text).values()) == ["b0, space0", "b1, space0", read, "u0, space1"]


def test_a_block_that_a_cbuffer_cannot_state_keeps_its_offsets():
    text = cross(module(BUFFERS, "comp"), "hlsl").text
    shifts = ["-fvk-b-shift", "1", "0", "-fvk-t-shift", "0", "0", "-fvk-u-shift", "0", "1"]
    spirv = compile_hlsl(text, "comp", *shifts)
    buffers = {
        (0, 0): struct.pack("2f", 1, 7),
        (1, 0): bytes(4),
        (0, 1): struct.pack("4f", 2, 3, 5, 0),
        (0, 2): struct.pack("4I", 100, 1, 1, 0),
    }
    assert run_compute(spirv, buffers, uniforms=[(0, 1), (0, 2)])[1, 0] == struct.pack("f", 135)


def test_two_views_of_a_buffer_become_one_declaration():
    text = cross(compile_file(CASES / "aliased-bindings" / "views.comp"), "hlsl").text
    assert text.count("register(") == 1
    compile_hlsl(text, "comp")


def test_msl_slots_do_not_overlap():
    result = cross(mix(), "msl")
    expected = {
        ("frame", "buffer"): 0,
        ("item", "buffer"): 1,
        ("cascades", "texture"): 0,
        ("grain", "texture"): 4,
    }
    assert places(result) == expected | {("cascades", "sampler"): 0, ("grain", "sampler"): 4}
    for (name, kind), slot in expected.items():
        assert f"{name} [[{kind}({slot})]]" in result.text


def test_before_model_5_1_uavs_follow_the_render_targets():
    block = "layout(binding = 0) buffer B { float n; } b;"
    vertex = module(block + "void main() { gl_Position = vec4(b.n); }", "vert")
    pixel = module(block + "layout(location = 1) out vec4 o[2]; void main() { o[1] = vec4(b.n++); }")
    for result in cross_pipeline([vertex, pixel], "hlsl", shader_model="5.0"):
        assert places(result) == {("b", "uav"): 3} and "b : register(u3)" in result.text
    assert places(cross(pixel, "hlsl", shader_model="5.1")) == {("b", "uav"): 0}


def test_a_pair_of_results_does_not_take_the_type_of_a_block():
    body = "layout(binding = 0) buffer B { uint a, b; }; void main() { a = uaddCarry(a, b, b); }"
    link_glsl(comp=cross(module(body, "comp"), "glsl").text)
    compile_hlsl(cross(module(body, "comp"), "hlsl").text, "comp")


def test_an_argument_buffer_holds_each_set_that_is_not_discrete():
    result = cross(mix(), "msl", argument_buffers=True, discrete_sets=[1])
    inside = [(s.name, s.kind, s.slot) for s in result.slots.slots if s.space == 0]
    assert inside == [
        ("frame", "buffer", 0),
        ("cascades", "texture", 1),
        ("cascades", "sampler", 5),
        ("grain", "texture", 9),
        ("grain", "sampler", 10),
    ]
    assert re.findall(r"\[\[id\((\d+)\)\]\]", result.text) == ["0", "1", "5", "9", "10"]
    outside = {s.name: s.slot for s in result.slots.slots if s.space is None}
    assert outside == {"spvDescriptorSet0": 0, "item": 1}
    assert "spvDescriptorSet0 [[buffer(0)]]" in result.text and "item [[buffer(1)]]" in result.text


def test_an_array_in_an_argument_buffer_has_its_whole_length():
    spirv = module("""layout(binding = 0) uniform sampler2D both[4];
        layout(binding = 1) uniform texture2D maps[3];
        layout(binding = 2) uniform sampler how[2]; layout(binding = 3) uniform U { vec4 v; } blocks[5];
        layout(location = 0) out vec4 o;
        void main() { o = texture(both[2], blocks[4].v.xy) + texture(sampler2D(maps[1], how[1]), o.xy); }""")
    text = cross(spirv, "msl", argument_buffers=True).text
    assert re.findall(r", (\d)> (\w+) \[\[id\((\d+)", text) == [
        ("4", "both", "0"),
        ("4", "bothSmplr", "4"),
        ("3", "maps", "8"),
        ("2", "how", "11"),
    ]
    assert "blocks [[id(13)]][5]" in text


def test_the_map_lists_the_buffers_that_msl_adds():
    result = cross(module(BUFFERS, "comp"), "msl")
    assert [(s.name, s.slot) for s in result.slots.slots if s.role == "auxiliary"] == [
        ("spvBufferSizeConstants", 25)
    ]
    assert f"push [[buffer({places(result)['push', 'buffer']})]]" in result.text


def test_atomics_on_an_image_get_a_buffer_of_their_own():
    spirv = module(
        """layout(local_size_x = 1) in; layout(binding = 0) buffer B { uint n; } b;
        layout(binding = 1, r32ui) uniform uimage2D heads;
        void main() { b.n = imageAtomicAdd(heads, ivec2(0), 1); }""",
        "comp",
    )
    result = cross(spirv, "msl")
    assert places(result) == {("b", "buffer"): 0, ("heads", "buffer"): 1, ("heads", "texture"): 0}
    assert "heads_atomic [[buffer(1)]]" in result.text


def test_an_argument_buffers_table_of_sizes_has_an_id_of_its_own():
    spirv = module(
        """layout(binding = 0) buffer A { int n; } a; layout(binding = 1) buffer B { int words[]; } b;
        void main() { a.n = b.words.length(); }""",
        "comp",
    )
    result = cross(spirv, "msl", argument_buffers=True)
    inside = [(slot.name, str(slot.slot)) for slot in result.slots.slots if slot.space == 0]
    assert inside == [("a", "0"), ("b", "1"), ("spvBufferSizeConstants", "2")]
    assert re.findall(r"(\w+) \[\[id\((\d+)\)", result.text) == inside


def test_more_samplers_than_metal_has_need_argument_buffers():
    spirv = module("""layout(binding = 0) uniform sampler2D many[17]; layout(location = 0) out vec4 o;
        void main() { o = texture(many[16], vec2(0)); }""")
    with pytest.raises(ShaderError, match="many is past Metal's 16 samplers; set argument_buffers"):
        cross(spirv, "msl")
    assert "[[id(17)]]" in cross(spirv, "msl", argument_buffers=True).text


def test_no_msl_has_a_function_of_an_unknown_stage():
    body = "#extension GL_EXT_mesh_shader : require\nvoid main() { EmitMeshTasksEXT(1, 1, 1); }"
    try:
        assert "[[object]]" in cross(module(body, "task"), "msl", version="3.0").text
    except ShaderError as error:  # Older libraries.
        assert "does not know the task stage" in str(error)


def test_msl_follows_the_version_and_the_platform():
    spirv = module("""#extension GL_KHR_shader_subgroup_arithmetic : require
        layout(location = 0) out float o; void main() { o = subgroupAdd(gl_FragCoord.x); }""")
    assert "simd_sum" in cross(spirv, "msl").text
    assert "simd_sum" in cross(spirv, "msl", platform="ios", ios_simdgroups=True).text
    with pytest.raises(ShaderError, match="on iOS"):
        cross(spirv, "msl", platform="ios")
    with pytest.raises(ShaderError, match="Metal 2"):
        cross(spirv, "msl", version="1.2")
