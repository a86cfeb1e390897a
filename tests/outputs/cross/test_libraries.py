import pytest

from shader_assets.compilers.glslang import compiler as glslang
from shader_assets.errors import ShaderError
from shader_assets.toolchain import spirv_tools
from tests.edits.support import UNWRAP, edit, sample
from tests.outputs.cross.compilers import compile_hlsl, cross, link_glsl
from tests.support.tools import compile_glsl

USER = """#version 300 es
precision mediump float;
{define}
{library}
{library}
uniform highp vec4 sites[{size}];
out vec4 colour;
void main() {{ colour = vec4(ramp(1.0, 2.0), ramp(vec2(1), 2.0), weight(sites, 1)); }}
"""


def contract_library():
    length = "specialize-length:arrays=weight.sites:id=1129141041:name=cultmath_max_sites:default=8"
    spirv = edit(
        sample(), "keep-capabilities:capabilities=Shader,Linkage", UNWRAP, "by-value:functions=ramp", length
    )
    flags = ["--eliminate-local-single-store", "--eliminate-dead-code-aggressive"]
    return spirv_tools.optimize(spirv, flags, "spv1.5")[0]


@pytest.mark.parametrize(
    ("define", "size"),
    [
        ("", 8),
        ("#define CULTMATH_MAX_SITES 3", 3),
        ("#define SPIRV_CROSS_CONSTANT_ID_1129141041 5u", 5),
    ],
)
def test_an_es_300_shader_includes_the_library_and_sets_its_array_size(define, size):
    text = cross(contract_library(), "essl").text
    assert not any(word in text for word in ("inout", "w000", "main", "#version", "precision"))
    assert "highp float ramp(highp float x, highp float k)" in text
    link_glsl(frag=USER.format(define=define, library=text, size=size))


def test_a_glsl_library_keeps_a_real_out_parameter_and_its_names_when_stripped():
    source = "#version 450\nvoid split(float x, out float whole) { whole = floor(x); }"
    spirv, _ = spirv_tools.optimize(compile_glsl(source, library=True), ["--strip-debug"], "spv1.6")
    text = cross(spirv, "glsl").text
    user = f"#version 450\n{text}\nlayout(location = 0) out float o; void main() {{ split(1.5, o); }}"
    assert glslang.compile_text(user.encode(), "fragment", "vulkan1.0").spirv


def test_a_library_for_compute_shaders_leaves_the_workgroup_size_to_its_user():
    source = "#version 450\nuint rank() { barrier(); return gl_LocalInvocationIndex; }"
    text = cross(compile_glsl(source, library=True), "essl", stage="compute").text
    link_glsl(comp=f"#version 310 es\nlayout(local_size_x = 8) in;\n{text}\nvoid main() {{ rank(); }}")


def test_a_library_becomes_hlsl_and_msl_but_not_wgsl():
    spirv = contract_library()
    compile_hlsl(cross(spirv, "hlsl").text + "float4 main() : SV_Target { return ramp(1.0, 2.0); }")
    metal = cross(spirv, "msl").text
    assert "float2 ramp(float2 x, float k)" in metal and "main" not in metal
    with pytest.raises(ShaderError, match="WGSL: it uses function libraries"):
        cross(spirv, "wgsl")
