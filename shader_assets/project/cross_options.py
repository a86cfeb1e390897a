"""The `[cross.<language>]` tables of shaders.toml. docs/cross.md describes each option."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, structs

from shader_assets.spirv.target import stage_named

DesktopVersion = Literal[110, 120, 130, 140, 150, 330, 400, 410, 420, 430, 440, 450, 460]
EsVersion = Literal[100, 300, 310, 320]
ShaderModel = Literal[
    "4.0", "4.1", "5.0", "5.1", "6.0", "6.1", "6.2", "6.3", "6.4", "6.5", "6.6", "6.7", "6.8"
]
MslVersion = Literal["1.2", "2.0", "2.1", "2.2", "2.3", "2.4", "3.0", "3.1", "3.2"]


class Options(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What every language takes."""

    embed: bool = False
    entry: str | None = None
    stage: str | None = None
    remove_unused_variables: bool = False
    flip_vertex_y: bool = False
    fixup_clip_space: bool = False
    force_temporary: bool = False
    flatten_multidimensional_arrays: bool = False
    zero_initialize: bool = False

    def __post_init__(self) -> None:
        if self.stage is not None and not stage_named(self.stage):
            raise ValueError(f"{self.stage!r} is not a shader stage")


class GlOptions(Options, frozen=True, kw_only=True):
    """What GLSL and ESSL share."""

    vulkan_semantics: bool = False
    flatten_blocks: bool = False
    separate_shader_objects: bool = False
    view_count: Annotated[int, Meta(ge=1, le=32)] = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.flatten_blocks and self.vulkan_semantics:
            raise ValueError("flatten_blocks makes plain uniforms, which vulkan_semantics forbids")


class GlslOptions(GlOptions, frozen=True, kw_only=True):
    version: DesktopVersion | EsVersion | None = None
    es: bool | None = None
    """None follows the version, or else the module."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.version and self.es is not None and self.es != is_es(self.version):
            raise ValueError(f"version {self.version} does not go with es = {str(self.es).lower()}")


class EsslOptions(GlOptions, frozen=True, kw_only=True):
    version: EsVersion | None = None


class HlslOptions(Options, frozen=True, kw_only=True):
    shader_model: ShaderModel = "6.0"
    point_size_compat: bool = True
    point_coord_compat: bool = True
    nonzero_base_vertex: bool = False
    storage_buffers_as_uav: bool = False
    enable_16bit_types: bool = False


class MslOptions(Options, frozen=True, kw_only=True):
    version: MslVersion = "2.4"
    platform: Literal["macos", "ios"] = "macos"
    ios_simdgroups: bool = False
    argument_buffers: bool = False
    discrete_sets: tuple[Annotated[int, Meta(ge=0, lt=2**32)], ...] = ()


class WgslOptions(Options, frozen=True, kw_only=True):
    pass


class CrossOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    glsl: GlslOptions = GlslOptions()
    essl: EsslOptions = EsslOptions()
    hlsl: HlslOptions = HlslOptions()
    msl: MslOptions = MslOptions()
    wgsl: WgslOptions = WgslOptions()

    def of(self, language: str) -> Options:
        options: Options = getattr(self, language)
        return options


class Version(Struct, frozen=True):
    version: int
    es: bool

    def since(self, desktop: int, es: int) -> bool:
        return self.version >= (es if self.es else desktop)


def for_opengl(given: GlslOptions) -> GlslOptions:
    """The modules of opengl4.5 are compiled from its text, so that is always desktop GLSL 450."""
    return structs.replace(given, version=450, es=None, vulkan_semantics=False)


def is_es(version: int) -> bool:
    return version in (100, 300, 310, 320)
