"""Tells `build --check` why committed modules may differ from this machine's with no source changed."""

import contextlib
import os
from collections.abc import Iterator

from shader_assets.engine.outputs import Outputs
from shader_assets.errors import Diagnostic, ShaderError, first_few
from shader_assets.spirv.module import Module

_COMPILERS = {14: "DXC", 40: "Slang"}
"""The compilers of HLSL, by the number that Khronos has given them for a module's header."""


def _compiler(spirv: bytes) -> str | None:
    """Returns "DXC" or "Slang" if that compiler made a module, or else None."""
    return _COMPILERS.get(Module.parse(spirv).generator >> 16)


def notes(outputs: Outputs) -> Iterator[Diagnostic]:
    """Yields a note for each way in which another machine's compiler may have made the stale modules differ.

    `outputs` is the output folder after a dry run. glslang, SPIRV-Tools and Slang are pinned, but each
    machine has its own DXC, or none.
    """
    modules: dict[tuple[str | None, str | None], list[str]] = {}
    for path, render in sorted(outputs.unwritten.items()):
        with contextlib.suppress(OSError, ShaderError):  # The file is missing, or is no module.
            if path.endswith(".dxil") and os.path.exists(outputs.full_path(path)):
                modules.setdefault(("DXC", "DXC"), []).append(path)
            elif path.endswith(".spv"):
                with open(outputs.full_path(path), "rb") as file:
                    modules.setdefault((_compiler(file.read()), _compiler(render())), []).append(path)
    for (before, now), paths in modules.items():
        if before and now and before != now:
            text = (
                f"{before} compiled {first_few(paths)}, and this machine would use {now}; "
                "set `hlsl.compiler` in shaders.toml, so that all machines use the same"
            )
            yield Diagnostic(text, level="note")
        elif before == now == "DXC":
            text = (
                "if no source, setting or profile has changed, another build of DXC compiled "
                f"{first_few(paths)}; name one in `[tools] dxc`, or check on the system that writes them"
            )
            yield Diagnostic(text, level="note")
