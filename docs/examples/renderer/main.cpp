// Draws one pixel of a sunlit triangle with the sample's `lit` pipeline, and prints it. Each line on standard
// input draws another frame, with any edited shaders. Every binding, offset, format and stage flag is generated.
#include <forward_layout.h>
#include <forward_reload.h>
#include <forward_spirv.h>

#include <iostream>

#include "gpu.h"

namespace {

using namespace forward::vulkan1_3;
using shader_assets::to_vulkan;
namespace lit = pipelines::lit;              // One layout for all the variants.
namespace rigid = pipelines::lit_SKINNED_0;  // The stages and vertices of the one that is drawn.

constexpr VkFormat COLOUR = VK_FORMAT_R8G8B8A8_UNORM;

Gpu open_gpu(const Instance& instance) {
    auto v13 = INFO(PhysicalDeviceVulkan13Features, PHYSICAL_DEVICE_VULKAN_1_3_FEATURES);
    auto v12 = INFO(PhysicalDeviceVulkan12Features, PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
    auto v11 = INFO(PhysicalDeviceVulkan11Features, PHYSICAL_DEVICE_VULKAN_1_1_FEATURES);
    auto all = INFO(PhysicalDeviceFeatures2, PHYSICAL_DEVICE_FEATURES_2);
    all.pNext = &v11;
    v11.pNext = &v12;
    v12.pNext = &v13;
    device_needs::enable(all.features, v11, v12, v13);
    v13.dynamicRendering = VK_TRUE;  // This program's own need.
    return Gpu(instance, all, device_needs::extensions.data(), device_needs::extensions.size());
}

struct Layout {
    VkPipelineLayout pipeline;
    std::array<VkDescriptorSet, lit::set_count> sets;
};

Layout create_layout(Gpu& gpu) {
    // Each distinct set layout is created once, for all the pipelines of the set.
    const auto bindings = to_vulkan<VkDescriptorSetLayoutBinding>(shared_sets::bindings);
    std::vector<VkDescriptorSetLayout> shared, own;
    for (const auto& info : to_vulkan<VkDescriptorSetLayoutCreateInfo>(shared_sets::layouts, bindings))
        shared.push_back(gpu.make(vkCreateDescriptorSetLayout, vkDestroyDescriptorSetLayout, info));
    for (const auto& row : lit::set_layouts) own.push_back(shared[row.index]);

    const auto ranges = to_vulkan<VkPushConstantRange>(lit::push_ranges);
    auto info = INFO(PipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO);
    info.setLayoutCount = lit::set_count;
    info.pSetLayouts = own.data();
    info.pushConstantRangeCount = uint32_t(ranges.size());
    info.pPushConstantRanges = ranges.data();
    Layout result{gpu.make(vkCreatePipelineLayout, vkDestroyPipelineLayout, info), {}};

    const auto sizes = to_vulkan<VkDescriptorPoolSize>(lit::pool_sizes);
    auto pool = INFO(DescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO);
    pool.maxSets = lit::set_count;
    pool.poolSizeCount = uint32_t(sizes.size());
    pool.pPoolSizes = sizes.data();
    auto allocation = INFO(DescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO);
    allocation.descriptorPool = gpu.make(vkCreateDescriptorPool, vkDestroyDescriptorPool, pool);
    allocation.descriptorSetCount = lit::set_count;
    allocation.pSetLayouts = own.data();
    check(vkAllocateDescriptorSets(gpu.device, &allocation, result.sets.data()));
    return result;
}

void set_identity(float (&matrix)[4][4]) {
    for (int n = 0; n < 4; ++n) matrix[n][n] = 1;
}

// A material system has its resources' names as text, so this finds each binding at run time.
void fill_descriptors(Gpu& gpu, const Layout& layout) {
    const auto write = [&](const std::string& name, VkDescriptorBufferInfo buffer, VkDescriptorImageInfo image) {
        const auto* row = shader_assets::find_binding(lit::named_bindings, name);
        if (!row) throw std::runtime_error("the pipeline has no binding " + name);
        auto info = INFO(WriteDescriptorSet, WRITE_DESCRIPTOR_SET);
        info.dstSet = layout.sets[row->set];
        info.dstBinding = row->binding;
        info.descriptorCount = 1;
        info.descriptorType = VkDescriptorType(row->descriptor_type);
        info.pBufferInfo = &buffer;
        info.pImageInfo = &image;
        vkUpdateDescriptorSets(gpu.device, 1, &info, 0, nullptr);
    };
    const auto uniforms = [&](const char* name, const auto& block) {
        write(name, {gpu.buffer(block, VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT).handle, 0, sizeof block}, {});
    };
    const auto texture = [&](const char* name, VkFormat format, VkClearColorValue texel) {
        auto sampler = INFO(SamplerCreateInfo, SAMPLER_CREATE_INFO);
        sampler.compareEnable = format != COLOUR;
        sampler.compareOp = VK_COMPARE_OP_LESS_OR_EQUAL;
        const VkImageView view = gpu.image(format, VK_IMAGE_USAGE_SAMPLED_BIT, texel).view;
        write(name, {}, {gpu.make(vkCreateSampler, vkDestroySampler, sampler), view, VK_IMAGE_LAYOUT_GENERAL});
    };

    types::Scene scene{};
    set_identity(scene.world_to_clip);
    set_identity(scene.world_to_cascade[0]);
    for (float& end : scene.cascade_ends) end = 100;
    for (float& channel : scene.sun_colour) channel = 2;
    for (auto& light : scene.lights) light.radius = 1;
    scene.eye[2] = 5;
    scene.to_sun[2] = 1;
    uniforms("scene", scene);

    types::Material material{};
    material.tint[0] = material.tint[3] = material.normal_strength = 1;
    material.tint[1] = 0.5f;
    uniforms("material", material);

    texture("albedo_map", COLOUR, {{1, 1, 1, 1}});
    texture("normal_map", COLOUR, {{0.5f, 0.5f, 1, 1}});
    texture("finish_map", COLOUR, {{0, 1, 0, 1}});
    texture("cascade_maps", VK_FORMAT_D16_UNORM, {{1, 0, 0, 0}});
}

VkPipeline create_pipeline(Gpu& gpu, const Layout& layout, const Reloader& reloader) {
    namespace shading = variants::forward_lit_frag;
    const auto stages = to_vulkan<VkPipelineShaderStageCreateInfo>(rigid::stages, [&](const auto& row) {
        // A row names no module where the layout leaves a choice of variants.
        const char* name = *row.module ? row.module : shading::find(shading::FOG::_0, shading::LIGHTS::_1)->name;
        const auto* module = reloader.find(name);
        return gpu.module(module->words, module->size);
    });
    const auto attributes = to_vulkan<VkVertexInputAttributeDescription>(rigid::vertex_input::attributes);
    return gpu.pipeline(stages, attributes, rigid::vertex_input::stride, layout.pipeline, COLOUR);
}

Buffer create_triangle(Gpu& gpu) {
    rigid::vertex_input::Vertex corners[3]{};
    for (auto& corner : corners) {
        corner.position[0] = corner.position[1] = -1;
        corner.position[2] = 0.5f;
        corner.normal[2] = corner.tangent[0] = corner.tangent[3] = 1;
    }
    corners[1].position[1] = corners[2].position[0] = 3;
    return gpu.buffer(corners, VK_BUFFER_USAGE_VERTEX_BUFFER_BIT);
}

void draw(VkCommandBuffer commands, VkPipeline pipeline, const Layout& layout, Buffer triangle, Image target) {
    auto colour = INFO(RenderingAttachmentInfo, RENDERING_ATTACHMENT_INFO);
    colour.imageView = target.view;
    colour.imageLayout = VK_IMAGE_LAYOUT_GENERAL;
    colour.loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR;
    auto pass = INFO(RenderingInfo, RENDERING_INFO);
    pass.renderArea.extent = {1, 1};
    pass.layerCount = pass.colorAttachmentCount = 1;
    pass.pColorAttachments = &colour;
    vkCmdBeginRendering(commands, &pass);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, layout.pipeline, 0, lit::set_count,
                            layout.sets.data(), 0, nullptr);
    const VkDeviceSize start = 0;
    vkCmdBindVertexBuffers(commands, 0, 1, &triangle.handle, &start);
    types::Draw constants{};
    set_identity(constants.object_to_world);
    for (const auto& call : lit::push_calls)
        vkCmdPushConstants(commands, layout.pipeline, call.stage_flags, call.offset, call.size,
                           reinterpret_cast<const char*>(&constants) + call.offset);
    vkCmdDraw(commands, 3, 1, 0, 0);
    vkCmdEndRendering(commands);
}

void render(const Instance& instance) {
    Gpu gpu = open_gpu(instance);
    const Layout layout = create_layout(gpu);
    fill_descriptors(gpu, layout);
    const Buffer triangle = create_triangle(gpu);
    const Image target =
        gpu.image(COLOUR, VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT, {});
    const Buffer pixel = gpu.buffer(uint32_t{}, VK_BUFFER_USAGE_TRANSFER_DST_BIT);

    const auto show = [&](VkPipeline pipeline) {
        gpu.run([&](VkCommandBuffer commands) { draw(commands, pipeline, layout, triangle, target); });
        gpu.run([&](VkCommandBuffer commands) {
            const VkBufferImageCopy all{0, 0, 0, {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1}, {}, {1, 1, 1}};
            vkCmdCopyImageToBuffer(commands, target.handle, VK_IMAGE_LAYOUT_GENERAL, pixel.handle, 1, &all);
        });
        const auto* rgba = static_cast<const unsigned char*>(pixel.bytes);
        std::cout << "pixel " << +rgba[0] << ' ' << +rgba[1] << ' ' << +rgba[2] << ' ' << +rgba[3] << std::endl;
    };
    Reloader reloader(SHADERS_OUT, modules);
    VkPipeline pipeline = create_pipeline(gpu, layout, reloader);
    std::string line;
    do {
        // A reload makes only a new pipeline. The layout, the descriptors and the buffers stay.
        const auto changes = reloader.poll();
        for (const auto& kept : changes.kept) std::cout << "kept " << kept.name << ": " << kept.reason << '\n';
        for (const auto& name : changes.pipelines)
            if (name == "lit") pipeline = create_pipeline(gpu, layout, reloader);
        show(pipeline);
    } while (std::getline(std::cin, line));
}

}  // namespace

int main() try {
    Instance instance(VK_API_VERSION_1_3);
    render(instance);
    return instance.complaints != 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
