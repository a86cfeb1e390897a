"""What nearly every job needs. A worker imports this while the main process is still planning."""

from shader_assets.spirv import declared, fingerprint, link, reflect  # noqa: F401
from shader_assets.steps import compile, refine  # noqa: F401
from shader_assets.toolchain import glsl, spirv_tools  # noqa: F401
