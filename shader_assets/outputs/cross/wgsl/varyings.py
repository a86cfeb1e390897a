"""Makes a stage's inputs and outputs fit WGSL.

WGSL passes only scalars and vectors between stages, and both must state one interpolation for each. Slang
drops or refuses most qualifiers, so they are taken from the module and written into its WGSL.
"""

import re

from msgspec import Struct, structs

from shader_assets.errors import ShaderError
from shader_assets.outputs.cross import patterns
from shader_assets.outputs.cross.shader import PreparedShader
from shader_assets.outputs.cross.varyings.editor import VaryingEditor
from shader_assets.outputs.cross.varyings.linking import SPLITTABLE, Direction, Varying
from shader_assets.outputs.cross.varyings.variables import INTERPOLATE_AT, varyings_of
from shader_assets.spirv.enums import BuiltIn, Decoration

_LACKING = {
    BuiltIn.PrimitiveId: "gl_PrimitiveID",
    BuiltIn.Layer: "gl_Layer",
    BuiltIn.ViewportIndex: "gl_ViewportIndex",
    BuiltIn.SamplePosition: "gl_SamplePosition",
    BuiltIn.HelperInvocation: "gl_HelperInvocation",
}
"""The built-ins that WGSL lacks, with their names in GLSL."""
_RECIPROCAL = "    gl_FragCoord.w = 1.0 / gl_FragCoord.w;\n"
_OUTPUTS = re.compile(r"^struct SPIRV_Cross_Output\w*\n\{\n.*?^\}", re.M | re.S)
_LOCATION = re.compile(r"(?:@interpolate\([^)]*\) )?@location\((\d+)\)")


class Attributes(Struct, frozen=True):
    """The WGSL attributes, such as `@interpolate(flat)`, to write before each `@location`."""

    inputs: dict[int, str] = {}
    outputs: dict[int, str] = {}
    invariant_position: bool = False


def _attribute(varying: Varying) -> str:
    """Returns a varying's `@interpolate(...)` attribute and a space, or an empty string for the default.

    Raises ShaderError for an interpolation that WGSL lacks.
    """
    decorations = set(varying.interpolation)
    if Decoration.PerVertexKHR in decorations:
        raise ShaderError(f"it uses pervertexEXT at location {varying.location}")
    if Decoration.Flat in decorations:
        if Decoration.Sample in decorations:
            raise ShaderError(f"location {varying.location} is both flat and sample")
        return "@interpolate(flat) "
    kind = "linear" if Decoration.NoPerspective in decorations else "perspective"
    centroid = ", centroid" if Decoration.Centroid in decorations else ""
    where = ", sample" if Decoration.Sample in decorations else centroid
    return f"@interpolate({kind}{where}) " if decorations else ""


def conform(shader: PreparedShader) -> tuple[PreparedShader, Attributes]:
    """Gives each location of a shader's inputs and outputs a variable of its own, with no qualifiers.

    Returns the changed shader, and the attributes for `annotate` to write in their place. Raises ShaderError
    for a built-in or an interpolation that WGSL lacks.
    """
    if shader.stage not in SPLITTABLE:
        return shader, Attributes()
    varyings = VaryingEditor(shader)
    if calls := varyings.interpolations():
        raise ShaderError(f"it uses {INTERPOLATE_AT[calls[0].words[3]]}")
    for builtin, name in _LACKING.items():
        if shader.uses_builtin(builtin):
            raise ShaderError(f"it uses {name}")
    varyings.drop_conservative_depth()
    inputs, outputs = (_conform(varyings, shader, direction) for direction in ("input", "output"))
    return varyings.finish(), Attributes(inputs, outputs, varyings.is_position_invariant())


def _conform(varyings: VaryingEditor, shader: PreparedShader, direction: Direction) -> dict[int, str]:
    """Splits inputs or outputs by location, strips their qualifiers, and returns attributes by location."""
    declared, linked = varyings.declared(direction), shader.link.wanted(direction)
    wanted = {place: linked.get(place, own) for place, own in varyings_of(declared).items()}
    bare = {place: structs.replace(wanted[place], interpolation=(), invariant=False) for place in wanted}
    for variable in declared:
        if variable.is_plain and not variable.is_narrower(bare):
            varyings.qualify(variable, bare)
        elif variable.is_indivisible:
            raise ShaderError(
                f"{variable.name} cannot be split into locations, since its length is not fixed"
            )
        else:
            varyings.split(direction, variable, bare, lambda part: f"{direction}_{part.location}")
    is_interpolated = (shader.stage == "vertex") == (direction == "output")
    return {varying.location: _attribute(varying) if is_interpolated else "" for varying in wanted.values()}


def keep_w(hlsl: str) -> str:
    """Returns the HLSL without the line in which SPIRV-Cross inverts gl_FragCoord.w.

    Direct3D gives w, and so needs that line, where Vulkan and WebGPU both give 1/w.
    """
    if "stage_input.gl_FragCoord" in hlsl and _RECIPROCAL not in hlsl:
        raise patterns.unknown("gl_FragCoord", "SPIRV-Cross read")
    return hlsl.replace(_RECIPROCAL, "")


def annotate(text: str, attributes: Attributes) -> str:
    """Returns Slang's WGSL with `attributes` written on its inputs, its outputs and its position.

    Raises ShaderError if Slang has moved one to another location, or dropped an output.
    """
    found = _OUTPUTS.search(text)

    def rewrite(match: re.Match[str]) -> str:
        """Returns a matched `@location` with its input's or output's attributes in front."""
        is_output = found and found.start() < match.start() < found.end()
        left, location = outputs if is_output else inputs, int(match[1])
        if location not in left:
            raise ShaderError(f"Slang moved an input or output to location {location}")
        return f"{left.pop(location)}@location({location})"

    inputs, outputs = dict(attributes.inputs), dict(attributes.outputs)
    text = _LOCATION.sub(rewrite, text)
    if outputs:
        raise patterns.unknown(f"the output at location {min(outputs)}", "Slang declared")
    if attributes.invariant_position:
        text = text.replace("@builtin(position)", "@invariant @builtin(position)")
    return text
