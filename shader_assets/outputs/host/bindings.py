"""Builds the host's tables of descriptor bindings: for a set layout, for a descriptor pool, and by name."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_

from msgspec.structs import replace

from shader_assets.base.grouping import grouped
from shader_assets.layout.model import Binding, Descriptor, SetLayout
from shader_assets.outputs.host.rows import BINDING, NAMED_BINDING, POOL_SIZE
from shader_assets.outputs.host.tree import Table, Value

Rows = tuple[tuple[Value, ...], ...]
"""The rows of a `DescriptorSetLayoutBinding` table."""

_VK_DESCRIPTOR_TYPES = {
    "sampler": 0,
    "combined_image_sampler": 1,
    "sampled_image": 2,
    "storage_image": 3,
    "uniform_texel_buffer": 4,
    "storage_texel_buffer": 5,
    "uniform_buffer": 6,
    "storage_buffer": 7,
    "input_attachment": 10,
    "acceleration_structure": 1000150000,
    "mutable": 1000351000,
    "tensor": 1000460000,
}
_VK_DESCRIPTOR_TYPE_MAX_ENUM = 0x7FFFFFFF


def descriptor_type(name: str) -> int:
    """Returns the `VkDescriptorType` for a manifest's name of it: `uniform_buffer` gives 6.

    An unknown name gives `VK_DESCRIPTOR_TYPE_MAX_ENUM`.
    """
    return _VK_DESCRIPTOR_TYPES.get(name, _VK_DESCRIPTOR_TYPE_MAX_ENUM)


def rows(bindings: Iterable[Binding]) -> Rows:
    """Returns a `DescriptorSetLayoutBinding` row for each binding. An unbounded array has a count of 0."""
    return tuple(
        (b.binding, descriptor_type(b.type), b.count or 0, b.stage_flags, b.count is None) for b in bindings
    )


def of_set(layout: SetLayout) -> tuple[Table, Table]:
    """Returns two tables for one descriptor set: its bindings, `set_<n>`, and `set_<n>_pool_sizes`."""
    name = f"set_{layout.set}"
    return Table(name, BINDING, rows(layout.bindings)), pool_sizes(f"{name}_pool_sizes", [layout])


def pool_sizes(name: str, layouts: Iterable[SetLayout]) -> Table:
    """Returns the table of what one descriptor set of each of `layouts` takes from a descriptor pool.

    A row has a descriptor type, the number of such descriptors, and the number of unbounded arrays of them.
    """
    by_type = grouped((b for layout in layouts for b in layout.bindings), lambda b: descriptor_type(b.type))
    counts = {type: [b.count for b in bindings] for type, bindings in by_type.items()}
    sizes = ((type, sum(filter(None, of_type)), of_type.count(None)) for type, of_type in counts.items())
    return Table(name, POOL_SIZE, tuple(sorted(sizes)))


def by_name(table_name: str, named: Iterable[tuple[str, int, Binding | Descriptor]]) -> Table:
    """Returns the sorted table that a host's `find_binding` searches.

    `named` has a resource's name, its set number and its binding for each row. Equal rows are listed once.
    """
    found = {
        (name, set, b.binding, descriptor_type(b.type), b.count or 0, b.count is None)
        for name, set, b in named
    }
    return Table(table_name, NAMED_BINDING, tuple(sorted(found)))


def merge(layouts: Iterable[SetLayout]) -> dict[int, SetLayout | None]:
    """Returns, for each descriptor set number, one layout with every binding that `layouts` have there.

    The layout is None if one of its bindings has two descriptor types.
    """
    found: defaultdict[int, defaultdict[int, list[Binding]]] = defaultdict(lambda: defaultdict(list))
    for layout in layouts:
        for binding in layout.bindings:
            found[layout.set][binding.binding].append(binding)
    return {
        number: SetLayout(set=number, bindings=tuple(_widest(slots[slot]) for slot in sorted(slots)))
        if all(use.type == uses[0].type for uses in slots.values() for use in uses)
        else None
        for number, slots in sorted(found.items())
    }


def _widest(uses: Sequence[Binding]) -> Binding:
    """Merges several uses of one binding number into one, with the largest count and all stages and names."""
    counts = [use.count for use in uses]
    return replace(
        uses[0],
        count=None if None in counts else max(count or 0 for count in counts),
        stages=tuple(dict.fromkeys(stage for use in uses for stage in use.stages)),
        stage_flags=reduce(or_, (use.stage_flags for use in uses)),
        names=tuple(dict.fromkeys(name for use in uses for name in use.names)),
    )
