"""Has a driver compile one pipeline, and reads what it says of the code."""

import contextlib
import math
from collections.abc import Sequence
from itertools import starmap
from typing import Any

from msgspec import Struct
from vulkan import lib

from shader_assets.gpu import graphics
from shader_assets.gpu.calls import NULL, Memory, VulkanError, constant, function_of, listed_by, made_by, text
from shader_assets.gpu.driver import Gpu
from shader_assets.gpu.model import NotMeasuredError
from shader_assets.layout import tables
from shader_assets.layout.stages import GRAPHICS, Stage
from shader_assets.outputs.host.bindings import descriptor_type
from shader_assets.spirv.target import STAGES, TARGETS

_UNBOUNDED = 64
"""The descriptors that an array without a length gets."""
_VALUES = ("b32", "i64", "u64", "f64")
"""By VkPipelineExecutableStatisticFormatKHR."""
_NO_SHADER = 2**32 - 1
_GENERAL_GROUP = "generalShader", "general"
_HIT_GROUPS = {
    "closest_hit": ("closestHitShader", "triangles_hit_group"),
    "any_hit": ("anyHitShader", "triangles_hit_group"),
    "intersection": ("intersectionShader", "procedural_hit_group"),
}
"""For each ray tracing stage that is part of a hit group: the group's field for it, and the group's type."""


class Program(Struct, frozen=True):
    """What Vulkan calls an executable."""

    name: str
    stage_flags: int
    statistics: dict[str, bool | int | float]


def compile_pipeline(
    gpu: Gpu, stages: Sequence[Stage], modules: Sequence[bytes], draws_points: bool, wanted: int = -1
) -> list[Program]:
    """`modules` has each stage's SPIR-V, and `wanted` the stages to read. Raises NotMeasuredError."""
    _refuse_past_limits(gpu, stages, modules)
    try:
        with gpu.running(), contextlib.ExitStack() as alive:
            return _Pipeline(gpu, stages, alive).compile(modules, draws_points, wanted)
    except VulkanError as error:
        raise NotMeasuredError(f"the driver refuses it with {error}") from None


def _refuse_past_limits(gpu: Gpu, stages: Sequence[Stage], modules: Sequence[bytes]) -> None:
    """A driver need not check these, and would give figures for what cannot run."""
    limits, newest = gpu.limits, TARGETS[f"vulkan1.{gpu.minor}"].spirv
    if any(spirv[5] > newest for spirv in modules):
        raise NotMeasuredError(f"the driver reads SPIR-V only up to 1.{newest}")
    for stage in stages:
        pushed, size = stage.entry.push_constant_range, stage.entry.workgroup_size
        sets = max((each.set + 1 for each in stage.layout.descriptors if stage.uses(each)), default=0)
        push_bytes = pushed.offset + pushed.size if pushed else 0
        invocations = math.prod(size) if size and stage.entry.stage == "compute" else 0
        for what, count, most in (
            ("descriptor sets", sets, limits.maxBoundDescriptorSets),
            ("bytes of push constants", push_bytes, limits.maxPushConstantsSize),
            ("invocations in a workgroup", invocations, limits.maxComputeWorkGroupInvocations),
        ):
            if count > most:
                raise NotMeasuredError(f"it needs {count} {what}, and the device has {most}")


class _Pipeline:
    def __init__(self, gpu: Gpu, stages: Sequence[Stage], alive: contextlib.ExitStack) -> None:
        self._gpu, self._stages, self._alive, self._memory = gpu, stages, alive, Memory()
        self._device = gpu.device_for(each.layout for each in stages)

    def _create(self, kind: str, **fields: object) -> Any:
        info = self._memory.struct(f"Vk{kind}CreateInfo", **fields)
        handle = made_by(getattr(lib, f"vkCreate{kind}"), f"Vk{kind}", self._device.handle, info, NULL)
        self._alive.callback(getattr(lib, f"vkDestroy{kind}"), self._device.handle, handle, NULL)
        return handle

    def _layout(self) -> Any:
        most = self._gpu.limits.maxBoundDescriptorSets
        # One past the limit is not used, or the pipeline would have been refused.
        sets = {each.set: each.bindings for each in tables.set_layouts(self._stages) if each.set < most}
        layouts = []
        for number in range(max(sets, default=-1) + 1):
            bindings = [
                {
                    "binding": each.binding,
                    "descriptorType": descriptor_type(each.type),
                    "descriptorCount": each.count or _UNBOUNDED,
                    "stageFlags": each.stage_flags,
                }
                for each in sets.get(number, ())
            ]
            layouts.append(self._create("DescriptorSetLayout", pBindings=bindings))
        ranges = [(each.stage_flags, each.offset, each.size) for each in tables.push_ranges(self._stages)]
        return self._create("PipelineLayout", pSetLayouts=layouts, pPushConstantRanges=ranges)

    def _stage(self, stage: Stage, spirv: bytes) -> dict[str, object]:
        return {
            "stage": STAGES[stage.entry.stage].flag,
            "module": self._create("ShaderModule", codeSize=len(spirv), pCode=self._memory.words(spirv)),
            "pName": self._memory.string(stage.entry.name),
        }

    def compile(self, modules: Sequence[bytes], draws_points: bool, wanted: int) -> list[Program]:
        memory, device, first = self._memory, self._device.handle, self._stages[0].entry.stage
        stages = list(map(self._stage, self._stages, modules))
        fields = {"flags": constant("pipeline_create_capture_statistics_bit_khr"), "layout": self._layout()}
        if first == "compute":
            stage = memory.struct("VkPipelineShaderStageCreateInfo", **stages[0])
            info = memory.struct("VkComputePipelineCreateInfo", stage=stage[0], **fields)
            pipeline = made_by(lib.vkCreateComputePipelines, "VkPipeline", device, NULL, 1, info, NULL)
        elif first in GRAPHICS:
            attachments = graphics.attachments_of(self._stages)
            fields |= graphics.fixed_state(self._stages, attachments, draws_points, self._gpu.limits)
            fields["renderPass"] = self._create("RenderPass", **graphics.render_pass(memory, attachments))
            info = memory.struct("VkGraphicsPipelineCreateInfo", pStages=stages, **fields)
            pipeline = made_by(lib.vkCreateGraphicsPipelines, "VkPipeline", device, NULL, 1, info, NULL)
        else:
            fields |= {
                "pGroups": [*starmap(_group, enumerate(self._stages))],
                "maxPipelineRayRecursionDepth": 1,
            }
            info = memory.struct("VkRayTracingPipelineCreateInfoKHR", pStages=stages, **fields)
            create = function_of(device, "vkCreateRayTracingPipelinesKHR")
            pipeline = made_by(create, "VkPipeline", device, NULL, NULL, 1, info, NULL)
        self._alive.callback(lib.vkDestroyPipeline, device, pipeline, NULL)
        info = memory.struct("VkPipelineInfoKHR", pipeline=pipeline)
        programs = listed_by(self._device.programs, "VkPipelineExecutablePropertiesKHR", device, info)
        return [
            Program(text(each.name), each.stages, self._statistics(pipeline, index))
            for index, each in enumerate(programs)
            if each.stages & wanted
        ]

    def _statistics(self, pipeline: Any, index: int) -> dict[str, bool | int | float]:
        info = self._memory.struct("VkPipelineExecutableInfoKHR", pipeline=pipeline, executableIndex=index)
        listed = listed_by(
            self._device.statistics, "VkPipelineExecutableStatisticKHR", self._device.handle, info
        )
        values = ((each, getattr(each.value, _VALUES[each.format])) for each in listed)
        return {text(each.name): value if each.format else bool(value) for each, value in values}


def _group(index: int, stage: Stage) -> dict[str, int]:
    """Each ray tracing stage has a shader group to itself."""
    field, kind = _HIT_GROUPS.get(stage.entry.stage, _GENERAL_GROUP)
    unused = {name: _NO_SHADER for name, _ in (_GENERAL_GROUP, *_HIT_GROUPS.values())}
    return unused | {"type": constant(f"ray_tracing_shader_group_type_{kind}_khr"), field: index}
