"""What nearly every job needs. A worker imports this while the main process is still planning."""

from shader_assets.compilers import glslang  # noqa: F401
from shader_assets.layout import (
    declared,  # noqa: F401
    fingerprint,  # noqa: F401
    link,  # noqa: F401
    reflect,  # noqa: F401
)
from shader_assets.steps import compile, refine  # noqa: F401
from shader_assets.toolchain import spirv_tools  # noqa: F401
