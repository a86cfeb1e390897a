"""What would change a result is an error until the project allows it. What would not is a note."""

import re
import struct
from pathlib import Path
from typing import get_args

import pytest

from shader_assets.errors import ShaderError
from shader_assets.project.cross_options import Allowance
from tests.outputs.cross.compilers import compile_hlsl, cross, losses, module
from tests.support import drawing
from tests.support.tools import compile_glsl, precise_operations

CAPTURED = "layout(location = 0, xfb_buffer = 0, xfb_offset = 0) out vec4 kept;"


def vertex(statements, head="", position="vec4(1)"):
    return module(f"{head}\nvoid main() {{ gl_Position = {position}; {statements} }}", "vert", "460")


def words(spirv, language, **given):
    return [word for word, _ in losses(spirv, language, **given)]


def test_a_build_fails_until_the_word_that_its_error_gives_is_allowed(workspace):
    source = f"#version 450\n{CAPTURED} void main() {{ gl_Position = kept = vec4(1); gl_PointSize = 3; }}"
    workspace.write({"a.vert": source}).configure('emit = ["glsl", "hlsl"]')
    (error,) = workspace.errors()
    assert 'add "transform_feedback", "point_size" to `cross.hlsl.allow`' in error
    assert [path.name for path in workspace.out.rglob("a.vert.?lsl")] == ["a.vert.glsl"]

    workspace.configure('emit = ["hlsl"]\ncross.hlsl.allow = ["point_size"]')
    (error,) = workspace.errors()
    assert 'add "transform_feedback" to' in error and "gl_PointSize" not in error

    workspace.configure('emit = ["hlsl"]\ncross.hlsl.allow = ["point_size", "transform_feedback"]')
    assert not workspace.build_well().diagnostics


def test_the_manual_explains_every_word():
    manual = (Path(__file__).parents[3] / "docs" / "reference/translations.md").read_text()
    table = manual.partition("| Word |")[2].partition("\n\n")[0]
    first_cells = "".join(re.findall(r"^\|([^|]*)", table, re.M))
    assert sorted(re.findall(r"`(\w+)`", first_cells)) == sorted(get_args(Allowance))


def test_what_changes_no_result_is_a_note(workspace):
    source = """#version 450
        #extension GL_EXT_debug_printf : require
        void main() { debugPrintfEXT("a"); gl_Position = vec4(1); }"""
    workspace.write({"a.vert": source}).configure('emit = ["hlsl"]\nwarnings = "error"')
    (note,) = workspace.build_well().diagnostics
    assert (note.level, note.text) == ("note", "in HLSL the calls of debugPrintfEXT are left out")


def test_the_options_for_points_allow_those_losses():
    spirv = vertex("gl_PointSize = 4;")
    with pytest.raises(ShaderError, match='"point_size"'):
        cross(spirv, "hlsl")
    assert "SV_Position" in cross(spirv, "hlsl", point_size_compat=True).text


def test_hlsl_adds_the_bases_that_direct3d_leaves_out():
    head = """layout(location = 0) flat out vec4 seen;
        const vec2 corners[3] = vec2[](vec2(-1), vec2(3, -1), vec2(-1, 3));"""
    statement = "seen = vec4(gl_VertexIndex, gl_InstanceIndex, gl_BaseVertex, gl_BaseInstance);"
    spirv = vertex(statement, head, "vec4(corners[gl_VertexIndex % 3], 0, 1)")
    shown = module(
        "layout(location = 0) flat in vec4 v; layout(location = 0) out vec4 o; void main() { o = v; }"
    )
    result = cross(spirv, "hlsl")
    (slot,) = result.slots.slots
    assert (slot.name, slot.role, slot.kind) == ("base_vertex_and_instance", "auxiliary", "cbv")

    # Slang gives SV_VertexID and SV_InstanceID the meaning that they have in Direct3D.
    place, firsts = (slot.space, slot.slot), {"first_vertex": 6, "first_instance": 7}
    stages = {"vertex": compile_hlsl(result.text, "vert", "-fvk-b-shift", "0", "0"), "fragment": shown}
    drawn = drawing.draw(stages, {place: struct.pack("4i", 6, 7, 0, 0)}, uniforms=[place], **firsts)
    assert drawn == drawing.draw({"vertex": spirv, "fragment": shown}, **firsts) == [(6, 7, 6, 7)]


def test_hlsl_has_no_buffer_for_the_bases_where_they_do_not_matter():
    counted = "float4 main(uint v : SV_VertexID, uint i : SV_InstanceID) : SV_Position { return v + i; }"
    for spirv, given in (
        (vertex(""), {}),
        (compile_hlsl(counted, "vert"), {}),
        (vertex("", position="vec4(gl_InstanceIndex)"), {"nonzero_base_vertex": False}),
    ):
        result = cross(spirv, "hlsl", **given)
        assert not result.slots.slots and "cbuffer" not in result.text


@pytest.mark.parametrize(
    ("value", "essl", "wgsl"),
    [
        ("gl_VertexIndex + gl_InstanceIndex", [], []),
        ("gl_VertexIndex - gl_BaseVertex", ["base_vertex"], ["base_vertex"]),
        ("gl_InstanceIndex - gl_BaseInstance", [], ["base_instance"]),
        ("gl_BaseInstance", ["base_instance"], ["base_instance"]),
    ],
)
def test_a_base_that_would_read_as_zero_is_a_loss(value, essl, wgsl):
    spirv = vertex("", position=f"vec4({value})")
    found = {language: words(spirv, language) for language in ("glsl", "essl", "hlsl", "msl", "wgsl")}
    glsl = ["base_vertex"] if "gl_BaseVertex" in value else []
    assert found == {"glsl": glsl, "essl": essl, "hlsl": [], "msl": [], "wgsl": wgsl}


def test_a_stage_that_is_the_last_in_only_some_pipelines_cannot_flip_for_all(workspace):
    geometry = """#version 450
        layout(points) in; layout(points, max_vertices = 1) out;
        void main() { gl_Position = gl_in[0].gl_Position; EmitVertex(); }"""
    sources = {"a.vert": "void main() { gl_Position = vec4(1); }", "b.frag": "void main() {}"}
    workspace.write({name: f"#version 450\n{text}" for name, text in sources.items()} | {"c.geom": geometry})
    workspace.configure("""[sets.s]
        emit = ["glsl"]
        cross.glsl.flip_vertex_y = true
        pipelines = { short = ["a.vert", "b.frag"], long = ["a.vert", "c.geom", "b.frag"] }""")
    (error,) = workspace.errors()
    assert error.startswith("a.vert") and "flip_vertex_y would act twice" in error


def test_a_point_size_of_one_loses_nothing():
    assert words(vertex("gl_PointSize = 1;"), "hlsl") == []
    assert words(vertex("gl_PointSize = 1; gl_PointSize += gl_VertexIndex;"), "wgsl") == ["point_size"]
    alone = "float4 main(out float s : SV_PointSize) : SV_Position {{ s = {}; return 1; }}"
    for size, lost in ((1, []), (2, ["point_size"])):
        assert words(compile_hlsl(alone.format(size), "vert"), "hlsl") == lost


def precise(value):
    head = "layout(binding = 0) uniform U { mat4 m; vec4 a, b; };"
    return vertex(f"precise vec4 p = vec4({value}); gl_Position = p;", head)


@pytest.mark.parametrize("value", ["m * a", "dot(a, b)", "a * b.x + b", "a / b"])
def test_precise_is_kept_by_each_language_that_has_it(value):
    spirv = precise(value)
    assert precise_operations(spirv)
    assert precise_operations(compile_glsl(cross(spirv, "glsl").text, "vert")) == precise_operations(spirv)
    assert re.search(r"precise float4? \w+ = (mul|dot|\w+ [*/])", cross(spirv, "hlsl").text)
    body = cross(spirv, "msl").text.partition("vertex main0_out")[2]
    assert not re.search(r" [*+] |dot\(", body) and ("spvFMul" in body or "/" in value)

    assert words(spirv, "essl", version=320) == []
    assert words(spirv, "essl") == words(spirv, "glsl", version=330) == words(spirv, "wgsl") == ["precise"]


def test_precise_integers_lose_nothing():
    assert words(precise("gl_VertexIndex * 3 + 1"), "wgsl") == []


@pytest.mark.parametrize(
    ("declared", "value", "lost_in"),
    [
        ("layout(binding = 0) uniform sampler2D maps[N]", "texture(maps[1], vec2(0))", "glsl flat hlsl"),
        ("layout(binding = 0) uniform U { vec4 taps[N]; }", "taps[N - 1]", "flat"),
        # A cbuffer cannot state this stride, so HLSL reads the block as words.
        ("layout(push_constant) uniform P { float taps[N]; }", "taps[1]", "flat hlsl"),
        ("layout(binding = 0) buffer B { float taps[N]; }", "taps[N - 1]", ""),
    ],
)
def test_a_constant_that_could_outgrow_the_room_for_its_default_is_a_loss(declared, value, lost_in):
    spirv = vertex("", f"layout(constant_id = 7) const int N = 2; {declared};", f"vec4({value})")
    found = {language: words(spirv, language) for language in ("glsl", "hlsl")}
    found["flat"] = words(spirv, "glsl", flatten_blocks=True)
    assert found == {name: ["spec_constants"] * (name in lost_in) for name in found}
    assert words(spirv, "glsl", vulkan_semantics=True) == []
