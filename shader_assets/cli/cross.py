"""The command `shader-assets cross`, which translates one SPIR-V file to another shading language."""

from pathlib import Path
from typing import Any

import click
import msgspec

from shader_assets.cli import options
from shader_assets.cli.one_off import publish, run_recipe
from shader_assets.edits.passes import robust_access
from shader_assets.engine.step import Work
from shader_assets.kinds import CROSS_REFLECTION, TRANSLATIONS
from shader_assets.layout import files
from shader_assets.layout.slots import SlotMap
from shader_assets.outputs.cross import find_spirv_cross, jobs
from shader_assets.outputs.cross.steps import translatable
from shader_assets.project.cross_options import CrossOptions, Options
from shader_assets.project.model import EditOptions
from shader_assets.project.node import literal_values
from shader_assets.spirv.module import little_endian
from shader_assets.steps.edit_module import EditModule, ModuleEditor
from shader_assets.steps.values import Binary
from shader_assets.tracking.recorder import Recorder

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
"""The help text of each translation option that is a plain switch, by its name in `cross_options`."""


def _flags(function: Any) -> Any:
    """Decorates a click command with a flag for each option in `_FLAGS`. A flag that is not given is None."""
    for name, text in reversed(_FLAGS.items()):
        flag = name.replace("_", "-")
        negatable = name == "es" or name.endswith("_compat")
        spelling = f"--{flag}/--no-{flag}" if negatable else f"--{flag}"
        function = click.option(spelling, is_flag=True, default=None, help=text)(function)
    return function


def _options(language: str, given: dict[str, Any]) -> Options:
    """Returns the translation options for `language`, from the values of the flags that were `given`.

    Raises a usage error for a flag of another language, or a value that is not allowed.
    """
    kind = type(CrossOptions().of(language))
    if stray := [name for name in given if name not in kind.__struct_fields__]:
        raise click.UsageError(f"--{stray[0].replace('_', '-')} is not an option of {language}")
    if language in ("glsl", "essl") and given.get("version", "").isdecimal():
        given["version"] = int(given["version"])
    if len(model := given.get("shader_model", "")) == 2:  # As SPIRV-Cross's own program spells it.
        given["shader_model"] = ".".join(model)
    for field in msgspec.structs.fields(kind):
        allowed = sorted(literal_values(field.type))
        if allowed and given.get(field.name, allowed[0]) not in allowed:
            flag, choices = field.name.replace("_", "-"), ", ".join(map(str, allowed))
            raise click.UsageError(f"--{flag} of {language} is one of {choices}")
    try:
        return msgspec.convert(given, kind)
    except msgspec.ValidationError as error:
        raise click.UsageError(str(error)) from None


@click.command("cross")
@click.argument("module", metavar="FILE.spv", type=options.EXISTING_FILE)
@click.option(
    "--to", required=True, type=click.Choice([*TRANSLATIONS, CROSS_REFLECTION.name], case_sensitive=False)
)
@click.option("-o", "--output", type=options.FILE, help="Write the text here, and not to standard output.")
@click.option("--slots", type=options.FILE, help="Write the slot map here.")
@click.option("--source-target", type=options.TARGET, help="What to validate the module for.")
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
    to: str,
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
    is_reflection = to == CROSS_REFLECTION.name
    if is_reflection and (given or slots):
        raise click.UsageError(f"{to} has no options and no slot map")
    dialect = None if is_reflection else jobs.Dialect(to, _options(to, given), source_target == "opengl4.5")
    data, passes = files.read_bytes(module), robust_access.FLAGS if robust else ()
    # With no environment named, the most lenient one for Vulkan.
    lenient = EditOptions(optimize=passes, validate=validate, scalar_layout=True, source_target=source_target)
    editor = ModuleEditor(source_target or "vulkan1.4", lenient)

    async def make(work: Work) -> tuple[bytes, SlotMap | None]:
        jobs.require(spirv_cross := find_spirv_cross.identity(Recorder()))
        (edited,) = await work.run([EditModule(Binary(work.store(little_endian(data)), len(data)), editor)])
        if dialect is None:
            return work.load(*await work.run([jobs.CrossReflect(edited.spirv, spirv_cross)])), None
        (result,) = await work.run([jobs.Translate(translatable(edited, dialect, spirv_cross), None)])
        return work.load(result.text), result.slots

    text, slot_map = run_recipe(make, module, cache)
    written = {output: text} if output else {}
    publish(written | ({slots: slot_map.encode()} if slots and slot_map else {}))
    if not output:
        click.echo(text, nl=False)
