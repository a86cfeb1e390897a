"""Gives an entry point the execution modes that DXC gives it."""

from shader_assets.compilers.hlsl_by_slang.signature import Signature
from shader_assets.spirv.changes import require_extension
from shader_assets.spirv.editor import Editor
from shader_assets.spirv.enums import ExecutionMode, Op
from shader_assets.spirv.module import Instruction

ATTRIBUTE_MODES = {
    "post_depth_coverage": "PostDepthCoverage",
    "early_and_late_tests": "EarlyAndLateFragmentTestsAMD",
    "depth_unchanged": "DepthUnchanged",
    **{
        f"stencil_ref_{test}_{face}": f"StencilRef{test.partition('_')[0].title()}{face.title()}AMD"
        for test in ("unchanged", "greater_equal", "less_equal")
        for face in ("front", "back")
    },
}
"""The SPIR-V execution mode that each `vk::` attribute asks for, by the attribute's name."""
_QUAD_OPERATIONS = (Op.GroupNonUniformQuadBroadcast, Op.GroupNonUniformQuadSwap)
_MODES = {f"vk::{name}": mode for name, mode in ATTRIBUTE_MODES.items()}
_MODES |= {"sv_depthgreaterequal": "DepthGreater", "sv_depthlessequal": "DepthLess"}  # For an older slangc.


def fix_modes(editor: Editor, entry: Signature) -> None:
    """Adds the execution modes that the entry point's attributes and semantics ask for, and Slang left out.

    From a domain shader it also removes the spacing, which is the hull shader's to state.
    """
    module = editor.module
    if entry.stage == "tessellation_evaluation":
        # Slang states a spacing here, which would contradict the hull shader's `partitioning`.
        module.execution_modes = [
            i for i in module.execution_modes if i.words[1] != ExecutionMode.SpacingEqual
        ]
    if quads := _quad_layout(editor):
        require_extension(module, ["SPV_KHR_compute_shader_derivatives"])
    for mode in [*(mode for name, mode in _MODES.items() if name in entry.names), *quads]:
        words = [module.entry_points[0].words[1], editor.require("ExecutionMode", mode)]
        if all(declared.words != words for declared in module.execution_modes):
            module.execution_modes.append(Instruction(Op.ExecutionMode, words))


def _quad_layout(editor: Editor) -> list[str]:
    """Returns the mode that says which threads of a workgroup form a quad, if the code reads across one."""
    modes = editor.module.execution_modes
    size = next((mode.words[2:] for mode in modes if mode.words[1] == ExecutionMode.LocalSize), None)
    code = (i for function in editor.module.functions for i in function.instructions)
    if size is None or not any(i.op in _QUAD_OPERATIONS for i in code):
        return []
    return [
        "DerivativeGroupLinearKHR" if size[0] % 4 == 0 and size[1:] == [1, 1] else "DerivativeGroupQuadsKHR"
    ]
