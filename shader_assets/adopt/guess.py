"""What `init` believes about a tree. A Draft holds all that its shaders.toml will say."""

from msgspec import Struct

from shader_assets.project.model import Entries


class Listed(Struct, frozen=True):
    """What a ShaderMake list asks of one file. The tables hold settings as shaders.toml spells them."""

    places: tuple[str, ...]
    """The `path:line` of each of its lines."""
    options: dict[str, object]
    permutations: dict[str, object]
    count: int
    """Of its modules."""


class Guess(Struct, frozen=True):
    """The settings that one shader needs beyond what its name and text already say."""

    path: str
    language: str
    vulkan: int = 0
    """The lowest minor version of Vulkan that may do."""
    stage: str | None = None
    entries: Entries = ()
    include: tuple[str, ...] = ()
    library: bool = False
    scalar_layout: bool = False
    auto_bind: bool = False
    entry_name: str | None = None
    copy_to: str | None = None
    listed: Listed | None = None
    modules: tuple[str, ...] = ()
    """The paths of its modules within a set."""


class LeftOut(Struct, frozen=True):
    path: str
    language: str
    reason: str
    place: str = ""
    """The `path:line` of the error behind `reason`."""
    tried: Guess | None = None


class Draft(Struct, frozen=True):
    shaders: tuple[Guess, ...]
    left_out: tuple[LeftOut, ...] = ()
    disguised: tuple[str, ...] = ()
    """Includes that a build would take for shaders."""
    notes: tuple[str, ...] = ()
    """Lines for the report, about what the settings do not show."""
    lists: tuple[str, ...] = ()
    """The ShaderMake lists that were read."""
    defines: tuple[tuple[str, str], ...] = ()
    copy_to: str | None = None
    """The pattern that most shaders have, and that new ones are to get."""
    bystanders: tuple[str, ...] = ()
    """Other files, which a careless glob could turn into shaders."""
    foreign: tuple[str, ...] = ()
    """Folders that another tool fills, and that hold shader files."""
    include: tuple[str, ...] = ()
    vulkan: int = 0
    out: str = "build"
    dxc: str | None = None
    unfit_dxcs: tuple[str, ...] = ()
    """Those that were found, and cannot write SPIR-V."""
    clashing: tuple[str, ...] = ()
    """The HLSL shaders that build only with shifts. If there are any, all HLSL gets those."""
