"""Tables of descriptor bindings: for a set layout, for a pool, and by name."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_

from msgspec.structs import replace

from shader_assets.layout.model import Binding, Descriptor, SetLayout
from shader_assets.outputs.host.rows import BINDING, NAMED_BINDING, POOL_SIZE
from shader_assets.outputs.host.tree import Table, Value

Rows = tuple[tuple[Value, ...], ...]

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
    "tensor": 1000460000,
}
_VK_DESCRIPTOR_TYPE_MAX_ENUM = 0x7FFFFFFF


def descriptor_type(name: str) -> int:
    return _VK_DESCRIPTOR_TYPES.get(name, _VK_DESCRIPTOR_TYPE_MAX_ENUM)


def rows(bindings: Iterable[Binding]) -> Rows:
    return tuple(
        (b.binding, descriptor_type(b.type), b.count or 0, b.stage_flags, b.count is None) for b in bindings
    )


def of_set(layout: SetLayout) -> tuple[Table, Table]:
    name = f"set_{layout.set}"
    return Table(name, BINDING, rows(layout.bindings)), pool_sizes(f"{name}_pool_sizes", [layout])


def pool_sizes(name: str, layouts: Iterable[SetLayout]) -> Table:
    """What one descriptor set of each layout takes from a pool."""
    counts = defaultdict(list)
    for layout in layouts:
        for binding in layout.bindings:
            counts[descriptor_type(binding.type)].append(binding.count)
    sizes = ((type, sum(filter(None, each)), each.count(None)) for type, each in counts.items())
    return Table(name, POOL_SIZE, tuple(sorted(sizes)))


def by_name(table_name: str, named: Iterable[tuple[str, int, Binding | Descriptor]]) -> Table:
    """Returns the sorted table that `find_binding` searches."""
    found = {
        (name, set, b.binding, descriptor_type(b.type), b.count or 0, b.count is None)
        for name, set, b in named
    }
    return Table(table_name, NAMED_BINDING, tuple(sorted(found)))


def merge(layouts: Iterable[SetLayout]) -> dict[int, SetLayout | None]:
    """For each set number, one layout that serves for all of these. None if a binding has two types."""
    found: defaultdict[int, defaultdict[int, list[Binding]]] = defaultdict(lambda: defaultdict(list))
    for layout in layouts:
        for binding in layout.bindings:
            found[layout.set][binding.binding].append(binding)
    return {
        number: SetLayout(set=number, bindings=tuple(_widest(slots[slot]) for slot in sorted(slots)))
        if all(each.type == views[0].type for views in slots.values() for each in views)
        else None
        for number, slots in sorted(found.items())
    }


def _widest(views: Sequence[Binding]) -> Binding:
    counts = [each.count for each in views]
    return replace(
        views[0],
        count=None if None in counts else max(count or 0 for count in counts),
        stages=tuple(dict.fromkeys(stage for each in views for stage in each.stages)),
        stage_flags=reduce(or_, (each.stage_flags for each in views)),
        names=tuple(dict.fromkeys(name for each in views for name in each.names)),
    )
