"""Tells the layouts of one struct apart by a suffix, as in `Light_std430` or `Light_structured`.

Host code has a struct under its name in the source, and adds the suffix only where it has several layouts.
Slang puts such a suffix on every name in SPIR-V. In DXIL it follows from the kind of buffer.
"""

import re
from collections import defaultdict

from shader_assets.layout.facts import source_path

_WRAPPER = re.compile(r"cbuffer_.*<.*_t$|_Array_|_MatrixStorage_")
"""Matches the name of a struct that Slang puts around a vector, a matrix or an array."""
_SUFFIX = re.compile(r"_(?:std140|std430|natural|scalar|c|default)(?=(?:_\d+)?$)")


def _split_slang_name(type_name: str, fallback: str) -> tuple[str, str]:
    """Returns the name in the source and the suffix of a struct that Slang has called `type_name`."""
    suffix = _SUFFIX.search(type_name)
    plain = source_path(type_name[: suffix.end()] if suffix else type_name).rstrip(".") or fallback
    return plain, suffix[0] if suffix else ""


class LayoutNames:
    """Names one module's structs, and learns which of them have several layouts.

    The structs named in `with_suffix` keep their suffixes.
    """

    def __init__(self, with_suffix: frozenset[str] = frozenset()) -> None:
        self._with_suffix = with_suffix
        self._layouts: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)

    def names(self, type_name: str | None, fallback: str, suffix: str) -> tuple[str, str, str]:
        """Returns a struct's name in this module, its plain name, and that with its suffix.

        Without a `suffix`, `type_name` is Slang's and has its own. A struct with no name in the source gets
        `fallback`, that of its variable.
        """
        if not type_name or _WRAPPER.match(type_name):
            return fallback, fallback, fallback
        plain, suffix = (type_name, suffix) if suffix else _split_slang_name(type_name, fallback)
        return plain + suffix if plain in self._with_suffix else plain, plain, plain + suffix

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
