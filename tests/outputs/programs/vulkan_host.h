// Builds pipelines from generated tables, for the validation layers to judge.
#include "gpu.h"

using shader_assets::to_vulkan;

// Every feature struct that a test needs, chained as a device of one version of Vulkan takes them.
struct Features {
    VkPhysicalDeviceFeatures2 all = INFO(PhysicalDeviceFeatures2, PHYSICAL_DEVICE_FEATURES_2);
    VkPhysicalDeviceVulkan11Features v11 = INFO(PhysicalDeviceVulkan11Features, PHYSICAL_DEVICE_VULKAN_1_1_FEATURES);
    VkPhysicalDeviceVulkan12Features v12 = INFO(PhysicalDeviceVulkan12Features, PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
    VkPhysicalDeviceVulkan13Features v13 = INFO(PhysicalDeviceVulkan13Features, PHYSICAL_DEVICE_VULKAN_1_3_FEATURES);
    VkPhysicalDeviceShaderFloat16Int8Features small =
        INFO(PhysicalDeviceShaderFloat16Int8Features, PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES);
    VkPhysicalDeviceScalarBlockLayoutFeatures scalar =
        INFO(PhysicalDeviceScalarBlockLayoutFeatures, PHYSICAL_DEVICE_SCALAR_BLOCK_LAYOUT_FEATURES);
    VkPhysicalDeviceBufferDeviceAddressFeatures address =
        INFO(PhysicalDeviceBufferDeviceAddressFeatures, PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES);

    explicit Features(uint32_t version) {
        all.pNext = version == VK_API_VERSION_1_3 ? static_cast<void*>(&v11) : &small;
        v11.pNext = &v12;
        v12.pNext = &v13;
        v13.dynamicRendering = VK_TRUE;
        small.pNext = &scalar;
        scalar.pNext = &address;
    }
};

#define ENABLE(set, f) set::device_needs::enable(f.all.features, f.v11, f.v12, f.v13, f.small, f.scalar, f.address)

struct Made {
    std::vector<VkDescriptorSet> sets;
    VkPipelineLayout layout;
    VkPipeline pipeline;
};

template <class Bindings, class Sets, class Pool, class Ranges, class Stages, class Find>
Made make_pipeline(Gpu& gpu, const Bindings& all, const Sets& sets, const Pool& pool, const Ranges& pushed,
                   const Stages& shaders, Find find, const VkPipelineVertexInputStateCreateInfo* vertices) {
    const auto bindings = to_vulkan<VkDescriptorSetLayoutBinding>(all, 4);
    std::vector<VkDescriptorSetLayout> layouts;
    for (const auto& info : to_vulkan<VkDescriptorSetLayoutCreateInfo>(sets, bindings))
        layouts.push_back(gpu.make(vkCreateDescriptorSetLayout, vkDestroyDescriptorSetLayout, info));
    const auto ranges = to_vulkan<VkPushConstantRange>(pushed);
    auto layout = INFO(PipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO);
    layout.setLayoutCount = layouts.size();
    layout.pSetLayouts = layouts.data();
    layout.pushConstantRangeCount = ranges.size();
    layout.pPushConstantRanges = ranges.data();
    Made made{{}, gpu.make(vkCreatePipelineLayout, vkDestroyPipelineLayout, layout), {}};

    if (const auto sizes = to_vulkan<VkDescriptorPoolSize>(pool, 4); !sizes.empty()) {
        auto info = INFO(DescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO);
        auto allocation = INFO(DescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO);
        info.maxSets = allocation.descriptorSetCount = layouts.size();
        info.poolSizeCount = sizes.size();
        info.pPoolSizes = sizes.data();
        allocation.descriptorPool = gpu.make(vkCreateDescriptorPool, vkDestroyDescriptorPool, info);
        allocation.pSetLayouts = layouts.data();
        made.sets.resize(layouts.size());
        check(vkAllocateDescriptorSets(gpu.device, &allocation, made.sets.data()));
    }

    const auto stages = to_vulkan<VkPipelineShaderStageCreateInfo>(
        shaders, [&](const auto& row) { return gpu.module(find(row.module)->words, find(row.module)->size); });
    if (stages[0].stage == VK_SHADER_STAGE_COMPUTE_BIT) {
        auto info = INFO(ComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO);
        info.stage = stages[0];
        info.layout = made.layout;
        const auto create = [](VkDevice on, auto* one, auto allocator, VkPipeline* result) {
            return vkCreateComputePipelines(on, VK_NULL_HANDLE, 1, one, allocator, result);
        };
        made.pipeline = gpu.make(create, vkDestroyPipeline, info);
        return made;
    }
    const auto no_vertices = INFO(PipelineVertexInputStateCreateInfo, PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO);
    auto info = INFO(GraphicsPipelineCreateInfo, GRAPHICS_PIPELINE_CREATE_INFO);
    info.stageCount = stages.size();
    info.pStages = stages.data();
    info.pVertexInputState = vertices ? vertices : &no_vertices;
    info.layout = made.layout;
    made.pipeline = gpu.pipeline(info, stages.size() > 1 ? VK_FORMAT_R8G8B8A8_UNORM : VK_FORMAT_UNDEFINED);
    return made;
}

// The layout of the pipeline `tables`, with the stages of the pipeline `shaders`.
#define PIPELINE(gpu, set, tables, shaders, vertices)                                                  \
    make_pipeline(gpu, set::shared_sets::bindings, set::pipelines::tables::set_layouts,                \
                  set::pipelines::tables::pool_sizes, set::pipelines::tables::push_ranges,             \
                  set::pipelines::shaders::stages, set::find, vertices)

// Whether the layers let `work` pass. They make the call that they complain of fail.
inline bool is_legal(Instance& instance, const std::function<void()>& work) {
    const int before = instance.complaints;
    try {
        work();
    } catch (const std::runtime_error&) {
        if (instance.complaints == before) throw;
    }
    return instance.complaints == before;
}
