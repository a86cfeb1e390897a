"""A team's own pass, written against release f69898f."""

from shader_assets.edits.index import Index
from shader_assets.errors import ShaderError
from shader_assets.spirv.enums import Decoration, Op, StorageClass
from shader_assets.spirv.module import Instruction, Module


def exact(module: Module, listed_in, read):
    """Keeps drivers from fusing the sums of the listed functions, and marks each buffer as coherent."""
    index = Index(module)
    by_name = {index.label(function.id): function for function in module.functions}
    for name in read(listed_in).decode().split():
        if name not in by_name:
            raise ShaderError(f"there is no function {name}")
        for each in by_name[name].instructions:
            if each.op == Op.FAdd and index.definitions[each.type_id].op == Op.TypeFloat:
                module.annotations.append(
                    Instruction(Op.Decorate, [each.result_id, Decoration.NoContraction])
                )
    for each in module.globals:
        if each.op == Op.Variable and each.words[2] == StorageClass.StorageBuffer:
            own = each.result_id
            if index.users(own) and index.decoration(own, Decoration.Binding) and own not in index.exports:
                module.annotations.append(Instruction(Op.Decorate, [own, Decoration.Coherent]))
    module.new_id()
    print(len(module.capabilities), "capability,", "main" in index.names.values())
    return module
