"""Reads the part `RDAT` of a library, which lists its functions, the resources of each, and its subobjects.

Malformed data raises one of the errors that `container.reading` reports.
"""

import struct
from collections.abc import Iterator

from msgspec import Struct

_STRINGS, _INDEX_LISTS, _RESOURCES, _FUNCTIONS, _BYTES, _SUBOBJECTS = range(1, 7)
_NO_LIST = 0xFFFFFFFF


class Function(Struct, frozen=True):
    """A function that a library defines."""

    name: str
    """As the source spells it."""
    resources: frozenset[tuple[int, int]]
    """The class and id of each resource that its own body uses, as the metadata numbers them."""


class RuntimeData:
    """The tables of an `RDAT` part. Their rows hold offsets, which `text`, `texts` and `data` look up."""

    def __init__(self, part: bytes) -> None:
        self._sections: dict[int, memoryview] = {}
        (count,) = struct.unpack_from("<I", part, 4)
        for offset in struct.unpack_from(f"<{count}I", part, 8):
            kind, size = struct.unpack_from("<II", part, offset)
            self._sections[kind] = memoryview(part)[offset + 8 : offset + 8 + size]
        self._strings = bytes(self._sections.get(_STRINGS, b""))

    def functions(self) -> dict[str, Function]:
        """Returns the library's functions by their mangled names, which are those in the bitcode."""
        resources = [(row[0], row[2]) for row in self._rows(_RESOURCES)]
        return {
            self.text(mangled): Function(self.text(name), frozenset(resources[i] for i in self._list(used)))
            for mangled, name, used, *_ in self._rows(_FUNCTIONS)
        }

    def subobjects(self) -> Iterator[tuple[int, str, list[int]]]:
        """Yields each subobject's kind, its name, and the words whose meaning depends on the kind."""
        for kind, name, *words in self._rows(_SUBOBJECTS):
            yield kind, self.text(name), words

    def text(self, offset: int) -> str:
        """Returns the string at an offset."""
        return self._strings[offset : self._strings.index(0, offset)].decode(errors="replace")

    def texts(self, offset: int) -> list[str]:
        """Returns the list of strings at an offset."""
        return [self.text(item) for item in self._list(offset)]

    def data(self, offset: int, size: int) -> bytes:
        """Returns the bytes at an offset."""
        return bytes(self._sections[_BYTES][offset : offset + size])

    def _list(self, offset: int) -> tuple[int, ...]:
        """Returns the list of numbers at an offset, which counts words."""
        if offset == _NO_LIST:
            return ()
        lists = self._sections[_INDEX_LISTS]
        (count,) = struct.unpack_from("<I", lists, 4 * offset)
        return struct.unpack_from(f"<{count}I", lists, 4 * offset + 4)

    def _rows(self, kind: int) -> Iterator[tuple[int, ...]]:
        """Yields the words of each row of a table. Newer versions of DXC have longer rows."""
        if table := self._sections.get(kind):
            count, stride = struct.unpack_from("<II", table)
            yield from struct.iter_unpack(f"<{stride // 4}I", table[8 : 8 + count * stride])
