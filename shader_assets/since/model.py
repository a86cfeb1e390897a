"""The result of comparing the working tree with a revision. `--format json` prints it."""

from msgspec import Struct

from shader_assets.base.subsets import Traits
from shader_assets.layout.diff import Change


class Place(Struct, frozen=True, order=True):
    """Names what a change is about: a module, a whole shader, or a set's pipeline or step.

    Any other file, such as a header, has no target and no set.
    """

    target: str
    set: str
    source: str
    label: str = ""
    """A module's entry point and variant."""

    @property
    def shader(self) -> "Place":
        """The place of the shader that this module is from, without the entry point and variant."""
        return Place(self.target, self.set, self.source)


class LayoutChange(Struct, frozen=True):
    """A change in a module's interface, with its verdict for host code and a line for each difference."""

    module: Place
    """The module, or else a pipeline, whose `source` is `pipeline NAME`."""
    change: Change
    details: tuple[str, ...]


class CodeChange(Struct, frozen=True):
    """A module whose code differs, with its old and new values of `figures.FIGURES`."""

    module: Place
    old: dict[str, int]
    new: dict[str, int]

    @property
    def growth(self) -> int:
        """How many bytes the module has gained. It is negative if the module has shrunk."""
        return self.new["size"] - self.old["size"]


class GpuChange(Struct, frozen=True):
    """A module whose figures on one GPU differ. A figure that is absent is unknown."""

    module: Place
    gpu: str
    old: dict[str, int]
    new: dict[str, int]
    old_reason: str | None = None
    new_reason: str | None = None
    """Why the module, or some of it, is not measured in the working tree. `old_reason` is the revision's."""
    worse: bool = False
    is_new: bool = False
    """Whether it is a new module that is worse than all of its shader's old ones. `old` has their worst."""


class Rename(Struct, frozen=True):
    """A shader that git has followed from one name to another."""

    old: Place
    new: Place


class Feature(Struct, frozen=True):
    """A device feature or extension, with the modules of one target that need it or did."""

    name: str
    modules: tuple[Place, ...]


class Problem(Struct, frozen=True):
    """An error message, with the shader or the set's step that it is about."""

    place: Place
    error: str


class Note(Struct, frozen=True):
    """A remark on the limits of a comparison, with the files or settings that it is about."""

    text: str
    names: tuple[str, ...] = ()


class Comparison(Struct, frozen=True, kw_only=True):
    """All that differs between a revision and the working tree. Lists have the worst or largest first."""

    since: str
    commit: str
    change: str
    """The worst `Change`. In place of any but `breaking`, `unknown` if something was not compared."""
    compared: int
    """How many modules both sides have."""
    changed: int
    """How many of those differ."""
    targets: list[str]
    sets: list[str]
    failed: list[Problem]
    """What fails in the working tree."""
    not_comparable: list[Problem]
    """What could not be compared, and why."""
    layouts: list[LayoutChange]
    code: list[CodeChange]
    gpus: list[GpuChange]
    drivers: dict[str, str]
    """The description of each GPU's driver."""
    added: list[Place]
    removed: list[Place]
    renamed: list[Rename]
    added_pipelines: list[Place]
    removed_pipelines: list[Place]
    added_features: list[Feature]
    removed_features: list[Feature]
    notes: list[Note]
    traits: dict[Place, Traits] = {}
    """Each module of either side, with the words for its entry point and variant. JSON leaves this out."""
