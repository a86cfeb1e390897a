"""Puts back the unused declarations that DXC drops even when it is told to keep them.

It always drops unused specialization constants. After some code, such as a call of `ddx`, it also drops
unused inputs, push constants and shader records. A manifest lists them all, whatever the code uses.
"""

import re
from collections.abc import Iterator

from shader_assets.compilers.source_facts import with_aliases
from shader_assets.compilers.unit import Unit
from shader_assets.source.declarations import Member, Members
from shader_assets.spirv.copying import copy_global
from shader_assets.spirv.decorations import find_decorations
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Decoration, StorageClass
from shader_assets.spirv.module import Module

UNOPTIMIZED = ("-fcgl", "-Vd")
"""The arguments with which DXC stops before it drops anything."""

_ATTRIBUTE = re.compile(r"\b(?:constant_id|push_constant|shader_record_(?:ext|nv))\b")
_BLOCKS = (StorageClass.PushConstant, StorageClass.ShaderRecordBufferKHR)
_BUILT_IN = {
    "vertex": re.compile(r"sv_(vertex|instance|view)id", re.IGNORECASE),
    "fragment": re.compile(r"sv_(?!vertexid|instanceid)\w+", re.IGNORECASE),
}
"""For the two common stages with inputs, the semantics that take no location."""
_AFTER_COLON = re.compile(r"(?<!:):(?!:)\s*+(?!register\b|packoffset\b)(\w*)")
"""Matches whatever may be a semantic."""
_OTHERS_WITH_INPUTS = ("geometry", "tessellation_control", "tessellation_evaluation")
_NOT_INPUTS = {"out", "uniform"}


def may_declare_any(unit: Unit, code: str) -> bool:
    """Returns whether source code may declare anything that DXC drops. It need not be preprocessed."""
    code = "\n".join([code, *unit.search_and_defines(), *unit.options.compiler_args.dxc_for_spirv])
    built_in = _BUILT_IN.get(unit.stage or "")
    if built_in and not all(built_in.fullmatch(match[1]) for match in _AFTER_COLON.finditer(code)):
        return True
    return bool(_ATTRIBUTE.search(code))


def may_lack_any(declared: bytes, unit: Unit, code: str, found: Members) -> bool:
    """Returns whether the module `declared` may lack any declarations. It errs towards yes.

    `code` is the unit's preprocessed source, and `found` what that declares.
    """
    if unit.stage in _OTHERS_WITH_INPUTS:
        return True
    if built_in := _BUILT_IN.get(unit.stage or ""):
        parameters = (p for p in found.functions.get(unit.entry or "", ()) if _NOT_INPUTS.isdisjoint(p.words))
        inputs = [leaf for parameter in parameters for leaf in _leaves(parameter, found, frozenset())]
        located = sum(not built_in.fullmatch("".join(leaf.after_colon)) for leaf in inputs)
        if located > declared.count(b"in.var."):
            return True
    count = len(_ATTRIBUTE.findall(code))
    return count > 0 and count > len(_blocks_and_constants(Editor(Module.parse(declared))))


def _leaves(variable: Member, found: Members, outer: frozenset[str]) -> Iterator[Member]:
    """Yields a variable that is no struct, or else its members at any depth. `outer` are around it."""
    words = set(with_aliases(variable.words, found))
    structs = [
        (path, members)
        for path, members in found.structs
        if path.rpartition(".")[2] in words and path not in outer
    ]
    if words and not structs:  # The member that stands for a struct's base has no words if there is none.
        yield variable
    for path, members in structs:
        for member in members:
            yield from _leaves(member, found, outer | {path})


def _blocks_and_constants(editor: Editor) -> dict[object, int]:
    """Returns the ids of specialization constants by SpecId, and of push blocks and records by name."""
    constants = find_decorations(editor.module, Decoration.SpecId)
    blocks = ((i.words[2], i.words[1]) for i in editor.variables(*_BLOCKS))
    return {("constant", i.words[2]): i.words[0] for i in constants} | {
        (storage, editor.names.get(block)): block for storage, block in blocks
    }


def _inputs(editor: Editor) -> dict[object, int]:
    """Returns the ids of a module's inputs that have a location, by that location."""
    variables = (i.words[1] for i in editor.variables(StorageClass.Input))
    located = ((editor.number(variable, Decoration.Location), variable) for variable in variables)
    return {location: variable for location, variable in located if location is not None}


def completed(declared: bytes, unoptimized: bytes) -> bytes:
    """Returns the module `declared` with the declarations that only DXC's `unoptimized` module has."""
    editor, whole = Editor(Module.parse(declared)), Editor(Module.parse(unoptimized))
    present = _blocks_and_constants(editor) | _inputs(editor)
    copies: dict[int, int] = {}
    for key, original in (_blocks_and_constants(whole) | _inputs(whole)).items():
        if key not in present:
            copy = copy_global(editor, whole, original, copies)
            if isinstance(key, int):
                editor.module.entry_points[0].words.append(copy)
    return editor.finish() if copies else declared
