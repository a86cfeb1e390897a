"""Makes a stage's varyings link in Metal, which wants a location to have one type in both stages."""

from shader_assets.outputs.cross.shader import PreparedShader
from shader_assets.outputs.cross.varyings.editor import VaryingEditor
from shader_assets.outputs.cross.varyings.linking import Direction


def widen(shader: PreparedShader) -> PreparedShader:
    """Returns the shader with each varying as wide as in the stages that it meets.

    Vulkan lets an input have fewer components than its output, and Metal does not.
    """
    direction: Direction = "output" if shader.stage == "vertex" else "input"
    boundary = shader.link.side(direction)
    if not (boundary and boundary.can_split):
        return shader
    varyings, wanted = VaryingEditor(shader), shader.link.wanted(direction)
    for variable in varyings.declared(direction):
        if variable.is_narrower(wanted) and not variable.is_indivisible:
            varyings.split(direction, variable, wanted, lambda part: f"varying_{part.location}")
    return varyings.finish()
