"""Replaces decoration groups by plain decorations, so that no pass needs to know of them.

SPIRV-Tools has a pass for this, but that of 2026.2 can hang on a valid module.
"""

from shader_assets.spirv.changes import forget
from shader_assets.spirv.enums import Op
from shader_assets.spirv.index import Index
from shader_assets.spirv.module import Instruction, Module

_ON_A_MEMBER = {
    Op.Decorate: Op.MemberDecorate,
    Op.DecorateString: Op.MemberDecorateString,
    Op.DecorateId: Op.MemberDecorateIdEXT,
}


def flatten(module: Module) -> None:
    """Replaces a module's `OpDecorationGroup`s, in place, by the same decorations on each target."""
    groups = {i.words[0] for i in module.annotations if i.op == Op.DecorationGroup}
    if not groups:
        return
    index, plain = Index(module), []
    for use in module.annotations:
        group, *targets = use.words
        for shared in index.annotations(group):
            if use.op == Op.GroupDecorate:
                plain += [Instruction(shared.op, [target, *shared.words[1:]]) for target in targets]
            elif use.op == Op.GroupMemberDecorate:
                members = zip(targets[::2], targets[1::2], strict=False)
                plain += [Instruction(_ON_A_MEMBER[shared.op], [*at, *shared.words[1:]]) for at in members]
    forget(module, groups)
    module.annotations += plain
