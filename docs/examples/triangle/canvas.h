// The tutorial's Vulkan boilerplate: draws with one pipeline into an image, and saves that as a BMP file.
// It knows nothing about the shaders. It needs gpu.h, from ../renderer, in the same folder.
#pragma once

#include <array>
#include <fstream>

#include "gpu.h"

class Canvas {
public:
    Canvas() { gpu_.side = SIDE; }

    VkShaderModule create_module(const uint32_t* words, size_t count) { return gpu_.module(words, count); }

    // Creates descriptor set 0, and a pipeline layout that has only that set.
    template <class Bindings, class Sizes>
    void create_layout(const Bindings& bindings, const Sizes& pool_sizes) {
        auto set = INFO(DescriptorSetLayoutCreateInfo, DESCRIPTOR_SET_LAYOUT_CREATE_INFO);
        set.bindingCount = uint32_t(bindings.size());
        set.pBindings = bindings.data();
        const auto set_layout = gpu_.make(vkCreateDescriptorSetLayout, vkDestroyDescriptorSetLayout, set);

        auto layout = INFO(PipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO);
        layout.setLayoutCount = 1;
        layout.pSetLayouts = &set_layout;
        layout_ = gpu_.make(vkCreatePipelineLayout, vkDestroyPipelineLayout, layout);

        auto pool = INFO(DescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO);
        pool.maxSets = 1;
        pool.poolSizeCount = uint32_t(pool_sizes.size());
        pool.pPoolSizes = pool_sizes.data();
        auto allocation = INFO(DescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO);
        allocation.descriptorPool = gpu_.make(vkCreateDescriptorPool, vkDestroyDescriptorPool, pool);
        allocation.descriptorSetCount = 1;
        allocation.pSetLayouts = &set_layout;
        check(vkAllocateDescriptorSets(gpu_.device, &allocation, &set_));
    }

    // Creates the pipeline, which reads one vertex buffer. Call create_layout first.
    template <class Stages, class Attributes>
    void create_pipeline(const Stages& stages, const Attributes& attributes, uint32_t stride) {
        pipeline_ = gpu_.pipeline(stages, attributes, stride, layout_, FORMAT);
    }

    // Copies a struct into a new uniform buffer, and points a binding of the descriptor set at it.
    template <class Block>
    void set_uniforms(uint32_t binding, const Block& block) {
        const VkBuffer buffer = gpu_.buffer(block, VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT).handle;
        const VkDescriptorBufferInfo whole{buffer, 0, sizeof block};
        auto write = INFO(WriteDescriptorSet, WRITE_DESCRIPTOR_SET);
        write.dstSet = set_;
        write.dstBinding = binding;
        write.descriptorCount = 1;
        write.descriptorType = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER;
        write.pBufferInfo = &whole;
        vkUpdateDescriptorSets(gpu_.device, 1, &write, 0, nullptr);
    }

    // Draws the vertices on black, and saves the picture. Throws if the validation layers have complained.
    template <class Vertex, size_t Count>
    void draw(const Vertex (&vertices)[Count], const char* path) {
        const Buffer buffer = gpu_.buffer(vertices, VK_BUFFER_USAGE_VERTEX_BUFFER_BIT);
        const VkImageUsageFlags usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
        const Image target = gpu_.image(FORMAT, usage, {{0, 0, 0, 1}});
        gpu_.run([&](VkCommandBuffer commands) {
            auto colour = INFO(RenderingAttachmentInfo, RENDERING_ATTACHMENT_INFO);
            colour.imageView = target.view;
            colour.imageLayout = VK_IMAGE_LAYOUT_GENERAL;
            auto pass = INFO(RenderingInfo, RENDERING_INFO);
            pass.renderArea.extent = {SIDE, SIDE};
            pass.layerCount = pass.colorAttachmentCount = 1;
            pass.pColorAttachments = &colour;
            vkCmdBeginRendering(commands, &pass);
            vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline_);
            vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, layout_, 0, 1, &set_, 0, nullptr);
            const VkDeviceSize start = 0;
            vkCmdBindVertexBuffers(commands, 0, 1, &buffer.handle, &start);
            vkCmdDraw(commands, uint32_t(Count), 1, 0, 0);
            vkCmdEndRendering(commands);
        });
        save(target, path);
        if (instance_.complaints) throw std::runtime_error("the validation layers found a mistake");
    }

private:
    static constexpr uint32_t SIDE = 200, BYTES = 4 * SIDE * SIDE;
    static constexpr VkFormat FORMAT = VK_FORMAT_B8G8R8A8_UNORM;  // A BMP file has its bytes in this order.

    Instance instance_{VK_API_VERSION_1_3};
    Gpu gpu_ = open_gpu(instance_);
    VkPipelineLayout layout_{};
    VkDescriptorSet set_{};
    VkPipeline pipeline_{};

    static Gpu open_gpu(const Instance& instance) {
        auto v13 = INFO(PhysicalDeviceVulkan13Features, PHYSICAL_DEVICE_VULKAN_1_3_FEATURES);
        v13.dynamicRendering = VK_TRUE;
        auto features = INFO(PhysicalDeviceFeatures2, PHYSICAL_DEVICE_FEATURES_2);
        features.pNext = &v13;
        return Gpu(instance, features, nullptr, 0);
    }

    void save(Image image, const char* path) {
        const Buffer pixels = gpu_.buffer(std::array<char, BYTES>{}, VK_BUFFER_USAGE_TRANSFER_DST_BIT);
        gpu_.run([&](VkCommandBuffer commands) {
            const VkBufferImageCopy all{0, 0, 0, {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1}, {}, {SIDE, SIDE, 1}};
            vkCmdCopyImageToBuffer(commands, image.handle, VK_IMAGE_LAYOUT_GENERAL, pixels.handle, 1, &all);
        });
        // The file's size, where the pixels start, the size in pixels (top row first), and 32 bits for each.
        const uint32_t header[13] = {54 + BYTES, 0, 54, 40, SIDE, 0 - SIDE, 1 | 32 << 16};
        std::ofstream file(path, std::ios::binary);
        file.write("BM", 2).write(reinterpret_cast<const char*>(header), sizeof header);
        file.write(static_cast<const char*>(pixels.bytes), BYTES);
        if (!file.flush()) throw std::runtime_error(std::string("cannot write ") + path);
        std::printf("wrote %s\n", path);
    }
};
