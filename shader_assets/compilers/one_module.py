"""Makes one module of a file's entry points, for `one_module`.

Each entry point is first compiled alone, so it has all the repairs and source facts of a module of its own.
"""

from collections.abc import Sequence

from msgspec import structs

from shader_assets.compilers.languages import Compiler
from shader_assets.compilers.one_module_bindings import is_parameter, unify
from shader_assets.compilers.unit import Compiled, Unit
from shader_assets.errors import ShaderError
from shader_assets.layout.facts import ENTRY_PARAMETERS, SourceFacts
from shader_assets.source.text import Read
from shader_assets.spirv import grammar
from shader_assets.spirv.changes import rename_entry_point
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import Op, StorageClass
from shader_assets.spirv.joining import joined
from shader_assets.spirv.module import Instruction, Module, decode_string, encode_string
from shader_assets.spirv.target import STAGE_OF_MODEL


def join(units: Sequence[Unit], parts: Sequence[Compiled], compiler: Compiler, read: Read) -> Compiled:
    """Returns one module with the entry points of `parts`, which are the compiled `units`.

    Raises ShaderError if they cannot share a module.
    """
    real = [Editor(Module.parse(part.spirv)) for part in parts]
    declared = [Editor(Module.parse(part.declared or part.spirv)) for part in parts]
    _refuse_namesakes(units, real)
    unify(units, real, declared, compiler, read)
    for unit, ours, theirs in zip(units, real, declared, strict=True):
        rename_entry_point(theirs.module.entry_points[0], ours.module.entry_points[0].string(2))
        _list_all_varyings(theirs)
        _name_after_entry_point(ours, unit.entry or "")
        _name_after_entry_point(theirs, unit.entry or "")
    for editor in declared:  # Their unused declarations may have asked for another, but they are never run.
        editor.module.memory_model[0].words[1] = real[0].module.memory_model[0].words[1]
    try:
        spirv, everything = (joined([e.module for e in editors]).to_bytes() for editors in (real, declared))
    except ShaderError as error:
        cause = error.diagnostics[0].text
        raise ShaderError(f"with `one_module` the entry points must fit in one module, but {cause}") from None
    return Compiled(spirv, declared=everything, facts=_facts(units, parts))


def _refuse_namesakes(units: Sequence[Unit], editors: Sequence[Editor]) -> None:
    """Raises ShaderError if two entry points of one stage have the same name in their modules."""
    owners: dict[tuple[int, str], Unit] = {}
    for unit, editor in zip(units, editors, strict=True):
        entry = editor.module.entry_points[0]
        if (first := owners.setdefault((entry.words[0], entry.string(2)), unit)) is not unit:
            stage = STAGE_OF_MODEL[grammar.name_of("ExecutionModel", entry.words[0])]
            raise ShaderError(
                f"{first.entry} and {unit.entry} would both be the {stage} shader `{entry.string(2)}` of one "
                'module; with `one_module`, set `entry_name = "source"`'
            )


def _list_all_varyings(editor: Editor) -> None:
    """Lists the unused inputs and outputs in a module's one entry point too, which Slang does not."""
    entry = editor.module.entry_points[0]
    listed = set(entry.words[decode_string(entry.words, 2)[1] :])
    varyings = (i.words[1] for i in editor.variables(StorageClass.Input, StorageClass.Output))
    entry.words += [variable for variable in varyings if variable not in listed]


def _name_after_entry_point(editor: Editor, entry: str) -> None:
    """Gives a module's entry function its name in the source, and puts that before its parameters' names.

    Slang calls the parameters of every entry point `entryPointParams`. That becomes `vs.entryPointParams`.
    """
    module = editor.module
    names = {module.entry_points[0].words[1]: entry} if module.names else {}
    for variable in (i.words[1] for i in module.globals if i.op == Op.Variable):
        if not is_parameter(name := editor.names.get(variable, "")):
            continue
        names[variable] = f"{entry}.{name}"
        block = editor.element(editor.definitions[variable].words[0]).words[0]
        if name == ENTRY_PARAMETERS and block in editor.names:
            names[block] = f"{entry}.{editor.names[block]}"
    module.names[:] = [i for i in module.names if i.op != Op.Name or i.words[0] not in names]
    module.names += [Instruction(Op.Name, [target, *encode_string(name)]) for target, name in names.items()]


def _facts(units: Sequence[Unit], parts: Sequence[Compiled]) -> SourceFacts:
    """Returns the source facts of all entry points. Each has semantics of its own."""
    whole = SourceFacts()
    for unit, facts in zip(units, (part.facts or SourceFacts() for part in parts), strict=True):
        whole = structs.replace(
            whole,
            bit_fields=whole.bit_fields | facts.bit_fields,
            semantics=whole.semantics | {f"{unit.entry} {key}": one for key, one in facts.semantics.items()},
            unbounded=tuple(dict.fromkeys(whole.unbounded + facts.unbounded)),
            raw_types=whole.raw_types | facts.raw_types,
        )
    return whole
