"""SPIR-V to source text, in three steps.

`needs` lists the slots that each stage asks for, `numbering.assign` numbers those of a whole pipeline,
and `translate` writes one stage with these numbers.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from msgspec import structs

from shader_assets.errors import ShaderError
from shader_assets.layout.model import Layout
from shader_assets.layout.slots import SlotMap
from shader_assets.outputs.cross import (
    features,
    library,
    operations,
    spirv_cross,
    stage_checks,
    stage_variables,
)
from shader_assets.outputs.cross.glsl import translate as gl
from shader_assets.outputs.cross.hlsl import translate as hlsl
from shader_assets.outputs.cross.linking import Link
from shader_assets.outputs.cross.msl import translate as msl
from shader_assets.outputs.cross.numbering import Need, Needs, Scheme, assign
from shader_assets.outputs.cross.shader import PreparedShader, Translation, prepare
from shader_assets.outputs.cross.wgsl import translate as wgsl
from shader_assets.project.cross_options import HlslOptions, Options


class _Translator(Protocol):
    """The functions in a language's file. Each takes that language's own options."""

    def scheme(self, options: Any, /) -> Scheme: ...

    def needs(self, shader: PreparedShader, options: Any, /) -> Iterable[Need]: ...

    def translate(self, shader: PreparedShader, options: Any, slots: SlotMap, /) -> Translation: ...


_TRANSLATORS: dict[str, _Translator] = {"glsl": gl, "essl": gl, "hlsl": hlsl, "msl": msl, "wgsl": wgsl}


@contextmanager
def _prepared(spirv: bytes, layout: Layout, language: str, options: Options) -> Iterator[PreparedShader]:
    """Refuses what the language lacks, and names the language in any other refusal."""
    shader = prepare(spirv, layout, options)
    try:
        if lacking := list(features.lacking(shader, language, _TRANSLATORS[language].scheme(options))):
            raise ShaderError(f"it uses {', '.join(lacking)}")
        yield shader
    except ShaderError as error:
        reason = "; ".join(diagnostic.text for diagnostic in error.diagnostics)
        if "cannot be expressed as any of std430" in reason:
            reason += ' For HLSL, set `hlsl.packing = "gl"`'
        raise ShaderError(f"cannot be translated to {language.upper()}: {reason}") from error


def needs(spirv: bytes, layout: Layout, language: str, options: Options) -> Needs:
    """The slots that a module needs. `layout` is its declared one, so that optimising moves no slot."""
    translator = _TRANSLATORS[language]
    with _prepared(spirv, layout, language, options) as shader:
        items = tuple(translator.needs(shader, options))
        first_uav = hlsl.first_uav(shader, options) if isinstance(options, HlslOptions) else 0
        scheme = translator.scheme(options)
        return Needs(language, scheme, shader.stage, items, first_uav, stage_variables.interface(shader))


def translate(
    spirv: bytes,
    layout: Layout,
    language: str,
    options: Options,
    slots: SlotMap | None = None,
    link: Link | None = None,
) -> Translation:
    """Without `slots` the module stands alone. The result's map adds what only translating reveals."""
    slots = slots or assign([needs(spirv, layout, language, options)])[0]
    with _prepared(spirv, layout, language, options) as shader:
        shader = structs.replace(
            shader, spirv=operations.rewrite(shader.spirv, language), link=link or Link()
        )
        result = stage_checks.checked(_TRANSLATORS[language].translate(shader, options, slots), shader)
        text = operations.finish(result.text, language)
    text = text if shader.entry else library.as_include(text)
    return Translation(text, result.slots, (*result.warnings, *features.dropped(shader, language)))


def reflection(spirv: bytes) -> str:
    """SPIRV-Cross's own reflection, as JSON."""
    with spirv_cross.compiler(
        library.with_entry_point(spirv).to_bytes(), spirv_cross.Backend.JSON
    ) as compiler:
        return compiler.compile()
