"""What nearly every job needs. A worker loads this while the main process is still planning."""

import contextlib
import re
from importlib import import_module

from shader_assets.errors import ShaderAssetsError
from shader_assets.spirv.target import TARGETS
from shader_assets.toolchain import glslang_api

_MODULES = (
    *("compilers.glslang", "steps.compile", "steps.refine", "toolchain.spirv_tools"),
    *("layout.declared", "layout.fingerprint", "layout.link", "layout.reflect"),
)
_START = 2**14


def prepare(target: str = "", edited: str = "") -> None:
    """If the `edited` file is GLSL, has glslang declare the built-ins of its version: most of a compile."""
    with contextlib.suppress(OSError, ShaderAssetsError), open(edited, "rb") as file:
        if version := re.search(rb"#version[\w \t]+", file.read(_START)):
            glslang_api.preprocess(
                version[0] + b"\n", b"", "vertex", TARGETS[target].source_env, lambda *_: None
            )
    for name in _MODULES:
        import_module(f"shader_assets.{name}")
