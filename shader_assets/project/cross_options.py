"""The `[cross.<language>]` tables of shaders.toml: options for translating SPIR-V to other languages.

Each field declares a setting, and its docstring is the help text that editors and `cross --help` show.
`forms.py` explains how.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct, structs

from shader_assets.base.suggestions import did_you_mean
from shader_assets.spirv.target import STAGES, stage_named

DesktopVersion = Literal[110, 120, 130, 140, 150, 330, 400, 410, 420, 430, 440, 450, 460]
EsVersion = Literal[100, 300, 310, 320]
ShaderModel = Literal[
    "4.0", "4.1", "5.0", "5.1", "6.0", "6.1", "6.2", "6.3", "6.4", "6.5", "6.6", "6.7", "6.8"
]
MslVersion = Literal["1.2", "2.0", "2.1", "2.2", "2.3", "2.4", "3.0", "3.1", "3.2"]
Allowance = Literal[
    "base_instance",
    "base_vertex",
    "clip_space",
    "early_fragment_tests",
    "execution_modes",
    "float_controls",
    "half_precision",
    "image_format",
    "invariant",
    "linking",
    "memory_order",
    "point_coord",
    "point_size",
    "precise",
    "shadow_level",
    "spec_constants",
    "transform_feedback",
]
"""The words for what a translation may lose. docs/reference/translations.md explains each."""


class Options(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The options that every language takes."""

    embed: bool = False
    """Whether to put the translated text in the generated C++ and Rust too."""
    allow: tuple[Allowance, ...] = ()
    """The differences from the SPIR-V module that you accept, such as "precise". A translation that could
    give other results is an error, which names the word to put here."""
    entry: str | None = None
    """The entry point to translate, if a module has several."""
    stage: str | None = None
    """The stage of the entry point to translate, such as "frag", if several have the same name."""
    remove_unused_variables: bool = False
    """Whether to leave out the inputs, outputs and resources that are not used."""
    flip_vertex_y: bool = False
    """Whether to negate the y of the vertex position. It points down in Vulkan, and up in the other APIs."""
    fixup_clip_space: bool = False
    """Whether to convert the range of depth. In GLSL that is from Vulkan's 0..w to OpenGL's -w..w, and in the
    other languages it is the reverse."""
    force_temporary: bool = False
    """Whether to give each expression a variable of its own."""
    flatten_multidimensional_arrays: bool = False
    """Whether to turn arrays of arrays into plain arrays."""
    zero_initialize: bool = False
    """Whether each variable starts at zero."""

    def __post_init__(self) -> None:
        """Raises ValueError if `stage` is given and names no shader stage."""
        if self.stage is not None and not stage_named(self.stage):
            raise ValueError(f"{self.stage!r} is not a shader stage{did_you_mean(self.stage, STAGES)}")

    def allows(self, word: Allowance) -> bool:
        """Returns whether the project accepts the loss that has this word."""
        return word in self.allow


class GlOptions(Options, frozen=True, kw_only=True):
    """The options that GLSL and ESSL share."""

    vulkan_semantics: bool = False
    """Whether to write GLSL for Vulkan, which keeps descriptor sets, push constants and separate samplers."""
    flatten_blocks: bool = False
    """Whether to turn each uniform and push constant block into an array of vectors."""
    separate_shader_objects: bool = False
    """Whether to write shaders for separable programs, which have locations even before version 410."""
    view_count: Annotated[int, Meta(ge=1, le=32)] = 2
    """The number of views of a multiview shader, for GL_OVR_multiview2."""

    def __post_init__(self) -> None:
        """Raises ValueError for an unknown stage, or for `flatten_blocks` with `vulkan_semantics`."""
        super().__post_init__()
        if self.flatten_blocks and self.vulkan_semantics:
            raise ValueError("flatten_blocks makes plain uniforms, which vulkan_semantics forbids")


class GlslOptions(GlOptions, frozen=True, kw_only=True):
    """The `[cross.glsl]` table."""

    version: DesktopVersion | EsVersion | None = None
    """The `#version` to write, such as 330. By default it is the module's own, or else 450, or 310 for ES."""
    es: bool | None = None
    """Whether to write GLSL ES, and not desktop GLSL. By default this follows `version`, or else the module.
    """

    def __post_init__(self) -> None:
        """Raises ValueError for options that conflict, such as a desktop `version` with `es = true`."""
        super().__post_init__()
        if self.version and self.es is not None and self.es != is_es(self.version):
            raise ValueError(f"version {self.version} does not go with es = {str(self.es).lower()}")


class EsslOptions(GlOptions, frozen=True, kw_only=True):
    """The `[cross.essl]` table."""

    version: EsVersion | None = None
    """The `#version` of GLSL ES to write, such as 300. By default it is the module's own, or else 310."""


class HlslOptions(Options, frozen=True, kw_only=True):
    """The `[cross.hlsl]` table."""

    shader_model: ShaderModel | None = None
    """The shader model to write HLSL for, from 4.0 to 6.8. By default it is 6.0, or a later one if the shader
    needs it."""
    point_size_compat: bool | None = None
    """Whether to ignore the point size, which Direct3D lacks. True is the same as allowing "point_size"."""
    point_coord_compat: bool | None = None
    """Whether to take the point coordinate, which Direct3D lacks, as 0.5. True is the same as allowing
    "point_coord"."""
    nonzero_base_vertex: bool | None = None
    """Whether a vertex shader reads the draw's base vertex and base instance from a constant buffer. By
    default, the shaders that need them do. Set it to false if both are 0 in all your draws."""
    storage_buffers_as_uav: bool = False
    """Whether read-only storage buffers become UAVs too."""
    enable_16bit_types: bool = False
    """Whether to use native 16-bit types, which need shader model 6.2."""

    def allows(self, word: Allowance) -> bool:
        """Returns whether the project accepts the loss with this word, by `allow` or by its own option."""
        own = {"point_size": self.point_size_compat, "point_coord": self.point_coord_compat}.get(word)
        return word in self.allow or bool(own)


class MslOptions(Options, frozen=True, kw_only=True):
    """The `[cross.msl]` table."""

    version: MslVersion = "2.4"
    """The version of the Metal Shading Language to write, such as 2.1."""
    platform: Literal["macos", "ios"] = "macos"
    """The Apple platform to write for: "macos" or "ios"."""
    ios_simdgroups: bool = False
    """Whether on iOS to use SIMD-group functions in place of quad-group ones."""
    argument_buffers: bool = False
    """Whether each of descriptor sets 0 to 7 becomes an argument buffer."""
    discrete_sets: tuple[Annotated[int, Meta(ge=0, lt=2**32)], ...] = ()
    """The descriptor sets that are bound directly, even where the others become argument buffers."""


class WgslOptions(Options, frozen=True, kw_only=True):
    """The `[cross.wgsl]` table, which has only the common options."""


class CrossOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The `cross` setting: the options for each language."""

    glsl: GlslOptions = GlslOptions()
    """Options for translating to GLSL."""
    essl: EsslOptions = EsslOptions()
    """Options for translating to GLSL ES, for OpenGL ES and WebGL."""
    hlsl: HlslOptions = HlslOptions()
    """Options for translating to HLSL. The options for compiling HLSL sources are in `[hlsl]`."""
    msl: MslOptions = MslOptions()
    """Options for translating to the Metal Shading Language."""
    wgsl: WgslOptions = WgslOptions()
    """Options for translating to WGSL, for WebGPU."""

    def of(self, language: str) -> Options:
        """Returns the options for a language, such as `msl`."""
        options: Options = getattr(self, language)
        return options


class Version(Struct, frozen=True):
    """A version of GLSL, such as 450, and whether it is one of GLSL ES."""

    version: int
    es: bool

    def since(self, desktop: int, es: int) -> bool:
        """Returns whether this is at least version `es` of GLSL ES, or at least `desktop` of GLSL."""
        return self.version >= (es if self.es else desktop)


def for_opengl(given: GlslOptions) -> GlslOptions:
    """Returns the options as the opengl4.5 target uses them: desktop GLSL 450, without Vulkan semantics.

    That target's modules are compiled from its GLSL text, so the text cannot be of another version.
    """
    return structs.replace(given, version=450, es=None, vulkan_semantics=False)


def is_es(version: int) -> bool:
    """Returns whether a `#version` number is one of GLSL ES."""
    return version in (100, 300, 310, 320)
