"""Makes equal structs of one name one type. The first is the definition, and the others are aliases."""

from collections import defaultdict
from collections.abc import Mapping

from shader_assets.outputs.host.tree import Array, HostStruct, Item, Namespace, Path, StructAlias, Type

_OF_A_MODULE = 3
"""The length of a path such as `layout::lit_frag::Scene`."""


class Definitions:
    def __init__(self) -> None:
        self._paths: dict[object, Path] = {}
        self._by_name: defaultdict[str, set[Path]] = defaultdict(set)

    def share(self, space: Namespace, outer: Path = ()) -> Namespace:
        """`space` with an alias in the place of each struct that has been met before."""
        here = (*outer, space.name)
        known: dict[str, Path] = {}
        items: list[Item] = []
        for item in space.items:
            if isinstance(item, Namespace):
                item = self.share(item, here)
            elif isinstance(item, HostStruct):
                own = (*here, item.name)
                first = known[item.name] = self._paths.setdefault(_identity(item, known), own)
                if len(own) == _OF_A_MODULE:
                    self._by_name[item.plain_name].add(first)
                if first != own:
                    item = StructAlias(item.name, first)
            items.append(item)
        return Namespace(space.name, tuple(items))

    def by_name(self, name: str) -> Namespace:
        """An alias for each name that means one struct in all modules."""
        named = sorted(self._by_name.items())
        return Namespace(name, tuple(StructAlias(plain, *paths) for plain, paths in named if len(paths) == 1))


def _identity(struct: HostStruct, known: Mapping[str, Path]) -> object:
    def of_type(type: Type) -> object:
        if isinstance(type, Array):
            return of_type(type.element), type.length
        return known[type.name] if isinstance(type, HostStruct) else type

    # As text, since 0.0 equals -0.0 and NaN equals nothing.
    fields = ((f.name, of_type(f.type), f.note, repr(f.default), f.holds, f.bits) for f in struct.fields)
    return struct.plain_name, struct.alignment, *fields
