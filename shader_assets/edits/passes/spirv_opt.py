"""The pass `spirv-opt`, which runs any of SPIRV-Tools' passes."""

from shader_assets.edits.context import PassContext
from shader_assets.edits.parameters import SpirvOpt
from shader_assets.spirv.module import Module


def run(module: Module, parameters: SpirvOpt, context: PassContext) -> Module:
    """Returns a new module: the result of spirv-opt with the user's flags."""
    return context.optimize(module, parameters.flags)
