"""Adding types and functions to a module that only SPIRV-Cross will read."""

from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Function, Instruction, Module, encode_string


def type_id(module: Module, op: int, *operands: int) -> int:
    for instruction in module.globals:
        if instruction.op == op and instruction.words[1:] == list(operands):
            return instruction.words[0]
    module.globals.append(Instruction(op, [module.new_id(), *operands]))
    return module.bound - 1


def add_function(module: Module, name: str, body: list[Instruction], last: int = Op.Return) -> int:
    void = type_id(module, Op.TypeVoid)
    signature = type_id(module, Op.TypeFunction, void)
    head = Instruction(Op.Function, [void, module.new_id(), 0, signature])
    label = Instruction(Op.Label, [module.new_id()])
    end = [Instruction(last, []), Instruction(Op.FunctionEnd, [])]
    module.functions.append(Function([head, label, *body, *end]))
    module.names.append(Instruction(Op.Name, [head.words[1], *encode_string(name)]))
    return head.words[1]
