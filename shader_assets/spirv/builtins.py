"""Which built-in variables a module's code touches."""

from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.module import Module


def uses_builtin(spirv: bytes, *builtins: int) -> bool:
    """Whether the body touches one. Compilers declare all of gl_PerVertex, used or not."""
    module = Module.parse(spirv)
    marks = [i for i in module.annotations if i.words[-2] == Decoration.BuiltIn and i.words[-1] in builtins]
    if any(mark.op == Op.Decorate for mark in marks):
        return True
    members = {tuple(mark.words[:2]) for mark in marks if mark.op == Op.MemberDecorate}
    values = {i.words[1]: i.words[2] for i in module.globals if i.op == Op.Constant}
    pointees = {i.words[0]: i.words[2] for i in module.globals if i.op == Op.TypePointer}
    blocks = {i.words[1]: pointees[i.words[0]] for i in module.globals if i.op == Op.Variable}
    chains = (i.words for i in module.instructions() if i.op == Op.AccessChain)
    return any((blocks.get(words[2]), values.get(words[3])) in members for words in chains if words[3:])
