"""The pinned SPIRV-Tools and our own tables know the newest of what the pinned glslang writes."""

import pytest

from shader_assets.layout.device import device_needs
from shader_assets.layout.reflect import reflect
from shader_assets.spirv.module import Module
from shader_assets.toolchain import spirv_tools
from tests.support.tools import compile_glsl

MATRIX = """
layout(local_size_x = 32) in;
layout(binding = 0) buffer Data { float numbers[]; };
layout(buffer_reference) buffer Quad { vec4 all; };
float single(const in Quad quad, const in uint block[2], const in uint inner[2]) { return quad.all.x; }
vec4 whole(const in Quad quad, const in uint block[2], const in uint inner[2]) { return quad.all; }
float sum(const in float a, const in float b) { return a + b; }
coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator> matrix;
"""
BASE = ["KHR_cooperative_matrix", "KHR_memory_scope_semantics", "EXT_buffer_reference"]


@pytest.mark.parametrize(
    ("extensions", "body", "capability", "feature"),
    [
        (
            ["NV_cooperative_matrix2", "NV_cooperative_matrix_decode_vector"],
            "coopMatLoadTensorNV(matrix, numbers, 0, createTensorLayoutNV(2), single, whole);",
            "CooperativeMatrixDecodeVectorNV",
            "cooperativeMatrixDecodeVector",
        ),
        (
            ["NV_cooperative_matrix2"],
            "coopMatReduceNV(matrix, matrix, gl_CooperativeMatrixReduceRowNV, sum);",
            "CooperativeMatrixReductionsNV",
            "cooperativeMatrixReductions",
        ),
        (
            ["EXT_cooperative_matrix_maintenance1"],
            "coopMatReduceEXT(matrix, matrix, gl_CooperativeMatrixReduceRowEXT, sum);",
            "CooperativeMatrixReductionsNV",
            "cooperativeMatrixReductions",
        ),
    ],
)
def test_a_new_extension_is_valid_and_asks_for_its_own_device_extension(
    extensions, body, capability, feature
):
    head = "".join(f"#extension GL_{name} : require\n" for name in BASE + extensions)
    spirv = compile_glsl(f"#version 460\n{head}{MATRIX}void main() {{ {body} }}\n")
    spirv_tools.validate(spirv, "vulkan1.3")
    layout = reflect(Module.parse(spirv))
    needs = device_needs(layout, "vulkan1.3")
    assert capability in layout.capabilities and feature in needs.features
    assert needs.extensions == {"VK_KHR_cooperative_matrix", *(f"VK_{name}" for name in extensions)}
