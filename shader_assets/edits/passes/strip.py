"""The pass `strip`, which removes names, source text, line numbers and non-semantic instructions."""

from shader_assets.edits.context import PassContext
from shader_assets.edits.parameters import Parameters
from shader_assets.spirv.module import Module

FLAGS = ("--strip-debug", "--strip-nonsemantic")


def run(module: Module, _parameters: Parameters, context: PassContext) -> Module:
    """Returns a new module without debug information and non-semantic instructions."""
    return context.optimize(module, FLAGS)
