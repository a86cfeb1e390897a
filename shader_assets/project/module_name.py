"""The name of one SPIR-V module within its set: a source file, an entry point and a variant."""

from msgspec import Struct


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
