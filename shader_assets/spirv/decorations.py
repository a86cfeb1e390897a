"""Reads annotations: the instructions, such as OpDecorate, that decorate an id or a member of a struct."""

from shader_assets.spirv.enums import Op
from shader_assets.spirv.module import Instruction, Module

ON_IDS = {Op.Decorate, Op.DecorateId, Op.DecorateString}
ON_MEMBERS = {Op.MemberDecorate, Op.MemberDecorateIdEXT, Op.MemberDecorateString}


def decoration_number(annotation: Instruction) -> int:
    """Returns which decoration an annotation applies, as a value such as `Decoration.Binding`."""
    return annotation.words[2 if annotation.op in ON_MEMBERS else 1]


def decoration_operands(annotation: Instruction) -> list[int]:
    """Returns the words after an annotation's decoration: `OpDecorate %5 Binding 2` gives `[2]`."""
    return annotation.words[3 if annotation.op in ON_MEMBERS else 2 :]


def find_decorations(module: Module, *decorations: int) -> list[Instruction]:
    """Returns each OpDecorate that applies one of `decorations`. Those on members are left out."""
    return [i for i in module.annotations if i.op == Op.Decorate and i.words[1] in decorations]
