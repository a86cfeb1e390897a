"""Works out the features and extensions that a host must enable on its device before it may use a module."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from shader_assets.layout.model import Layout, Member, SetLayout
from shader_assets.spirv.target import TARGETS, VERTEX_PATH
from shader_assets.spirv.type_names import parse_type, round_up

_WITH_SHARED_MEMORY = ("compute", "task", "mesh")
_SUBGROUP_OPERATIONS = (
    "Arithmetic Ballot Clustered Quad PartitionedEXT RotateKHR Shuffle ShuffleRelative Vote"
)
_ON_SUBGROUPS = frozenset(f"GroupNonUniform{kind}" for kind in _SUBGROUP_OPERATIONS.split())
_EXTENDED_TYPES = frozenset({"Int8", "Int16", "Int64", "Float16"})
_MUTABLE = "mutableDescriptorType"
_IMAGE_PROCESSING = frozenset({"SPV_QCOM_image_processing", "SPV_QCOM_image_processing2"})
_COOPERATIVE_MATRIX = "SPV_EXT_cooperative_matrix_maintenance1"
_TAKEN_OVER = {
    "CooperativeMatrixReductionsNV": (_COOPERATIVE_MATRIX, "CooperativeMatrixReductionsEXT"),
    "CooperativeMatrixPerElementOperationsNV": (
        _COOPERATIVE_MATRIX,
        "CooperativeMatrixPerElementOperationsEXT",
    ),
    "RayTracingOpacityMicromapEXT": ("SPV_KHR_opacity_micromap", "SPV_KHR_opacity_micromap"),
    "SplitBarrierINTEL": ("SPV_EXT_split_barrier", "SplitBarrierEXT"),
}
"""Capabilities that a later SPIR-V extension took over under the same number.

Each has that extension, and the name to look up in `_table` for a module that declares the extension.
"""


class DeviceNeeds(Struct, frozen=True, array_like=True):
    """The features and extensions that a host must enable in Vulkan, or that a Direct3D device must have."""

    features: frozenset[str] = frozenset()
    """Members of Vulkan's feature structs, or Direct3D's flags such as `D3D_SHADER_REQUIRES_WAVE_OPS`."""
    extensions: frozenset[str] = frozenset()
    shader_model: tuple[int, ...] = ()
    """For DXIL, the least that will do, such as (6, 6)."""


@cache
def _table() -> dict[str, list[DeviceNeeds]]:
    """Returns device_needs.json: what each capability, SPIR-V extension or feature needs on the device.

    Each name has a row for each minor version of Vulkan. The last row covers all later versions.
    """
    return msgspec.json.decode(
        Path(__file__).with_name("device_needs.json").read_bytes(), type=dict[str, list[DeviceNeeds]]
    )


def needs_enabling(name: str) -> bool:
    """Returns whether a SPIR-V capability or extension needs anything enabled on some version of Vulkan."""
    return name in _table() or name in _ON_SUBGROUPS or name in _TAKEN_OVER


def combined_needs(needs: Iterable[DeviceNeeds]) -> DeviceNeeds:
    """Returns the union of several modules' needs: what a device must enable to use them all."""
    needs = list(needs)
    features = frozenset(name for need in needs for name in need.features)
    extensions = frozenset(name for need in needs for name in need.extensions)
    return DeviceNeeds(features, extensions, max((need.shader_model for need in needs), default=()))


def device_needs(layout: Layout, target: str | None) -> DeviceNeeds:
    """Returns the Vulkan features and extensions that a device must enable for a module with this layout.

    `target` names the Vulkan version, whose core needs no extension. None or an unknown name is Vulkan 1.0.
    For DXIL it returns Direct3D's features and the shader model.
    """
    if layout.shader_model:
        model = tuple(int(part) for part in layout.shader_model.split(".") if part.isdecimal())
        return DeviceNeeds(frozenset(layout.features), shader_model=model)
    minor, table = _minor(target), _table()
    implied = {*layout.features, *_features_of_declarations(layout), *_block_layout_features(layout)}
    if not (_ON_SUBGROUPS.isdisjoint(layout.capabilities) or _EXTENDED_TYPES.isdisjoint(layout.capabilities)):
        implied.add("shaderSubgroupExtendedTypes")
    later = {name: new for name, (extension, new) in _TAKEN_OVER.items() if extension in layout.extensions}
    names = [*(later.get(name, name) for name in layout.capabilities), *layout.extensions, *implied]
    rows = [table[name][min(minor, len(table[name]) - 1)] for name in names if name in table]
    # A feature has a row of its own if it takes an extension, or if some version of Vulkan does without it.
    features = implied - table.keys() - {"relaxed"}
    extensions = {name for row in rows for name in row.extensions}
    for row in rows:
        # With several features a capability needs any one of them, and the module's code decides which.
        features.update([name for name in row.features if _may_need(layout, name)] or row.features)
    if "relaxed" in implied and minor == 0:
        extensions.add("VK_KHR_relaxed_block_layout")
    if "VK_EXT_shader_viewport_index_layer" in extensions and minor >= 2:
        features |= {"shaderOutputLayer", "shaderOutputViewportIndex"}  # vkCreateDevice insists on these.
    return DeviceNeeds(frozenset(features), frozenset(extensions))


def needs_of_sets(sets: Iterable[SetLayout], target: str | None) -> DeviceNeeds:
    """Returns what a device must enable for descriptor set layouts: mutable descriptors, or nothing.

    No module shows that need if each stage uses a heap as one type, and the stages' types differ.
    """
    if not any(binding.mutable_types for layout in sets for binding in layout.bindings):
        return DeviceNeeds()
    rows = _table()[_MUTABLE]
    return rows[min(_minor(target), len(rows) - 1)]


def _minor(target: str | None) -> int:
    """Returns the minor number of a target's Vulkan version. None or an unknown name is Vulkan 1.0."""
    return TARGETS[target].vulkan if target in TARGETS else 0


def _may_need(layout: Layout, feature: str) -> bool:
    """Returns whether a module could need `feature`, one of several that enable a capability of the module.

    It is False only where the declarations rule the feature out, as for image atomics without a storage
    image.
    """
    stages, types = {e.stage for e in layout.entry_points}, {d.type for d in layout.descriptors}
    if feature.startswith("shaderImage") and "Atomic" in feature:
        return not types.isdisjoint(("storage_image", "storage_texel_buffer"))
    if feature.startswith("shaderShared"):
        return not stages or not stages.isdisjoint(_WITH_SHARED_MEMORY)
    if feature in ("shaderFmaFloat16", "shaderFmaFloat64"):
        return feature.removeprefix("shaderFma") in layout.capabilities
    if feature == "primitiveFragmentShadingRate":
        return stages != {"fragment"}
    return feature != "attachmentFragmentShadingRate"


def _features_of_declarations(layout: Layout) -> Iterator[str]:
    """Yields the device features that a module's stages and descriptors need, and that no capability shows.

    But for a heap's views they follow declarations and not use, so no edit to a function's body changes them.
    """
    storage = (d for d in layout.descriptors if d.type.startswith("storage"))
    writes = any(descriptor.access not in ("read_only", "none") for descriptor in storage)
    for entry in layout.entry_points:
        if entry.stage in ("task", "mesh"):
            yield f"{entry.stage}Shader"
        elif writes and entry.stage == "fragment":
            yield "fragmentStoresAndAtomics"
        elif writes and entry.stage in VERTEX_PATH:
            yield "vertexPipelineStoresAndAtomics"
        if any(output.index for output in entry.outputs):
            yield "dualSrcBlend"
        if any(mode.name == "LocalSizeId" for mode in entry.modes):
            yield "maintenance4"
        if entry.stage == "mesh" and "FragmentShadingRateKHR" in layout.capabilities:
            yield "primitiveFragmentShadingRateMeshShader"
        if entry.stage == "fragment" and "TileShadingQCOM" in layout.capabilities:
            yield "tileShadingFragmentStage"
    if "TileShadingQCOM" in layout.capabilities and not _IMAGE_PROCESSING.isdisjoint(layout.extensions):
        yield "tileShadingImageProcessing"
    views = {(d.where, d.type) for d in layout.descriptors if d.heap and d.used}
    if len(views) > len(dict(views)):
        yield _MUTABLE
    for descriptor in layout.descriptors:
        if descriptor.type == "acceleration_structure":
            yield "accelerationStructure"
        elif descriptor.type == "input_attachment" and descriptor.input_attachment_index is None:
            yield "dynamicRenderingLocalRead"
        elif descriptor.type == "uniform_buffer" and any("[]" in m.type for m in descriptor.members or ()):
            yield "shaderUniformBufferUnsizedArray"


def _block_layout_features(layout: Layout) -> set[str]:
    """Returns the device features that a module's blocks need for packing tighter than std140 or std430.

    Those are `uniformBufferStandardLayout` and `relaxed`, our name for VK_KHR_relaxed_block_layout, or else
    `scalarBlockLayout` alone, which includes both.
    """
    features = set()
    for descriptor in layout.descriptors:
        features |= _packing_features(descriptor.members or (), descriptor.type == "uniform_buffer")
    for block in layout.push_constants + layout.referenced + layout.shader_records:
        features |= _packing_features(block.members, False)
    return {"scalarBlockLayout"} if "scalarBlockLayout" in features else features


def _std430_alignment(member: Member) -> int:
    """Returns the alignment in bytes that the std430 rules give a member."""
    if member.members is not None:
        return max(map(_std430_alignment, member.members), default=1)
    kind = parse_type(member.type)
    length = kind.columns if member.matrix_layout == "row-major" else kind.rows
    return max(kind.bits // 8, 1) * (4 if length == 3 else length)


def _packing_features(members: Sequence[Member], is_uniform: bool, start: int = 0) -> set[str]:
    """Returns the block layout features that the offsets and strides of one struct's `members` need.

    Those are among `scalarBlockLayout`, `uniformBufferStandardLayout` and `relaxed`, for the relaxed block
    layout. `is_uniform` says that the struct is in a uniform buffer, where std140 applies. `start` is the
    struct's own offset in its block.
    """
    features, end, padded_end = set(), 0, 0
    for member in sorted(members, key=lambda member: member.offset):
        alignment, offset_in_block = _std430_alignment(member), start + member.offset
        steps = [member.offset, *member.strides, *filter(None, [member.matrix_stride])]
        if len(steps) == 1 and member.members is None:
            straddles = offset_in_block % 16 > 0 and offset_in_block % 16 + member.size > 16
            if straddles or member.offset < end:
                features.add("scalarBlockLayout")
            elif member.offset < padded_end:
                features.add("uniformBufferStandardLayout")
            if member.offset % alignment:
                features.add("relaxed")
            continue
        if member.offset < end or any(step % alignment for step in steps):
            features.add("scalarBlockLayout")
        elif is_uniform and any(step % 16 for step in steps):
            features.add("uniformBufferStandardLayout")
        features |= _packing_features(member.members or (), is_uniform, offset_in_block)
        end = round_up(member.offset + member.size, alignment)
        padded_end = round_up(end, 16) if is_uniform else end
    return features
