"""The tables that a host makes pipelines from. The validation layers judge them on lavapipe."""

import subprocess

from tests.outputs.hosts import built, run_cpp, run_on_vulkan, run_rust
from tests.support.projects import compute, fragment

OPEN = """
    namespace d = demo::vulkan1_3;
    Instance instance(VK_API_VERSION_1_3);
    Features features(VK_API_VERSION_1_3);
    ENABLE(d, features);
    Gpu gpu(instance, features.all, d::device_needs::extensions.data(), d::device_needs::extensions.size());
"""


def vertex(position="0.0", head=""):
    return f"#version 450\n{head}\nvoid main() {{ gl_Position = vec4({position}); }}\n"


def test_overlapping_push_ranges_are_cut_into_legal_calls(workspace):
    shaders = {
        "a.vert": vertex("p.m[0]", "layout(push_constant) uniform P { mat4 m; } p;"),
        "a.frag": fragment("p.tint + p.m[1]", "layout(push_constant) uniform P { mat4 m; vec4 tint; } p;"),
        "b.frag": fragment("p.tint", "layout(push_constant) uniform P { layout(offset = 80) vec4 tint; } p;"),
    }
    folder = built(workspace, 'pipelines = { p = ["a.vert", "a.frag"], gap = ["a.vert", "b.frag"] }', shaders)
    body = f"""{OPEN}
        const VkPipelineLayout layout = PIPELINE(gpu, d, p, p, nullptr).layout;
        for (const auto& table : {{d::pipelines::p::push_calls, d::pipelines::p::push_ranges}})
            std::printf("%d, ", is_legal(instance, [&] {{
                gpu.run([&](VkCommandBuffer commands) {{
                    const char bytes[80]{{}};
                    for (auto c : table)
                        vkCmdPushConstants(commands, layout, c.stage_flags, c.offset, c.size, bytes);
                }});
            }}));
        for (const auto& table : {{d::pipelines::p::push_calls, d::pipelines::gap::push_calls}})
            for (auto call : table) std::printf("%u %u %u, ", call.stage_flags, call.offset, call.size);"""
    assert run_on_vulkan(folder, body) == "1, 0, 17 0 64, 16 64 16, 1 0 64, 16 80 16, "


VARYING = {
    "a.vert": vertex(
        "frame + more",
        """layout(binding = 0) uniform Frame { vec4 frame; };
        #if SKIN
        layout(set = 2, binding = 0) readonly buffer Poses { vec4 pose; };
        layout(push_constant) uniform P { layout(offset = 16) vec4 late; };
        #define more pose + late
        #else
        layout(push_constant) uniform P { vec4 more; };
        #endif""",
    ),
    "a.frag": fragment(
        "texture(maps[0], vec2(0)) + frame",
        "layout(binding = 0) uniform Frame { vec4 frame; };layout(binding = 1) uniform sampler2D maps[MAPS];",
    ),
}
VARIANTS = """pipelines.p = ["a.vert", "a.frag"]
rules = [{ match = "a.vert", variants.SKIN = [0, 1] }, { match = "a.frag", variants.MAPS = [1, 3] }]"""


def test_one_layout_serves_every_variant(workspace):
    folder = built(workspace, VARIANTS, VARYING)
    names = [f"p_MAPS_{maps}_SKIN_{skin}" for maps in (1, 3) for skin in (0, 1)]
    pairs = [*(("p", name) for name in names), *((name, name) for name in names), (names[0], names[3])]
    judge = 'std::printf("%d", is_legal(instance, [&] {{ PIPELINE(gpu, d, {}, {}, nullptr); }}));'
    body = f"""{OPEN} {"".join(judge.format(*pair) for pair in pairs)}
        for (auto r : d::pipelines::p::push_ranges)
            std::printf(", %u %u %u", r.stage_flags, r.offset, r.size);
        for (auto s : d::pipelines::p::stages) std::printf(", %s [%s] %s", s.shader, s.module, s.entry_point);
        for (auto s : d::pipelines::{names[3]}::stages) std::printf(", %u %s", s.stage, s.module);"""
    assert run_on_vulkan(folder, body).split(", ") == [
        *("111111110", "1 0 32", "a.vert [] main", "a.frag [] main"),
        *("1 a.vert.SKIN-1", "16 a.frag.MAPS-3"),
    ]


def test_variants_that_no_one_layout_serves_have_only_their_own_names(workspace):
    shader = compute(head="layout(binding = 0) KIND B { int x; };", body="int y = x;")
    settings = 'pipelines.p = ["a.comp"]\nvariants.KIND = ["uniform", "buffer"]'
    header = (built(workspace, settings, {"a.comp": shader}) / "demo_layout.h").read_text()
    assert "namespace p_KIND_buffer {" in header and "namespace p {" not in header


def test_a_variant_that_only_needs_a_device_feature_is_no_pipeline_of_its_own(workspace):
    shader = compute(head="layout(binding = 0) buffer B { float x; };", body="x = float(T(x) / T(x + 1));")
    folder = built(
        workspace, 'pipelines.p = ["a.comp"]\nvariants.T = ["float", "double"]', {"a.comp": shader}
    )
    header = (folder / "demo_layout.h").read_text()
    assert "namespace p {" in header and "namespace p_T" not in header and '"shaderFloat64"' in header


def test_pipelines_share_set_layouts_and_know_their_pools_and_names(workspace):
    def shader(*lines):
        return compute(head="\n".join(["#extension GL_EXT_nonuniform_qualifier : require", *lines]))

    frame = "layout(binding = 0) uniform Frame { int x; } frame;"
    maps = "layout(set = 2, binding = 0) uniform sampler2D few[3];"
    shaders = {
        "a.comp": compute(head=f"{frame} {maps}"),
        "b.comp": compute(head=f"{frame} layout(set = 2, binding = 0) uniform sampler plain;"),
        "c.comp": shader(maps, "layout(binding = 4) uniform sampler2D all[];").replace(
            "main() {", "main() { textureLod(all[gl_WorkGroupID.x], vec2(0), 0);"
        ),
        "d.vert": vertex("twice.v", "layout(set = 3, binding = 0) uniform V { vec4 v; } twice;"),
        "d.frag": fragment("twice.f", "layout(set = 3, binding = 1) uniform F { vec4 f; } twice;"),
    }
    settings = 'pipelines = { a = ["a.comp"], b = ["b.comp"], c = ["c.comp"], d = ["d.vert", "d.frag"] }'
    folder = built(workspace, settings, shaders)
    body = """using namespace demo::vulkan1_3; using namespace pipelines; using namespace shader_assets;
        for (auto& table : {a::set_layouts, b::set_layouts, c::set_layouts})
            std::printf("%u %u %u, ", table[0].index, table[1].index, table[2].index);
        static_assert(a::set_layouts[1].binding_count == 0);
        static_assert(shared_sets::bindings[c::set_layouts[2].first_binding].count == 3);
        for (auto row : shared_sets::set_0) std::printf("%u %d, ", row.binding, row.unbounded);
        for (auto size : to_vulkan<VkDescriptorPoolSize>(c::pool_sizes, 100, 2))
            std::printf("%d %u, ", size.type, size.descriptorCount);
        static_assert(a::set_2_pool_sizes[0].count == 3 && shared_sets::set_0_pool_sizes.size() == 2);
        static_assert(find_binding(c::named_bindings, "few")->set == 2);
        static_assert(!find_binding(c::named_bindings, "fe") && !find_binding(d::named_bindings, "twice"));
        static_assert(find_binding(layout::d_frag::named_bindings, "twice")->binding == 1);"""
    output = run_cpp(folder, body, "#include <vulkan/vulkan.h>")
    assert output == b"0 1 2, 0 1 3, 4 1 2, 0 0, 4 1, 1 206, "
    for call in (
        "<VkDescriptorSetLayoutBinding>(shared_sets::bindings)",
        "<VkDescriptorPoolSize>(pipelines::c::pool_sizes)",
    ):
        source = f"using namespace demo::vulkan1_3; auto rows = shader_assets::to_vulkan{call};"
        command = ["g++", "-fsyntax-only", "-include", "vulkan/vulkan_core.h", "-include", "demo_layout.h"]
        done = subprocess.run(
            [*command, "-xc++", "-"], input=source.encode(), cwd=folder, capture_output=True
        )
        assert done.returncode and b"has an unbounded array: pass to_vulkan its count" in done.stderr
    assert " set_2 " not in (folder / "demo_layout.h").read_text().split("namespace shared_sets")[1]
    body = """use demo::{pipelines::*, shader_assets::find_binding};
        let set_of = |rows, name| find_binding(rows, name).map(|row| row.set);
        print!("{:?} {:?}", set_of(&c::named_bindings, "few"), set_of(&d::named_bindings, "twice"));"""
    assert run_rust(folder, body) == b"Some(2) None"


INPUTS = """#version 450
layout(location = 0) in vec3 position;
layout(location = 1) in mat3x2 skew;
layout(location = 4) in ivec2 pairs[2];
layout(location = 7, component = 0) in float low[2];
layout(location = 7, component = 2) in vec2 high;
layout(location = 9, component = 1) in uint alone;
layout(binding = 0) buffer Seen { float seen[7]; };
void main() {
    if (gl_VertexIndex == 2)
        seen = float[](position.z, skew[2][1], pairs[1].x, low[0], low[1], high.y, alone);
    gl_Position = vec4(0);
}
"""


def test_a_vertex_shader_reads_what_the_host_put_in_its_vertices(workspace):
    folder = built(workspace, 'pipelines.p = ["a.vert"]', {"a.vert": INPUTS})
    body = f"""{OPEN}
        namespace input = d::pipelines::p::vertex_input;
        d::layout::a_vert::vertex_input::Vertex corners[3]{{}};
        input::Vertex& v = corners[2];
        v.position[2] = 1; v.skew[2][1] = 2; v.pairs[1][0] = -3;
        v.low_0 = 4; v.low_1 = 5; v.high[1] = 6; v.alone = 7;
        const auto attributes = to_vulkan<VkVertexInputAttributeDescription>(input::attributes, 1);
        const VkVertexInputBindingDescription binding{{1, input::stride, VK_VERTEX_INPUT_RATE_VERTEX}};
        auto state = INFO(PipelineVertexInputStateCreateInfo, PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO);
        state.vertexBindingDescriptionCount = 1;
        state.pVertexBindingDescriptions = &binding;
        state.vertexAttributeDescriptionCount = attributes.size();
        state.pVertexAttributeDescriptions = attributes.data();
        const Made made = PIPELINE(gpu, d, p, p, &state);

        const Buffer seen = gpu.buffer(d::types::Seen{{}}, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
        const Buffer vertices = gpu.buffer(corners, VK_BUFFER_USAGE_VERTEX_BUFFER_BIT);
        const VkDescriptorBufferInfo whole{{seen.handle, 0, VK_WHOLE_SIZE}};
        auto write = INFO(WriteDescriptorSet, WRITE_DESCRIPTOR_SET);
        write.dstSet = made.sets[0];
        write.descriptorCount = 1;
        write.descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
        write.pBufferInfo = &whole;
        vkUpdateDescriptorSets(gpu.device, 1, &write, 0, nullptr);
        gpu.run([&](VkCommandBuffer commands) {{
            auto pass = INFO(RenderingInfo, RENDERING_INFO);
            pass.renderArea.extent = {{1, 1}};
            pass.layerCount = 1;
            const VkDeviceSize start = 0;
            const auto graphics = VK_PIPELINE_BIND_POINT_GRAPHICS;
            vkCmdBeginRendering(commands, &pass);
            vkCmdBindPipeline(commands, graphics, made.pipeline);
            vkCmdBindDescriptorSets(commands, graphics, made.layout, 0, 1, made.sets.data(), 0, nullptr);
            vkCmdBindVertexBuffers(commands, 1, 1, &vertices.handle, &start);
            vkCmdDraw(commands, 3, 1, 0, 0);
            vkCmdEndRendering(commands);
        }});
        for (float number : static_cast<d::types::Seen*>(seen.bytes)->seen) std::printf("%g ", number);
        return instance.complaints;"""
    assert run_on_vulkan(folder, body) == "1 2 -3 4 5 6 7 "


def test_every_kind_of_input_has_vulkans_format_and_an_aligned_offset(workspace):
    kinds = {"f": "SFLOAT", "i": "SINT", "u": "UINT"}
    head, shaders, checks = "#extension GL_EXT_shader_explicit_arithmetic_types : require\n", {}, []
    for prefix, suffix in kinds.items():
        scalar = {"f": "float", "i": "int", "u": "uint"}[prefix]
        for bits in (16, 32, 64):
            types = [f"{scalar}{bits}_t", *(f"{prefix}{bits}vec{n}" for n in (2, 3, 4))]
            inputs = "".join(f"layout(location = {2 * n}) in {type} v{n};" for n, type in enumerate(types))
            shaders[f"{prefix}{bits}.vert"] = vertex(head=head + inputs)
            for n in range(4):
                channels = "".join(f"{channel}{bits}" for channel in "RGBA"[: n + 1])
                row = f"{prefix}{bits}_vert::vertex_input::attributes[{n}]"
                checks.append(f"static_assert({row}.format == VK_FORMAT_{channels}_{suffix});")
    mixed = """layout(location = 0) in float16_t tiny; layout(location = 1) in dmat2x3 wide;
        layout(location = 5, component = 2) in double second; layout(location = 6) in float last;"""
    shaders["mixed.vert"] = vertex(head=head + mixed)
    body = f"""using namespace demo::vulkan1_3::layout; {"".join(checks)}
        using namespace mixed_vert::vertex_input;
        for (auto a : attributes) std::printf("%s %u %u, ", a.name, a.location, a.offset);
        std::printf("%zu %u", offsetof(Vertex, second), stride);"""
    output = run_cpp(built(workspace, "", shaders), body, "#include <vulkan/vulkan.h>")
    assert output == b"tiny 0 0, wide 1 8, wide 3 32, second 5 56, last 6 72, 64 80"
