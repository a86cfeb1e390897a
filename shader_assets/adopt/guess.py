"""What `init` believes about a tree. A Draft holds all that its shaders.toml will say."""

from msgspec import Struct

from shader_assets.project.model import Entries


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
    modules: tuple[str, ...] = ()
    """The paths of its modules within a set."""


class LeftOut(Struct, frozen=True):
    path: str
    language: str
    reason: str
    place: str = ""
    """The `path:line` of the error behind `reason`."""


class Draft(Struct, frozen=True):
    shaders: tuple[Guess, ...]
    left_out: tuple[LeftOut, ...] = ()
    disguised: tuple[str, ...] = ()
    """Includes that a build would take for shaders."""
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
