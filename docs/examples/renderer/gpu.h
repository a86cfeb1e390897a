// The Vulkan that any headless program needs, whatever its shaders are.
#pragma once

#include <vulkan/vulkan.h>

#include <cstdio>
#include <cstring>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

inline void check(VkResult result) {
    if (result != VK_SUCCESS) throw std::runtime_error("Vulkan failed with " + std::to_string(result));
}

// A zeroed Vulkan struct with its sType.
template <class Info>
Info blank(VkStructureType type) {
    Info info{};
    info.sType = type;
    return info;
}
#define INFO(Type, TYPE) blank<Vk##Type>(VK_STRUCTURE_TYPE_##TYPE)

// A Vulkan instance under the validation layers, and its first device.
class Instance {
public:
    VkPhysicalDevice physical{};
    int complaints = 0;

    explicit Instance(uint32_t version) {
        auto listener = INFO(DebugUtilsMessengerCreateInfoEXT, DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT);
        listener.messageSeverity =
            VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT;
        listener.messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT;
        listener.pfnUserCallback = complain;
        listener.pUserData = this;

        auto application = INFO(ApplicationInfo, APPLICATION_INFO);
        application.apiVersion = version;
        const char *layer = "VK_LAYER_KHRONOS_validation", *extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
        auto info = INFO(InstanceCreateInfo, INSTANCE_CREATE_INFO);
        info.pApplicationInfo = &application;
        info.enabledLayerCount = info.enabledExtensionCount = 1;
        info.ppEnabledLayerNames = &layer;
        info.ppEnabledExtensionNames = &extension;
        const VkResult created = vkCreateInstance(&info, nullptr, &instance_);
        if (created == VK_ERROR_LAYER_NOT_PRESENT) throw std::runtime_error("install the validation layers");
        check(created);
        check(find<PFN_vkCreateDebugUtilsMessengerEXT>("vkCreateDebugUtilsMessengerEXT")(
            instance_, &listener, nullptr, &messenger_));

        uint32_t count = 1;
        vkEnumeratePhysicalDevices(instance_, &count, &physical);
        if (!physical) throw std::runtime_error("there is no Vulkan device");
    }

    Instance(const Instance&) = delete;

    ~Instance() {
        find<PFN_vkDestroyDebugUtilsMessengerEXT>("vkDestroyDebugUtilsMessengerEXT")(
            instance_, messenger_, nullptr);
        vkDestroyInstance(instance_, nullptr);
    }

private:
    VkInstance instance_{};
    VkDebugUtilsMessengerEXT messenger_{};

    template <class Function>
    Function find(const char* name) {
        return reinterpret_cast<Function>(vkGetInstanceProcAddr(instance_, name));
    }

    static VKAPI_ATTR VkBool32 VKAPI_CALL complain(
        VkDebugUtilsMessageSeverityFlagBitsEXT, VkDebugUtilsMessageTypeFlagsEXT,
        const VkDebugUtilsMessengerCallbackDataEXT* data, void* self) {
        ++static_cast<Instance*>(self)->complaints;
        std::fprintf(stderr, "%s\n", data->pMessage);
        return VK_TRUE;  // The faulty call fails, and never reaches the driver.
    }
};

struct Buffer {
    VkBuffer handle;
    void* bytes;
};

struct Image {
    VkImage handle;
    VkImageView view;
};

// A device with one queue. What is made through it lasts as long as it does.
class Gpu {
public:
    VkDevice device{};
    uint32_t side = 1;  // The width and height of images and viewports, in pixels.

    Gpu(const Instance& instance, const VkPhysicalDeviceFeatures2& features, const char* const* extensions,
        size_t extension_count)
        : physical_(instance.physical) {
        const float priority = 1;
        auto queue = INFO(DeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO);
        queue.queueFamilyIndex = graphics_family();
        queue.queueCount = 1;
        queue.pQueuePriorities = &priority;
        auto info = INFO(DeviceCreateInfo, DEVICE_CREATE_INFO);
        info.pNext = &features;
        info.queueCreateInfoCount = 1;
        info.pQueueCreateInfos = &queue;
        info.enabledExtensionCount = uint32_t(extension_count);
        info.ppEnabledExtensionNames = extensions;
        check(vkCreateDevice(physical_, &info, nullptr, &device));
        vkGetDeviceQueue(device, queue.queueFamilyIndex, 0, &queue_);
        auto pool = INFO(CommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO);
        pool.queueFamilyIndex = queue.queueFamilyIndex;
        pool_ = make(vkCreateCommandPool, vkDestroyCommandPool, pool);
    }

    Gpu(const Gpu&) = delete;

    ~Gpu() {
        for (auto undo = undo_.rbegin(); undo != undo_.rend(); ++undo) (*undo)();
        vkDestroyDevice(device, nullptr);
    }

    template <class Handle, class Create, class Info>
    Handle make(Create create, void (VKAPI_PTR* destroy)(VkDevice, Handle, const VkAllocationCallbacks*),
                const Info& info) {
        Handle handle{};
        check(create(device, &info, nullptr, &handle));
        undo_.push_back([this, destroy, handle] { destroy(device, handle, nullptr); });
        return handle;
    }

    VkShaderModule module(const uint32_t* words, size_t count) {
        auto info = INFO(ShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO);
        info.codeSize = 4 * count;
        info.pCode = words;
        return make(vkCreateShaderModule, vkDestroyShaderModule, info);
    }

    // A pipeline that reads its vertices from one buffer, and draws triangles into an image of `format`.
    template <class Stages, class Attributes>
    VkPipeline pipeline(const Stages& stages, const Attributes& attributes, uint32_t stride, VkPipelineLayout layout,
                        VkFormat format) {
        const VkVertexInputBindingDescription buffer{0, stride, VK_VERTEX_INPUT_RATE_VERTEX};
        auto vertices = INFO(PipelineVertexInputStateCreateInfo, PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO);
        vertices.vertexBindingDescriptionCount = 1;
        vertices.pVertexBindingDescriptions = &buffer;
        vertices.vertexAttributeDescriptionCount = uint32_t(attributes.size());
        vertices.pVertexAttributeDescriptions = attributes.data();

        auto info = INFO(GraphicsPipelineCreateInfo, GRAPHICS_PIPELINE_CREATE_INFO);
        info.stageCount = uint32_t(stages.size());
        info.pStages = stages.data();
        info.pVertexInputState = &vertices;
        info.layout = layout;
        return pipeline(info, format);
    }

    // Draws triangles into an image of `format`. With no format, it stops after the vertex stages.
    VkPipeline pipeline(VkGraphicsPipelineCreateInfo info, VkFormat format) {
        auto triangles = INFO(PipelineInputAssemblyStateCreateInfo, PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO);
        triangles.topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST;
        const VkViewport viewport{0, 0, float(side), float(side), 0, 1};
        const VkRect2D scissor{{0, 0}, {side, side}};
        auto view = INFO(PipelineViewportStateCreateInfo, PIPELINE_VIEWPORT_STATE_CREATE_INFO);
        view.viewportCount = view.scissorCount = 1;
        view.pViewports = &viewport;
        view.pScissors = &scissor;
        auto raster = INFO(PipelineRasterizationStateCreateInfo, PIPELINE_RASTERIZATION_STATE_CREATE_INFO);
        raster.rasterizerDiscardEnable = format == VK_FORMAT_UNDEFINED;
        raster.lineWidth = 1;
        auto samples = INFO(PipelineMultisampleStateCreateInfo, PIPELINE_MULTISAMPLE_STATE_CREATE_INFO);
        samples.rasterizationSamples = VK_SAMPLE_COUNT_1_BIT;
        VkPipelineColorBlendAttachmentState opaque{};
        opaque.colorWriteMask = 0xF;
        auto blend = INFO(PipelineColorBlendStateCreateInfo, PIPELINE_COLOR_BLEND_STATE_CREATE_INFO);
        auto targets = INFO(PipelineRenderingCreateInfo, PIPELINE_RENDERING_CREATE_INFO);
        blend.attachmentCount = targets.colorAttachmentCount = format != VK_FORMAT_UNDEFINED;
        blend.pAttachments = &opaque;
        targets.pColorAttachmentFormats = &format;
        info.pNext = &targets;
        info.pInputAssemblyState = &triangles;
        info.pViewportState = &view;
        info.pRasterizationState = &raster;
        info.pMultisampleState = &samples;
        info.pColorBlendState = &blend;
        const auto create = [](VkDevice on, auto* one, auto allocator, VkPipeline* result) {
            return vkCreateGraphicsPipelines(on, VK_NULL_HANDLE, 1, one, allocator, result);
        };
        return make(create, vkDestroyPipeline, info);
    }

    // A copy of `value` in memory that the host can read and write.
    template <class T>
    Buffer buffer(const T& value, VkBufferUsageFlags usage) {
        auto info = INFO(BufferCreateInfo, BUFFER_CREATE_INFO);
        info.size = sizeof value;
        info.usage = usage;
        Buffer result{make(vkCreateBuffer, vkDestroyBuffer, info), nullptr};
        VkMemoryRequirements needs;
        vkGetBufferMemoryRequirements(device, result.handle, &needs);
        const auto memory =
            allocate(needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
        check(vkBindBufferMemory(device, result.handle, memory, 0));
        check(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, &result.bytes));
        std::memcpy(result.bytes, &value, sizeof value);
        return result;
    }

    // An image of one colour, in the general layout. A depth image is an array, and `texel[0]` is its depth.
    Image image(VkFormat format, VkImageUsageFlags usage, VkClearColorValue texel) {
        const bool is_depth = format == VK_FORMAT_D16_UNORM;
        auto info = INFO(ImageCreateInfo, IMAGE_CREATE_INFO);
        info.imageType = VK_IMAGE_TYPE_2D;
        info.format = format;
        info.extent = {side, side, 1};
        info.mipLevels = info.arrayLayers = 1;
        info.samples = VK_SAMPLE_COUNT_1_BIT;
        info.usage = usage | VK_IMAGE_USAGE_TRANSFER_DST_BIT;
        const VkImage handle = make(vkCreateImage, vkDestroyImage, info);
        VkMemoryRequirements needs;
        vkGetImageMemoryRequirements(device, handle, &needs);
        check(vkBindImageMemory(device, handle, allocate(needs, 0), 0));

        const VkImageAspectFlags aspect = is_depth ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT;
        const VkImageSubresourceRange all{aspect, 0, 1, 0, 1};
        run([&](VkCommandBuffer commands) {
            auto change = INFO(ImageMemoryBarrier, IMAGE_MEMORY_BARRIER);
            change.dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT;
            change.newLayout = VK_IMAGE_LAYOUT_GENERAL;
            change.image = handle;
            change.subresourceRange = all;
            vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT, 0,
                                 0, nullptr, 0, nullptr, 1, &change);
            const VkClearDepthStencilValue depth{texel.float32[0], 0};
            if (is_depth) vkCmdClearDepthStencilImage(commands, handle, change.newLayout, &depth, 1, &all);
            else vkCmdClearColorImage(commands, handle, change.newLayout, &texel, 1, &all);
        });
        auto view = INFO(ImageViewCreateInfo, IMAGE_VIEW_CREATE_INFO);
        view.image = handle;
        view.viewType = is_depth ? VK_IMAGE_VIEW_TYPE_2D_ARRAY : VK_IMAGE_VIEW_TYPE_2D;
        view.format = format;
        view.subresourceRange = all;
        return {handle, make(vkCreateImageView, vkDestroyImageView, view)};
    }

    // Records commands and runs them. What they wrote is then visible to later commands and to the host.
    void run(const std::function<void(VkCommandBuffer)>& record) {
        auto allocation = INFO(CommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO);
        allocation.commandPool = pool_;
        allocation.commandBufferCount = 1;
        VkCommandBuffer commands;
        check(vkAllocateCommandBuffers(device, &allocation, &commands));
        const auto begin = INFO(CommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO);
        check(vkBeginCommandBuffer(commands, &begin));
        record(commands);
        auto written = INFO(MemoryBarrier, MEMORY_BARRIER);
        written.srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT;
        written.dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT;
        vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                             VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &written, 0,
                             nullptr, 0, nullptr);
        check(vkEndCommandBuffer(commands));
        auto submit = INFO(SubmitInfo, SUBMIT_INFO);
        submit.commandBufferCount = 1;
        submit.pCommandBuffers = &commands;
        check(vkQueueSubmit(queue_, 1, &submit, VK_NULL_HANDLE));
        check(vkQueueWaitIdle(queue_));
        vkFreeCommandBuffers(device, pool_, 1, &commands);
    }

private:
    VkPhysicalDevice physical_;
    VkQueue queue_{};
    VkCommandPool pool_{};
    std::vector<std::function<void()>> undo_;

    uint32_t graphics_family() const {
        uint32_t count = 16;
        VkQueueFamilyProperties families[16];
        vkGetPhysicalDeviceQueueFamilyProperties(physical_, &count, families);
        for (uint32_t index = 0; index < count; ++index)
            if (families[index].queueFlags & VK_QUEUE_GRAPHICS_BIT) return index;
        throw std::runtime_error("the device cannot draw");
    }

    VkDeviceMemory allocate(const VkMemoryRequirements& needs, VkMemoryPropertyFlags wanted) {
        VkPhysicalDeviceMemoryProperties memory;
        vkGetPhysicalDeviceMemoryProperties(physical_, &memory);
        auto info = INFO(MemoryAllocateInfo, MEMORY_ALLOCATE_INFO);
        info.allocationSize = needs.size;
        for (uint32_t& index = info.memoryTypeIndex; index < memory.memoryTypeCount; ++index)
            if (needs.memoryTypeBits >> index & 1 && (memory.memoryTypes[index].propertyFlags & wanted) == wanted)
                return make(vkAllocateMemory, vkFreeMemory, info);
        throw std::runtime_error("the device has no fitting memory");
    }
};
