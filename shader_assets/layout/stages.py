"""The entry points that a pipeline is made of."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from shader_assets.layout.model import Descriptor, EntryPoint, Layout, PushBlock
from shader_assets.spirv.target import RAY_TRACING

VERTEX_PATH = ("vertex", "tessellation_control", "tessellation_evaluation", "geometry")
GRAPHICS = (*VERTEX_PATH, "task", "mesh", "fragment")
ORDER = (*GRAPHICS, "compute", *RAY_TRACING)
# A shader may read either half of a combined image sampler through a variable of its own.
HALVES = {"combined_image_sampler", "sampled_image", "sampler"}


class Stage(Struct, frozen=True):
    module: str
    layout: Layout
    position: int
    """The index of its entry point in the layout."""

    @property
    def entry(self) -> EntryPoint:
        return self.layout.entry_points[self.position]

    def uses(self, resource: Descriptor | PushBlock) -> bool:
        return self.layout.uses(self.position, resource)


View = tuple[Stage, Descriptor]
"""One stage's declaration of a binding."""


def stages_of(module: str, layout: Layout) -> list[Stage]:
    return [Stage(module, layout, position) for position in range(len(layout.entry_points))]


def family(stage: str) -> tuple[bool, bool]:
    """Equal for stages of one kind of pipeline: graphics, compute or ray tracing."""
    return stage in GRAPHICS, stage in RAY_TRACING


def by_slot(stages: Sequence[Stage]) -> dict[tuple[int, int], list[View]]:
    slots = defaultdict(list)
    for stage in stages:
        for descriptor in stage.layout.descriptors:
            slots[descriptor.set, descriptor.binding].append((stage, descriptor))
    return slots


def types_clash(a: Descriptor, b: Descriptor) -> bool:
    return a.type != b.type and not {a.type, b.type} <= HALVES
