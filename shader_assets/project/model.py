"""A project after its settings have been merged and its shaders found."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from shader_assets import limits
from shader_assets.errors import Diagnostic
from shader_assets.project.variants import Pairs, Variants

if TYPE_CHECKING:  # Only projects that use them pay for importing these.
    from shader_assets.edits.spec import Edit
    from shader_assets.toolchain.cross.options import CrossOptions

CONFIG = "shaders.toml"
Language = Literal["glsl", "hlsl", "slang", "spv", "spvasm"]
Entries = tuple[tuple[str | None, str | None], ...]


class Budgets(Struct, frozen=True):
    size: int | None = None
    instructions: int | None = None
    push_constant_bytes: int | None = None
    descriptors: tuple[tuple[str, int], ...] = ()
    """Limits by descriptor type, or under "total"."""
    forbidden_capabilities: tuple[str, ...] = ()


class Settings(Struct, frozen=True):
    """The build settings of one shader. docs/configuration.md describes them."""

    targets: tuple[str, ...] = ("vulkan1.3",)
    include: tuple[str, ...] = ()
    defines: Pairs = ()
    variants: Variants = Variants()
    language: Language | None = None
    stage: str | None = None
    entries: tuple[tuple[str, str | None], ...] = ()
    library: bool = False
    debug: bool = False
    strip: bool = False
    scalar_layout: bool = False
    optimize: tuple[str, ...] = ()
    edits: "tuple[Edit, ...]" = ()
    validate: bool = True
    source_target: str | None = None
    cross: "CrossOptions | None" = None
    skip: tuple[str, ...] = ()
    budgets: Budgets | None = None


class Shader(Struct, frozen=True):
    path: str
    language: Language
    entries: Entries
    """The name and stage of each entry point that gets a module. Only Slang and HLSL have names here."""
    settings: Settings
    problem: Diagnostic | None = None
    """Why it cannot be compiled. This fails the shader, and not the project."""
    conditional: tuple[str, ...] = ()
    """Entry points that were found inside `#if`, and so may be absent under some defines."""

    @property
    def prebuilt(self) -> bool:
        return self.language in ("spv", "spvasm")

    @property
    def targets(self) -> tuple[str, ...]:
        return self.settings.variants.targets(self.settings.targets)


class Pipeline(Struct, frozen=True):
    name: str
    members: tuple[tuple[str, str | None], ...]
    """Each shader's path, and one of its entry points or None for all."""


class ShaderSet(Struct, frozen=True):
    name: str
    shaders: tuple[Shader, ...]
    targets: tuple[str, ...]
    emit: tuple[str, ...] = ("cpp",)
    pipelines: tuple[Pipeline, ...] = ()
    cpp_namespace: str | None = None
    cpp_files: int | None = None


class Program(Struct, frozen=True):
    """A tool of the user's."""

    path: str
    build: str
    """Changes when the file does."""


class Tools(Struct, frozen=True):
    """Programs to run in place of the built-in libraries."""

    glslang: Program | None = None
    spirv_opt: Program | None = None
    slangc: Program | None = None
    dxc: Program | None = None


class DagsterSettings(Struct, frozen=True):
    nightly: tuple[int, int] = (2, 0)
    """Hour and minute."""
    timezone: str = "UTC"
    assets: str = "shader"
    """What gets assets of its own: each shader, or each set."""
    scheduler: str | None = None


class Project(Struct, frozen=True):
    root: Path
    sets: tuple[ShaderSet, ...]
    out: Path
    cache: Path
    cache_size: int = limits.CACHE_BYTES
    timeout: float = limits.COMPILE_SECONDS
    tools: Tools = Tools()
    dagster: DagsterSettings = DagsterSettings()
    unplanned: tuple[str, ...] = ()
    """Targets that were asked for by name, although the settings do not list them."""
    folders: tuple[str, ...] = ()
    """Where discovery looked."""
    looked_at: tuple[str, ...] = ()
    """Files that discovery read and took for includes. An edit may turn one into a shader."""
    warnings: tuple[Diagnostic, ...] = ()

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(sorted({target for each in self.sets for target in each.targets}))
