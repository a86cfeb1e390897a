"""Small in-place changes to a module, which passes, translations and repairs of compiler output share."""

from collections.abc import Callable, Sequence

from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Function, Instruction, Module, decode_string, encode_string


def find_type(module: Module, op: int, *operands: int) -> int | None:
    """Returns the id of the module's first type with this opcode and these operands, or None."""
    return next((i.words[0] for i in module.globals if i.op == op and i.words[1:] == list(operands)), None)


def type_id(module: Module, op: int, *operands: int) -> int:
    """Returns the id of the type with this opcode and these operands. Declares it if the module lacks it."""
    if found := find_type(module, op, *operands):
        return found
    module.globals.append(Instruction(op, [module.new_id(), *operands]))
    return module.bound - 1


def add_function(module: Module, name: str, body: list[Instruction], last: int = Op.Return) -> int:
    """Adds the function `void name()` to the module, and returns its id.

    The function has one block: the instructions of `body`, and then the opcode `last`, which ends the block.
    """
    void = type_id(module, Op.TypeVoid)
    signature = type_id(module, Op.TypeFunction, void)
    head = Instruction(Op.Function, [void, module.new_id(), 0, signature])
    label = Instruction(Op.Label, [module.new_id()])
    end = [Instruction(last, []), Instruction(Op.FunctionEnd, [])]
    module.functions.append(Function([head, label, *body, *end]))
    module.names.append(Instruction(Op.Name, [head.words[1], *encode_string(name)]))
    return head.words[1]


def require_extension(module: Module, choices: Sequence[str]) -> None:
    """Makes the module declare one of the SPIR-V extensions named in `choices`.

    It adds the first, unless the module has any of them already. With no choices it does nothing.
    """
    if choices and not any(extension.string(0) in choices for extension in module.extensions):
        module.extensions.append(Instruction(Op.Extension, encode_string(choices[0])))


def rename_entry_point(entry: Instruction, name: str) -> None:
    """Replaces the name in `entry`, which is an OpEntryPoint instruction."""
    entry.words[2 : decode_string(entry.words, 2)[1]] = encode_string(name)


def trim_interfaces(module: Module, keep: Callable[[int], bool]) -> None:
    """Removes from each OpEntryPoint's list of global variables those whose id `keep` rejects."""
    for entry in module.entry_points:
        first = decode_string(entry.words, 2)[1]
        entry.words[first:] = filter(keep, entry.words[first:])


def forget(module: Module, ids: set[int]) -> None:
    """Removes the debug names and decorations of `ids` from the module. Their definitions stay."""
    for section in (module.names, module.annotations):
        section[:] = [i for i in section if not i.words or i.words[0] not in ids]
