"""Asks a physical device for its Vulkan features, and enables those that shaders can use."""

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
"""The features that are enabled only for a module that needs them, since they put a demand on all shaders.

Any other is always enabled, so that few devices serve all modules.
"""
_HEADER = ffi.sizeof("VkBaseOutStructure") // 4
"""The number of 32-bit words that `sType` and `pNext` take at the start of a struct."""


class _FeatureStruct(Struct, frozen=True):
    """A description of one Vulkan feature struct. `tools/generate_feature_structs.py` writes these."""

    type: int
    """Its `sType`."""
    length: int
    """How many VkBool32 members it has."""
    features: dict[str, int]
    """The index of each member that a module can need, by name. None of them adds checks to a shader's code.
    """
    since: int | None = None
    """For the struct of a whole version of Vulkan: that version's minor number."""
    extensions: frozenset[str] = frozenset()
    """For any other struct: the extensions that provide it."""
    until: int = 99
    """The minor version of Vulkan whose own struct replaces this one."""


@cache
def _feature_structs() -> list[_FeatureStruct]:
    """Returns all the feature structs in feature_structs.json, with VkPhysicalDeviceFeatures2 first."""
    table = Path(__file__).with_name("feature_structs.json").read_bytes()
    rows = msgspec.json.decode(table, type=list[_FeatureStruct])
    return sorted(rows, key=lambda row: row.since != 0)


def _chain(memory: Memory, rows: Iterable[_FeatureStruct]) -> list[tuple[_FeatureStruct, Any]]:
    """Allocates feature structs with all features off, and links them through `pNext` in the given order.

    Returns each struct's description with its memory, which is an array of 32-bit words.
    """
    chain = [(row, memory.array("uint32_t", [row.type] + [0] * (_HEADER + row.length))) for row in rows]
    following = NULL
    for _, words in reversed(chain):
        ffi.cast("VkBaseOutStructure*", words).pNext = following
        following = ffi.cast("VkBaseOutStructure*", words)
    return chain


def supported(memory: Memory, physical: Any, minor: int, needs: DeviceNeeds) -> tuple[Any, frozenset[str]]:
    """Returns the `pNext` chain that enables a new device's features, and the names of those features.

    They are all that `physical` supports and a shader can use, under Vulkan 1.`minor` with the extensions in
    `needs`. One in `ONLY_IF_NEEDED` is enabled only if `needs` has it.
    """
    extensions, unwanted = needs.extensions, ONLY_IF_NEEDED - needs.features
    rows = [
        row
        for row in _feature_structs()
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
