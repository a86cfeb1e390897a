"""The pass `strip`, which removes names, source text, line numbers and non-semantic instructions."""

from shader_assets.edits.context import PassContext
from shader_assets.edits.parameters import Parameters
from shader_assets.spirv.module import Module

# Before SPIR-V 1.6 `--strip-debug` spares the strings of non-semantic instructions, such as source text.
FLAGS = ("--strip-debug", "--strip-nonsemantic", "--strip-debug")


def run(module: Module, _parameters: Parameters, context: PassContext) -> Module:
    """Returns a new module without debug information and non-semantic instructions."""
    return context.optimize(module, FLAGS)
