"""Looks for a DXC that `init` can name in shaders.toml."""

import os
import shutil
from collections.abc import Iterator

from shader_assets.errors import ShaderAssetsError
from shader_assets.toolchain import native

_PROBE = b"[numthreads(1, 1, 1)] void main() {}\n"


def find_dxc() -> tuple[str | None, list[str]]:
    """Returns the first DXC on PATH or in the Vulkan SDK that writes SPIR-V, and those found that do not.

    The first is given as the value for `[tools] dxc`, or is None. The others are given by their paths.
    """
    unfit: list[str] = []
    for name, path in _candidates():
        if _writes_spirv(path):
            return name, unfit
        unfit.append(path)
    return None, list(dict.fromkeys(unfit))


def _candidates() -> Iterator[tuple[str, str]]:
    """Yields each DXC on PATH or in the Vulkan SDK: how shaders.toml would name it, and its absolute path."""
    # The bare name serves on colleagues' machines too.
    if found := shutil.which("dxc"):
        yield "dxc", os.path.abspath(found)
    sdk = os.environ.get("VULKAN_SDK")
    if sdk and (found := shutil.which("dxc", path=os.path.join(os.path.abspath(sdk), "bin"))):
        yield found.replace(os.sep, "/"), found


def _writes_spirv(path: str) -> bool:
    """Returns whether the DXC at `path` compiles a tiny shader to SPIR-V. The Windows SDK's does not."""
    with native.sandbox({"probe.hlsl": _PROBE}) as root:
        try:
            return native.run(path, ["-spirv", "-T", "cs_6_0", "probe.hlsl", "-Fo", "probe.spv"], root)[0]
        except ShaderAssetsError:
            return False
