"""Direct3D packs varyings into registers in the order of their declarations, and joins stages by register."""

import re

from msgspec import structs

from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.outputs.cross import patterns
from shader_assets.outputs.cross.linking import SPLITTABLE, Direction
from shader_assets.outputs.cross.shader import PreparedShader
from shader_assets.outputs.cross.stage_variables import INTERPOLATE_AT
from shader_assets.outputs.cross.varyings import Varyings
from shader_assets.spirv.enums import BuiltIn, Decoration, GLSLstd450, Op
from shader_assets.spirv.module import Instruction

_INPUTS = re.compile(r"(?<=^struct SPIRV_Cross_Input\n\{\n).*?(?=^\};)", re.M | re.S)
# As SPIRV-Cross orders a vertex stage's outputs. What the rasterizer makes must follow them.
_ORDER = (
    "TEXCOORD",
    "SV_Position",
    "SV_Clip",
    "SV_Cull",
    "SV_RenderTargetArrayIndex",
    "SV_ViewportArray",
    "",
)
_SIXTEEN, _MINUS_EIGHT, _SEVEN = 0x41800000, 0xC1000000, 0x40E00000


def conform(shader: PreparedShader) -> tuple[PreparedShader, list[Diagnostic]]:
    """Gives a vertex stage's outputs, or a pixel stage's inputs, one vector for each location of both."""
    if shader.entry is None or shader.stage not in SPLITTABLE:
        return shader, []
    direction: Direction = "output" if shader.stage == "vertex" else "input"
    boundary = shader.link.outputs if shader.stage == "vertex" else shader.link.inputs
    varyings, warnings = Varyings(shader), []
    declared = varyings.declared(direction)
    own = {leaf.varying.place: leaf.varying for variable in declared for leaf in variable.leaves}
    # Only varyings that are interpolated alike share a register, so a contested one is made to fill its own.
    wanted = own | {
        each.place: structs.replace(
            each,
            width=4 if each.contested else each.width,
            interpolation=(Decoration.Flat,)
            if Decoration.PerVertexKHR in each.interpolation
            else each.interpolation,
            invariant=direction == "output" and each.place in own and own[each.place].invariant,
        )
        for each in (boundary.varyings if boundary else ())
    }
    for variable in declared:
        must_widen = variable.is_narrower(wanted)
        if variable.is_rigid:
            if boundary and (must_widen or any(wanted[e.varying.place].reshaped for e in variable.leaves)):
                note = f"Direct3D may not link it: {variable.name} has another type in another stage"
                warnings.append(Diagnostic(note, level="warning"))
            varyings.qualify(variable, wanted)
        elif must_widen or not variable.is_plain:
            varyings.split(direction, variable, wanted, lambda each: f"varying_{each.location}")
        else:
            varyings.qualify(variable, wanted)
    for place in sorted(wanted.keys() - own.keys()):
        varyings.pad(direction, wanted[place], f"unused_{place[0]}")
    read = varyings.passed_builtins(direction)
    for given in boundary.given_builtins if boundary else ():
        if given[: len(read)] != read and {name for name, _ in read} <= {name for name, _ in given}:
            listed = ", ".join(f"{name}[{length}]" if "Distance" in name else name for name, length in given)
            raise ShaderError(
                f"Direct3D would not link it: the vertex stage gives {listed}, "
                "and it must read these from the first on, with the same lengths"
            )
    if shader.uses_builtin(BuiltIn.FragCoord):  # With such a promise, Direct3D gives the centroid's position.
        varyings.drop_depth_promise()
    _snap_offsets(varyings)
    return varyings.finish(), warnings


def _snap_offsets(varyings: Varyings) -> None:
    """EvaluateAttributeSnapped counts sixteenths of a pixel, and SPIRV-Cross hands it whole pixels."""
    editor = varyings.editor
    for call in varyings.interpolations():
        if INTERPOLATE_AT[call.words[3]] == "interpolateAtOffset":
            scalar = editor.type(Op.TypeFloat, 32)
            pair = editor.type(Op.TypeVector, scalar, 2)
            scale, low, high = (
                editor.add_value(
                    Op.ConstantComposite, pair, *[editor.add_value(Op.Constant, scalar, bits)] * 2
                )
                for bits in (_SIXTEEN, _MINUS_EIGHT, _SEVEN)
            )
            code: list[Instruction] = []
            value = editor.emit(code, Op.FMul, pair, call.words[5], scale)
            value = editor.emit(code, Op.ExtInst, pair, call.words[2], GLSLstd450.Floor, value)
            value = editor.emit(code, Op.ExtInst, pair, call.words[2], GLSLstd450.FClamp, value, low, high)
            whole = editor.type(Op.TypeVector, editor.type(Op.TypeInt, 32, 1), 2)
            call.words[5] = editor.emit(code, Op.ConvertFToS, whole, value)
            varyings.insert_before(call, code)


def spell_centroid(text: str) -> str:
    """SPIRV-Cross has a name for this function that DXC does not know."""
    return text.replace("EvaluateAttributeAtCentroid(", "EvaluateAttributeCentroid(")


def order_system_values(text: str, shader: PreparedShader) -> str:
    """Puts a pixel stage's inputs in the vertex stage's order, which no change to the module can do."""
    if shader.entry is None or shader.stage != "fragment" or "stage_input" not in text:
        return text
    if not (found := _INPUTS.search(text)):
        raise patterns.unknown("the inputs", "SPIRV-Cross declared")

    def rank(line: str) -> int:
        return next(index for index, start in enumerate(_ORDER) if f" : {start}" in line)

    lines = found[0].splitlines(keepends=True)
    ranks = set(map(rank, lines))
    if 1 not in ranks and ranks & {2, 3, 4, 5}:
        lines.append("    centroid float4 unused_position : SV_Position;\n")
    return text[: found.start()] + "".join(sorted(lines, key=rank)) + text[found.end() :]
