"""What `init` has worked out about a tree of shaders. A `Draft` holds all that its shaders.toml will say."""

from msgspec import Struct

from shader_assets.project.model import Entries, PipelineMembers


class Listed(Struct, frozen=True):
    """What a ShaderMake list asks of one file. The dictionaries hold settings as shaders.toml spells them."""

    places: tuple[str, ...]
    """The `path:line` of each line in the lists that names the file."""
    options: dict[str, object]
    """The settings for the whole file, such as `hlsl` and `compiler_args`."""
    permutations: dict[str, object]
    """Its `defines`, and its `variants` or `entry_variants`."""
    count: int
    """How many modules the file gives."""


class Lack(Struct, frozen=True):
    """Why a shader does not build for one graphics API."""

    is_dxil: bool
    """Whether that API is Direct3D, and not Vulkan."""
    reason: str
    place: str
    """The `path:line` of the error behind `reason`, or empty."""


class Guess(Struct, frozen=True):
    """The settings that one shader needs beyond what its name and text already say."""

    path: str
    language: str
    vulkan: int = 0
    """The lowest minor version of Vulkan for which it may build: 2 is Vulkan 1.2."""
    stage: str | None = None
    entries: Entries = ()
    needs_own_rule: bool = False
    """Whether only a rule for this very file gives it `entries` and no warning, as when a header has them."""
    include: tuple[str, ...] = ()
    library: bool = False
    scalar_layout: bool = False
    auto_bind: bool = False
    hlsl: dict[str, object] = {}
    """The options of `[hlsl]` without which it does not compile, such as a later `shader_model`."""
    has_ray_stages: bool = False
    """Whether it has several entry points, all for ray tracing. Direct3D loads such a file as one library."""
    lack: Lack | None = None
    """In a draft for both APIs, the one that it is not built for."""
    entry_name: str | None = None
    copy_to: str | None = None
    listed: Listed | None = None
    """What a ShaderMake list asks of it, if one names it."""
    modules: tuple[str, ...] = ()
    """The paths of its modules within a set."""


class LeftOut(Struct, frozen=True):
    """A shader that `init` could not get to build, and so puts in `exclude`."""

    path: str
    language: str
    reason: str
    place: str = ""
    """The `path:line` of the error behind `reason`."""
    tried: Guess | None = None
    """The last settings with which it failed, if it got as far as a trial build."""


class Draft(Struct, frozen=True):
    """A candidate for shaders.toml: each shader's settings, the project's, and what the report is to say."""

    shaders: tuple[Guess, ...]
    left_out: tuple[LeftOut, ...] = ()
    shader_like_includes: tuple[LeftOut, ...] = ()
    """Include files that a build would take for shaders, and that are therefore excluded."""
    passed_over: dict[str, str] = {}
    """The report's line for each further file that looks like a shader, by its path."""
    notes: tuple[str, ...] = ()
    """Lines for the report, about what the settings do not show."""
    lists: tuple[str, ...] = ()
    """The ShaderMake lists that were read."""
    defines: tuple[tuple[str, str], ...] = ()
    """The macros of `init`'s command line."""
    copy_to: str | None = None
    """The `copy_to` pattern that most shaders have, and that new ones are to get."""
    other_files: tuple[str, ...] = ()
    """Files that are no shaders, and that too wide a glob in a rule could turn into shaders."""
    foreign: tuple[str, ...] = ()
    """Folders that another tool fills, and that hold shader files."""
    include: tuple[str, ...] = ()
    vulkan: int = 0
    """The minor version of Vulkan in the top-level `targets`."""
    for_vulkan: bool = True
    """Whether Vulkan is among the targets. If not, its versions mean nothing."""
    for_d3d12: bool = False
    """Whether Direct3D 12 is among the targets."""
    target_note: str = ""
    """The report's reason for the target, unless the user chose it."""
    out: str = "build"
    hlsl_compiler: str | None = None
    """The value for `hlsl.compiler`, if there is HLSL: "dxc" if this machine has one, and else "slang"."""
    unfit_dxcs: tuple[str, ...] = ()
    """The paths of the DXCs that were found, and cannot write SPIR-V."""
    clashing: tuple[str, ...] = ()
    """The HLSL shaders that build only with register shifts. If there are any, all HLSL gets the shifts."""
    pipelines: tuple[PipelineMembers, ...] = ()
    """The stages of the first set that share a name and link."""

    @property
    def targets(self) -> list[str]:
        """The names in the top-level `targets`."""
        return self.targets_of(Guess("", ""))

    def targets_of(self, shader: Guess) -> list[str]:
        """Returns the names of the targets that a shader is built for, Vulkan's first."""
        names = {False: f"vulkan1.{max(shader.vulkan, self.vulkan)}"} if self.for_vulkan else {}
        names |= {True: "d3d12"} if self.for_d3d12 else {}
        return [
            name for is_dxil, name in names.items() if not (shader.lack and shader.lack.is_dxil == is_dxil)
        ]
