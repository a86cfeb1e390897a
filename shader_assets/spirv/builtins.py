"""Tells whether a module uses a built-in variable, such as `gl_PointSize`."""

from shader_assets.spirv.decorations import decoration_number
from shader_assets.spirv.enums import Decoration, Op
from shader_assets.spirv.module import Module


def uses_builtin(spirv: bytes, *builtins: int) -> bool:
    """Returns whether the module uses any of `builtins`, which are values of `BuiltIn`.

    A built-in that is a variable of its own counts once it is declared. A member of a block counts only if
    an access chain leads to it, since compilers declare all of `gl_PerVertex`, used or not.
    """
    module = Module.parse(spirv)
    decorations = [
        i
        for i in module.annotations
        if i.op in (Op.Decorate, Op.MemberDecorate)
        and decoration_number(i) == Decoration.BuiltIn
        and i.words[-1] in builtins
    ]
    if any(i.op == Op.Decorate for i in decorations):
        return True
    members = {tuple(i.words[:2]) for i in decorations}
    values = {i.words[1]: i.words[2] for i in module.globals if i.op == Op.Constant}
    pointees = {i.words[0]: i.words[2] for i in module.globals if i.op == Op.TypePointer}
    blocks = {i.words[1]: pointees[i.words[0]] for i in module.globals if i.op == Op.Variable}
    elements = {i.words[0]: i.words[1] for i in module.globals if i.op == Op.TypeArray}
    for words in (i.words for i in module.instructions() if i.op == Op.AccessChain):
        block = blocks.get(words[2], 0)
        block, indexes = (elements[block], words[4:]) if block in elements else (block, words[3:])
        if indexes and (block, values.get(indexes[0])) in members:
            return True
    return False
