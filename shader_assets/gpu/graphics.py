"""The fixed state of a graphics pipeline, chosen so that the driver keeps all that the shaders do."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from shader_assets.gpu.calls import NULL, Memory, constant
from shader_assets.gpu.model import NotMeasuredError
from shader_assets.layout.model import EntryPoint
from shader_assets.layout.stages import Stage
from shader_assets.outputs.host.vertex_input import interleaved
from shader_assets.spirv.type_names import parse_type, round_up

_TOPOLOGIES = {
    "InputPoints": "point_list",
    "InputLines": "line_list",
    "InputLinesAdjacency": "line_list_with_adjacency",
    "InputTrianglesAdjacency": "triangle_list_with_adjacency",
}
"""By a geometry shader's mode."""
_BY_SAMPLE = {"SampleId", "SamplePosition", "SampleMask"}
_SAMPLES = 4


class Attachments(Struct, frozen=True):
    """All that decides a render pass. Formats are by location or by index."""

    colours: dict[int, int]
    inputs: dict[int, tuple[int, int]]
    """Each with its number of samples."""
    samples: int
    has_views: bool


def _format(type_name: str) -> int:
    kind = {"i": "sint", "u": "uint"}.get(type_name[0], "sfloat")
    return constant(f"format_r32g32b32a32_{kind}")


def attachments_of(stages: Sequence[Stage]) -> Attachments:
    colours, inputs, samples = dict[int, int](), dict[int, tuple[int, int]](), 1
    for stage in (each for each in stages if each.entry.stage == "fragment"):
        for output in stage.entry.outputs:
            count = math.prod(length or 1 for length in parse_type(output.type).lengths)
            colours |= dict.fromkeys(range(output.location, output.location + count), _format(output.type))
        for each in filter(stage.uses, stage.layout.descriptors):
            if each.image and (first := each.input_attachment_index) is not None:
                read = _format(each.image.sampled_type), _SAMPLES if each.image.multisampled else 1
                inputs |= dict.fromkeys(range(first, first + (each.count or 1)), read)
        if (
            any(each.name in _BY_SAMPLE for each in stage.entry.builtins)
            or any({"sample", "centroid"} & set(each.interpolation) for each in stage.entry.inputs)
            or "InterpolationFunction" in stage.layout.capabilities
        ):
            samples = _SAMPLES
    has_views = any(each.name == "ViewIndex" for stage in stages for each in stage.entry.builtins)
    return Attachments(colours, inputs, samples, has_views)


def render_pass(memory: Memory, wanted: Attachments) -> Any:
    """A VkRenderPassCreateInfo. It always has depth and stencil."""
    general, described = constant("image_layout_general"), list[dict[str, int]]()

    def references(formats: dict[int, tuple[int, int]]) -> tuple[int, Any]:
        found = []
        for place in range(max(formats, default=-1) + 1):
            found.append({"attachment": len(described) if place in formats else 2**32 - 1, "layout": general})
            if place in formats:
                fields = dict(zip(("format", "samples"), formats[place], strict=True))
                described.append(fields | {"initialLayout": general, "finalLayout": general})
        return len(found), memory.array("VkAttachmentReference", found)

    colour_count, colours = references({at: (each, wanted.samples) for at, each in wanted.colours.items()})
    input_count, inputs = references(wanted.inputs)
    subpass = memory.struct(
        "VkSubpassDescription",
        colorAttachmentCount=colour_count,
        pColorAttachments=colours,
        inputAttachmentCount=input_count,
        pInputAttachments=inputs,
        pDepthStencilAttachment=references({0: (constant("format_d32_sfloat_s8_uint"), wanted.samples)})[1],
    )
    two_views = memory.struct(
        "VkRenderPassMultiviewCreateInfo", subpassCount=1, pViewMasks=memory.array("uint32_t", [0b11])
    )
    return memory.struct(
        "VkRenderPassCreateInfo",
        pNext=two_views if wanted.has_views else NULL,
        attachmentCount=len(described),
        pAttachments=memory.array("VkAttachmentDescription", described),
        subpassCount=1,
        pSubpasses=subpass,
    )


def fixed_state(
    memory: Memory, stages: Sequence[Stage], attachments: Attachments, draws_points: bool, limits: Any
) -> dict[str, Any]:
    """Fields of a VkGraphicsPipelineCreateInfo."""
    entries = {each.entry.stage: each.entry for each in stages}
    if max(attachments.colours, default=0) >= limits.maxColorAttachments:
        raise NotMeasuredError(f"the device has only {limits.maxColorAttachments} colour attachments")

    def state(name: str, **fields: object) -> Any:
        return memory.struct(f"VkPipeline{name}StateCreateInfo", **fields)

    dynamic = [constant("dynamic_state_viewport"), constant("dynamic_state_scissor")]
    chooses_viewport = any(
        each.name == "ViewportIndex" for entry in entries.values() for each in entry.builtins
    )
    viewports = limits.maxViewports if chooses_viewport else 1
    blends = [_blend(entries.values())] * (max(attachments.colours, default=-1) + 1)
    fields = {
        "pViewportState": state("Viewport", viewportCount=viewports, scissorCount=viewports),
        "pRasterizationState": state("Rasterization", lineWidth=1),
        "pMultisampleState": state("Multisample", rasterizationSamples=attachments.samples),
        "pDepthStencilState": state(
            "DepthStencil", depthTestEnable=1, depthWriteEnable=1, depthCompareOp=constant("compare_op_less")
        ),
        "pColorBlendState": state(
            "ColorBlend",
            attachmentCount=len(blends),
            pAttachments=memory.array("VkPipelineColorBlendAttachmentState", blends),
        ),
        "pDynamicState": state(
            "Dynamic", dynamicStateCount=len(dynamic), pDynamicStates=memory.array("VkDynamicState", dynamic)
        ),
    }
    if "vertex" not in entries:
        return fields
    topology = "point_list" if draws_points else "triangle_list"
    if "tessellation_control" in entries:
        modes = [*entries["tessellation_control"].modes, *entries["tessellation_evaluation"].modes]
        points = next((mode.operands[0] for mode in modes if mode.name == "OutputVertices"), 3)
        topology, fields["pTessellationState"] = (
            "patch_list",
            state("Tessellation", patchControlPoints=points),
        )
    elif "geometry" in entries:
        named = (_TOPOLOGIES[mode.name] for mode in entries["geometry"].modes if mode.name in _TOPOLOGIES)
        topology = next(named, "triangle_list")
    return fields | {
        "pInputAssemblyState": state("InputAssembly", topology=constant(f"primitive_topology_{topology}")),
        "pVertexInputState": state("VertexInput", **_vertex_input(memory, entries["vertex"], limits)),
    }


def _blend(entries: Iterable[EntryPoint]) -> dict[str, int]:
    """Without blending, a driver drops a fragment shader's second source."""
    if not any(output.index for entry in entries for output in entry.outputs):
        return {"colorWriteMask": 0b1111}
    return {
        "colorWriteMask": 0b1111,
        "blendEnable": 1,
        "srcColorBlendFactor": constant("blend_factor_one"),
        "srcAlphaBlendFactor": constant("blend_factor_one"),
        "dstColorBlendFactor": constant("blend_factor_src1_color"),
        "dstAlphaBlendFactor": constant("blend_factor_src1_alpha"),
    }


def _vertex_input(memory: Memory, entry: EntryPoint, limits: Any) -> dict[str, object]:
    """One buffer, as the generated host code lays it out."""
    if (attributes := interleaved(entry.inputs)) is None:
        raise NotMeasuredError("no vertex attributes can describe its inputs")
    if not attributes:
        return {}
    if attributes[-1].location >= limits.maxVertexInputAttributes:
        raise NotMeasuredError(f"the device has only {limits.maxVertexInputAttributes} vertex attributes")
    described = [{"location": a.location, "format": a.format, "offset": a.offset} for a in attributes]
    return {
        "vertexBindingDescriptionCount": 1,
        "pVertexBindingDescriptions": memory.struct(
            "VkVertexInputBindingDescription", stride=round_up(attributes[-1].end, 8)
        ),
        "vertexAttributeDescriptionCount": len(described),
        "pVertexAttributeDescriptions": memory.array("VkVertexInputAttributeDescription", described),
    }
