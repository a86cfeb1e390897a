"""Finds how a module uses its resources, which in WGSL is part of their types."""

from collections import defaultdict
from typing import Literal

from shader_assets.outputs.cross.wgsl.arrays import BindingPoint
from shader_assets.spirv import grammar
from shader_assets.spirv.enums import Op
from shader_assets.spirv.index import ACCESS_CHAINS, Index
from shader_assets.spirv.module import Module

Use = Literal["read", "compared", "measured", "atomic"]
"""A storage image is "read", a texture is "compared" with a depth or "measured" by a size query, and a buffer
has "atomic" operations.
"""
_HANDED_ON = (*ACCESS_CHAINS, Op.CopyObject, Op.Load, Op.CompositeExtract, Op.SampledImage, Op.Image)
_USES: dict[int, Use] = {
    Op.ImageRead: "read",
    **dict.fromkeys((Op.ImageQuerySize, Op.ImageQuerySizeLod, Op.ImageQueryLevels), "measured"),
    Op.ImageQuerySamples: "measured",
    **{op: "compared" for op, entry in grammar.INSTRUCTIONS.items() if "Dref" in entry.name},
    **{op: "atomic" for op, entry in grammar.INSTRUCTIONS.items() if entry.name.startswith("OpAtomic")},
}


def find(spirv: bytes) -> dict[BindingPoint, set[Use]]:
    """Returns the uses of each resource that has any, by its set and binding.

    No function of the module may take a resource as a parameter.
    """
    module = Module.parse(spirv)
    index = Index(module)
    points = {i.words[1]: index.slot(i.words[1]) for i in module.globals if i.op == Op.Variable}
    found: dict[BindingPoint, set[Use]] = defaultdict(set)
    for function in module.functions:
        for i in function.instructions:
            if i.op in _HANDED_ON:
                points[i.words[1]] = points.get(i.words[2])
            elif i.op in _USES and (point := points.get(i.words[0 if i.result_id is None else 2])):
                found[point].add(_USES[i.op])
    return found
