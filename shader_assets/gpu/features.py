"""Asks a device for its features, and turns on those that shaders can use."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from vulkan import ffi, lib

from shader_assets.gpu.calls import NULL, Memory
from shader_assets.layout.device import DeviceNeeds

ONLY_IF_NEEDED = frozenset({"shaderTessellationAndGeometryPointSize"})
"""Those that ask something of all shaders. Any other is always on, so that few devices serve."""
_HEADER = ffi.sizeof("VkBaseOutStructure") // 4


class _Row(Struct, frozen=True):
    """One of Vulkan's structs of features. `tools/generate_feature_structs.py` writes these."""

    type: int
    length: int
    features: dict[str, int]
    """The places of those that a module can need. None of them adds checks to a shader's code."""
    since: int | None = None
    """For the struct of a whole version of Vulkan: its minor number."""
    extensions: frozenset[str] = frozenset()
    until: int = 99
    """The version whose own struct replaces it."""


@cache
def _rows() -> list[_Row]:
    """The first is VkPhysicalDeviceFeatures2."""
    rows = msgspec.json.decode(Path(__file__).with_name("feature_structs.json").read_bytes(), type=list[_Row])
    return sorted(rows, key=lambda row: row.since != 0)


def _chain(memory: Memory, rows: Iterable[_Row]) -> list[tuple[_Row, Any]]:
    """Each struct as words, with all features off."""
    chain = [(row, memory.array("uint32_t", [row.type] + [0] * (_HEADER + row.length))) for row in rows]
    following = NULL
    for _, words in reversed(chain):
        ffi.cast("VkBaseOutStructure*", words).pNext = following
        following = ffi.cast("VkBaseOutStructure*", words)
    return chain


def supported(memory: Memory, physical: Any, minor: int, needs: DeviceNeeds) -> tuple[Any, frozenset[str]]:
    """Structs for a device with those extensions, and the names of the features that they turn on."""
    extensions, unwanted = needs.extensions, ONLY_IF_NEEDED - needs.features
    rows = [
        row
        for row in _rows()
        if (row.since is not None and row.since <= minor)
        or (minor < row.until and not row.extensions.isdisjoint(extensions))
    ]
    asked, enabled, names = _chain(memory, rows), _chain(memory, rows), set()
    lib.vkGetPhysicalDeviceFeatures2(physical, ffi.cast("VkPhysicalDeviceFeatures2*", asked[0][1]))
    for (row, answer), (_, words) in zip(asked, enabled, strict=True):
        for name, place in row.features.items():
            if answer[_HEADER + place] and name not in unwanted:
                words[_HEADER + place] = 1
                names.add(name)
    return enabled[0][1], frozenset(names)
