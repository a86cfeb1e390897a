"""The device features that no capability shows. tests/outputs/test_device_needs.py asks the layers."""

import json
from importlib import resources

import pytest

from shader_assets.layout.device import device_needs
from tests.layout.shaders import compute_module, glsl, layout_of
from tests.support.projects import compute

NUMBERS = "layout(binding = 9) buffer Numbers { uint i; float x; };"
TYPES = "EXT_shader_explicit_arithmetic_types"
ARRAYS = {
    "uniform U { float f; } a[2];": ("x = a[INDEX].f;", "UniformBuffer"),
    "buffer S { float f; } a[2];": ("x = a[INDEX].f;", "StorageBuffer"),
    "uniform sampler2D a[2];": ("x = texelFetch(a[INDEX], ivec2(0), 0).x;", "SampledImage"),
    "uniform sampler a[2]; layout(binding = 1) uniform texture2D t;": (
        "x = texture(sampler2D(t, a[INDEX]), vec2(0)).x;",
        "SampledImage",
    ),
    "layout(r32f) uniform image2D a[2];": ("x = imageLoad(a[INDEX], ivec2(0)).x;", "StorageImage"),
    "uniform samplerBuffer a[2];": ("x = texelFetch(a[INDEX], 0).x;", "UniformTexelBuffer"),
    "uniform sampler2D a[2]; float get(sampler2D b[2]) { return texture(b[INDEX], vec2(0)).x; }": (
        "x = get(a);",
        "SampledImage",
    ),
}


def needs(layout, target="vulkan1.3"):
    found = device_needs(layout, target)
    return {*found.features, *found.extensions}


def of_glsl(extensions, head, body, stage="comp"):
    return needs(glsl(f"{NUMBERS}{head}\nvoid main() {{ {body} }}", stage, extensions))


@pytest.mark.parametrize("target", ["vulkan1.0", "vulkan1.3"])
@pytest.mark.parametrize("declaration", ARRAYS)
def test_only_an_index_that_is_no_constant_needs_dynamic_indexing(declaration, target):
    body, kind = ARRAYS[declaration]
    text = f"layout(constant_id = 0) const int N = 1; {NUMBERS} layout(binding = 0) {declaration}"
    for index, wanted in {"1": (), "N": (), "N - 1": (), "i": (f"shader{kind}ArrayDynamicIndexing",)}.items():
        layout = glsl(f"{text}\nvoid main() {{ {body} }}".replace("INDEX", index), target=target)
        assert layout.features == wanted, index


def test_an_array_inside_a_block_is_no_array_of_descriptors():
    assert of_glsl("", "layout(binding = 0) buffer S { float f[]; } a[2];", "x = a[1].f[i];") == set()


@pytest.mark.parametrize(
    ("extensions", "head", "body", "wanted"),
    [
        ("KHR_shader_subgroup_ballot", "", "x = subgroupBroadcast(x, 1);", ""),
        ("KHR_shader_subgroup_ballot", "", "x = subgroupBroadcast(x, i);", "subgroupBroadcastDynamicId"),
        ("KHR_shader_subgroup_quad", "", "x = subgroupQuadBroadcast(x, i);", "subgroupBroadcastDynamicId"),
        ("", "shared float sum;", "x = sum;", ""),
        (
            "KHR_shader_subgroup_rotate",
            "",
            "x = subgroupClusteredRotate(x, i, 4);",
            "shaderSubgroupRotate shaderSubgroupRotateClustered VK_KHR_shader_subgroup_rotate",
        ),
        ("", "", "atomicExchange(i, 1u);", ""),
        (
            "EXT_shader_atomic_float KHR_memory_scope_semantics",
            "shared float sum;",
            "atomicStore(sum, x, gl_ScopeWorkgroup, 0, 0);",
            "shaderSharedFloat32Atomics VK_EXT_shader_atomic_float",
        ),
        (
            "EXT_shader_atomic_float",
            "layout(binding = 0, r32f) uniform image2D image;",
            "imageAtomicExchange(image, ivec2(0), x);",
            "shaderImageFloat32Atomics VK_EXT_shader_atomic_float",
        ),
        (TYPES, "", "i = uint(bitCount(uint64_t(i)));", "shaderInt64 maintenance9 VK_KHR_maintenance9"),
        ("", "", "i = uint(bitCount(uvec2(i)).x);", ""),
        (
            "EXT_texture_offset_non_const",
            "layout(binding = 0) uniform sampler2D map;",
            "x = textureOffset(map, vec2(0), ivec2(i)).x;",
            "shaderImageGatherExtended maintenance8 VK_KHR_maintenance8",
        ),
        (
            "",
            "layout(binding = 0) uniform sampler2D map;",
            "x = textureGatherOffset(map, vec2(0), ivec2(i)).x;",
            "shaderImageGatherExtended",
        ),
        (
            "EXT_uniform_buffer_unsized_array",
            "layout(binding = 0) uniform U { vec4 rows[]; };",
            "x = rows[i].x;",
            "runtimeDescriptorArray shaderUniformBufferUnsizedArray"
            " VK_EXT_shader_uniform_buffer_unsized_array",
        ),
        (
            "KHR_cooperative_matrix KHR_memory_scope_semantics",
            "coopmat<float, gl_ScopeWorkgroup, 16, 16, gl_MatrixUseAccumulator> m;",
            "x = m[0];",
            "cooperativeMatrix cooperativeMatrixWorkgroupScope vulkanMemoryModel vulkanMemoryModelDeviceScope"
            " VK_KHR_cooperative_matrix VK_NV_cooperative_matrix2",
        ),
    ],
)
def test_the_features_of_instructions_and_variables(extensions, head, body, wanted):
    assert of_glsl(extensions, head, body) == set(wanted.split())


def test_gpu_figures_can_enable_every_feature_that_a_module_can_need():
    package = resources.files("shader_assets")
    table = json.loads(package.joinpath("layout/device_needs.json").read_bytes())
    structs = json.loads(package.joinpath("gpu/feature_structs.json").read_bytes())
    wanted = {feature for rows in table.values() for feature in rows[-1][0]}
    assert "subgroupBroadcastDynamicId" in wanted
    assert wanted - {feature for struct in structs for feature in struct["features"]} == set()


def test_what_only_an_older_vulkan_asks_for():
    text = "layout(binding = 0) writeonly uniform image2D unused; shared float sum = {};"
    layout = glsl(text, extensions="EXT_null_initializer", target="vulkan1.1")
    assert needs(layout) == {"shaderZeroInitializeWorkgroupMemory"}
    further = {"shaderStorageImageWriteWithoutFormat", "VK_KHR_zero_initialize_workgroup_memory"}
    assert needs(layout, "vulkan1.1") == needs(layout) | further


def test_early_and_late_fragment_tests():
    layout = glsl(
        "layout(early_and_late_fragment_tests_amd) in;", "frag", "AMD_shader_early_and_late_fragment_tests"
    )
    assert device_needs(layout, "vulkan1.3").features == {"shaderEarlyAndLateFragmentTests"}


@pytest.mark.parametrize("member", ["gl_Position.x", "gl_PointSize"])
def test_a_mesh_shaders_points_need_a_size_or_maintenance5(member):
    head = "layout(points, max_vertices = 1, max_primitives = 1) out;"
    found = of_glsl("EXT_mesh_shader", head, f"gl_MeshVerticesEXT[0].{member} = 1;", "mesh")
    assert ("maintenance5" in found) == (member != "gl_PointSize")


@pytest.mark.parametrize(
    ("storage", "block", "wanted"),
    [
        ("StorageBuffer", "Block", "storageBuffer16BitAccess"),
        ("Uniform", "BufferBlock", "storageBuffer16BitAccess"),
        ("Uniform", "Block", "uniformAndStorageBuffer16BitAccess"),
        ("PushConstant", "Block", "storagePushConstant16"),
        ("Workgroup", "RelaxedPrecision", ""),
    ],
)
def test_narrow_storage_needs_its_feature_without_its_capability(storage, block, wanted):
    declarations = f"""%half = OpTypeFloat 16
        %pair = OpTypeVector %half 2
        %block = OpTypeStruct %pair
        %pointer = OpTypePointer {storage} %block
        %data = OpVariable %pointer {storage}"""
    spirv = compute_module(declarations, f"OpDecorate %block {block}\nOpMemberDecorate %block 0 Offset 0")
    assert needs(layout_of(spirv)) == set(wanted.split())


def test_features_follow_the_optimised_module_from_every_built_in_compiler(workspace):
    hlsl = """[[vk::binding(0)]] Texture2D maps[2]; [[vk::binding(1)]] RWStructuredBuffer<uint> data;
        [shader("compute")] [numthreads(1, 1, 1)] void main() {
            data[0] = maps[NonUniformResourceIndex(data[1])].Load(int3(0, 0, 0)).x; }"""
    head = f"{NUMBERS} layout(binding = 0) uniform sampler2D maps[2];"
    folded = compute(head=head, body="int one = 1; x = texelFetch(maps[one], ivec2(0), 0).x;")
    workspace.write({"a.hlsl": hlsl, "a.slang": hlsl, "a.comp": folded}).build_well()
    assert workspace.manifest("a.comp")["features"] == ["shaderSampledImageArrayDynamicIndexing"]
    for name in ("a.hlsl.main", "a.slang.main"):
        wanted = [f"shaderSampledImageArray{kind}Indexing" for kind in ("Dynamic", "NonUniform")]
        assert workspace.manifest(name)["features"] == wanted
    workspace.configure('optimize = ["-O"]').build_well()
    assert workspace.manifest("a.comp")["features"] == []
