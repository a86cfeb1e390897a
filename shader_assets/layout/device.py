"""The features and extensions that a host must enable on its device before it may use a module."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from shader_assets.layout.model import Block, Layout, Member, PushBlock
from shader_assets.spirv.target import TARGETS
from shader_assets.spirv.type_names import parse_type, round_up

_BEFORE_FRAGMENTS = ("vertex", "tessellation_control", "tessellation_evaluation", "geometry")
_WITH_SHARED_MEMORY = ("compute", "task", "mesh")
_ON_SUBGROUPS = frozenset(
    f"GroupNonUniform{kind}"
    for kind in (
        "Arithmetic",
        "Ballot",
        "Clustered",
        "Quad",
        "RotateKHR",
        "Shuffle",
        "ShuffleRelative",
        "Vote",
    )
)
_EXTENDED_TYPES = frozenset({"Int8", "Int16", "Int64", "Float16"})
_TAKEN_OVER = {
    "CooperativeMatrixReductionsNV": (
        "SPV_EXT_cooperative_matrix_maintenance1",
        "CooperativeMatrixReductionsEXT",
    ),
    "CooperativeMatrixPerElementOperationsNV": (
        "SPV_EXT_cooperative_matrix_maintenance1",
        "CooperativeMatrixPerElementOperationsEXT",
    ),
    "RayTracingOpacityMicromapEXT": ("SPV_KHR_opacity_micromap", "SPV_KHR_opacity_micromap"),
    "SplitBarrierINTEL": ("SPV_EXT_split_barrier", "SplitBarrierEXT"),
}
"""Capabilities that a later extension shares, with that extension and the row for a module that has it."""


class DeviceNeeds(Struct, frozen=True, array_like=True):
    features: frozenset[str] = frozenset()
    """Members of Vulkan's feature structs."""
    extensions: frozenset[str] = frozenset()


@cache
def _table() -> dict[str, list[DeviceNeeds]]:
    """By capability, SPIR-V extension or feature, then by minor version. The last covers later ones."""
    return msgspec.json.decode(
        Path(__file__).with_name("device_needs.json").read_bytes(), type=dict[str, list[DeviceNeeds]]
    )


def needs_enabling(name: str) -> bool:
    """Whether a capability or a SPIR-V extension can ask something of the host, on any version of Vulkan."""
    return name in _table() or name in _ON_SUBGROUPS or name in _TAKEN_OVER


def together(needs: Iterable[DeviceNeeds]) -> DeviceNeeds:
    each = list(needs)
    return DeviceNeeds(
        frozenset().union(*(n.features for n in each)), frozenset().union(*(n.extensions for n in each))
    )


def device_needs(layout: Layout, target: str | None) -> DeviceNeeds:
    """Without a target, on Vulkan 1.0."""
    minor, table = TARGETS[target].vulkan if target in TARGETS else 0, _table()

    def row(name: str) -> DeviceNeeds:
        return table[name][min(minor, len(table[name]) - 1)]

    own = {*_features_of_stages(layout), *_layout_rules(layout)}
    if not (_ON_SUBGROUPS.isdisjoint(layout.capabilities) or _EXTENDED_TYPES.isdisjoint(layout.capabilities)):
        own.add("shaderSubgroupExtendedTypes")
    later = {name: new for name, (extension, new) in _TAKEN_OVER.items() if extension in layout.extensions}
    capabilities = (later.get(name, name) for name in layout.capabilities)
    rows = [row(name) for name in (*capabilities, *layout.extensions, *own) if name in table]
    features, extensions = own - {"relaxed"}, {name for each in rows for name in each.extensions}
    for each in rows:
        # With several features a capability needs any one of them, and the module's code decides which.
        features.update([name for name in each.features if _may_need(layout, name)] or each.features)
    if "relaxed" in own and minor == 0:
        extensions.add("VK_KHR_relaxed_block_layout")
    if "VK_EXT_shader_viewport_index_layer" in extensions and minor >= 2:
        features |= {"shaderOutputLayer", "shaderOutputViewportIndex"}  # vkCreateDevice insists on these.
    return DeviceNeeds(frozenset(features), frozenset(extensions))


def _may_need(layout: Layout, feature: str) -> bool:
    """False where the declarations rule a feature out."""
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


def _features_of_stages(layout: Layout) -> Iterator[str]:
    """These go by declarations, so that no edit to a body changes them."""
    writes = any(
        each.type.startswith("storage") and each.access not in ("read_only", "none")
        for each in layout.descriptors
    )
    for entry in layout.entry_points:
        if entry.stage in ("task", "mesh"):
            yield f"{entry.stage}Shader"
        elif writes and entry.stage in ("fragment", *_BEFORE_FRAGMENTS):
            yield (
                "fragmentStoresAndAtomics" if entry.stage == "fragment" else "vertexPipelineStoresAndAtomics"
            )
        if any(output.index for output in entry.outputs):
            yield "dualSrcBlend"
        if any(mode.name == "LocalSizeId" for mode in entry.modes):
            yield "maintenance4"
    if any(each.type == "acceleration_structure" for each in layout.descriptors):
        yield "accelerationStructure"


def _layout_rules(layout: Layout) -> set[str]:
    """The loosened rules that its blocks rely on."""
    rules = set()
    for descriptor in layout.descriptors:
        rules |= _rules_of(descriptor.members or (), descriptor.type == "uniform_buffer")
    blocks: list[PushBlock | Block] = [*layout.push_constants, *layout.referenced, *layout.shader_records]
    for block in blocks:
        rules |= _rules_of(block.members, False)
    return rules - {"uniformBufferStandardLayout", "relaxed"} if "scalarBlockLayout" in rules else rules


def _alignment(member: Member) -> int:
    """In std430."""
    if member.members is not None:
        return max(map(_alignment, member.members), default=1)
    kind = parse_type(member.type)
    length = kind.columns if member.matrix_layout == "row-major" else kind.rows
    return max(kind.bits // 8, 1) * (4 if length == 3 else length)


def _rules_of(members: Sequence[Member], is_uniform: bool, start: int = 0) -> set[str]:
    rules, end, padded_end = set(), 0, 0
    for member in sorted(members, key=lambda member: member.offset):
        alignment, at = _alignment(member), start + member.offset
        steps = [member.offset, *member.strides, *filter(None, [member.matrix_stride])]
        if len(steps) == 1 and member.members is None:
            straddles = at % 16 > 0 and at % 16 + member.size > 16
            if straddles or member.offset < end:
                rules.add("scalarBlockLayout")
            elif member.offset < padded_end:
                rules.add("uniformBufferStandardLayout")
            if member.offset % alignment:
                rules.add("relaxed")
            continue
        if member.offset < end or any(step % alignment for step in steps):
            rules.add("scalarBlockLayout")
        elif is_uniform and any(step % 16 for step in steps):
            rules.add("uniformBufferStandardLayout")
        rules |= _rules_of(member.members or (), is_uniform, at)
        end = round_up(member.offset + member.size, alignment)
        padded_end = round_up(end, 16) if is_uniform else end
    return rules
