"""Draws one triangle on lavapipe."""

import struct
from contextlib import ExitStack

import numpy as np
import vulkan as vk

from shader_assets.spirv.target import STAGES
from tests.support.gpu import Commands, device_and_memory, host_buffer, make

_FORMAT = vk.VK_FORMAT_R32G32B32A32_SFLOAT
_COLOUR = vk.VK_IMAGE_ASPECT_COLOR_BIT
_HALVES, _DEPTH = vk.VK_FORMAT_R16G16B16A16_SFLOAT, vk.VK_FORMAT_D32_SFLOAT
CLEAR = (-99.0,) * 4
SIZE, SAMPLES, CLEAR_DEPTH = 8, 4, 0.75
"""Of a picture."""


def _area(size):
    return vk.VkRect2D(offset=vk.VkOffset2D(0, 0), extent=vk.VkExtent2D(size, size))


def _target(stack, kind, width, samples):
    device, memory_type = device_and_memory()
    usage = vk.VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT
    aspect = _COLOUR
    if kind == _DEPTH:
        usage, aspect = vk.VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT, vk.VK_IMAGE_ASPECT_DEPTH_BIT
    size = {"extent": vk.VkExtent3D(width, width, 1), "mipLevels": 1, "arrayLayers": 1, "samples": samples}
    image = make(
        stack,
        "Image",
        vk.VkImageCreateInfo(imageType=vk.VK_IMAGE_TYPE_2D, format=kind, usage=usage, **size),
    )
    needed = vk.vkGetImageMemoryRequirements(device, image).size
    info = vk.VkMemoryAllocateInfo(allocationSize=needed, memoryTypeIndex=memory_type)
    memory = vk.vkAllocateMemory(device, info, None)
    stack.callback(vk.vkFreeMemory, device, memory, None)
    vk.vkBindImageMemory(device, image, memory, 0)
    whole = vk.VkImageSubresourceRange(aspectMask=aspect, levelCount=1, layerCount=1)
    view = vk.VkImageViewCreateInfo(
        image=image, viewType=vk.VK_IMAGE_VIEW_TYPE_2D, format=kind, subresourceRange=whole
    )
    return image, make(stack, "ImageView", view)


def _render_pass(stack, attachments, count):
    """Any attachments after the first `count` are what those resolve to, and then the depth."""
    general, clear = vk.VK_IMAGE_LAYOUT_GENERAL, vk.VK_ATTACHMENT_LOAD_OP_CLEAR
    described = [
        vk.VkAttachmentDescription(format=kind, samples=samples, loadOp=clear, finalLayout=general)
        for kind, samples in attachments
    ]
    references = [vk.VkAttachmentReference(n, general) for n in range(len(attachments))]
    subpass = vk.VkSubpassDescription(
        pColorAttachments=references[:count],
        pResolveAttachments=references[count:-1] or None,
        pDepthStencilAttachment=references[-1] if references[count:] else None,
    )
    before_the_copy = vk.VkSubpassDependency(
        dstSubpass=vk.VK_SUBPASS_EXTERNAL & 0xFFFFFFFF,
        srcStageMask=vk.VK_PIPELINE_STAGE_ALL_GRAPHICS_BIT,
        dstStageMask=vk.VK_PIPELINE_STAGE_TRANSFER_BIT,
        srcAccessMask=vk.VK_ACCESS_COLOR_ATTACHMENT_WRITE_BIT,
        dstAccessMask=vk.VK_ACCESS_TRANSFER_READ_BIT,
    )
    info = vk.VkRenderPassCreateInfo(
        pAttachments=described, pSubpasses=[subpass], pDependencies=[before_the_copy]
    )
    return make(stack, "RenderPass", info)


def _pipeline(stack, modules, layout, render_pass, targets, size, samples):
    device, _ = device_and_memory()
    stages = [
        vk.VkPipelineShaderStageCreateInfo(
            stage=STAGES[stage].flag,
            module=make(stack, "ShaderModule", vk.VkShaderModuleCreateInfo(codeSize=len(spirv), pCode=spirv)),
            pName=name,
        )
        for stage, code in modules.items()
        for spirv, name in [code if isinstance(code, tuple) else (code, "main")]
    ]
    inputs = vk.VkPipelineVertexInputStateCreateInfo(
        pVertexBindingDescriptions=[vk.VkVertexInputBindingDescription(binding=0, stride=0)],
        pVertexAttributeDescriptions=[
            vk.VkVertexInputAttributeDescription(location=n, format=_FORMAT, offset=16 * n) for n in range(16)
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
            pViewports=[vk.VkViewport(width=size, height=size, maxDepth=1)], pScissors=[_area(size)]
        ),
        pRasterizationState=vk.VkPipelineRasterizationStateCreateInfo(lineWidth=1),
        pMultisampleState=vk.VkPipelineMultisampleStateCreateInfo(rasterizationSamples=samples),
        pDepthStencilState=vk.VkPipelineDepthStencilStateCreateInfo(
            depthTestEnable=True, depthWriteEnable=True, depthCompareOp=vk.VK_COMPARE_OP_LESS
        ),
        pColorBlendState=vk.VkPipelineColorBlendStateCreateInfo(pAttachments=[blend] * targets),
        layout=layout,
        renderPass=render_pass,
    )
    pipeline = vk.vkCreateGraphicsPipelines(device, vk.VK_NULL_HANDLE, 1, [create], None)[0]
    stack.callback(vk.vkDestroyPipeline, device, pipeline, None)
    return pipeline


def draw(modules, buffers=None, *, uniforms=(), push=b"", targets=1, first_vertex=0, first_instance=0):
    """Gives the colour in each target, which is `CLEAR` if nothing was drawn there.

    `modules` maps stages to SPIR-V, or to that and an entry point's name.
    For every vertex, attribute N is the four floats from 4N + 1 on.
    """
    with ExitStack() as stack:
        work = Commands(stack, buffers or {}, uniforms, push)
        data = _draw(
            stack, work, modules, [(_FORMAT, 1)] * targets, targets, 1, (first_vertex, first_instance)
        )
        return list(struct.iter_unpack("4f", data))


def picture(modules, targets):
    """As `draw`, but multisampled and with a depth test. Gives an array by target, row and column."""
    attachments = [*[(_HALVES, SAMPLES)] * targets, *[(_HALVES, 1)] * targets, (_DEPTH, SAMPLES)]
    with ExitStack() as stack:
        data = _draw(stack, Commands(stack, {}, (), b""), modules, attachments, targets, SIZE, (0, 0))
        return np.frombuffer(data, np.float16).reshape(targets, SIZE, SIZE, 4).astype(float)


def _draw(stack, work, modules, attachments, targets, size, firsts):
    commands, render_pass = work.commands, _render_pass(stack, attachments, targets)
    images, views = zip(*(_target(stack, kind, size, samples) for kind, samples in attachments), strict=True)
    info = vk.VkFramebufferCreateInfo(
        renderPass=render_pass, pAttachments=views, width=size, height=size, layers=1
    )
    values = [(CLEAR_DEPTH, 0, 0, 0) if kind == _DEPTH else CLEAR for kind, _ in attachments]
    begin = vk.VkRenderPassBeginInfo(
        renderPass=render_pass,
        framebuffer=make(stack, "Framebuffer", info),
        renderArea=_area(size),
        pClearValues=[vk.VkClearValue(color=vk.VkClearColorValue(float32=each)) for each in values],
    )
    vk.vkCmdBeginRenderPass(commands, begin, vk.VK_SUBPASS_CONTENTS_INLINE)
    kind, samples = attachments[0]
    work.bind(
        vk.VK_PIPELINE_BIND_POINT_GRAPHICS,
        _pipeline(stack, modules, work.layout, render_pass, targets, size, samples),
    )
    vk.vkCmdBindVertexBuffers(commands, 0, 1, [host_buffer(stack, struct.pack("64f", *range(1, 65)))[0]], [0])
    vk.vkCmdDraw(commands, 3, 1, *firsts)
    vk.vkCmdEndRenderPass(commands)
    length = size * size * (16 if kind == _FORMAT else 8)
    colours, mapped = host_buffer(stack, bytes(length * targets))
    for index, image in enumerate(images[targets:-1] or images):
        layer = vk.VkImageSubresourceLayers(aspectMask=_COLOUR, layerCount=1)
        region = vk.VkBufferImageCopy(
            bufferOffset=length * index, imageSubresource=layer, imageExtent=vk.VkExtent3D(size, size, 1)
        )
        vk.vkCmdCopyImageToBuffer(commands, image, vk.VK_IMAGE_LAYOUT_GENERAL, colours, 1, [region])
    work.submit()
    return bytes(mapped)
