"""Recognises descriptor heaps: unbounded arrays that share one binding, and see it as different types.

HLSL's `ResourceDescriptorHeap` and Slang's `DescriptorHandle` give such an array, a *view*, for each type
that the code takes from the heap. A source can also declare the views itself. Where views of several
descriptor types are used, the binding is a mutable descriptor (`VK_EXT_mutable_descriptor_type`).
"""

import re
from collections.abc import Container, Iterator, Sequence

from msgspec.structs import replace

from shader_assets.layout.model import Descriptor

MUTABLE = "mutable"
"""The type of a pipeline's binding that holds descriptors of several types."""
MUTABLE_TYPES = frozenset(
    f"{use}_{kind}" for use in ("uniform", "storage") for kind in ("buffer", "texel_buffer")
) | {"sampled_image", "storage_image"}
"""The types that every device with mutable descriptors can keep at one binding."""

_COMPILERS_VIEW = re.compile(
    r"(counter\.var\.)?((Resource|Sampler)DescriptorHeap|__slang_resource_heap)(_\d+)?"
)


def is_made_by_compiler(descriptor: Descriptor) -> bool:
    """Returns whether a descriptor is a view that DXC or Slang made for the code, and no source declares."""
    return bool(_COMPILERS_VIEW.fullmatch(descriptor.name))


def with_heaps(descriptors: Sequence[Descriptor], stated: Container[str]) -> Iterator[Descriptor]:
    """Yields a module's descriptors, with `heap` set on those that are views of one.

    `stated` names the unbounded arrays whose Vulkan binding the source states. Only those can mean to share
    it: HLSL's `t0` and `u0` do so by accident.
    """
    own = [d for d in descriptors if d.name in stated and d.type in MUTABLE_TYPES and not d.assigned]
    for d in descriptors:
        if is_made_by_compiler(d) or (d in own and any(o.where == d.where and o.type != d.type for o in own)):
            is_counter = d.name.startswith("counter.var.")
            yield replace(
                d, heap="counter" if is_counter else "sampler" if d.type == "sampler" else "resource"
            )
        else:
            yield d


def can_share(a: Descriptor, b: Descriptor) -> bool:
    """Returns whether two descriptors, of which one at least is a heap's view, can have one binding.

    The other must be a view of the same heap, or an unbounded array that stands for one.
    """
    is_one_heap = a.count is None and b.count is None and len({a.heap, b.heap} - {None}) == 1
    return is_one_heap and (a.type == b.type or {a.type, b.type} <= MUTABLE_TYPES)
