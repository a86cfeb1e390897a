"""Draws one triangle on lavapipe, into render targets of one pixel."""

import struct
from contextlib import ExitStack

import vulkan as vk

from shader_assets.spirv.target import STAGES
from tests.support.gpu import Commands, device_and_memory, host_buffer, make

_FORMAT = vk.VK_FORMAT_R32G32B32A32_SFLOAT
_COLOUR = vk.VK_IMAGE_ASPECT_COLOR_BIT
_PIXEL = vk.VkRect2D(offset=vk.VkOffset2D(0, 0), extent=vk.VkExtent2D(1, 1))
CLEAR = (-99.0,) * 4


def _target(stack):
    device, memory_type = device_and_memory()
    usage = vk.VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT
    size = {"extent": vk.VkExtent3D(1, 1, 1), "mipLevels": 1, "arrayLayers": 1, "samples": 1}
    image = make(
        stack,
        "Image",
        vk.VkImageCreateInfo(imageType=vk.VK_IMAGE_TYPE_2D, format=_FORMAT, usage=usage, **size),
    )
    needed = vk.vkGetImageMemoryRequirements(device, image).size
    info = vk.VkMemoryAllocateInfo(allocationSize=needed, memoryTypeIndex=memory_type)
    memory = vk.vkAllocateMemory(device, info, None)
    stack.callback(vk.vkFreeMemory, device, memory, None)
    vk.vkBindImageMemory(device, image, memory, 0)
    whole = vk.VkImageSubresourceRange(aspectMask=_COLOUR, levelCount=1, layerCount=1)
    view = vk.VkImageViewCreateInfo(
        image=image, viewType=vk.VK_IMAGE_VIEW_TYPE_2D, format=_FORMAT, subresourceRange=whole
    )
    return image, make(stack, "ImageView", view)


def _render_pass(stack, count):
    general = vk.VK_IMAGE_LAYOUT_GENERAL
    attachment = vk.VkAttachmentDescription(
        format=_FORMAT, samples=1, loadOp=vk.VK_ATTACHMENT_LOAD_OP_CLEAR, finalLayout=general
    )
    subpass = vk.VkSubpassDescription(
        pColorAttachments=[vk.VkAttachmentReference(n, general) for n in range(count)]
    )
    before_the_copy = vk.VkSubpassDependency(
        dstSubpass=vk.VK_SUBPASS_EXTERNAL & 0xFFFFFFFF,
        srcStageMask=vk.VK_PIPELINE_STAGE_ALL_GRAPHICS_BIT,
        dstStageMask=vk.VK_PIPELINE_STAGE_TRANSFER_BIT,
        srcAccessMask=vk.VK_ACCESS_COLOR_ATTACHMENT_WRITE_BIT,
        dstAccessMask=vk.VK_ACCESS_TRANSFER_READ_BIT,
    )
    info = vk.VkRenderPassCreateInfo(
        pAttachments=[attachment] * count, pSubpasses=[subpass], pDependencies=[before_the_copy]
    )
    return make(stack, "RenderPass", info)


def _pipeline(stack, modules, layout, render_pass, targets, attributes):
    device, _ = device_and_memory()
    stages = [
        vk.VkPipelineShaderStageCreateInfo(
            stage=STAGES[stage].flag,
            module=make(stack, "ShaderModule", vk.VkShaderModuleCreateInfo(codeSize=len(spirv), pCode=spirv)),
            pName="main",
        )
        for stage, spirv in modules.items()
    ]
    inputs = vk.VkPipelineVertexInputStateCreateInfo(
        pVertexBindingDescriptions=[vk.VkVertexInputBindingDescription(binding=0, stride=0)],
        pVertexAttributeDescriptions=[
            vk.VkVertexInputAttributeDescription(location=n, format=_FORMAT, offset=16 * n)
            for n in range(attributes)
        ],
    )
    patches = "tessellation_control" in modules
    topology = vk.VK_PRIMITIVE_TOPOLOGY_PATCH_LIST if patches else vk.VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST
    blend = vk.VkPipelineColorBlendAttachmentState(colorWriteMask=0xF)
    create = vk.VkGraphicsPipelineCreateInfo(
        pStages=stages,
        pVertexInputState=inputs,
        pInputAssemblyState=vk.VkPipelineInputAssemblyStateCreateInfo(topology=topology),
        pTessellationState=vk.VkPipelineTessellationStateCreateInfo(patchControlPoints=3),
        pViewportState=vk.VkPipelineViewportStateCreateInfo(
            pViewports=[vk.VkViewport(width=1, height=1, maxDepth=1)], pScissors=[_PIXEL]
        ),
        pRasterizationState=vk.VkPipelineRasterizationStateCreateInfo(lineWidth=1),
        pMultisampleState=vk.VkPipelineMultisampleStateCreateInfo(rasterizationSamples=1),
        pColorBlendState=vk.VkPipelineColorBlendStateCreateInfo(pAttachments=[blend] * targets),
        layout=layout,
        renderPass=render_pass,
    )
    pipeline = vk.vkCreateGraphicsPipelines(device, vk.VK_NULL_HANDLE, 1, [create], None)[0]
    stack.callback(vk.vkDestroyPipeline, device, pipeline, None)
    return pipeline


def draw(modules, buffers=None, *, uniforms=(), push=b"", targets=1, first_vertex=0, first_instance=0):
    """Gives the colour in each target, which is `CLEAR` if nothing was drawn there.

    `modules` maps stages to SPIR-V. For every vertex, attribute N is the four floats from 4N + 1 on.
    """
    with ExitStack() as stack:
        work = Commands(stack, buffers or {}, uniforms, push)
        commands, render_pass = work.commands, _render_pass(stack, targets)
        images, views = zip(*(_target(stack) for _ in range(targets)), strict=True)
        info = vk.VkFramebufferCreateInfo(
            renderPass=render_pass, pAttachments=views, width=1, height=1, layers=1
        )
        begin = vk.VkRenderPassBeginInfo(
            renderPass=render_pass,
            framebuffer=make(stack, "Framebuffer", info),
            renderArea=_PIXEL,
            pClearValues=[vk.VkClearValue(color=vk.VkClearColorValue(float32=CLEAR))] * targets,
        )
        vk.vkCmdBeginRenderPass(commands, begin, vk.VK_SUBPASS_CONTENTS_INLINE)
        work.bind(
            vk.VK_PIPELINE_BIND_POINT_GRAPHICS,
            _pipeline(stack, modules, work.layout, render_pass, targets, 16),
        )
        vk.vkCmdBindVertexBuffers(
            commands, 0, 1, [host_buffer(stack, struct.pack("64f", *range(1, 65)))[0]], [0]
        )
        vk.vkCmdDraw(commands, 3, 1, first_vertex, first_instance)
        vk.vkCmdEndRenderPass(commands)
        colours, mapped = host_buffer(stack, bytes(16 * targets))
        for index, image in enumerate(images):
            layer = vk.VkImageSubresourceLayers(aspectMask=_COLOUR, layerCount=1)
            region = vk.VkBufferImageCopy(
                bufferOffset=16 * index, imageSubresource=layer, imageExtent=vk.VkExtent3D(1, 1, 1)
            )
            vk.vkCmdCopyImageToBuffer(commands, image, vk.VK_IMAGE_LAYOUT_GENERAL, colours, 1, [region])
        work.submit()
        return list(struct.iter_unpack("4f", bytes(mapped)))
