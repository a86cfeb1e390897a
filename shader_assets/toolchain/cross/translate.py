"""SPIR-V to source text. `needs` of all stages go to `slots_assign.assign`, and its map to `translate`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from shader_assets.errors import ShaderError
from shader_assets.spirv.layout import Layout
from shader_assets.spirv.slots import Language, SlotMap
from shader_assets.spirv.slots_assign import Need, Needs, Scheme, assign
from shader_assets.toolchain.cross import api, features, gl, hlsl, library, msl, wgsl
from shader_assets.toolchain.cross.options import EsslOptions, GlslOptions, HlslOptions, MslOptions, Options
from shader_assets.toolchain.cross.shader import Shader, Translation, select


class Inexpressible(ShaderError):
    """The language has no way to say what the shader does."""


@contextmanager
def _explained(language: Language) -> Iterator[None]:
    try:
        yield
    except ShaderError as error:
        reason = "; ".join(diagnostic.text for diagnostic in error.diagnostics)
        raise Inexpressible(f"cannot be translated to {language.upper()}: {reason}") from error


def _scheme(options: Options) -> Scheme:
    match options:
        case GlslOptions() | EsslOptions():
            return Scheme("vulkan" if options.vulkan_semantics else "flat")
        case HlslOptions():
            return Scheme("spaces" if hlsl.has_spaces(options) else "flat")
        case MslOptions():
            return msl.scheme(options)
    return Scheme("groups")


def _check(shader: Shader, language: Language, options: Options) -> None:
    if lacking := list(features.lacking(shader, language, _scheme(options))):
        raise ShaderError(f"it uses {', '.join(lacking)}")


def needs(spirv: bytes, layout: Layout, language: Language, options: Options) -> Needs:
    """The slots that a module needs. `layout` is its declared one, so that optimising moves no slot."""
    shader = select(spirv, layout, options)
    items: Iterable[Need]
    with _explained(language):
        _check(shader, language, options)
        match options:
            case GlslOptions() | EsslOptions():
                items = gl.needs(shader, options)
            case HlslOptions():
                items = hlsl.needs(shader, options)
            case MslOptions():
                items = msl.needs(shader, options)
            case _:
                items = wgsl.needs(shader)
        first_uav = hlsl.first_uav(shader, options) if isinstance(options, HlslOptions) else 0
        return Needs(language, _scheme(options), shader.stage, tuple(items), first_uav)


def translate(
    spirv: bytes, layout: Layout, language: Language, options: Options, slots: SlotMap | None = None
) -> Translation:
    """Without `slots` the module stands alone. The result's map adds what only translating reveals."""
    slots = slots or assign([needs(spirv, layout, language, options)])[0]
    shader = select(spirv, layout, options)
    with _explained(language):
        _check(shader, language, options)
        match options:
            case GlslOptions() | EsslOptions():
                result = gl.translate(shader, options, slots)
            case HlslOptions():
                result = hlsl.translate(shader, options, slots)
            case MslOptions():
                result = msl.translate(shader, options, slots)
            case _:
                result = wgsl.translate(shader, options, slots)
    text = result.text if shader.entry else library.as_include(result.text)
    return Translation(text, result.slots, (*result.warnings, *features.dropped(shader, language)))


def reflection(spirv: bytes) -> str:
    """SPIRV-Cross's own reflection, as JSON."""
    with api.compiler(library.with_entry_point(spirv).to_bytes(), api.Backend.JSON) as compiler:
        return compiler.compile()
