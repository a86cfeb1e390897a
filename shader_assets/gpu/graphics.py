"""The fixed-function state of a graphics pipeline, chosen so that the driver removes no shader code."""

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
"""The primitive topology that feeds a geometry shader, by its execution mode. Any other takes triangles."""
_BY_SAMPLE = {"SampleId", "SamplePosition", "SampleMask"}
"""The built-ins that a driver folds to constants unless the pipeline is multisampled."""
_SAMPLES = 4
_UNUSED = 2**32 - 1
"""VK_ATTACHMENT_UNUSED."""


class Attachments(Struct, frozen=True):
    """The attachments that a pipeline's shaders need, which is all that decides its render pass."""

    colours: dict[int, int]
    """The VkFormat of each colour attachment, by the location of the fragment output."""
    inputs: dict[int, tuple[int, int]]
    """The VkFormat and the sample count of each input attachment, by its index."""
    samples: int
    has_views: bool
    """Whether the render pass uses multiview."""


def _format(type_name: str) -> int:
    """Returns the VkFormat with four 32-bit channels that suits a shader type: signed, unsigned or float."""
    kind = {"i": "sint", "u": "uint"}.get(type_name[0], "sfloat")
    return constant(f"format_r32g32b32a32_{kind}")


def attachments_of(stages: Sequence[Stage]) -> Attachments:
    """Returns the attachments, sample count and views that a pipeline with these stages needs.

    It is multisampled, or has several views, only if a shader could tell the difference.
    """
    colours, inputs, samples = dict[int, int](), dict[int, tuple[int, int]](), 1
    for stage in (stage for stage in stages if stage.entry.stage == "fragment"):
        for output in stage.entry.outputs:
            count = math.prod(length or 1 for length in parse_type(output.type).lengths)
            colours |= dict.fromkeys(range(output.location, output.location + count), _format(output.type))
        for descriptor in filter(stage.uses, stage.layout.descriptors):
            if (image := descriptor.image) and (first := descriptor.input_attachment_index) is not None:
                read = _format(image.sampled_type), _SAMPLES if image.multisampled else 1
                inputs |= dict.fromkeys(
                    range(first, first + (descriptor.count or descriptor.module_count or 1)), read
                )
        if (
            any(builtin.name in _BY_SAMPLE for builtin in stage.entry.builtins)
            or any({"sample", "centroid"} & set(variable.interpolation) for variable in stage.entry.inputs)
            or "InterpolationFunction" in stage.layout.capabilities
        ):
            samples = _SAMPLES
    has_views = any(builtin.name == "ViewIndex" for stage in stages for builtin in stage.entry.builtins)
    return Attachments(colours, inputs, samples, has_views)


def render_pass(memory: Memory, wanted: Attachments) -> dict[str, object]:
    """Returns the fields of a VkRenderPassCreateInfo, for one subpass with the `wanted` attachments.

    It always has a depth and stencil attachment too.
    """
    general, described = constant("image_layout_general"), list[dict[str, int]]()

    def references(formats: dict[int, tuple[int, int]]) -> list[dict[str, int]]:
        """Adds attachments, each given as a format and a sample count, and returns references to them."""
        found = []
        for index in range(max(formats, default=-1) + 1):
            found.append({"attachment": len(described) if index in formats else _UNUSED, "layout": general})
            if index in formats:
                fields = dict(zip(("format", "samples"), formats[index], strict=True))
                described.append(fields | {"initialLayout": general, "finalLayout": general})
        return found

    colours = {location: (colour, wanted.samples) for location, colour in wanted.colours.items()}
    depth = {0: (constant("format_d32_sfloat_s8_uint"), wanted.samples)}
    subpass = {
        "pColorAttachments": references(colours),
        "pInputAttachments": references(wanted.inputs),
        "pDepthStencilAttachment": references(depth)[0],
    }
    views = memory.struct("VkRenderPassMultiviewCreateInfo", pViewMasks=[0b11]) if wanted.has_views else NULL
    return {"pNext": views, "pAttachments": described, "pSubpasses": [subpass]}


def fixed_state(
    stages: Sequence[Stage], attachments: Attachments, draws_points: bool, limits: Any
) -> dict[str, Any]:
    """Returns the fields of a VkGraphicsPipelineCreateInfo that hold these stages' fixed-function state.

    `draws_points` chooses points in place of triangles, and `limits` is the VkPhysicalDeviceLimits. Raises
    NotMeasuredError if the device cannot take the shaders' colour outputs or vertex inputs.
    """
    entries = {stage.entry.stage: stage.entry for stage in stages}
    if max(attachments.colours, default=0) >= limits.maxColorAttachments:
        raise NotMeasuredError(f"the device has only {limits.maxColorAttachments} colour attachments")
    builtins = {builtin.name for entry in entries.values() for builtin in entry.builtins}
    viewports = limits.maxViewports if "ViewportIndex" in builtins else 1
    blends = [_blend(entries.values())] * (max(attachments.colours, default=-1) + 1)
    dynamic = [constant("dynamic_state_viewport"), constant("dynamic_state_scissor")]
    less = constant("compare_op_less")
    fields = {
        "pViewportState": {"viewportCount": viewports, "scissorCount": viewports},
        "pRasterizationState": {"lineWidth": 1},
        "pMultisampleState": {"rasterizationSamples": attachments.samples},
        "pDepthStencilState": {"depthTestEnable": 1, "depthWriteEnable": 1, "depthCompareOp": less},
        "pColorBlendState": {"pAttachments": blends},
        "pDynamicState": {"pDynamicStates": dynamic},
    }
    if "vertex" not in entries:
        return fields
    topology = "point_list" if draws_points else "triangle_list"
    if "tessellation_control" in entries:
        modes = [*entries["tessellation_control"].modes, *entries["tessellation_evaluation"].modes]
        points = next((mode.operands[0] for mode in modes if mode.name == "OutputVertices"), 3)
        topology, fields["pTessellationState"] = "patch_list", {"patchControlPoints": points}
    elif "geometry" in entries:
        named = (_TOPOLOGIES[mode.name] for mode in entries["geometry"].modes if mode.name in _TOPOLOGIES)
        topology = next(named, "triangle_list")
    return fields | {
        "pInputAssemblyState": {"topology": constant(f"primitive_topology_{topology}")},
        "pVertexInputState": _vertex_input(entries["vertex"], limits),
    }


def _blend(entries: Iterable[EntryPoint]) -> dict[str, int]:
    """Returns the blend state for a colour attachment: off, unless a shader writes a second blend source.

    Without dual-source blending, a driver would drop the code for that second source.
    """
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


def _vertex_input(entry: EntryPoint, limits: Any) -> dict[str, object]:
    """Returns the fields of the vertex input state that feeds a vertex shader from one interleaved buffer.

    The buffer is laid out as in the generated host code. Raises NotMeasuredError if attributes cannot
    describe the inputs, or the device has too few.
    """
    if (attributes := interleaved(entry.inputs)) is None:
        raise NotMeasuredError("no vertex attributes can describe its inputs")
    if not attributes:
        return {}
    if attributes[-1].location >= limits.maxVertexInputAttributes:
        raise NotMeasuredError(f"the device has only {limits.maxVertexInputAttributes} vertex attributes")
    fields = ("location", "format", "offset")
    described = [{name: getattr(attribute, name) for name in fields} for attribute in attributes]
    binding = {"stride": round_up(attributes[-1].end, 8)}
    return {"pVertexBindingDescriptions": [binding], "pVertexAttributeDescriptions": described}
