"""Trims the SPIR-V that DXC writes to one entry point and to the declarations that it uses."""

from shader_assets.compilers.dxc import program
from shader_assets.compilers.languages import DXC_MISSING_ENTRY
from shader_assets.compilers.unit import Unit
from shader_assets.errors import ShaderError
from shader_assets.spirv import grammar
from shader_assets.spirv.changes import rename_entry_point
from shader_assets.spirv.decorations import find_decorations
from shader_assets.spirv.enums import Capability, Decoration
from shader_assets.spirv.module import Module
from shader_assets.spirv.target import STAGE_OF_MODEL, TARGETS
from shader_assets.toolchain import spirv_tools

# DXC's last steps, which its `-fspv-preserve` arguments only hold back.
_REMOVE_UNUSED = ("--eliminate-dead-code-aggressive", "--trim-capabilities", "--compact-ids")


def without_unused(spirv: bytes, unit: Unit) -> bytes:
    """Returns a module without its unused declarations: what DXC gives when it is not asked to keep them."""
    return spirv_tools.optimize(spirv, _REMOVE_UNUSED, TARGETS[unit.target].source_env)[0]


def with_one_entry_point(spirv: bytes, unit: Unit, *, trim: bool) -> bytes:
    """Returns DXC's module with only the unit's entry point, renamed to `main` if `entry_name` says so.

    With `trim`, what only the file's other entry points used is removed too.
    """
    is_whole_file = program.profile(unit) == "lib"
    if not is_whole_file and unit.options.entry_name != "main":
        return spirv
    module = Module.parse(spirv)
    has_others = is_whole_file and _drop_others(module, unit)
    if unit.options.entry_name == "main":
        rename_entry_point(module.entry_points[0], "main")
    return without_unused(module.to_bytes(), unit) if has_others and trim else module.to_bytes()


def _drop_others(module: Module, unit: Unit) -> bool:
    """Removes a module's exports and all entry points but the unit's, and returns whether there were any.

    A `lib` profile gives all of a file's. Raises ShaderError if the unit's is missing or has another stage.
    """
    own = next((entry for entry in module.entry_points if entry.string(2) == unit.entry), None)
    if own is None:
        raise ShaderError(f"{DXC_MISSING_ENTRY}: no function {unit.entry} has a [shader] attribute")
    stage = STAGE_OF_MODEL[grammar.name_of("ExecutionModel", own.words[0])]
    if unit.stage not in (None, stage):
        raise ShaderError(f"{unit.entry} is marked as a {stage} shader, and its stage is set to {unit.stage}")
    exports = find_decorations(module, Decoration.LinkageAttributes)
    has_others = len(module.entry_points) > 1 or bool(exports)
    module.entry_points = [own]
    module.execution_modes = [mode for mode in module.execution_modes if mode.words[0] == own.words[1]]
    module.annotations = [annotation for annotation in module.annotations if annotation not in exports]
    module.capabilities = [
        capability for capability in module.capabilities if capability.words[0] != Capability.Linkage
    ]
    return has_others
