"""A project after its settings have been merged and its shaders found.

The fields of the `...Settings` and `...Options` structs declare the settings of shaders.toml, and their
docstrings are the help text that editors show. `forms.py` explains how.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct, structs

from shader_assets import limits
from shader_assets.compilers.languages import LANGUAGES
from shader_assets.compilers.unit import CompileOptions
from shader_assets.errors import Diagnostic, WarningRules
from shader_assets.project.module_name import ModuleName
from shader_assets.project.variants import UNDEFINED, Axes, Pairs, Variants, spelled_value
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
    """The limits that the `budgets` setting puts on each module of a shader."""

    limits: tuple[tuple[str, int], ...] = ()
    """Upper limits, by a figure's name in `figures.BUDGETS`."""
    descriptors: tuple[tuple[str, int], ...] = ()
    """Limits by descriptor type, or under "total"."""
    forbidden_capabilities: tuple[str, ...] = ()
    gpu_limits: tuple[tuple[str, int], ...] = ()
    """Limits on what a GPU driver reports, by a figure's name in `figures.GPU_BUDGETS`."""


class NamedGpu(Struct, frozen=True):
    """An item of the `gpus` setting."""

    name: str
    line: int | None
    """Its line in shaders.toml, for a later error: only the driver can tell whether the name is wrong."""


class EditOptions(Struct, frozen=True):
    """The build settings that act on a compiled module, in the edit step. Each field is a setting."""

    edits: Annotated[tuple["Edit", ...], "build_forms.EDITS"] = ()
    """Passes that change the compiled SPIR-V, in order, before it is reflected and optimised. Each is a name
    such as "robust-access", or a table with `pass` and its parameters. A set's or a rule's list replaces the
    one above it."""
    optimize: Annotated[tuple[str, ...], "variant_settings.OPTIMIZE"] = ()
    """How spirv-opt optimises each module: "none", "size", "performance", or a list of its flags."""
    strip: bool = False
    """Whether to remove names and debug information from each module. The manifest keeps the names."""
    validate: bool = True
    """Whether to check each module against its target's rules, as spirv-val does."""
    scalar_layout: bool = False
    """The same setting as `CompileOptions.scalar_layout`, which the validator needs too."""
    source_target: Annotated[str | None, "build_forms.TARGET"] = None
    """The target that a prebuilt `.spv` or `.spvasm` module was made for. The module is validated for that
    target, and then translated to each of `targets`."""


class Settings(Struct, frozen=True):
    """The build settings of one shader. Each field is a setting, but `compile` and `edit` hold several."""

    compile: CompileOptions = CompileOptions()
    edit: EditOptions = EditOptions()
    targets: Annotated[tuple[str, ...], "variant_settings.TARGETS"] = ("vulkan1.3",)
    """What to build each shader for: versions of Vulkan, OpenGL or WebGPU. Each target gets its own folder of
    outputs."""
    variants: Annotated[Variants, "variant_settings.VARIANTS"] = Variants()
    """Builds each shader several times, with different macros. A table such as { FOG = [0, 1], LIGHTS = [1,
    4] } gives every combination of its values, and each macro is called an axis. A list gives variants by
    name. A path names a JSON file that holds either."""
    entry_variants: Annotated[tuple[tuple[str, Variants], ...], "variant_settings.ENTRY_VARIANTS"] = ()
    """Variants for single entry points of HLSL or Slang, by the entry point's name. Each takes what
    `variants` takes, and is merged over the shader's `variants`."""
    exclude_variants: Annotated[tuple[Axes, ...], "variant_settings.EXCLUSIONS"] = ()
    """Combinations of the axes in `variants` to leave out, such as [{ FOG = 0, LIGHTS = [4, 8] }]. The lists
    at the top, in a set and in rules add up."""
    longest_name: Annotated[int, Meta(ge=64, le=255)] = 255
    """The longest that an output's file name may be, in bytes. If the axes of `variants` would make a longer
    one, the shader's variants get short names with a hash. Lower it where Windows limits the length of a
    path."""
    copy_to: Annotated[str | None, "build_forms.COPY_TO"] = None
    """A path, from the project's folder, at which each module is also published, such as "{dir}/{stem}.spv".
    It may hold {target}, {set}, {dir}, {name}, {stem}, {stage}, {entry} and {variant}. `false` turns it off
    for a set or a rule."""
    warnings: Literal["show", "error", "hide"] = "show"
    """What to do with warnings: "show" them, fail with an "error", or "hide" them."""
    ignore_warnings: Annotated[tuple[str, ...], "build_forms.ADDED_TEXTS"] = ()
    """Leaves out each warning whose text holds one of these phrases, in any letter case. The lists at the
    top, in a set and in rules add up."""
    language: Annotated[str | None, "build_forms.LANGUAGE"] = None
    """The shader's source language. By default the file's name says it."""
    stage: Annotated[str | None, "build_forms.STAGE"] = None
    """The shader's stage, such as "fragment" or "frag". By default the file's name or a `#pragma
    shader_stage` says it."""
    entries: Annotated[tuple[tuple[str, str | None], ...], "build_forms.ENTRIES"] = ()
    """The entry points to build from HLSL or Slang: a list of names, or a table with stages such as
    { VSMain = "vertex" }. By default they are the functions with `[shader]`, `[numthreads]` or
    `[patchconstantfunc]`, and `main` in a file that has a stage. If it is set for many files, each gets those
    that it defines."""
    cross: Annotated["CrossOptions | None", "cross_options.CrossOptions"] = None
    """Options for translating modules to GLSL, ESSL, HLSL, MSL and WGSL, in a table for each language. `emit`
    says which translations are written."""
    dxil_defines: Annotated[Pairs, "variant_settings.DEFINES"] = ()
    """Macros for the DXIL compile alone, which `emit = ["dxil"]` asks for. They win over `defines`."""
    skip: Annotated[tuple[str, ...], "build_forms.SHADER_FORMATS"] = ()
    """Formats in the set's `emit` that are not written for these shaders."""
    budgets: Annotated[Budgets | None, "budget_settings.BUDGETS"] = None
    """Limits on each module's size, descriptors, registers and so on. A module over its budget is still
    published, and the build exits with 1."""
    gpus: Annotated[tuple[NamedGpu, ...] | None, "build_forms.GPUS"] = None
    """The GPUs whose drivers measure the registers and occupancy of each module: chips such as "navi21",
    "tigerlake" and "adreno750", which need no hardware, and "device" for this machine's own. An empty list
    says that none is wanted."""

    @property
    def all_variants(self) -> list[Variants]:
        """The shader's `variants`, and then those of each entry point in `entry_variants`."""
        return [self.variants, *(variants for _, variants in self.entry_variants)]

    @property
    def warning_rules(self) -> WarningRules | None:
        """The `warnings` and `ignore_warnings` settings together, or None if both have their defaults."""
        is_usual = self.warnings == "show" and not self.ignore_warnings
        return None if is_usual else WarningRules(self.warnings, self.ignore_warnings)


class Modules(Struct, frozen=True):
    """The modules that one shader may give for one target. Iterating yields their names."""

    source: str
    entries: Entries
    variants: tuple[Variants, ...]
    """The variants of each of `entries`, in the same order."""
    only: tuple[str, ...] = ()
    """The paths of the modules that `--select` asks for. Empty means all."""

    def __iter__(self) -> Iterator[ModuleName]:
        """Yields a module's name for each variant of each entry point, less those that `only` leaves out."""
        for (entry, _), variants in zip(self.entries, self.variants, strict=True):
            for variant in variants:
                axes = variant.defines
                undefined = tuple(macro for macro, value in axes if value == UNDEFINED)
                axes = tuple((macro, spelled_value(value)) for macro, value in axes) if undefined else axes
                name = ModuleName(self.source, entry, variant.name, axes, variant.named, undefined)
                if not self.only or name.path in self.only:
                    yield name


class Shader(Struct, frozen=True):
    """A source file of a set, with its entry points and merged build settings."""

    path: str
    language: str
    entries: Entries
    settings: Settings
    problem: Diagnostic | None = None
    """Why the shader cannot be compiled. This fails the shader, and not the project."""
    conditional: tuple[str, ...] = ()
    """Entry points that were found inside `#if`, and so may be absent under some defines."""
    inferred: tuple[str, ...] = ()
    """Entry points that were inferred from the code: neither `[shader]`, a stage nor `entries` asks for them.
    """
    only: tuple[str, ...] = ()
    """The paths of the modules that `--select` asks for. Empty means all."""

    @property
    def source_target(self) -> str | None:
        """The target that a prebuilt module was made for, if the settings say. None for other shaders."""
        return self.settings.edit.source_target if LANGUAGES[self.language].prebuilt else None

    @property
    def targets(self) -> tuple[str, ...]:
        """The targets for which the shader gives any module. A named variant may have targets of its own."""
        if not self.settings.entry_variants:
            return self.settings.variants.targets(self.settings.targets)
        by_entry = (self.variants_of(entry).targets(self.settings.targets) for entry, _ in self.entries)
        return tuple(dict.fromkeys(target for targets in by_entry for target in targets))

    def variants_of(self, entry: str | None) -> Variants:
        """Returns an entry point's variants: its own from `entry_variants`, or else the shader's."""
        own = (variants for name, variants in self.settings.entry_variants if name == entry)
        return next(own, self.settings.variants)

    def modules(self, target: str) -> Modules:
        """Returns the modules that the shader gives for a target: one for each entry point and variant."""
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
    """The shader type that it represents, as a layout spells it: `float32x3`, `float32x4x4`."""
    name: str
    size: int
    alignment: int


class HostTypes(Struct, frozen=True):
    """The `host_types` setting for one host language, C++ or Rust."""

    types: tuple[HostType, ...] = ()
    includes: tuple[str, ...] = ()
    """C++ headers, with their quotes or angle brackets."""


class PipelineMembers(Struct, frozen=True):
    """A pipeline of a set's `pipelines` setting: its name, and the shaders that it links."""

    name: str
    members: tuple[tuple[str, str | None], ...]
    """Each shader's path, and one of its entry points or None for all."""
    is_guess: bool = False
    """Whether the settings do not list it, and its shaders only share a name."""


class SharedSetSettings(Struct, frozen=True, kw_only=True):
    """The settings of a set that may also stand at the top level, for all sets. Each field is a setting."""

    emit: Annotated[tuple[str, ...], "tables.FORMATS"] = ("cpp",)
    """What to generate beside the SPIR-V modules and their manifests: "cpp" for arrays that embed the
    modules, "cpp-layout" for structs and bindings, "rust" for both in Rust, or translations such as "msl"."""
    cpp_files: Annotated[int | None, "tables.FILE_COUNT"] = None
    """How many `.cpp` files hold a set's arrays. By default it follows the number of modules."""


class SetSettings(SharedSetSettings, frozen=True, kw_only=True):
    """The settings of a set as a whole. A field that is added here is a setting of `[sets.NAME]` only."""

    cpp_namespace: Annotated[str | None, "tables.NAMESPACE"] = None
    """The namespace of the set's generated C++, such as "engine::shaders". By default it is
    `<set>::<target>`."""


class ShaderSet(SetSettings, frozen=True):
    """A named group of shaders that share an output folder and generated host code, with its settings."""

    name: str
    shaders: tuple[Shader, ...]
    targets: tuple[str, ...]
    """Those for which any of its shaders is built, or its own `targets` if it has no shaders."""
    pipelines: tuple[PipelineMembers, ...] = ()
    warning_rules: WarningRules | None = None
    """What to do with the warnings of the set's own steps, such as linking a pipeline."""
    cpp_types: HostTypes = HostTypes()
    rust_types: HostTypes = HostTypes()


class DagsterSettings(Struct, frozen=True):
    """The `[dagster]` table. Each field is a setting."""

    nightly: Annotated[tuple[int, int], "tables.TIME_OF_DAY"] = (2, 0)
    """The hour and minute of the nightly rebuild, in `timezone`."""
    timezone: Annotated[str, "tables.TIME_ZONE"] = "UTC"
    """The IANA time zone of `nightly`, such as "Europe/Berlin"."""
    assets: Annotated[str, "tables.ASSET_SCOPE"] = "shader"
    """What gets Dagster assets of its own: each "shader", or each "set". The latter is quicker from about a
    thousand shaders, but has no lineage or history for each shader."""
    scheduler: Annotated[str | None, "forms.TEXT"] = None
    """The address of a Dask cluster to compile on, such as "tcp://farm:8786". By default, runs compile on
    their own machine."""


class ProjectSettings(Struct, frozen=True, kw_only=True):
    """The settings of a project as a whole, which stand only at the top level. Each field is a setting."""

    cache_size: Annotated[int, "forms.SIZE"] = limits.CACHE_BYTES
    """How large the cache may grow. Past that, the entries that were used least recently are removed."""
    timeout: Annotated[float, "forms.POSITIVE"] = limits.COMPILE_SECONDS
    """The seconds that one compile or optimisation may take."""
    memory: Annotated[int, "forms.SIZE"] = limits.MEMORY_BYTES
    """How much memory one worker process may hold, with the programs that it runs."""
    dagster: DagsterSettings = DagsterSettings()
    """Options for the Dagster assets and their nightly schedule. Builds on the command line ignore them."""


class Project(ProjectSettings, frozen=True):
    """A folder of shaders, ready for planning: its sets, its folders and its settings."""

    root: Path
    sets: tuple[ShaderSet, ...]
    out: Path
    cache: Path
    programs: dict[str, Program] = {}
    """The programs that `[tools]` names, by their keys there."""
    unlisted_targets: tuple[str, ...] = ()
    """Targets that were asked for by name, although the settings do not list them."""
    skipped: tuple[Path, ...] = ()
    """The folders that are not searched for shaders: the output and cache folders, configured or given, and
    other builds' output folders that hold no shader."""
    source_at: Callable[[str], str | None] = lambda _: None
    """Given a real path, returns the path by which a new file there would become a source, or None."""
    warnings: tuple[Diagnostic, ...] = ()
    """Warnings about the project itself, such as a glob that matches nothing."""
    warning_rules: WarningRules | None = None
    """Whether the project's own `warnings` are shown, hidden or errors, as the top level says."""

    @property
    def targets(self) -> tuple[str, ...]:
        """The targets of all sets, sorted."""
        return tuple(sorted({target for shader_set in self.sets for target in shader_set.targets}))

    def prebuilt_files(self, recorder: Recorder) -> set[str]:
        """Returns the real paths of the shaders that are `.spv` files, which no `copy_to` may overwrite."""
        shaders = (shader for shader_set in self.sets for shader in shader_set.shaders)
        return {
            recorder.real_path(str(self.root / shader.path)) for shader in shaders if shader.language == "spv"
        }
