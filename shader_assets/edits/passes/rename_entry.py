"""The pass `rename-entry`, which gives an entry point another name."""

from shader_assets.edits.context import PassContext
from shader_assets.edits.parameters import RenameEntry
from shader_assets.errors import ShaderError
from shader_assets.spirv import grammar
from shader_assets.spirv.changes import rename_entry_point
from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Instruction, Module, encode_string
from shader_assets.spirv.target import STAGE_OF_MODEL, stage_named


def run(module: Module, parameters: RenameEntry, context: PassContext) -> None:
    """Renames the one entry point that fits the parameters `from` and `stage`, in place.

    Its function's debug name follows, if that was the same. Raises ShaderError if several entry points fit,
    or the stage has one of the new name already.
    """
    stage = parameters.stage and stage_named(parameters.stage)
    found = [
        entry
        for entry in module.entry_points
        if parameters.old in (None, entry.string(2)) and stage in (None, _stage(entry))
    ]
    if not found:
        wanted = " ".join(filter(None, [stage, "entry point", parameters.old]))
        context.report_missing(f"the module has no {wanted}; it has {_list(module.entry_points) or 'none'}")
        return
    if len(found) > 1:
        raise ShaderError(f"more than one entry point fits: {_list(found)}; choose with `from` or `stage`")
    entry = found[0]
    for other in module.entry_points:
        if other is not entry and (other.words[0], other.string(2)) == (entry.words[0], parameters.to):
            raise ShaderError(f"the module has the entry point {_list([other])} already")
    old = entry.string(2)
    rename_entry_point(entry, parameters.to)
    for name in module.names:
        if name.op == Op.Name and name.words[0] == entry.words[1] and name.string(1) == old:
            name.words[1:] = encode_string(parameters.to)


def _list(entries: list[Instruction]) -> str:
    """Returns `OpEntryPoint` instructions as text for a message: `main (vertex), main (fragment)`."""
    return ", ".join(f"{entry.string(2)} ({_stage(entry)})" for entry in entries)


def _stage(entry: Instruction) -> str:
    """Returns the stage of an `OpEntryPoint`, such as `vertex`, or else the name of its execution model."""
    model = grammar.name_of("ExecutionModel", entry.words[0])
    return STAGE_OF_MODEL.get(model, model)
