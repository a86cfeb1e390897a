"""Makes a set's equal structs of one name one type: the first defines it, and the others are aliases."""

from collections import defaultdict

from shader_assets.outputs.host import tree
from shader_assets.outputs.host.tree import ElementAlias, HostStruct, Namespace, Path, StructAlias

_OF_A_MODULE = 3
"""The length of a path such as `layout::lit_frag::Scene`."""


class Definitions:
    """The distinct structs of one set, each with the path of its first declaration, which defines it."""

    def __init__(self) -> None:
        self._by_identity: dict[object, Path] = {}
        self._by_path: dict[Path, Path] = {}
        self._by_name: defaultdict[str, set[Path]] = defaultdict(set)
        self._by_full_name: defaultdict[tuple[str, str], set[Path]] = defaultdict(set)
        """The same for the structs of Slang and DXIL, by the plain name and that with a layout's suffix."""

    def share(self, namespace: Namespace) -> Namespace:
        """Returns `namespace` with an alias for each struct that equals one from this call or an earlier."""
        return tree.replace_types(namespace, self._define_or_alias)

    def by_name(self, name: str) -> Namespace:
        """Returns the namespace `name`, with an alias for each struct name that all modules agree on.

        It covers the structs that `share` has seen so far. A struct of Slang or DXIL with several layouts
        has an alias for each, with its suffix.
        """
        every = dict(self._by_name)
        for (plain, full), own in self._by_full_name.items():
            if len(self._by_name[plain]) > 1:
                every[full] = own | every.get(full, set())
        named = sorted(every.items())
        return Namespace(name, tuple(StructAlias(plain, *paths) for plain, paths in named if len(paths) == 1))

    def _define_or_alias(self, here: Path, item: HostStruct | ElementAlias) -> tree.Item:
        """Returns an alias if `item`, of the namespace `here`, is a struct seen before; else `item`."""
        if isinstance(item, ElementAlias):
            return item
        # Defaults are compared as text, since 0.0 equals -0.0 and NaN equals nothing.
        fields = (
            (f.name, self._identity(here, f.type), f.note, repr(f.default), f.array_kind, f.bits)
            for f in item.fields
        )
        path, identity = (*here, item.name), (item.plain_name, item.alignment, *fields)
        definition = self._by_path[path] = self._by_identity.setdefault(identity, path)
        if len(path) == _OF_A_MODULE:
            self._by_name[item.plain_name].add(definition)
            for name in item.full_names:
                self._by_full_name[item.plain_name, name].add(definition)
        return item if definition == path else StructAlias(item.name, definition)

    def _identity(self, here: Path, type: tree.Type) -> object:
        """Returns a field's type in a hashable form, which is the same for equal structs of any module.

        A struct becomes the path of its one shared definition; `here` is the path of the namespace that
        declares it. An array becomes its element's form and its length. Any other type is returned as it is.
        """
        if isinstance(type, tree.Array):
            return self._identity(here, type.element), type.length
        return self._by_path[(*here, type.name)] if isinstance(type, HostStruct) else type
