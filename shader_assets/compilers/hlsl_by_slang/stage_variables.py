"""Gives a module's inputs and outputs the locations, built-ins, types and interpolation that DXC gives them.

A `Leaf` is one input or output of the entry point's signature, after structs have been flattened.
"""

import math
import re
from collections.abc import Sequence

from shader_assets.compilers.hlsl_by_slang.declarations import Declarations, Refusal
from shader_assets.compilers.hlsl_by_slang.names import Names
from shader_assets.compilers.hlsl_by_slang.redirect import Move, redirect
from shader_assets.compilers.hlsl_by_slang.retype import retype, with_sign
from shader_assets.compilers.hlsl_by_slang.signature import Leaf, Signature
from shader_assets.spirv import grammar
from shader_assets.spirv.changes import trim_interfaces
from shader_assets.spirv.copying import copy_global
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import BuiltIn, Decoration, Op, StorageClass
from shader_assets.spirv.index import ACCESS_CHAINS
from shader_assets.spirv.module import Instruction

_INTERPOLATION = {
    "nointerpolation": "Flat",
    "noperspective": "NoPerspective",
    "centroid": "Centroid",
    "sample": "Sample",
}
_DISTANCES = ("ClipDistance", "CullDistance")
_OF_OUTPUTS = ("Float16", "Float64", "Int16", "Int64", "SampleRateShading", "StorageInputOutput16")
_FLOATS = re.compile(r"half|double|.*float.*")


def fix_stage_variables(editor: Editor, found: Declarations, entry: Signature) -> Names:
    """Makes the input and output variables of Slang's module match the entry point's signature.

    It decorates them, takes them out of Slang's wrapper structs, and joins clip or cull distances in one
    array. Returns DXC's names for them. Raises Refusal for a variable that the signature lacks.
    """
    leaves, stage = entry.leaves, entry.stage or ""
    by_name = {(leaf.is_input, leaf.name): leaf for leaf in leaves}
    moves: dict[int, Move] = {}
    names: Names = {}
    signs: dict[int, bool] = {}
    distances: dict[tuple[bool, str], int] = {}
    _drop_twins_of_per_vertex_inputs(editor)
    for variable in editor.variables(StorageClass.Input, StorageClass.Output):
        target = variable.words[1]
        if (builtin := editor.number(target, Decoration.BuiltIn)) is not None:
            names[target] = ""
            signs[target] = grammar.name_of("BuiltIn", builtin) in entry.signed_builtins
            # Slang forgets this for the built-ins of wave intrinsics.
            is_read = stage == "fragment" and variable.words[2] == StorageClass.Input
            if is_read and editor.pointee(variable.words[0]).op == Op.TypeInt:
                editor.decorate(target, Decoration.Flat)
            continue
        name = editor.names.get(target, "")
        if not (leaf := by_name.get((variable.words[2] == StorageClass.Input, name))):
            raise Refusal(f"the input or output `{name}`")
        names[target] = "" if leaf.builtin else leaf.dxcs_name
        if leaf.variable.type.name == "bool":
            signs[target] = False
        if leaf.builtin in _DISTANCES:
            shared = distances.setdefault((leaf.is_input, leaf.builtin), target)
            moves[target] = _distance_move(editor, found, leaves, leaf, variable, shared)
        else:
            old = editor.pointee(variable.words[0]).words[0]
            if (new := _unwrapped(editor, old)) != old:
                moves[target] = Move(target, new, is_transposed=len(leaf.variable.type.shape) == 2)
        _decorate(editor, target, leaf, stage)
        if (index := found.argument(leaf.variable, "vk::index")) is not None:
            editor.decorate(target, Decoration.Index, index)
    redirect(editor, moves)
    retype(editor, {target: _pointer_with_sign(editor, target, sign) for target, sign in signs.items()})
    merged = {variable for variable, move in moves.items() if move.variable != variable}
    for target in merged:
        editor.make_private(target)
    trim_interfaces(editor.module, lambda variable: variable not in merged)
    return names


def _drop_twins_of_per_vertex_inputs(editor: Editor) -> None:
    """Removes the unused plain input that Slang declares beside one that `GetAttributeAtVertex` reads."""
    inputs = [variable.words[1] for variable in editor.variables(StorageClass.Input)]
    per_vertex = {target for target in inputs if editor.decoration(target, Decoration.PerVertexKHR)}
    names = {editor.names.get(target) for target in per_vertex}
    for twin in (
        target for target in inputs if target not in per_vertex and editor.names.get(target) in names
    ):
        if not any(user.op in (Op.Load, *ACCESS_CHAINS) for user in editor.users(twin)):
            editor.make_private(twin)
            trim_interfaces(editor.module, twin.__ne__)


def add_unwritten_outputs(editor: Editor, declared: Editor, stage: str) -> None:
    """Adds the outputs that Slang has dropped because no code writes them, and that DXC keeps.

    `declared` is the module that has all declarations. The next stage may declare them too.
    """
    present = {_output_key(editor, variable.words[1]) for variable in editor.variables(StorageClass.Output)}
    copies: dict[int, int] = {}
    for output in (variable.words[1] for variable in declared.variables(StorageClass.Output)):
        if _output_key(declared, output) not in present:
            editor.module.entry_points[0].words.append(copy_global(editor, declared, output, copies))
            if (builtin := declared.number(output, Decoration.BuiltIn)) is not None:
                _required_builtin(editor, grammar.name_of("BuiltIn", builtin), stage)
    if copies:  # They may need any of these. `trimmed` removes the rest again.
        for name in _OF_OUTPUTS:
            editor.require("Capability", name)


def _output_key(editor: Editor, variable: int) -> tuple[int | None, ...]:
    """Returns an output's built-in, location and blend index, which tell it from the others."""
    return tuple(
        editor.number(variable, kind) for kind in (Decoration.BuiltIn, Decoration.Location, Decoration.Index)
    )


def _pointer_with_sign(editor: Editor, variable: int, is_signed: bool) -> int:
    """Returns the type that a variable would have if its integers were signed, or unsigned."""
    pointer, storage, old = editor.type_of(variable).words
    new = with_sign(editor, old, is_signed)
    return pointer if new == old else editor.type(Op.TypePointer, storage, new)


def _decorate(editor: Editor, target: int, leaf: Leaf, stage: str) -> None:
    """Gives the variable `target` the location or built-in, `Patch` and interpolation of `leaf`."""
    if leaf.builtin:
        editor.undecorate(target, Decoration.Location)
        editor.decorate(target, Decoration.BuiltIn, _required_builtin(editor, leaf.builtin, stage))
    else:
        assert leaf.location is not None
        editor.decorate(target, Decoration.Location, leaf.location)
    if leaf.rate == "patch":
        editor.decorate(target, Decoration.Patch)
    editor.undecorate(target, *(getattr(Decoration, name) for name in _INTERPOLATION.values()))
    if editor.decoration(target, Decoration.PerPrimitiveEXT) and not leaf.is_input:
        return
    if stage in (("fragment",) if leaf.is_input else ("vertex", "mesh")):
        for modifier in _interpolation(leaf):
            editor.decorate(target, editor.require("Decoration", _INTERPOLATION[modifier]))


def _interpolation(leaf: Leaf) -> list[str]:
    """Returns the HLSL interpolation modifiers that apply to an input or output, such as `centroid`.

    Integers always have `nointerpolation`. Built-in outputs and clip or cull distances have none.
    """
    kind = leaf.variable.type
    if leaf.builtin in _DISTANCES or (leaf.builtin and not leaf.is_input):
        return []
    if _FLOATS.fullmatch(kind.name):
        return sorted(leaf.variable.modifiers & _INTERPOLATION.keys())
    return ["nointerpolation"]


def _required_builtin(editor: Editor, name: str, stage: str) -> int:
    """Declares the capability that the built-in `name` needs in a stage, and returns its number."""
    if name not in ("Layer", "ViewportIndex"):
        return editor.require("BuiltIn", name)
    if stage in ("geometry", "fragment"):
        editor.require("Capability", "Geometry" if name == "Layer" else "MultiViewport")
    elif stage != "mesh":
        is_core = editor.module.version >= (1, 5)
        editor.require("Capability", f"Shader{name}" if is_core else "ShaderViewportIndexLayerEXT")
    return BuiltIn.Layer if name == "Layer" else BuiltIn.ViewportIndex


def _unwrapped(editor: Editor, type_id: int) -> int:
    """Returns the id of a type without the structs in which Slang wraps some matrices.

    No other stage would match those structs. A type that has none is returned as it is.
    """
    found = editor.definitions[type_id]
    if found.op == Op.TypeArray:
        element = _unwrapped(editor, found.words[1])
        is_plain = element == found.words[1] and not editor.annotations(type_id)
        return type_id if is_plain else editor.add_type(Op.TypeArray, element, found.words[2])
    if found.op != Op.TypeStruct:
        return type_id
    columns = editor.parts(found.words[1])
    rows = editor.parts(columns[0])
    return editor.type(Op.TypeMatrix, editor.type(Op.TypeVector, rows[0], len(columns)), len(rows))


def _distance_move(
    editor: Editor,
    found: Declarations,
    leaves: Sequence[Leaf],
    leaf: Leaf,
    variable: Instruction,
    shared: int,
) -> Move:
    """Returns where the scalars of one clip or cull distance variable go in the array that joins them.

    SPIR-V has one array for all clip distances of a direction, and one for the cull distances, in the order
    of their semantics' indexes. `shared` is the id of the variable that becomes that array.
    """
    if len(leaf.variable.type.shape) + len(leaf.variable.type.lengths) > 1:
        raise Refusal(f"the type of `{leaf.variable.name}`, as a {leaf.spelling},", leaf.variable.position)
    counts = {
        other.index: found.element_count(other.variable) * math.prod(other.variable.type.shape)
        for other in leaves
        if (other.is_input, other.builtin) == (leaf.is_input, leaf.builtin)
    }
    whole = editor.add_type(
        Op.TypeArray, editor.type(Op.TypeFloat, 32), editor.constant(sum(counts.values()))
    )
    if leaf.rate == "vertex":
        vertices = editor.definitions[_unwrapped(editor, editor.pointee(variable.words[0]).words[0])]
        whole = editor.add_type(Op.TypeArray, whole, vertices.words[2])
    return Move(shared, whole, first=sum(count for index, count in counts.items() if index < leaf.index))
