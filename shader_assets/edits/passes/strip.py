"""The pass `strip`, which removes names, source text, line numbers and non-semantic instructions."""

from shader_assets.edits.context import PassContext
from shader_assets.edits.parameters import Parameters
from shader_assets.spirv.module import Module, capabilities_and_extensions

# Before SPIR-V 1.6 `--strip-debug` spares the strings of non-semantic instructions, such as source text.
FLAGS = ("--strip-debug", "--strip-nonsemantic", "--strip-debug")
_FORWARD_REFERENCES = "SPV_KHR_relaxed_extended_instruction"


def run(module: Module, _parameters: Parameters, context: PassContext) -> Module:
    """Returns a new module without debug information and non-semantic instructions."""
    return Module.parse(without_debug_extension(context.optimize(module, FLAGS).to_bytes()))


def without_debug_extension(stripped: bytes) -> bytes:
    """Returns a module without the extension that `FLAGS` leave, and only non-semantic instructions need."""
    if _FORWARD_REFERENCES not in capabilities_and_extensions(stripped)[1]:
        return stripped
    module = Module.parse(stripped)
    module.extensions[:] = [i for i in module.extensions if i.string(0) != _FORWARD_REFERENCES]
    return module.to_bytes()
