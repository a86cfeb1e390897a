"""Runs all the repairs of source-level debug information on a compiler's module."""

from shader_assets.compilers.debug_info import files, places, version
from shader_assets.compilers.debug_info.instructions import DebugEditor
from shader_assets.compilers.unit import Unit
from shader_assets.source.text import Read
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Module


def mended(spirv: bytes, unit: Unit, read: Read, *, has_columns: bool) -> bytes:
    """Returns a module whose debug information is valid, and the same in every folder and on every machine.

    `has_columns` is false if the compiler got code with other spacing than the user's.
    """
    module = Module.parse(spirv)
    if not any(i.string(1).startswith("NonSemantic.Shader.DebugInfo.") for i in module.imports):
        return spirv
    editor = DebugEditor(module)
    texts = files.rename(editor, unit, read)
    files.drop_folders(editor, unit)
    version.lower(editor)
    version.drop_forward_references(editor)
    version.drop_unused_pointers(editor)
    places.move_to_names(editor, texts)
    places.keep_within_texts(editor, texts, has_columns=has_columns)
    files.embed(editor, texts)
    naming = (Op.ExtInst, Op.Line, Op.Source)
    used = {word for i in module.instructions() if i.op in naming for word in editor.ids_used(i)}
    kept = [i for i in module.debug_sources if i.op != Op.String or i.words[0] in used]
    module.debug_sources[:] = sorted(kept, key=lambda i: i.op != Op.String)
    editor.finish()
    _renumber(editor)
    return module.to_bytes()


def _renumber(editor: DebugEditor) -> None:
    """Numbers the ids in their order. Strings that have gone, such as a working folder, then leave no gap."""
    everything = list(editor.module.instructions())
    if any(i.op not in grammar.INSTRUCTIONS for i in everything):
        return
    results = [i.result_id for i in everything if i.result_id is not None]
    numbers = {old: new for new, old in enumerate(results, 1)}
    places = [(i, editor.id_positions(i)) for i in everything]
    for instruction, positions in places:
        own = [] if instruction.result_id is None else [0 if instruction.type_id is None else 1]
        for at in (*own, *positions):
            instruction.words[at] = numbers.get(instruction.words[at], 0)
    editor.module.bound = len(results) + 1
