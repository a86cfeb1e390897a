"""`shader-assets cross`."""

from pathlib import Path
from typing import Any

import click
import msgspec

from shader_assets.builder import Builder
from shader_assets.cli import options
from shader_assets.cli.publish import publish
from shader_assets.edits import robust_access
from shader_assets.engine.step import Work
from shader_assets.spirv import files
from shader_assets.spirv.module import little_endian
from shader_assets.spirv.slots import Language, SlotMap
from shader_assets.spirv.target import TARGETS
from shader_assets.steps import cross_jobs
from shader_assets.steps.cross import slots_file
from shader_assets.steps.cross_jobs import CrossReflect, Translate, Wish
from shader_assets.steps.refine import Refine, Treatment
from shader_assets.steps.values import Binary
from shader_assets.toolchain.cross.options import LANGUAGES, REFLECTION, CrossOptions, Options

_FILE = click.Path(dir_okay=False, path_type=Path)
_FLAGS = {
    "remove_unused_variables": "Leave out the inputs, outputs and resources that are not used.",
    "flip_vertex_y": "Negate the position's y.",
    "fixup_clip_space": "Convert depth between Vulkan's range and OpenGL's.",
    "force_temporary": "Give each expression a variable.",
    "flatten_multidimensional_arrays": "Make arrays of arrays plain arrays.",
    "zero_initialize": "Start each variable at zero.",
    "es": "GLSL: write ES, or desktop GLSL. By default as the module is.",
    "vulkan_semantics": "GLSL, ESSL: keep sets, push constants and separate samplers.",
    "flatten_blocks": "GLSL, ESSL: make uniform and push blocks arrays of vectors.",
    "separate_shader_objects": "GLSL, ESSL: write for separable programs.",
    "point_size_compat": "HLSL: ignore the point size, or refuse it.",
    "point_coord_compat": "HLSL: take the point coordinate as 0.5, or refuse it.",
    "nonzero_base_vertex": "HLSL: add the base vertex and instance from a constant buffer.",
    "storage_buffers_as_uav": "HLSL: make read-only storage buffers UAVs too.",
    "enable_16bit_types": "HLSL: use half and int16_t, from shader model 6.2.",
    "argument_buffers": "MSL: make each descriptor set an argument buffer.",
    "ios_simdgroups": "MSL: on iOS, use SIMD-group functions in place of quad-group ones.",
}


def _flags(function: Any) -> Any:
    for name, text in reversed(_FLAGS.items()):
        flag = name.replace("_", "-")
        negatable = name == "es" or name.endswith("_compat")
        spelling = f"--{flag}/--no-{flag}" if negatable else f"--{flag}"
        function = click.option(spelling, is_flag=True, default=None, help=text)(function)
    return function


def _options(language: Language, given: dict[str, Any]) -> Options:
    kind = type(CrossOptions().of(language))
    if stray := [name for name in given if name not in kind.__struct_fields__]:
        raise click.UsageError(f"--{stray[0].replace('_', '-')} is not an option of {language}")
    if language in ("glsl", "essl") and given.get("version", "").isdecimal():
        given["version"] = int(given["version"])
    if len(model := given.get("shader_model", "")) == 2:  # As SPIRV-Cross's own program spells it.
        given["shader_model"] = ".".join(model)
    for field in msgspec.inspect.type_info(kind).fields:  # type: ignore[attr-defined]
        kinds = getattr(field.type, "types", [field.type])
        allowed = sorted(value for each in kinds for value in getattr(each, "values", ()))
        if allowed and given.get(field.name, allowed[0]) not in allowed:
            flag, choices = field.name.replace("_", "-"), ", ".join(map(str, allowed))
            raise click.UsageError(f"--{flag} of {language} is one of {choices}")
    try:
        return msgspec.convert(given, kind)
    except msgspec.ValidationError as error:
        raise click.UsageError(str(error)) from None


@click.command("cross")
@click.argument("module", metavar="FILE.spv", type=click.Path(exists=True, dir_okay=False))
@click.option("--to", required=True, type=click.Choice([*LANGUAGES, REFLECTION], case_sensitive=False))
@click.option("-o", "--output", type=_FILE, help="Write the text here, and not to standard output.")
@click.option("--slots", type=_FILE, help="Write the slot map here.")
@click.option(
    "--source-target",
    type=click.Choice(list(TARGETS), case_sensitive=False),
    help="What to validate the module for.",
)
@click.option("--robust", is_flag=True, help="Clamp every index first.")
@click.option("--validate/--no-validate", default=True, help="Validation is on by default.")
@click.option("--entry", metavar="NAME", help="The entry point, where the module has several.")
@click.option("--stage", metavar="STAGE", help="Its stage, where names repeat.")
@click.option("--version", metavar="VERSION", help="Such as 330 for GLSL, 300 for ESSL or 2.1 for MSL.")
@click.option("--view-count", type=int, metavar="N", help="GLSL, ESSL: the views of a multiview shader.")
@click.option("--shader-model", metavar="MODEL", help="HLSL: 4.0 to 6.8.")
@click.option("--platform", metavar="NAME", help="MSL: macos or ios.")
@click.option(
    "--discrete-set", "discrete_sets", type=int, multiple=True, metavar="N", help="MSL: bind it directly."
)
@_flags
@options.cache
def command(
    module: str,
    to: Any,
    output: Path | None,
    slots: Path | None,
    source_target: str | None,
    robust: bool,
    validate: bool,
    cache: Path | None,
    **given: Any,
) -> None:
    """Print a SPIR-V module as GLSL, ESSL, HLSL, MSL or WGSL."""
    given = {name: value for name, value in given.items() if value not in (None, ())}
    if to == REFLECTION and (given or slots):
        raise click.UsageError(f"{REFLECTION} has no options and no slot map")
    wish = None if to == REFLECTION else Wish(to, _options(to, given), source_target == "opengl4.5")
    data = files.read_bytes(module)
    # With no environment named, the most lenient one for Vulkan.
    treatment = Treatment(
        source_target or "vulkan1.4",
        optimize=robust_access.FLAGS * robust,
        validate=validate,
        scalar_layout=True,
        source_target=source_target,
    )

    async def make(work: Work) -> tuple[bytes, SlotMap | None]:
        cross_jobs.require(tool := cross_jobs.tool_identity())
        (refined,) = await work.run([Refine(Binary(work.store(little_endian(data)), len(data)), treatment)])
        if wish is None:
            return work.load(*await work.run([CrossReflect(refined.spirv, tool)])), None
        (result,) = await work.run([Translate(cross_jobs.subject_of(refined, wish, tool), None)])
        return work.load(result.text), result.slots

    with Builder(cache=cache, jobs=1) as builder:
        (text, slot_map), warnings = builder.perform(make, module)
    for warning in warnings:
        click.echo(warning, err=True)
    written = {output: text} if output else {}
    publish(written | ({slots: slots_file(slot_map)} if slots and slot_map else {}))
    if not output:
        click.echo(text, nl=False)
