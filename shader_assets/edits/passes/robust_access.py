"""The pass `robust-access`, which clamps every index into a buffer or a composite value."""

from shader_assets.edits.context import PassContext
from shader_assets.edits.parameters import Parameters
from shader_assets.spirv.module import Module

FLAGS = ("--graphics-robust-access",)


def run(module: Module, _parameters: Parameters, context: PassContext) -> Module:
    """Returns a new module in which spirv-opt has clamped every index to its bounds."""
    return context.optimize(module, FLAGS)
