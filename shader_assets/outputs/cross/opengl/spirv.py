"""Makes SPIR-V for OpenGL by way of GLSL 450, since sets, push constants and separate samplers have no other
route.
"""

import re

from shader_assets.compilers.glslang import compiler as glslang
from shader_assets.errors import ShaderError
from shader_assets.layout.model import Layout
from shader_assets.layout.slots import SlotMap
from shader_assets.outputs.cross.languages import translate
from shader_assets.outputs.cross.shader import choose_entry
from shader_assets.project.cross_options import GlslOptions, for_opengl
from shader_assets.spirv.changes import rename_entry_point
from shader_assets.spirv.module import Module

_MACRO = "SPIRV_CROSS_CONSTANT_ID_"
_CONSTANT = re.compile(rf"^(const \w+ \w+ = {_MACRO}(\d+);)$", re.M)
_WORKGROUP_SIZE = re.compile(rf"local_size_(\w) = ({_MACRO}(\d+))")
# SPIR-V for OpenGL has no uniforms without a location, and does have gl_BaseInstance.
_WITHOUT_DRAW_PARAMETERS = re.compile(r"^#else\nuniform int SPIRV_Cross_Base\w+;\n", re.M)


def to_opengl(spirv: bytes, layout: Layout, options: GlslOptions, slots: SlotMap | None = None) -> bytes:
    """Returns a Vulkan module as SPIR-V for OpenGL 4.5, by translating it to GLSL and compiling that.

    It keeps the entry point's name and the specialization constants. Its resources are at `slots`, or are
    numbered from 0. Raises ShaderError if either part fails.
    """
    entry = choose_entry(layout, options)
    text = translate(spirv, layout, "glsl", for_opengl(options), slots).text
    # SPIRV-Cross makes macros of specialization constants, which OpenGL's SPIR-V can keep.
    text = _CONSTANT.sub(r"layout(constant_id = \2) \1", text)
    text = _WORKGROUP_SIZE.sub(r"local_size_\1 = \2, local_size_\1_id = \3", text)
    try:
        compiled = glslang.compile_text(
            _WITHOUT_DRAW_PARAMETERS.sub("", text).encode(), entry.stage, "opengl4.5", opengl=True
        )
    except ShaderError as error:
        reason = next((d.text for d in error.diagnostics if d.level == "error"), "")
        raise ShaderError(f"cannot be translated to OpenGL's SPIR-V: glslang says: {reason}") from error
    module = Module.parse(compiled.spirv)
    rename_entry_point(module.entry_points[0], entry.name)
    return module.to_bytes()
