"""Gives the structs of a Slang shader the names that they have in its source.

Slang names a struct after its layout rules too, as `Light_std430`. Host code keeps that suffix only where it
tells two layouts of one struct apart. DXIL has plain names, and there the suffix is the kind of buffer.
"""

import re
from collections import defaultdict

from shader_assets.layout.facts import source_path

_WRAPPER = re.compile(r"cbuffer_.*<.*_t$|_Array_|_MatrixStorage_")
"""Matches the name of a struct that Slang puts around a vector, a matrix or an array."""
_SUFFIX = re.compile(r"_(?:std140|std430|natural|scalar|c|default)(?=(?:_\d+)?$)")


class SlangNames:
    """Names one module's structs, and learns which of them have several layouts.

    The structs named in `with_suffix` keep their suffixes.
    """

    def __init__(self, with_suffix: frozenset[str] = frozenset()) -> None:
        self._with_suffix = with_suffix
        self.buffer_suffix = ""
        """For DXIL, `_cbuffer` or `_structured`: the suffix of the structs that are named next."""
        self._layouts: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)

    def names(self, type_name: str | None, fallback: str) -> tuple[str, str, str]:
        """Returns a struct's name in this module, its plain name, and that with its suffix.

        `type_name` is Slang's. A struct with no name in the source gets `fallback`, that of its variable.
        """
        if not type_name or _WRAPPER.match(type_name):
            return fallback, fallback, fallback
        if self.buffer_suffix:
            plain, full = type_name, type_name + self.buffer_suffix
        else:
            suffix = _SUFFIX.search(type_name)
            plain = source_path(type_name[: suffix.end()] if suffix else type_name).rstrip(".") or fallback
            full = plain + (suffix[0] if suffix else "")
        return full if plain in self._with_suffix else plain, plain, full

    def note(self, plain: str, full: str, declared: str) -> None:
        """Records that the struct with these two names has been declared under the identifier `declared`."""
        self._layouts[plain].add((full, declared))

    @property
    def with_several_layouts(self) -> frozenset[str]:
        """The plain names of the structs that have had different suffixes, and different host structs."""
        return frozenset(
            plain
            for plain, pairs in self._layouts.items()
            if len(dict(pairs)) > 1 and len({declared for _, declared in pairs}) > 1
        )
