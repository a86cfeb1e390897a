"""The request that glslang's C API takes for one compile."""

import ctypes
from ctypes import c_char_p, c_int, c_size_t, c_void_p

from shader_assets.spirv.target import TARGETS

Include = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_char_p, c_char_p, c_size_t)
SPIRV_RULES, VULKAN_RULES, CASCADING_ERRORS = 1 << 3, 1 << 4, 1 << 7


class Input(ctypes.Structure):
    """glslang's `glslang_input_t`: the source, stage, target and callbacks of one compile."""

    _fields_ = (
        ("language", c_int),
        ("stage", c_int),
        ("client", c_int),
        ("client_version", c_int),
        ("target_language", c_int),
        ("target_language_version", c_int),
        ("code", c_char_p),
        ("default_version", c_int),
        ("default_profile", c_int),
        ("force_default_version_and_profile", c_int),
        ("forward_compatible", c_int),
        ("messages", c_int),
        ("resource", c_void_p),
        ("include_system", Include),
        ("include_local", Include),
        ("free_include_result", c_void_p),
        ("callbacks_context", c_void_p),
    )


def request(text: bytes, stage: int, resources: int, rules: dict[str, int]) -> Input:
    """Returns the `Input` that asks glslang to compile `text` as GLSL.

    `stage` is glslang's number for the stage, and `resources` the address of the resource limits. `rules` are
    further fields, as from `spirv_rules`.
    """
    return Input(1, stage, code=text, default_version=100, default_profile=1, resource=resources, **rules)


def spirv_rules(target: str, *, opengl: bool = False) -> dict[str, int]:
    """Returns the fields of `Input` that ask for SPIR-V for a target such as `vulkan1.3`.

    With `opengl`, the source is compiled under the rules of OpenGL 4.5 in place of Vulkan's.
    """
    vulkan, spirv = TARGETS[target].vulkan, TARGETS[target].spirv
    return {
        "client": 2 if opengl else 1,
        "client_version": 450 if opengl else 1 << 22 | vulkan << 12,
        "target_language": 1,
        "target_language_version": 1 << 16 | spirv << 8,
        "messages": SPIRV_RULES | CASCADING_ERRORS | (0 if opengl else VULKAN_RULES),
    }
