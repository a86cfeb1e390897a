"""A project after its settings have been merged and its shaders found."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct, structs

from shader_assets import limits
from shader_assets.compilers.languages import LANGUAGES
from shader_assets.compilers.unit import CompileOptions
from shader_assets.errors import Diagnostic, WarningRules
from shader_assets.project.module_name import ModuleName
from shader_assets.project.variants import UNDEFINED, Variants, shown
from shader_assets.toolchain.install import Program
from shader_assets.tracking.recorder import Recorder

if TYPE_CHECKING:  # Only projects that use them pay for importing these.
    from shader_assets.edits.spec import Edit
    from shader_assets.project.cross_options import CrossOptions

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
    gpu_limits: tuple[tuple[str, int], ...] = ()
    """By a figure's name in `figures.GPU_BUDGETS`."""


class NamedGpu(Struct, frozen=True):
    name: str
    line: int | None
    """Of shaders.toml. Only the driver can tell whether the name is wrong."""


class EditOptions(Struct, frozen=True):
    """The settings that act on a compiled module. Each field is a build setting of that name."""

    edits: "tuple[Edit, ...]" = ()
    optimize: tuple[str, ...] = ()
    strip: bool = False
    validate: bool = True
    scalar_layout: bool = False
    source_target: str | None = None


class Settings(Struct, frozen=True):
    """The build settings of one shader: the fields here, and those of `compile` and `edit`."""

    compile: CompileOptions = CompileOptions()
    edit: EditOptions = EditOptions()
    targets: tuple[str, ...] = ("vulkan1.3",)
    variants: Variants = Variants()
    entry_variants: tuple[tuple[str, Variants], ...] = ()
    """What some entry points have in place of `variants`."""
    longest_name: Annotated[int, Meta(ge=64, le=255)] = 255
    copy_to: str | None = None
    warnings: Literal["show", "error", "hide"] = "show"
    ignore_warnings: tuple[str, ...] = ()
    language: str | None = None
    stage: str | None = None
    entries: tuple[tuple[str, str | None], ...] = ()
    cross: "CrossOptions | None" = None
    dxil_defines: tuple[tuple[str, str], ...] = ()
    skip: tuple[str, ...] = ()
    budgets: Budgets | None = None
    gpus: tuple[NamedGpu, ...] | None = None
    """None if no table sets it."""

    @property
    def all_variants(self) -> list[Variants]:
        return [self.variants, *(each for _, each in self.entry_variants)]

    @property
    def warning_rules(self) -> WarningRules | None:
        is_usual = self.warnings == "show" and not self.ignore_warnings
        return None if is_usual else WarningRules(self.warnings, self.ignore_warnings)


class Modules(Struct, frozen=True):
    """Those that one shader may give for one target."""

    source: str
    entries: Entries
    variants: tuple[Variants, ...]
    """Of each entry point."""
    only: tuple[str, ...] = ()
    """The paths of those that are selected, if not all are."""

    def __iter__(self) -> Iterator[ModuleName]:
        for (entry, _), variants in zip(self.entries, self.variants, strict=True):
            for each in variants:
                axes, undefined = each.defines, tuple(n for n, value in each.defines if value == UNDEFINED)
                axes = tuple((n, shown(value)) for n, value in axes) if undefined else axes
                name = ModuleName(self.source, entry, each.name, axes, each.named, undefined)
                if not self.only or name.path in self.only:
                    yield name


class Shader(Struct, frozen=True):
    path: str
    language: str
    entries: Entries
    settings: Settings
    problem: Diagnostic | None = None
    """Why it cannot be compiled. This fails the shader, and not the project."""
    conditional: tuple[str, ...] = ()
    """Entry points that were found inside `#if`, and so may be absent under some defines."""
    inferred: tuple[str, ...] = ()
    """Entry points that neither `[shader]`, a stage nor `entries` asks for."""
    only: tuple[str, ...] = ()
    """The paths of the modules that are selected, if not all are."""

    @property
    def source_target(self) -> str | None:
        """What it was made for, if it is prebuilt and the settings say."""
        return self.settings.edit.source_target if LANGUAGES[self.language].prebuilt else None

    @property
    def targets(self) -> tuple[str, ...]:
        if not self.settings.entry_variants:
            return self.settings.variants.targets(self.settings.targets)
        each_entrys = (self.variants_of(entry).targets(self.settings.targets) for entry, _ in self.entries)
        return tuple(dict.fromkeys(target for targets in each_entrys for target in targets))

    def variants_of(self, entry: str | None) -> Variants:
        own = (variants for name, variants in self.settings.entry_variants if name == entry)
        return next(own, self.settings.variants)

    def modules(self, target: str) -> Modules:
        inherited, entries, found = self.settings.targets, [], []
        for entry in self.entries:
            if target in (variants := self.variants_of(entry[0])).targets(inherited):
                if variants.axes:
                    before = f"{self.path.rpartition('/')[2]}.{f'{entry[0]}.' if entry[0] else ''}"
                    variants = structs.replace(variants, room=variants.room - len(before.encode()))
                entries.append(entry)
                found.append(variants.for_target(target, inherited))
        return Modules(self.path, tuple(entries), tuple(found), self.only)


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
    warning_rules: WarningRules | None = None
    """For the set's own steps."""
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
    warning_rules: WarningRules | None = None
    """For those."""

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(sorted({target for each in self.sets for target in each.targets}))

    def prebuilt_files(self, recorder: Recorder) -> set[str]:
        """The real paths of the sources that are modules, which could be taken for copies."""
        shaders = (shader for each in self.sets for shader in each.shaders if shader.language == "spv")
        return {recorder.place(str(self.root / shader.path)) for shader in shaders}
