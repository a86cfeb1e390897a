"""Slot maps, which say where another graphics API finds each resource of a translated shader.

docs/reference/translations.md describes each field.
"""

from typing import Literal

from msgspec import Struct, structs

from shader_assets.base import documents

SlotKind = Literal[
    "uniform",
    "uniform_buffer",
    "storage_buffer",
    "texture",
    "image",
    "sampler",
    "buffer",
    "cbv",
    "srv",
    "uav",
    "binding",
]
"""What the API calls the slot. One resource may take two kinds, such as a texture and a sampler."""

Role = Literal["descriptor", "push_constants", "argument_buffer", "auxiliary"]


class Slot(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The place of one resource in another API, such as an HLSL register or a Metal buffer index.

    `set` and `binding` are its place in Vulkan. `kind`, `slot` and `space` are its place in the other API.
    """

    name: str
    """As in the manifest: any text, and unique only with `kind`, `set` and `binding`."""
    role: Role
    set: int | None
    binding: int | None
    """None unless the role is "descriptor". An argument buffer has only a set."""
    kind: SlotKind
    slot: int
    count: int | None
    """How many slots it takes from `slot` on. None for an unbounded array."""
    space: int | None = None
    """HLSL's register space, WGSL's group, or the set of the Metal argument buffer that holds it."""
    sampler: tuple[int, int] | None = None
    """The set and binding of the separate sampler that OpenGL wants on this texture unit."""
    symbol: str | None = None
    """The name by which OpenGL finds it, in the versions that cannot state a binding or a location."""


class SlotMap(Struct, frozen=True):
    """The slots of all the resources of one module, as translated to `language`."""

    language: str
    slots: tuple[Slot, ...]

    def encode(self) -> bytes:
        """Returns the slot map as the JSON file that is published beside the translation."""
        return documents.indented({"format": "shader-assets.slots", "version": 1, **structs.asdict(self)})
