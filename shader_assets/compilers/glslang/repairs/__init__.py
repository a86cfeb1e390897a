"""Repairs the wrong code that glslang writes for valid GLSL, or refuses it.

Few shaders meet any of these faults. So `signs.py` has a quick search for each, and only a hit loads the
repair's code and parses the module. A module without a fault keeps its bytes.
docs/reference/tool-faults.md has the list.
"""

from collections.abc import Callable

from shader_assets.compilers.glslang.repairs import signs
from shader_assets.errors import ShaderError


def repaired(
    spirv: bytes, text: bytes, statements: Callable[[], bytes], code: Callable[[], bytes], env: str
) -> bytes:
    """Returns glslang's module without its known faults. Raises `Unrepairable` for those that stay.

    `text`, `statements` and `code` are the forms of the source that `signs.py` describes. `env` is
    SPIRV-Tools' name for the module's version of SPIR-V.
    """
    if signs.of_late_sizes(text, code):
        from shader_assets.compilers.glslang.repairs import workgroup_size

        workgroup_size.refuse_early_reads(code())
    found = (
        has_logic := signs.of_spec_logic(spirv, statements) and not _is_valid(spirv, env),
        has_lengths := signs.of_specialized_arrays(spirv),
        has_offsets := signs.of_moved_members(text, statements, code),
        copies_bools := signs.of_copied_bools(spirv, text),
        has_qualifiers := signs.of_lost_qualifiers(spirv, text),
        is_precise := b"precise" in text and b"precise" in code(),
        has_effects := any(signs.calls_with_effects(spirv, statements)),
    )
    if not any(found):
        return spirv
    from shader_assets.compilers.glslang.repairs import (
        arguments,
        copies,
        memory_qualifiers,
        offsets,
        precise,
        spec_logic,
    )
    from shader_assets.spirv.editor import Editor
    from shader_assets.spirv.module import Module

    editor = Editor(Module.parse(spirv))
    if has_logic:
        spec_logic.repair(editor)
    if has_lengths:
        copies.refuse_specialized_arrays(editor)
    if has_offsets:
        offsets.refuse_moved_members(editor, code())
    if copies_bools:
        copies.repair_bools(editor)
    if has_qualifiers:
        memory_qualifiers.repair(editor, code().decode(errors="replace"))
    if is_precise:
        precise.repair(editor, code().decode(errors="replace"))
    if has_effects and (calls := list(signs.calls_with_effects(spirv, code))):
        arguments.refuse_untraceable(calls)
        arguments.read_in_order(editor)
    return spirv if editor.module.to_bytes() == spirv else editor.finish()


def _is_valid(spirv: bytes, env: str) -> bool:
    """Returns whether a module obeys SPIR-V's own rules, with any layout of blocks."""
    from shader_assets.toolchain import spirv_tools

    try:
        spirv_tools.validate(spirv, env, scalar_layout=True)
    except ShaderError:
        return False
    return True
