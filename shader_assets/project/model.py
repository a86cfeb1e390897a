"""A project after its settings have been merged and its shaders found."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from shader_assets import limits
from shader_assets.compilers import LANGUAGES
from shader_assets.compilers.unit import CompileOptions
from shader_assets.emit.model import HostTypes, ModuleName
from shader_assets.errors import Diagnostic
from shader_assets.project.variants import Variants
from shader_assets.toolchain.install import Program

if TYPE_CHECKING:  # Only projects that use them pay for importing these.
    from shader_assets.edits.spec import Edit
    from shader_assets.translate.options import CrossOptions

CONFIG = "shaders.toml"
DEFAULT_SET = "shaders"
Entries = tuple[tuple[str | None, str | None], ...]
"""The name and stage of each entry point that gets a module. Only Slang and HLSL have names here."""


class Budgets(Struct, frozen=True):
    limits: tuple[tuple[str, int], ...] = ()
    """By a figure's name in `figures.BUDGETS`."""
    descriptors: tuple[tuple[str, int], ...] = ()
    """Limits by descriptor type, or under "total"."""
    forbidden_capabilities: tuple[str, ...] = ()


class RefineOptions(Struct, frozen=True):
    """The settings that act on a compiled module. Each field is a build setting of that name."""

    edits: "tuple[Edit, ...]" = ()
    optimize: tuple[str, ...] = ()
    strip: bool = False
    validate: bool = True
    scalar_layout: bool = False
    source_target: str | None = None


class Settings(Struct, frozen=True):
    """The build settings of one shader: the fields here, and those of `compile` and `refine`."""

    compile: CompileOptions = CompileOptions()
    refine: RefineOptions = RefineOptions()
    targets: tuple[str, ...] = ("vulkan1.3",)
    variants: Variants = Variants()
    language: str | None = None
    stage: str | None = None
    entries: tuple[tuple[str, str | None], ...] = ()
    cross: "CrossOptions | None" = None
    dxil_defines: tuple[tuple[str, str], ...] = ()
    skip: tuple[str, ...] = ()
    budgets: Budgets | None = None


def module_names(source: str, entries: Entries, variants: Variants) -> Iterator[ModuleName]:
    for entry, _ in entries:
        for variant in variants:
            yield ModuleName(source, entry, variant.name, variant.defines, variant.named)


class Shader(Struct, frozen=True):
    path: str
    language: str
    entries: Entries
    settings: Settings
    problem: Diagnostic | None = None
    """Why it cannot be compiled. This fails the shader, and not the project."""
    conditional: tuple[str, ...] = ()
    """Entry points that were found inside `#if`, and so may be absent under some defines."""

    @property
    def source_target(self) -> str | None:
        """What it was made for, if it is prebuilt and the settings say."""
        return self.settings.refine.source_target if LANGUAGES[self.language].prebuilt else None

    @property
    def targets(self) -> tuple[str, ...]:
        return self.settings.variants.targets(self.settings.targets)

    def modules(self, target: str) -> Iterator[ModuleName]:
        """All that it may give for one of its targets."""
        variants = self.settings.variants.for_target(target, self.settings.targets)
        return module_names(self.path, self.entries, variants)


class PipelineMembers(Struct, frozen=True):
    name: str
    members: tuple[tuple[str, str | None], ...]
    """Each shader's path, and one of its entry points or None for all."""


class ShaderSet(Struct, frozen=True):
    name: str
    shaders: tuple[Shader, ...]
    targets: tuple[str, ...]
    emit: tuple[str, ...] = ("cpp",)
    pipelines: tuple[PipelineMembers, ...] = ()
    cpp_namespace: str | None = None
    cpp_files: int | None = None
    cpp_types: HostTypes = HostTypes()
    rust_types: HostTypes = HostTypes()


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
    memory: int = limits.MEMORY_BYTES
    programs: dict[str, Program] = {}
    """Those that `[tools]` names."""
    dagster: DagsterSettings = DagsterSettings()
    unplanned: tuple[str, ...] = ()
    """Targets that were asked for by name, although the settings do not list them."""
    skipped: tuple[Path, ...] = ()
    """The output and cache folders, configured or given, and other builds' that hold no shader."""
    warnings: tuple[Diagnostic, ...] = ()

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(sorted({target for each in self.sets for target in each.targets}))
