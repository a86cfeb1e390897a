"""Looks for a DXC that `init` can name."""

import os
import shutil
from collections.abc import Iterator

from shader_assets.errors import ShaderAssetsError
from shader_assets.toolchain import native

_PROBE = b"[numthreads(1, 1, 1)] void main() {}\n"


def find_dxc() -> tuple[str | None, list[str]]:
    """How shaders.toml is to name the first that works, and the paths of those before it that do not."""
    unfit: list[str] = []
    for name, path in _candidates():
        if _writes_spirv(path):
            return name, unfit
        unfit.append(path)
    return None, list(dict.fromkeys(unfit))


def _candidates() -> Iterator[tuple[str, str]]:
    # The bare name serves on colleagues' machines too.
    if found := shutil.which("dxc"):
        yield "dxc", os.path.abspath(found)
    sdk = os.environ.get("VULKAN_SDK")
    if sdk and (found := shutil.which("dxc", path=os.path.join(os.path.abspath(sdk), "bin"))):
        yield found.replace(os.sep, "/"), found


def _writes_spirv(path: str) -> bool:
    """The Windows SDK's DXC is built without SPIR-V."""
    with native.sandbox({"probe.hlsl": _PROBE}) as root:
        try:
            return native.run(path, ["-spirv", "-T", "cs_6_0", "probe.hlsl", "-Fo", "probe.spv"], root)[0]
        except ShaderAssetsError:
            return False
