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
from shader_assets.compilers.unit import CompileOptions, Shifts
from shader_assets.errors import Diagnostic, WarningRules
from shader_assets.project.module_name import ModuleName
from shader_assets.project.variants import UNDEFINED, Axes, Pairs, Variants, effective_defines, spelled_value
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
    """SPIR-V passes to run on each compiled module, in order. They run before the module's layout is read and
    before `optimize`. An item is the name of a pass, or a table with `pass` and the parameters of that pass.
    A list in a set or a rule replaces the one that it would inherit.

        edits = ["robust-access", { pass = "rename-entry", to = "start" }]
    """
    optimize: Annotated[tuple[str, ...], "variant_settings.OPTIMIZE"] = ()
    """How to optimise each module with spirv-opt. In place of a word you can give a list of spirv-opt's pass
    flags, which may also hold `--preserve-*`, `--max-id-bound=N` and `--scalar-block-layout`. It has no
    effect on `d3d12`, where DXC optimises.

        optimize = "performance"
    """
    strip: bool = False
    """Whether to remove names and debug information from the modules. The manifests and the generated
    code still have the names."""
    symbols_to: Annotated[str | None, "build_forms.SYMBOLS_TO"] = None
    """Strips each module, whatever `strip` says, and keeps its unstripped twin in this folder for RenderDoc.
    The twin has what `debug` asks for. For `d3d12` the folder gets a PDB for PIX instead. The path starts at
    the project's folder, and no build removes a file there. `false` turns this off for a set or a rule.

        debug = "source"
        symbols_to = "symbols"
    """
    validate: bool = True
    """Whether to check each module against the rules of its target, as spirv-val does. A `library` is checked
    only against the target's version of SPIR-V, because Vulkan forbids the Linkage capability. DXIL is always
    validated, by DXC."""
    scalar_layout: bool = False
    """The same setting as `CompileOptions.scalar_layout`, which the validator needs too."""
    source_target: Annotated[str | None, "build_forms.TARGET"] = None
    """The target that a prebuilt `.spv` or `.spvasm` source was made for. The module is validated for that
    target, and then translated to each of `targets`."""

    @property
    def is_stripped(self) -> bool:
        """Whether the published modules lack names and debug information, by `strip` or by `symbols_to`."""
        return self.strip or bool(self.symbols_to)


class Settings(Struct, frozen=True):
    """The build settings of one shader. Each field is a setting, but `compile` and `edit` hold several."""

    compile: CompileOptions = CompileOptions()
    edit: EditOptions = EditOptions()
    targets: Annotated[tuple[str, ...], "variant_settings.TARGETS"] = ("vulkan1.3",)
    """The graphics APIs to build each shader for: versions of Vulkan, Direct3D 12, OpenGL or WebGPU. Each
    target gets its own folder in the output folder.

        targets = ["vulkan1.1", "vulkan1.3"]
    """
    variants: Annotated[Variants, "variant_settings.VARIANTS"] = Variants()
    """Compiles a shader several times with different macros, and writes a module for each variant. There are
    three forms.

    A table lists the values of each macro, which is called an axis, and gives every combination of them. A
    list of tables gives just those variants, each with a name of your choice. A string is the path of a JSON
    file that holds either form.

        variants = { FOG = [0, 1], LIGHTS = [1, 4] }    # four modules
    """
    entry_variants: Annotated[tuple[tuple[str, Variants], ...], "variant_settings.ENTRY_VARIANTS"] = ()
    """Variants for single entry points of an HLSL or Slang file. Each key is the name of an entry point, and
    its value has any of the forms of `variants`. It is merged over the file's `variants`.

        entry_variants = { PSMain = { MSAA = [1, 4] } }
    """
    exclude_variants: Annotated[tuple[Axes, ...], "variant_settings.EXCLUSIONS"] = ()
    """Combinations of the axes in `variants` that you do not want built. A variant is left out if it matches
    every axis that one of the tables names. The lists at the top, in a set and in rules are added together.

        variants = { FOG = [0, 1], LIGHTS = [1, 4, 8] }
        exclude_variants = [{ FOG = 0, LIGHTS = [4, 8] }]    # leaves four of the six
    """
    only_variants: Annotated[None, "variant_settings.ONLY_VARIANTS"] = None
    """Builds only the variants that your program uses. The axes and the generated enums stay as declared.

    The value is a list of variants, a table of such lists by shader, or the path of a JSON or TOML file that
    holds either. An item that leaves out an axis stands for all its values. `false` builds every variant.

        variants = { FOG = [0, 1], LIGHTS = [1, 4, 8] }
        only_variants = [{ FOG = 1, LIGHTS = 4 }, { LIGHTS = 1 }]    # three of the six
    """
    longest_name: Annotated[int, Meta(ge=64, le=255)] = 255
    """The greatest length of an output's file name, in bytes. If the axes of `variants` would make a longer
    name, all the variants of that shader get short names with a hash. Lower it if paths grow too long for
    Windows."""
    copy_to: Annotated[str | None, "build_forms.COPY_TO"] = None
    """Writes a second copy of each module where your engine expects it. The value is a path from the
    project's folder, in which `{target}`, `{set}`, `{dir}`, `{name}`, `{stem}`, `{stage}`, `{entry}` and
    `{variant}` are filled in. `false` turns the copies off for a set or a rule.

        copy_to = "{dir}/{stem}.spv"    # fx/a.frag.hlsl gives fx/a.frag.spv
    """
    header_to: Annotated[str | None, "build_forms.COPY_TO"] = None
    """Writes a C header for each module, with its bytes in an array, as DXC's `-Fh` does. The value is a path
    with the fields of `copy_to`. `false` turns the headers off for a set or a rule.

        header_to = "CompiledShaders/{stem}.h"
    """
    header_variable: Annotated[str | None, "build_forms.HEADER_VARIABLE"] = None
    """The name of the array in each header of `header_to`, like DXC's `-Vn`. It has the fields of `copy_to`.
    By default it is `g_` and the entry point's name, as in `g_main`.

        header_variable = "g_p{stem}"    # BlurCS.hlsl gives g_pBlurCS
    """
    header_style: Literal["dxc", "slangc"] = "dxc"
    """Whose form the headers of `header_to` have. DXC's is an array of bytes. That of slangc's
    `-source-embed-style` has SPIR-V as `uint32_t` words, and then the constant `<array>_sizeInBytes`."""
    warnings: Literal["show", "error", "hide"] = "show"
    """What to do with warnings: print them, treat them as errors, or hide them."""
    ignore_warnings: Annotated[tuple[str, ...], "build_forms.ADDED_TEXTS"] = ()
    """Hides every warning whose text contains one of these phrases, in any letter case. The lists at the top,
    in a set and in rules are added together.

        ignore_warnings = ["line continuation", "-Wconversion"]
    """
    language: Annotated[str | None, "build_forms.LANGUAGE"] = None
    """The language that a shader is written in. You need it only if the file's extension does not say."""
    stage: Annotated[str | None, "build_forms.STAGE"] = None
    """The stage of a shader. You need it only if neither the file's name nor a `#pragma shader_stage` says,
    and it wins over both.

        [[rules]]
        match = "**/*.fs"
        stage = "fragment"
    """
    entries: Annotated[tuple[tuple[str, str | None], ...], "build_forms.ENTRIES"] = ()
    """The entry points to build from an HLSL or Slang file, as a list of names or as a table that gives the
    stage of each. If the setting applies to many files, each file gets those that it defines.

    By default, the entry points are the functions with `[shader]`, `[numthreads]` or `[patchconstantfunc]`,
    and `main` in a file that has a stage.

        entries = { VSMain = "vertex", PSMain = "fragment" }
    """
    one_module: bool = False
    """Whether to keep all the entry points of an HLSL or Slang file in one module, `<source>.spv`, each under
    its own name. By default each entry point gets a module of its own. It makes no difference to GLSL. For
    `d3d12`, only ray tracing stages can share a module.

        one_module = true
    """
    cross: Annotated["CrossOptions | None", "cross_options.CrossOptions"] = None
    """Options for translating modules to other shading languages, in a table for each language. It is `emit`
    that asks for a translation.

        emit = ["msl"]
        cross.msl = { version = "3.0", platform = "ios" }
    """
    dxil_defines: Annotated[Pairs, "variant_settings.DEFINES"] = ()
    """Macros that are defined only for the target `d3d12`. They win over `defines`.

        dxil_defines = { D3D12 = 1 }
    """
    skip: Annotated[tuple[str, ...], "build_forms.SHADER_FORMATS"] = ()
    """Formats in `emit` that are not to be written for these shaders.

        [[rules]]
        match = "**/*.rgen"
        skip = ["msl"]
    """
    budgets: Annotated[Budgets | None, "budget_settings.BUDGETS"] = None
    """Limits on what each module may cost, such as its size or its registers. A module that is over a budget
    is still written, but the build reports an error and exits with status 1.

        [budgets]
        size = "24 KB"
        descriptors = { total = 32, storage_buffer = 4 }
    """
    gpus: Annotated[tuple[NamedGpu, ...] | None, "build_forms.GPUS"] = None
    """The GPUs on which to measure the cost of each module, such as its registers and occupancy. Name chips,
    for which Mesa's drivers compile without the hardware, or `"device"` for this machine's own GPU. An empty
    list in a rule leaves its shaders unmeasured.

        gpus = ["navi21", "tigerlake", "adreno750"]
    """

    @property
    def for_dxil(self) -> CompileOptions:
        """The options of a compile for Direct3D: with `dxil_defines`, and with nothing that only Vulkan has.

        DXC itself strips DXIL, since any later change would break the signature.
        """
        options, edit = self.compile, self.edit
        arguments = options.compiler_args.dxil + ("-Qstrip_reflect",) * edit.is_stripped
        return structs.replace(
            options,
            defines=effective_defines(options.defines + self.dxil_defines),
            debug=bool(edit.symbols_to or (options.debug and not edit.strip)),
            compiler_args=structs.replace(options.compiler_args, dxil=arguments),
            hlsl=structs.replace(options.hlsl, shifts=Shifts(), packing=None),
        )

    @property
    def all_variants(self) -> list[Variants]:
        """The shader's `variants`, and then those of each entry point in `entry_variants`."""
        return [self.variants, *(variants for _, variants in self.entry_variants)]

    @property
    def is_narrowed(self) -> bool:
        """Whether `only_variants` says which of the variants are in use."""
        return any(variants.only is not None for variants in self.all_variants)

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
    alias: str = ""

    def __iter__(self) -> Iterator[ModuleName]:
        """Yields a module's name for each variant of each entry point, less those that `only` leaves out."""
        only = set(self.only)
        for (entry, _), variants in zip(self.entries, self.variants, strict=True):
            for variant in variants:
                axes = variant.defines
                undefined = tuple(macro for macro, value in axes if value == UNDEFINED)
                axes = tuple((macro, spelled_value(value)) for macro, value in axes) if undefined else axes
                name = ModuleName(
                    self.source, entry, variant.name, axes, variant.named, undefined, self.alias
                )
                if not only or name.path in only:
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
    alias: str = ""
    """For a file outside the project's folder: what stands for its path in outputs. See `outside.py`."""
    joined: Entries = ()
    """With `one_module`, the entry points of the file's module. `entries` then has one item, with no name."""

    @property
    def name(self) -> str:
        """What outputs, assets and host code call the shader: its path, or its alias if it has one."""
        return self.alias or self.path

    @property
    def all_entries(self) -> Entries:
        """The name and stage of each entry point, whether or not they share a module."""
        return self.joined or self.entries

    def as_one_module(self) -> "Shader":
        """Returns this shader with its entry points in one module, or with the reason why they cannot be."""
        if own := [name for name, _ in self.settings.entry_variants if name in dict(self.entries)]:
            text = (
                f"{own[0]} has variants of its own, by `entry_variants` or `only_variants`, so it cannot "
                "share a module; give the whole file those variants, or a rule with `one_module = false`"
            )
            return structs.replace(self, problem=Diagnostic(text))
        stages = {stage for _, stage in self.entries}
        return structs.replace(
            self, entries=((None, stages.pop() if len(stages) == 1 else None),), joined=self.entries
        )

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
                variants = variants.for_target(target, inherited)
                if variants.only is None or next(iter(variants), None):
                    entries.append(entry)
                    found.append(variants)
        return Modules(self.path, tuple(entries), tuple(found), self.only, self.alias)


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
    common_values: tuple[tuple[str, str], ...] | None = None
    """If `only_variants` applies to a stage, each (axis, value) that all stages with that axis declare."""
    joined: tuple[tuple[str, Entries], ...] = ()
    """The path of each member with `one_module`, and the name in the module and the stage of each entry point
    that the pipeline takes from it. With none listed, it takes all."""

    @property
    def is_narrowed(self) -> bool:
        """Whether `only_variants` applies to a stage."""
        return self.common_values is not None


class SharedSetSettings(Struct, frozen=True, kw_only=True):
    """The settings of a set that may also stand at the top level, for all sets. Each field is a setting."""

    emit: Annotated[tuple[str, ...], "tables.FORMATS"] = ("cpp",)
    """What to generate besides the modules and their manifests.

    `"cpp"` embeds the modules in C++ arrays, `"cpp-layout"` gives C++ structs and binding tables that match
    the shaders, and `"rust"` gives both for Rust. `"glsl"`, `"essl"`, `"hlsl"`, `"msl"` and `"wgsl"`
    translate each module to that language. `"cross-reflection"` is SPIRV-Cross's reflection JSON, and
    `"faset"` is the reflection format of the Faset engine. Those two and the translations are made from
    SPIR-V, so the target `d3d12` does without them.

    `"cpp-reload"` and `"rust-reload"` give a reloader, with which a running program takes edited shaders.

    `"pack"` writes the set's modules to one compressed file. `"cpp-pack"` and `"rust-pack"` write that file
    and the code that reads it.

        emit = ["cpp", "cpp-layout"]
    """
    cpp_files: Annotated[int | None, "tables.FILE_COUNT"] = None
    """The number of `.cpp` files over which a set's embedded modules are spread. By default it grows with the
    number of modules."""


class SetSettings(SharedSetSettings, frozen=True, kw_only=True):
    """The settings of a set as a whole. A field that is added here is a setting of `[sets.NAME]` only."""

    cpp_namespace: Annotated[str | None, "tables.NAMESPACE"] = None
    """The namespace of the set's generated C++. By default it is `<set>::<target>`.

        [sets.forward]
        cpp_namespace = "engine::shaders"
    """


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
    """The time of day at which the nightly rebuild starts, in `timezone`."""
    timezone: Annotated[str, "tables.TIME_ZONE"] = "UTC"
    """The time zone of `nightly`, by its IANA name, such as `"Europe/Berlin"`."""
    assets: Annotated[str, "tables.ASSET_SCOPE"] = "shader"
    """Whether each shader or only each set gets Dagster assets of its own. `"set"` is quicker from about a
    thousand shaders, but shows no lineage or history for single shaders."""
    scheduler: Annotated[str | None, "forms.TEXT"] = None
    """The address of a Dask cluster to compile on, such as `"tcp://farm:8786"`. By default a run compiles on
    its own machine."""
    profile: Annotated[str | None, "forms.TEXT"] = None
    """The profile that Dagster builds, unless `dev --profile` or the definitions name another."""


class ProjectSettings(Struct, frozen=True, kw_only=True):
    """The settings of a project as a whole, which stand only at the top level. Each field is a setting."""

    cache_size: Annotated[int, "forms.SIZE"] = limits.CACHE_BYTES
    """How large the cache may grow. Beyond that size, the entries that have gone unused for longest are
    removed."""
    timeout: Annotated[float, "forms.POSITIVE"] = limits.COMPILE_SECONDS
    """How many seconds one compile or optimisation may take before it is stopped and its shader fails."""
    memory: Annotated[int, "forms.SIZE"] = limits.MEMORY_BYTES
    """How much memory one worker process may use, together with the programs that it runs. A shader that
    needs more fails."""
    dagster: DagsterSettings = DagsterSettings()
    """Options for running the build in Dagster. Builds on the command line ignore them.

        [dagster]
        nightly = "03:30"
        timezone = "Europe/Berlin"
    """


class Project(ProjectSettings, frozen=True):
    """A folder of shaders, ready for planning: its sets, its folders and its settings."""

    root: Path
    sets: tuple[ShaderSet, ...]
    out: Path
    cache: Path
    profile: str = ""
    """The profile that is built, as shaders.toml spells it, or empty for none."""
    has_profiles: bool = False
    programs: dict[str, Program] = {}
    """The programs that `[tools]` names, by their keys there."""
    unlisted_targets: tuple[str, ...] = ()
    """Targets that were asked for by name, although the settings do not list them."""
    skipped: tuple[Path, ...] = ()
    """The folders that are not searched for shaders: the output and cache folders, configured or given, and
    other builds' output folders that hold no shader."""
    outside: tuple[tuple[str, str], ...] = ()
    """The folders outside the project's in which `sources` start, each with its alias. See `outside.py`."""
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
