from shader_assets.edits.index import Index
from shader_assets.errors import ShaderError
from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.module import Instruction


def exact(module, functions):
    """Keeps drivers from fusing the sums and differences in these functions."""
    index = Index(module)
    by_name = {index.label(function.id): function for function in module.functions}
    for name in functions:
        if name not in by_name:
            raise ShaderError(f"there is no function {name}")
        for instruction in by_name[name].instructions:
            if instruction.op in (Op.FAdd, Op.FSub):
                words = [instruction.result_id, Decoration.NoContraction]
                module.annotations.append(Instruction(Op.Decorate, words))
