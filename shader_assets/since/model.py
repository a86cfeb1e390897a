"""What a comparison found. `--format json` prints it as it is."""

from msgspec import Struct

from shader_assets.layout.diff import Change


class Place(Struct, frozen=True, order=True):
    """A module, a whole shader, or something of a set's own."""

    target: str
    set: str
    source: str
    label: str = ""
    """A module's entry point and variant."""

    @property
    def shader(self) -> "Place":
        return Place(self.target, self.set, self.source)


class LayoutChange(Struct, frozen=True):
    module: Place
    """Or a pipeline, whose `source` is `pipeline NAME`."""
    change: Change
    details: tuple[str, ...]


class CodeChange(Struct, frozen=True):
    """A module whose bytes differ. The figures are those of `figures.FIGURES`."""

    module: Place
    old: dict[str, int]
    new: dict[str, int]

    @property
    def growth(self) -> int:
        return self.new["size"] - self.old["size"]


class GpuChange(Struct, frozen=True):
    """A figure that is absent is unknown."""

    module: Place
    gpu: str
    old: dict[str, int]
    new: dict[str, int]
    old_reason: str | None = None
    new_reason: str | None = None
    """Why it is not measured, or some of it is not."""


class Feature(Struct, frozen=True):
    """A device feature or extension, with the modules of one target that need it or did."""

    name: str
    modules: tuple[Place, ...]


class Problem(Struct, frozen=True):
    place: Place
    error: str


class Note(Struct, frozen=True):
    text: str
    names: tuple[str, ...] = ()


class Comparison(Struct, frozen=True, kw_only=True):
    """Each list has the worst or the largest first."""

    since: str
    commit: str
    change: str
    """The worst `Change`. In place of any but `breaking`, `unknown` if something failed on either side."""
    compared: int
    """How many modules both sides have."""
    changed: int
    """How many of those differ."""
    targets: list[str]
    sets: list[str]
    failed: list[Problem]
    """In the working tree."""
    not_comparable: list[Problem]
    """What fails at the revision."""
    layouts: list[LayoutChange]
    code: list[CodeChange]
    gpus: list[GpuChange]
    drivers: dict[str, str]
    added: list[Place]
    removed: list[Place]
    added_pipelines: list[Place]
    removed_pipelines: list[Place]
    added_features: list[Feature]
    removed_features: list[Feature]
    notes: list[Note]
