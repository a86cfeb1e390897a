"""Small changes to a module that passes, translations and repairs share. Each works in place."""

from collections.abc import Callable, Sequence

from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Function, Instruction, Module, decode_string, encode_string


def type_id(module: Module, op: int, *operands: int) -> int:
    """The id of a type, which is declared if the module lacks it."""
    for instruction in module.globals:
        if instruction.op == op and instruction.words[1:] == list(operands):
            return instruction.words[0]
    module.globals.append(Instruction(op, [module.new_id(), *operands]))
    return module.bound - 1


def add_function(module: Module, name: str, body: list[Instruction], last: int = Op.Return) -> int:
    """Adds `void name()`, whose one block ends with the opcode `last`. Gives its id."""
    void = type_id(module, Op.TypeVoid)
    signature = type_id(module, Op.TypeFunction, void)
    head = Instruction(Op.Function, [void, module.new_id(), 0, signature])
    label = Instruction(Op.Label, [module.new_id()])
    end = [Instruction(last, []), Instruction(Op.FunctionEnd, [])]
    module.functions.append(Function([head, label, *body, *end]))
    module.names.append(Instruction(Op.Name, [head.words[1], *encode_string(name)]))
    return head.words[1]


def require_extension(module: Module, choices: Sequence[str]) -> None:
    """Declares the first of `choices`, unless the module has one of them."""
    if choices and not any(extension.string(0) in choices for extension in module.extensions):
        module.extensions.append(Instruction(Op.Extension, encode_string(choices[0])))


def rename_entry_point(entry: Instruction, name: str) -> None:
    entry.words[2 : decode_string(entry.words, 2)[1]] = encode_string(name)


def trim_interfaces(module: Module, keep: Callable[[int], bool]) -> None:
    """Each entry point lists the global variables that it uses. This leaves those that `keep` accepts."""
    for entry in module.entry_points:
        first = decode_string(entry.words, 2)[1]
        entry.words[first:] = filter(keep, entry.words[first:])


def forget(module: Module, ids: set[int]) -> None:
    """Removes the names and decorations of `ids`."""
    for section in (module.names, module.annotations):
        section[:] = [i for i in section if not i.words or i.words[0] not in ids]
