"""The name of one SPIR-V module within its set: a source file, an entry point and a variant."""

from collections.abc import Iterable

from msgspec import Struct

from shader_assets.base.subsets import UNNAMED, Traits


class ModuleName(Struct, frozen=True, gc=False, cache_hash=True):
    """The source file, entry point and variant that identify one module within its set."""

    source: str
    """The path of the source file, from the project's folder."""
    entry: str | None = None
    variant: str | None = None
    """A variant's own name, or its axes as in `FOG-1.LIGHTS-4`, or a short form of those.

    It is None for a shader without variants, and empty for the variant that adds nothing to the path.
    """
    axes: tuple[tuple[str, str], ...] = ()
    """The variant's defines, sorted by name."""
    named: bool = False
    """Whether the variant has a name of its own."""
    undefined: tuple[str, ...] = ()
    """The macros among `axes` that the variant leaves undefined."""
    alias: str = ""
    """For a source outside the project's folder: its `Shader.alias`."""

    @property
    def source_name(self) -> str:
        """What outputs, assets and host code call the source: its path, or its alias if it has one."""
        return self.alias or self.source

    @property
    def without_variant(self) -> "ModuleName":
        """The name that all variants of this entry point share."""
        return ModuleName(self.source, self.entry, alias=self.alias)

    @property
    def path(self) -> str:
        """The module's path within the set's folder, without `.spv`: `fx/blur.hlsl.CSMain.FOG-1`."""
        return ".".join(filter(None, (self.alias or self.source, self.entry, self.variant)))

    @property
    def shader(self) -> str:
        """The name without the variant, as a pipeline lists its stages: `source` or `source:entry`."""
        return f"{self.source_name}:{self.entry}" if self.entry else self.source_name

    @property
    def choice(self) -> tuple[tuple[str, str], ...]:
        """The variant as (axis, value) pairs. A named variant is the value of an axis with an empty name."""
        return (("", self.variant or ""),) if self.named else self.axes

    @property
    def label(self) -> str:
        """The entry point and variant, which tell the module from its shader's others: `CSMain.FOG-1`."""
        return ".".join(filter(None, (self.entry, self.variant)))

    @property
    def traits(self) -> Traits:
        """The words of the label, with the axes spelled out even if the name is short: `CSMain`, `FOG-1`."""
        return (*filter(None, [self.entry]), *choice_traits(self.choice))


def choice_traits(choice: Iterable[tuple[str, str]]) -> Traits:
    """Returns a word for each (axis, value) pair: `FOG-1`, or for a named variant just its name."""
    return tuple(f"{axis}-{value}" if axis else value or UNNAMED for axis, value in choice)
