// An engine that uses what release f69898f added to the generated C++.
#include <vulkan/vulkan.h>

#include <cstdio>
#include <type_traits>

#include "fx_spirv.h"
#include "post_layout.h"
#include "post_spirv.h"
#include "scene_layout.h"
#include "scene_spirv.h"

using shader_assets::to_vulkan;

template <class... Values>
void show(const char* what, Values... values) {
    std::printf("%s", what);
    (std::printf(" %lld", static_cast<long long>(values)), ...);
    std::printf("\n");
}

void show_scene() {
    using namespace scene::vulkan1_3;
    namespace lit = pipelines::lit;

    types::Frame frame{};
    layout::scene_lit_frag::Frame& for_fragments = frame;
    layout::scene_mesh_vert::Frame& for_vertices = for_fragments;
    show("one type", sizeof for_vertices);

    namespace input = layout::scene_mesh_vert::vertex_input;
    const auto& row = input::attributes[0];
    auto attributes = to_vulkan<VkVertexInputAttributeDescription>(lit::vertex_input::attributes, 2);
    show(row.name, row.location, row.format, row.offset, input::stride, sizeof(input::Vertex::position));
    show("attributes", attributes.size(), attributes[0].binding, attributes[0].format);

    const auto* albedo = shader_assets::find_binding(lit::named_bindings, "albedo");
    show(albedo->name, albedo->set, albedo->binding, albedo->descriptor_type, albedo->count, albedo->unbounded);
    show("absent", !shader_assets::find_binding(layout::scene_mesh_vert::named_bindings, "albedo"));

    for (const auto& size : to_vulkan<VkDescriptorPoolSize>(lit::pool_sizes, 1024, 3))
        show("pool", size.type, size.descriptorCount);
    show("pools", lit::set_0_pool_sizes.size(), shared_sets::set_0_pool_sizes.size(), shared_sets::set_0.size());
    for (const auto& call : lit::push_calls) show("push", call.stage_flags, call.offset, call.size);

    for (const auto& stage : lit::stages) {
        std::printf("%s '%s' ", stage.shader, stage.module);
        show(stage.entry_point, stage.stage, find(stage.module) != nullptr);
    }
    auto no_module = [](const auto&) { return VkShaderModule{}; };
    for (const auto& info : to_vulkan<VkPipelineShaderStageCreateInfo>(lit::stages, no_module))
        show(info.pName, info.sType, info.stage);

    auto bindings = to_vulkan<VkDescriptorSetLayoutBinding>(shared_sets::bindings);
    auto layouts = to_vulkan<VkDescriptorSetLayoutCreateInfo>(shared_sets::layouts, bindings);
    for (const auto& set : lit::set_layouts)
        show("set", set.index, set.first_binding, set.binding_count, layouts[set.index].pBindings[1].binding);
}

void show_post() {
    using namespace post::vulkan1_3;

    namespace water = variants::post_u6C34u9762_comp;
    const Module* calm = water::find(water::WAVES::undefined);
    show(calm->name, calm->words == post_u6C34u9762_comp_WAVES_undefined, calm == find(calm->name));
    show(variants::post_smooth_comp::find(variants::post_smooth_comp::Variant::near_)->name, module_count);
    show("glm", std::is_same_v<decltype(layout::post_u6C34u9762_comp::Water::colour), glm::vec4>);

    types::Flags flags{};
    flags.set_kind(5);
    flags.set_level(17);
    show("bits", flags.get_kind(), flags.get_level(), sizeof flags);

    VkPhysicalDeviceFeatures core{};
    VkPhysicalDeviceVulkan11Features v11{};
    VkPhysicalDeviceVulkan12Features v12{};
    VkPhysicalDeviceVulkan13Features v13{};
    show(device_needs::missing(core, v11, v12, v13), device_needs::extensions.size());
    device_needs::enable(core, v11, v12, v13);
    show(device_needs::features[0], core.shaderInt64, !device_needs::missing(core, v11, v12, v13));
}

int main() {
    show("inline namespace", game::effects::fx_vulkan1_3::module_count);
    show_scene();
    show_post();
}
