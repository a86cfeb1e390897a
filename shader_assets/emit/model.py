"""What the generators are told about a set, and what they give back."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:  # Defining their structs takes time that a build with only arrays need not spend.
    from shader_assets.layout.model import Layout, Pipeline
    from shader_assets.layout.slots import SlotMap

Load = Callable[[str], bytes]
"""Gives the bytes that have a digest."""


class ModuleName(Struct, frozen=True, gc=False):
    """Which module of a set this is."""

    source: str
    entry: str | None = None
    variant: str | None = None
    """A variant's own name, or its axes as in `FOG-1.LIGHTS-4`, or a short form of those."""
    axes: tuple[tuple[str, str], ...] = ()
    """The variant's defines, sorted by name."""
    named: bool = False
    """Whether the variant has a name of its own."""
    undefined: tuple[str, ...] = ()
    """The macros among `axes` that it leaves undefined."""

    @property
    def path(self) -> str:
        """Its place within the set's folder, without `.spv`."""
        return ".".join(part for part in (self.source, self.entry, self.variant) if part)

    @property
    def shader(self) -> str:
        """What all its variants share, as a pipeline's stage names it: `source` or `source:entry`."""
        return f"{self.source}:{self.entry}" if self.entry else self.source

    @property
    def choice(self) -> tuple[tuple[str, str], ...]:
        """Its axes and their values. A named variant is a value of the axis with no name."""
        return (("", self.variant or ""),) if self.named else self.axes

    @property
    def label(self) -> str:
        """What tells it from the other modules of its shader."""
        return ".".join(filter(None, (self.entry, self.variant)))


class SetName(Struct, frozen=True):
    name: str
    target: str
    cpp_namespace: str | None = None


class Embedded(Struct, frozen=True, gc=False):
    """A module whose words go into host code."""

    name: ModuleName
    digest: str
    size: int
    """In bytes."""
    function_offsets: tuple[int, ...] = ()
    """In words. Only a library has them."""
    texts: tuple[tuple[str, str], ...] = ()
    """The language and digest of each cross-compiled text to embed."""


class Reflected(Struct, frozen=True):
    """A module whose interface goes into host code. Nothing here depends on function bodies."""

    name: ModuleName
    layout: "Layout"
    slots: "tuple[SlotMap, ...]" = ()
    language: str | None = None
    """Of its source. It tells a matrix's rows from its columns, since HLSL and Slang swap the two."""


class Linked(Struct, frozen=True):
    """A pipeline, for one combination of its stages' layouts."""

    name: str
    """With the variants that make the combination, as in `lit.FOG-1`."""
    pipeline: "Pipeline"
    plain_name: str
    """As the settings name it."""
    modules: tuple[ModuleName, ...] = ()
    """All that can be its stages."""


class HostType(Struct, frozen=True):
    """A vector or matrix type of the host's own."""

    shape: str
    """What it stands for, as a layout spells it: `float32x3`, `float32x4x4`."""
    name: str
    size: int
    alignment: int


class HostTypes(Struct, frozen=True):
    """The `host_types` setting for one language."""

    types: tuple[HostType, ...] = ()
    includes: tuple[str, ...] = ()
    """C++ headers, with their quotes or angle brackets."""


class Generated(Struct, frozen=True):
    """A file that is rendered only when `inputs` has changed."""

    name: str
    inputs: object
    """Everything that the text depends on, with digests in place of modules. msgspec can encode it."""
    render: Callable[[], bytes]
