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
_UNUSED = 2**32 - 1
"""VK_ATTACHMENT_UNUSED."""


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


def render_pass(memory: Memory, wanted: Attachments) -> dict[str, object]:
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

    subpass = {
        "pColorAttachments": references({at: (each, wanted.samples) for at, each in wanted.colours.items()}),
        "pInputAttachments": references(wanted.inputs),
        "pDepthStencilAttachment": references({0: (constant("format_d32_sfloat_s8_uint"), wanted.samples)})[
            0
        ],
    }
    views = memory.struct("VkRenderPassMultiviewCreateInfo", pViewMasks=[0b11]) if wanted.has_views else NULL
    return {"pNext": views, "pAttachments": described, "pSubpasses": [subpass]}


def fixed_state(
    stages: Sequence[Stage], attachments: Attachments, draws_points: bool, limits: Any
) -> dict[str, Any]:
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


def _vertex_input(entry: EntryPoint, limits: Any) -> dict[str, object]:
    """One buffer, as the generated host code lays it out."""
    if (attributes := interleaved(entry.inputs)) is None:
        raise NotMeasuredError("no vertex attributes can describe its inputs")
    if not attributes:
        return {}
    if attributes[-1].location >= limits.maxVertexInputAttributes:
        raise NotMeasuredError(f"the device has only {limits.maxVertexInputAttributes} vertex attributes")
    described = [{"location": a.location, "format": a.format, "offset": a.offset} for a in attributes]
    binding = {"stride": round_up(attributes[-1].end, 8)}
    return {"pVertexBindingDescriptions": [binding], "pVertexAttributeDescriptions": described}
