"""Whether glslang accepts generated GLSL as a driver would get it, with no SPIR-V rules."""

import re
from ctypes import byref

from shader_assets.toolchain import glslang_api


def complaint(text: str, stage: str) -> str | None:
    """glslang's first error, if it has one."""
    library, code = glslang_api._library(), text.encode()
    request = glslang_api._Input(
        language=1,
        stage=glslang_api._STAGE_NUMBERS[stage],
        code=code,
        default_version=100,
        default_profile=1,
        resource=glslang_api._resources(),
    )
    shader = library.glslang_shader_create(byref(request))
    try:
        library.glslang_shader_set_preprocessed_code(shader, code)
        if library.glslang_shader_parse(shader, byref(request)):
            return None
        log: str = library.glslang_shader_get_info_log(shader).decode(errors="replace")
    finally:
        library.glslang_shader_delete(shader)
    first = re.search(r"^ERROR: (?:\d+:\d+: )?(.*)", log, re.MULTILINE)
    return first[1].strip() if first else log.strip()
