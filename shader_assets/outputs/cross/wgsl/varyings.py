"""WGSL passes only scalars and vectors between stages, and both must state one interpolation for each.

Slang drops or refuses most qualifiers, so they are taken from the module and written into its WGSL.
"""

import re

from msgspec import Struct, structs

from shader_assets.errors import ShaderError
from shader_assets.outputs.cross import patterns
from shader_assets.outputs.cross.linking import SPLITTABLE, Direction, Varying
from shader_assets.outputs.cross.shader import PreparedShader
from shader_assets.outputs.cross.stage_variables import INTERPOLATE_AT
from shader_assets.outputs.cross.varyings import Varyings
from shader_assets.spirv.enums import BuiltIn, Decoration

_LACKING = {
    BuiltIn.PrimitiveId: "gl_PrimitiveID",
    BuiltIn.Layer: "gl_Layer",
    BuiltIn.ViewportIndex: "gl_ViewportIndex",
    BuiltIn.SamplePosition: "gl_SamplePosition",
    BuiltIn.HelperInvocation: "gl_HelperInvocation",
}
_RECIPROCAL = "    gl_FragCoord.w = 1.0 / gl_FragCoord.w;\n"
_OUTPUTS = re.compile(r"^struct SPIRV_Cross_Output\w*\n\{\n.*?^\}", re.M | re.S)
_LOCATION = re.compile(r"(?:@interpolate\([^)]*\) )?@location\((\d+)\)")


class Attributes(Struct, frozen=True):
    """What goes before each location in the text."""

    inputs: dict[int, str] = {}
    outputs: dict[int, str] = {}
    invariant_position: bool = False


def _attribute(varying: Varying) -> str:
    marks = set(varying.interpolation)
    if Decoration.PerVertexKHR in marks:
        raise ShaderError(f"it uses pervertexEXT at location {varying.location}")
    if Decoration.Flat in marks:
        if Decoration.Sample in marks:
            raise ShaderError(f"location {varying.location} is both flat and sample")
        return "@interpolate(flat) "
    kind = "linear" if Decoration.NoPerspective in marks else "perspective"
    where = ", sample" if Decoration.Sample in marks else ", centroid" if Decoration.Centroid in marks else ""
    return f"@interpolate({kind}{where}) " if marks else ""


def conform(shader: PreparedShader) -> tuple[PreparedShader, Attributes]:
    """Gives each location a variable of its own with no qualifiers, for `annotate` to state them."""
    if shader.stage not in SPLITTABLE:
        return shader, Attributes()
    varyings = Varyings(shader)
    if calls := varyings.interpolations():
        raise ShaderError(f"it uses {INTERPOLATE_AT[calls[0].words[3]]}")
    for builtin, name in _LACKING.items():
        if shader.uses_builtin(builtin):
            raise ShaderError(f"it uses {name}")
    varyings.drop_depth_promise()
    inputs, outputs = (_conform(varyings, shader, direction) for direction in ("input", "output"))
    return varyings.finish(), Attributes(inputs, outputs, varyings.is_position_invariant())


def _conform(varyings: Varyings, shader: PreparedShader, direction: Direction) -> dict[int, str]:
    boundary = shader.link.inputs if direction == "input" else shader.link.outputs
    declared = varyings.declared(direction)
    wanted = {leaf.varying.place: leaf.varying for variable in declared for leaf in variable.leaves}
    own = set(wanted)
    wanted |= {each.place: each for each in (boundary.varyings if boundary else ()) if each.place in own}
    bare = {place: structs.replace(each, interpolation=(), invariant=False) for place, each in wanted.items()}
    for variable in declared:
        if variable.is_plain and not variable.is_narrower(bare):
            varyings.qualify(variable, bare)
        elif variable.is_rigid:
            raise ShaderError(
                f"{variable.name} cannot be split into locations, since its length is not fixed"
            )
        else:
            varyings.split(direction, variable, bare, lambda each: f"{direction}_{each.location}")
    is_interpolated = (shader.stage == "vertex") == (direction == "output")
    return {each.location: _attribute(each) if is_interpolated else "" for each in wanted.values()}


def keep_w(hlsl: str) -> str:
    """Direct3D gives w where Vulkan and WebGPU give 1/w, so SPIRV-Cross's correction must go."""
    if "stage_input.gl_FragCoord" in hlsl and _RECIPROCAL not in hlsl:
        raise patterns.unknown("gl_FragCoord", "SPIRV-Cross read")
    return hlsl.replace(_RECIPROCAL, "")


def annotate(text: str, attributes: Attributes) -> str:
    found = _OUTPUTS.search(text)

    def restate(match: re.Match[str]) -> str:
        is_output = found and found.start() < match.start() < found.end()
        left, location = outputs if is_output else inputs, int(match[1])
        if location not in left:
            raise ShaderError(f"Slang moved an input or output to location {location}")
        return f"{left.pop(location)}@location({location})"

    inputs, outputs = dict(attributes.inputs), dict(attributes.outputs)
    text = _LOCATION.sub(restate, text)
    if outputs:
        raise patterns.unknown(f"the output at location {min(outputs)}", "Slang declared")
    if attributes.invariant_position:
        text = text.replace("@builtin(position)", "@invariant @builtin(position)")
    return text
