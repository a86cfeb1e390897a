"""The stages of a pipeline: their order, and each one's view of the descriptor bindings."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from shader_assets.base.grouping import grouped
from shader_assets.layout import heaps
from shader_assets.layout.model import Descriptor, EntryPoint, Layout, Pipeline, PushBlock, Slot
from shader_assets.spirv.target import GRAPHICS, RAY_TRACING

ORDER = (*GRAPHICS, "compute", *RAY_TRACING)
"""Every Vulkan stage, in the order in which a pipeline lists them."""
DIRECT3D_NAMES = {
    "tessellation_control": "hull",
    "tessellation_evaluation": "domain",
    "task": "amplification",
    "fragment": "pixel",
}
"""The stages for which Direct3D has another word."""
SERVED_BY_COMBINED = {"combined_image_sampler", "sampled_image", "sampler"}
"""The descriptor types that one combined image sampler can serve: a shader may declare each half alone."""


class Stage(Struct, frozen=True):
    """One entry point as a stage of a pipeline, with the name and layout of its module."""

    module: str
    layout: Layout
    position: int
    """The index of its entry point in the layout."""

    @property
    def entry(self) -> EntryPoint:
        """The stage's entry point in its module's layout."""
        return self.layout.entry_points[self.position]

    def word_for(self, stage: str) -> str:
        """Returns what messages about this module call a stage: `fragment` is `pixel` for DXIL."""
        return DIRECT3D_NAMES.get(stage, stage) if self.layout.shader_model else stage

    def uses(self, resource: Descriptor | PushBlock) -> bool:
        """Returns whether this stage's code uses `resource`, which is of its own module's layout."""
        return self.layout.uses(self.position, resource)


StageDescriptor = tuple[Stage, Descriptor]
"""A stage, and one descriptor that its module declares."""


def stages_of(module: str, layout: Layout) -> list[Stage]:
    """Returns a `Stage` for each entry point of a layout. `module` is the module's name, for messages."""
    return [Stage(module, layout, position) for position in range(len(layout.entry_points))]


def with_entry_points(layout: Layout, kept: Sequence[EntryPoint]) -> Layout:
    """Returns a module's layout as a pipeline sees it that takes only the entry points `kept`."""
    if len(kept) == len(layout.entry_points):
        return layout
    positions = list(map(layout.entry_points.index, kept))

    def users(resource: Descriptor | PushBlock) -> tuple[int, ...]:
        """Returns the indexes among `kept` of the entry points that use a resource."""
        return tuple(new for new, old in enumerate(positions) if layout.uses(old, resource))

    return replace(
        layout,
        entry_points=tuple(kept),
        descriptors=tuple(replace(d, used=bool(users(d)), used_by=users(d)) for d in layout.descriptors),
        push_constants=tuple(replace(block, used_by=users(block)) for block in layout.push_constants),
    )


def as_part_of(pipeline: Pipeline, layout: Layout) -> Layout:
    """Returns a module's layout with only the entry points that a pipeline has, if it has several."""
    if len(layout.entry_points) < 2:
        return layout
    listed = {(stage.entry, stage.stage) for stage in pipeline.stages}
    return with_entry_points(layout, [e for e in layout.entry_points if (e.name, e.stage) in listed])


def pipeline_kind(stage: str) -> str:
    """Returns the kind of pipeline that a shader stage belongs in: `graphics`, `ray tracing` or `compute`."""
    return "graphics" if stage in GRAPHICS else "ray tracing" if stage in RAY_TRACING else "compute"


def descriptors_by_binding(stages: Sequence[Stage]) -> dict[Slot, list[StageDescriptor]]:
    """Returns each descriptor that the stages declare, used or not, with its stage, by slot."""
    declared = ((stage, descriptor) for stage in stages for descriptor in stage.layout.descriptors)
    return grouped(declared, lambda pair: pair[1].slot)


def types_clash(a: Descriptor, b: Descriptor) -> bool:
    """Returns whether two descriptors have types that no single Vulkan descriptor can serve together."""
    if a.heap or b.heap:
        return not heaps.can_share(a, b)
    return a.type != b.type and not {a.type, b.type} <= SERVED_BY_COMBINED
