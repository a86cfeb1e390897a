"""Removes the constants and types that nothing in a module uses, and changes no id.

spirv-opt's `--eliminate-dead-const` would also take specialization constants and the workgroup size.
"""

from shader_assets.spirv import grammar
from shader_assets.spirv.index import Index
from shader_assets.spirv.module import Module

_REMOVABLE = ("OpConstant", "OpType", "OpUndef")


def without_unused_constants(spirv: bytes) -> bytes:
    """Returns a module without its unused constants and types. A name or a decoration counts as a use."""
    index = Index(module := Module.parse(spirv))
    unused = {i for i in module.globals if i.result_id and grammar.op_name(i.op).startswith(_REMOVABLE)}
    used = {word for i in module.instructions() if i not in unused for word in index.ids_used(i)}
    for instruction in reversed(module.globals):  # Each stands after those that it uses.
        if instruction in unused and instruction.result_id in used:
            unused.remove(instruction)
            used.update(index.ids_used(instruction))
    module.globals[:] = [i for i in module.globals if i not in unused]
    return module.to_bytes()
