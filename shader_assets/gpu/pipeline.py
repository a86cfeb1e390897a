"""Has a Vulkan driver compile one pipeline, and reads its statistics about the machine code."""

import contextlib
import math
from collections.abc import Sequence
from itertools import starmap
from typing import Any

from msgspec.structs import replace
from vulkan import lib

from shader_assets.gpu import graphics, shared_memory
from shader_assets.gpu.calls import NULL, Memory, VulkanError, constant, function_of, listed_by, made_by, text
from shader_assets.gpu.driver import Gpu
from shader_assets.gpu.model import NotMeasuredError
from shader_assets.gpu.statistics import Program
from shader_assets.layout import tables
from shader_assets.layout.model import Binding
from shader_assets.layout.stages import Stage
from shader_assets.outputs.host.bindings import descriptor_type
from shader_assets.spirv.target import GRAPHICS, STAGES, TARGETS

_UNBOUNDED = 64
"""The number of descriptors that an array without a length gets."""
_VALUES = ("b32", "i64", "u64", "f64")
"""The member of a statistic's union that holds its value, by VkPipelineExecutableStatisticFormatKHR."""
_NO_SHADER = 2**32 - 1
"""VK_SHADER_UNUSED_KHR."""
_MUTABLE_TYPES_INFO = 1000351002
"""The `sType` of VkMutableDescriptorTypeCreateInfoEXT, for which the package `vulkan` has a wrong number."""
_GENERAL_GROUP = "generalShader", "general"
_HIT_GROUPS = {
    "closest_hit": ("closestHitShader", "triangles_hit_group"),
    "any_hit": ("anyHitShader", "triangles_hit_group"),
    "intersection": ("intersectionShader", "procedural_hit_group"),
}
"""For each ray tracing stage that is part of a hit group: the group's field for it, and the group's type."""


def compile_pipeline(
    gpu: Gpu, stages: Sequence[Stage], modules: Sequence[bytes], draws_points: bool, wanted: int = -1
) -> list[Program]:
    """Has the driver compile a pipeline from `stages`, and returns its programs with their statistics.

    `modules` has each stage's SPIR-V, and `draws_points` chooses points in place of triangles. Only programs
    for the stage flags in `wanted` are returned. Raises NotMeasuredError if the driver cannot compile the
    pipeline.
    """
    _refuse_past_limits(gpu, stages, modules)
    try:
        with contextlib.ExitStack() as alive:
            return _Pipeline(gpu, stages, alive).compile(modules, draws_points, wanted)
    except VulkanError as error:
        raise NotMeasuredError(f"the driver refuses it with {error}") from None


def _refuse_past_limits(gpu: Gpu, stages: Sequence[Stage], modules: Sequence[bytes]) -> None:
    """Raises NotMeasuredError if the shaders exceed a limit of the device, or their SPIR-V is too new for it.

    The limits are those on descriptor sets, push constants, workgroup size and shared memory. A driver need
    not check these, and would crash, or give figures for what cannot run.
    """
    limits, newest = gpu.limits, TARGETS[f"vulkan1.{gpu.minor}"].spirv
    if any(spirv[5] > newest for spirv in modules):
        raise NotMeasuredError(f"the driver reads SPIR-V only up to 1.{newest}")
    for stage, spirv in zip(stages, modules, strict=True):
        is_compute = stage.entry.stage == "compute"
        pushed, size = stage.entry.push_constant_range, stage.entry.workgroup_size
        used = filter(stage.uses, stage.layout.descriptors)
        sets = max((descriptor.set + 1 for descriptor in used), default=0)
        push_bytes = pushed.offset + pushed.size if pushed else 0
        invocations = math.prod(size) if size and is_compute else 0
        shared_bytes = shared_memory.least_bytes(spirv, stage.entry.name) if is_compute else 0
        for what, count, most in (
            ("descriptor sets", sets, limits.maxBoundDescriptorSets),
            ("bytes of push constants", push_bytes, limits.maxPushConstantsSize),
            ("invocations in a workgroup", invocations, limits.maxComputeWorkGroupInvocations),
            ("bytes of shared memory", shared_bytes, limits.maxComputeSharedMemorySize),
        ):
            if count > most:
                raise NotMeasuredError(f"it needs {count} {what}, and the device has {most}")


class _Pipeline:
    """Creates one Vulkan pipeline and the objects that it needs. All are destroyed when `alive` closes."""

    def __init__(self, gpu: Gpu, stages: Sequence[Stage], alive: contextlib.ExitStack) -> None:
        self._gpu, self._stages, self._alive, self._memory = gpu, stages, alive, Memory()
        self._sets = tables.set_layouts([replace(s, layout=s.layout.as_compiled()) for s in stages])
        self._device = gpu.device_for((stage.layout for stage in stages), self._sets)

    def _create(self, kind: str, **fields: object) -> Any:
        """Creates a Vulkan object that is destroyed along with the pipeline, and returns its handle.

        `kind` is its type without `Vk`, such as `ShaderModule`, and `fields` are those of its create info.
        """
        info = self._memory.struct(f"Vk{kind}CreateInfo", **fields)
        handle = made_by(getattr(lib, f"vkCreate{kind}"), f"Vk{kind}", self._device.handle, info, NULL)
        self._alive.callback(getattr(lib, f"vkDestroy{kind}"), self._device.handle, handle, NULL)
        return handle

    def _layout(self) -> Any:
        """Returns the handle of a new VkPipelineLayout for the stages' descriptors and push constants."""
        most = self._gpu.limits.maxBoundDescriptorSets
        # One past the limit is not used, or the pipeline would have been refused.
        sets = {table.set: table.bindings for table in self._sets if table.set < most}
        layouts = []
        for number in range(max(sets, default=-1) + 1):
            bindings = [
                {
                    "binding": binding.binding,
                    "descriptorType": descriptor_type(binding.type),
                    "descriptorCount": binding.count or _UNBOUNDED,
                    "stageFlags": binding.stage_flags,
                }
                for binding in sets.get(number, ())
            ]
            mutable = self._mutable_types(sets.get(number, ()))
            layouts.append(self._create("DescriptorSetLayout", pNext=mutable, pBindings=bindings))
        ranges = [(push.stage_flags, push.offset, push.size) for push in tables.push_ranges(self._stages)]
        return self._create("PipelineLayout", pSetLayouts=layouts, pPushConstantRanges=ranges)

    def _mutable_types(self, bindings: Sequence[Binding]) -> Any:
        """Returns the `pNext` that gives a set layout the types of its mutable descriptors, or NULL."""
        lists = [{"pDescriptorTypes": list(map(descriptor_type, b.mutable_types))} for b in bindings]
        if not any(binding.mutable_types for binding in bindings):
            return NULL
        fields = {"sType": _MUTABLE_TYPES_INFO, "pMutableDescriptorTypeLists": lists}
        return self._memory.struct("VkMutableDescriptorTypeCreateInfoEXT", **fields)

    def _stage(self, stage: Stage, spirv: bytes) -> dict[str, object]:
        """Creates a stage's VkShaderModule, and returns the fields of its VkPipelineShaderStageCreateInfo."""
        return {
            "stage": STAGES[stage.entry.stage].flag,
            "module": self._create("ShaderModule", codeSize=len(spirv), pCode=self._memory.words(spirv)),
            "pName": self._memory.string(stage.entry.name),
        }

    def compile(self, modules: Sequence[bytes], draws_points: bool, wanted: int) -> list[Program]:
        """Creates the compute, graphics or ray tracing pipeline, and returns its programs and statistics.

        `modules` has each stage's SPIR-V, and `draws_points` chooses points in place of triangles. `wanted`
        is a mask of VkShaderStageFlags: only the programs for those stages are returned. Raises VulkanError
        or NotMeasuredError.
        """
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
            fields["pGroups"] = list(starmap(_group, enumerate(self._stages)))
            fields["maxPipelineRayRecursionDepth"] = 1
            info = memory.struct("VkRayTracingPipelineCreateInfoKHR", pStages=stages, **fields)
            create = function_of(device, "vkCreateRayTracingPipelinesKHR")
            pipeline = made_by(create, "VkPipeline", device, NULL, NULL, 1, info, NULL)
        self._alive.callback(lib.vkDestroyPipeline, device, pipeline, NULL)
        info = memory.struct("VkPipelineInfoKHR", pipeline=pipeline)
        programs = listed_by(self._device.programs, "VkPipelineExecutablePropertiesKHR", device, info)
        return [
            Program(
                text(program.name), program.stages, program.subgroupSize, self._statistics(pipeline, index)
            )
            for index, program in enumerate(programs)
            if program.stages & wanted
        ]

    def _statistics(self, pipeline: Any, index: int) -> dict[str, bool | int | float]:
        """Returns the driver's statistics for the program at `index` of a compiled pipeline, by name."""
        info = self._memory.struct("VkPipelineExecutableInfoKHR", pipeline=pipeline, executableIndex=index)
        listed = listed_by(
            self._device.statistics, "VkPipelineExecutableStatisticKHR", self._device.handle, info
        )
        return {text(statistic.name): _value(statistic) for statistic in listed}


def _value(statistic: Any) -> bool | int | float:
    """Returns the value of a VkPipelineExecutableStatisticKHR, from the union's member for its format."""
    value: int | float = getattr(statistic.value, _VALUES[statistic.format])
    return value if statistic.format else bool(value)


def _group(index: int, stage: Stage) -> dict[str, int]:
    """Returns the fields of a ray tracing shader group that holds only the stage at `index`."""
    field, kind = _HIT_GROUPS.get(stage.entry.stage, _GENERAL_GROUP)
    unused = {name: _NO_SHADER for name, _ in (_GENERAL_GROUP, *_HIT_GROUPS.values())}
    return unused | {"type": constant(f"ray_tracing_shader_group_type_{kind}_khr"), field: index}
