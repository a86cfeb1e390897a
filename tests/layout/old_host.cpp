// A host that knows only one build's generated header. It draws one point with the two modules that it is
// given and prints the pixel, or exits with 3 at the validation layers' first error.
#include <vulkan/vulkan.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <map>
#include <string>
#include <vector>

#include "s_layout.h"

using namespace s::vulkan1_3;
using shader_assets::to_vulkan;
namespace pipeline = pipelines::PIPELINE;

#define CHECK(call) if ((call) != VK_SUCCESS) std::exit(4)
#define INFO(Type, name, TYPE) Type name{}; name.sType = VK_STRUCTURE_TYPE_##TYPE

static VkDevice device;

static VkBool32 on_error(VkDebugUtilsMessageSeverityFlagBitsEXT, VkDebugUtilsMessageTypeFlagsEXT,
                         const VkDebugUtilsMessengerCallbackDataEXT* data, void*) {
    std::fprintf(stderr, "%s\n", data->pMessage);
    std::_Exit(3);
}

struct Buffer {
    VkBuffer handle;
    void* bytes;
    VkDeviceAddress address;
};

// lavapipe has one memory type, which the host can see.
static VkDeviceMemory allocate(VkDeviceSize size) {
    INFO(VkMemoryAllocateFlagsInfo, flags, MEMORY_ALLOCATE_FLAGS_INFO);
    flags.flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT;
    const VkMemoryAllocateInfo info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, size, 0};
    VkDeviceMemory memory;
    CHECK(vkAllocateMemory(device, &info, nullptr, &memory));
    return memory;
}

template <class T>
static Buffer upload(const T& value) {
    INFO(VkBufferCreateInfo, info, BUFFER_CREATE_INFO);
    info.size = sizeof value;
    info.usage = VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                 VK_BUFFER_USAGE_TRANSFER_DST_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    Buffer buffer{};
    CHECK(vkCreateBuffer(device, &info, nullptr, &buffer.handle));
    const VkDeviceMemory memory = allocate(sizeof value + 4096);
    CHECK(vkBindBufferMemory(device, buffer.handle, memory, 0));
    CHECK(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, &buffer.bytes));
    std::memset(buffer.bytes, 0, sizeof value + 4096);
    std::memcpy(buffer.bytes, &value, sizeof value);
    const VkBufferDeviceAddressInfo where{VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, nullptr, buffer.handle};
    buffer.address = vkGetBufferDeviceAddress(device, &where);
    return buffer;
}

// The shaders read each member's last scalar.
template <class T>
static void set_last(T& member, int value) {
    if constexpr (std::is_array_v<T>) set_last(member[std::extent_v<T> - 1], value);
    else if constexpr (std::is_class_v<T>) set_last(member.value, value);
    else member = static_cast<T>(value);
}

struct Image {
    VkImage handle;
    VkImageView view;
    float texel;
};
static std::map<std::string, Image> images;
static const VkImageSubresourceRange all{VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};

// One texel, which `main` clears to its value.
static Image make_image(float texel, VkFormat format = VK_FORMAT_R32_SFLOAT,
                        VkImageUsageFlags usage = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_STORAGE_BIT) {
    const VkImageCreateInfo info{
        VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO, nullptr, 0, VK_IMAGE_TYPE_2D, format, {1, 1, 1}, 1, 1,
        VK_SAMPLE_COUNT_1_BIT, VK_IMAGE_TILING_OPTIMAL,
        usage | VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT, VK_SHARING_MODE_EXCLUSIVE, 0,
        nullptr, VK_IMAGE_LAYOUT_UNDEFINED};
    Image image{{}, {}, texel};
    CHECK(vkCreateImage(device, &info, nullptr, &image.handle));
    CHECK(vkBindImageMemory(device, image.handle, allocate(1 << 16), 0));
    const VkImageViewCreateInfo view{
        VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO, nullptr, 0, image.handle, VK_IMAGE_VIEW_TYPE_2D, format, {}, all};
    CHECK(vkCreateImageView(device, &view, nullptr, &image.view));
    return image;
}

// It fills the generated structs by their members' names, and puts each in `buffers` or `pushed`. It makes `images`.
static void fill(std::map<std::string, Buffer>& buffers, char* pushed) {
#include "fill.inc"
}

static void open_device() {
    INFO(VkApplicationInfo, application, APPLICATION_INFO);
    application.apiVersion = VK_API_VERSION_1_3;
    const char *layer = "VK_LAYER_KHRONOS_validation", *extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
    const VkInstanceCreateInfo info{
        VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, nullptr, 0, &application, 1, &layer, 1, &extension};
    VkInstance instance;
    CHECK(vkCreateInstance(&info, nullptr, &instance));
    INFO(VkDebugUtilsMessengerCreateInfoEXT, listen, DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT);
    listen.messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT;
    listen.messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT;
    listen.pfnUserCallback = on_error;
    VkDebugUtilsMessengerEXT messenger;
    CHECK(reinterpret_cast<PFN_vkCreateDebugUtilsMessengerEXT>(
        vkGetInstanceProcAddr(instance, "vkCreateDebugUtilsMessengerEXT"))(instance, &listen, nullptr, &messenger));

    std::uint32_t count = 1;
    VkPhysicalDevice physical;
    vkEnumeratePhysicalDevices(instance, &count, &physical);
    INFO(VkPhysicalDeviceVulkan13Features, features13, PHYSICAL_DEVICE_VULKAN_1_3_FEATURES);
    INFO(VkPhysicalDeviceVulkan12Features, features12, PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
    INFO(VkPhysicalDeviceVulkan11Features, features11, PHYSICAL_DEVICE_VULKAN_1_1_FEATURES);
    VkPhysicalDeviceFeatures features{};
    device_needs::enable(features, features11, features12, features13);
    features13.dynamicRendering = features12.bufferDeviceAddress = VK_TRUE;
    features11.pNext = &features12;
    features12.pNext = &features13;
    const float priority = 1;
    const VkDeviceQueueCreateInfo queue{VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, 1, &priority};
    const VkDeviceCreateInfo create{VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &features11, 0, 1, &queue, 0, nullptr,
                                    device_needs::extensions.size(), device_needs::extensions.data(), &features};
    CHECK(vkCreateDevice(physical, &create, nullptr, &device));
}

static VkShaderModule load(const char* path) {
    std::ifstream file(path, std::ios::binary);
    const std::vector<char> code{std::istreambuf_iterator<char>(file), {}};
    const VkShaderModuleCreateInfo info{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0, code.size(),
                                        reinterpret_cast<const std::uint32_t*>(code.data())};
    VkShaderModule module;
    CHECK(vkCreateShaderModule(device, &info, nullptr, &module));
    return module;
}

static const VkFormat format = VK_FORMAT_R32G32B32A32_SFLOAT;
static const VkRect2D pixel{{0, 0}, {1, 1}};

static VkPipeline make_pipeline(VkPipelineLayout layout, char** paths) {
    const auto stages = to_vulkan<VkPipelineShaderStageCreateInfo>(
        pipeline::stages, [&](const auto& row) { return load(paths[row.stage != VK_SHADER_STAGE_VERTEX_BIT]); });
    INFO(VkPipelineVertexInputStateCreateInfo, input, PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO);
    INFO(VkPipelineInputAssemblyStateCreateInfo, points, PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO);
    const VkViewport whole{0, 0, 1, 1, 0, 1};
    const VkPipelineViewportStateCreateInfo viewport{
        VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO, nullptr, 0, 1, &whole, 1, &pixel};
    INFO(VkPipelineRasterizationStateCreateInfo, raster, PIPELINE_RASTERIZATION_STATE_CREATE_INFO);
    INFO(VkPipelineMultisampleStateCreateInfo, samples, PIPELINE_MULTISAMPLE_STATE_CREATE_INFO);
    samples.rasterizationSamples = VK_SAMPLE_COUNT_1_BIT;
    raster.lineWidth = 1;
    VkPipelineColorBlendAttachmentState write{};
    write.colorWriteMask = 0xF;
    INFO(VkPipelineColorBlendStateCreateInfo, blend, PIPELINE_COLOR_BLEND_STATE_CREATE_INFO);
    INFO(VkPipelineRenderingCreateInfo, rendering, PIPELINE_RENDERING_CREATE_INFO);
    blend.attachmentCount = rendering.colorAttachmentCount = 1;
    blend.pAttachments = &write;
    rendering.pColorAttachmentFormats = &format;
    const VkGraphicsPipelineCreateInfo info{
        VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO, &rendering, 0, stages.size(), stages.data(), &input,
        &points, nullptr, &viewport, &raster, &samples, nullptr, &blend, nullptr, layout, nullptr, 0, nullptr, 0};
    VkPipeline made;
    CHECK(vkCreateGraphicsPipelines(device, nullptr, 1, &info, nullptr, &made));
    return made;
}

static VkDescriptorSet make_set(VkDescriptorSetLayout layout, std::map<std::string, Buffer>& buffers) {
    const auto sizes = to_vulkan<VkDescriptorPoolSize>(pipeline::pool_sizes);
    const VkDescriptorPoolCreateInfo info{
        VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, 1, sizes.size(), sizes.data()};
    VkDescriptorPool pool;
    CHECK(vkCreateDescriptorPool(device, &info, nullptr, &pool));
    const VkDescriptorSetAllocateInfo one{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr, pool, 1, &layout};
    VkDescriptorSet set;
    CHECK(vkAllocateDescriptorSets(device, &one, &set));
    INFO(VkSamplerCreateInfo, nearest, SAMPLER_CREATE_INFO);
    VkSampler sampler;
    CHECK(vkCreateSampler(device, &nearest, nullptr, &sampler));
    for (const auto& row : pipeline::named_bindings) {
        const VkDescriptorBufferInfo buffer{buffers[row.name].handle, 0, VK_WHOLE_SIZE};
        const VkImageView view = images.count(row.name) ? images[row.name].view : VK_NULL_HANDLE;
        const VkDescriptorImageInfo image{sampler, view, VK_IMAGE_LAYOUT_GENERAL};
        const VkWriteDescriptorSet write{VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, set, row.binding, 0, 1,
                                         static_cast<VkDescriptorType>(row.descriptor_type), &image, &buffer, nullptr};
        vkUpdateDescriptorSets(device, 1, &write, 0, nullptr);
    }
    return set;
}

int main(int, char** arguments) {
    open_device();
    std::map<std::string, Buffer> buffers;
    char pushed[256]{};
    fill(buffers, pushed);

    const auto bindings = to_vulkan<VkDescriptorSetLayoutBinding>(pipeline::set_0);
    const VkDescriptorSetLayoutCreateInfo set_info{
        VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr, 0, bindings.size(), bindings.data()};
    VkDescriptorSetLayout set_layout;
    CHECK(vkCreateDescriptorSetLayout(device, &set_info, nullptr, &set_layout));
    const auto ranges = to_vulkan<VkPushConstantRange>(pipeline::push_ranges);
    const VkPipelineLayoutCreateInfo layout_info{
        VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &set_layout, ranges.size(), ranges.data()};
    VkPipelineLayout layout;
    CHECK(vkCreatePipelineLayout(device, &layout_info, nullptr, &layout));
    const VkPipeline drawn = make_pipeline(layout, arguments + 1);
    const VkDescriptorSet set = make_set(set_layout, buffers);

    const Image image = make_image(0, format, VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT);
    INFO(VkRenderingAttachmentInfo, target, RENDERING_ATTACHMENT_INFO);
    target.imageView = image.view;
    target.imageLayout = VK_IMAGE_LAYOUT_GENERAL;
    target.loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR;

    INFO(VkCommandPoolCreateInfo, pool_info, COMMAND_POOL_CREATE_INFO);
    INFO(VkCommandBufferAllocateInfo, one, COMMAND_BUFFER_ALLOCATE_INFO);
    CHECK(vkCreateCommandPool(device, &pool_info, nullptr, &one.commandPool));
    one.commandBufferCount = 1;
    VkCommandBuffer commands;
    CHECK(vkAllocateCommandBuffers(device, &one, &commands));
    INFO(VkCommandBufferBeginInfo, begin, COMMAND_BUFFER_BEGIN_INFO);
    CHECK(vkBeginCommandBuffer(commands, &begin));
    const auto wait = [&](VkImage image, VkImageLayout from) {
        const VkImageMemoryBarrier barrier{
            VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER, nullptr, VK_ACCESS_MEMORY_WRITE_BIT,
            VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT, from, VK_IMAGE_LAYOUT_GENERAL, 0, 0, image, all};
        const VkPipelineStageFlags any = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
        vkCmdPipelineBarrier(commands, any, any, 0, 0, nullptr, 0, nullptr, 1, &barrier);
    };
    wait(image.handle, VK_IMAGE_LAYOUT_UNDEFINED);
    for (const auto& [name, input] : images) {
        const VkClearColorValue texel{{input.texel}};
        wait(input.handle, VK_IMAGE_LAYOUT_UNDEFINED);
        vkCmdClearColorImage(commands, input.handle, VK_IMAGE_LAYOUT_GENERAL, &texel, 1, &all);
        wait(input.handle, VK_IMAGE_LAYOUT_GENERAL);
    }
    const VkRenderingInfo rendering{VK_STRUCTURE_TYPE_RENDERING_INFO, nullptr, 0, pixel, 1, 0, 1, &target, nullptr, nullptr};
    vkCmdBeginRendering(commands, &rendering);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, drawn);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, layout, 0, 1, &set, 0, nullptr);
    for (const auto& call : pipeline::push_calls)
        vkCmdPushConstants(commands, layout, call.stage_flags, call.offset, call.size, pushed + call.offset);
    vkCmdDraw(commands, 1, 1, 0, 0);
    vkCmdEndRendering(commands);
    wait(image.handle, VK_IMAGE_LAYOUT_GENERAL);
    const Buffer result = upload(std::array<float, 4>{});
    const VkBufferImageCopy copy{0, 0, 0, {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1}, {}, {1, 1, 1}};
    vkCmdCopyImageToBuffer(commands, image.handle, VK_IMAGE_LAYOUT_GENERAL, result.handle, 1, &copy);
    CHECK(vkEndCommandBuffer(commands));

    VkQueue queue;
    vkGetDeviceQueue(device, 0, 0, &queue);
    const VkSubmitInfo submit{VK_STRUCTURE_TYPE_SUBMIT_INFO, nullptr, 0, nullptr, nullptr, 1, &commands, 0, nullptr};
    CHECK(vkQueueSubmit(queue, 1, &submit, nullptr));
    CHECK(vkQueueWaitIdle(queue));
    const float* colour = static_cast<const float*>(result.bytes);
    std::printf("%.0f %.0f\n", colour[0], colour[1]);
    std::fflush(stdout);
    std::_Exit(0);
}
