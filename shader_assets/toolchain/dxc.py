"""Finds the DXCs of this machine, and the shared library that does a DXC's work."""

import os
from collections.abc import Iterator
from pathlib import Path

from shader_assets.toolchain import install
from shader_assets.toolchain.install import Program
from shader_assets.tracking.recorder import Recorder

HOW_TO_GET = "install the Vulkan SDK, put a `dxc` on PATH, or name one with `[tools] dxc` in shaders.toml"


def installed(recorder: Recorder) -> Iterator[Program]:
    """Yields each `dxc` program on PATH and then the Vulkan SDK's, once, whether or not it can write SPIR-V.

    A place is only looked at when the programs before it have been taken.
    """
    seen = set()
    for folder in _folders(recorder):
        found = install.find_program(os.path.join(folder, "dxc"), Path(folder), recorder)
        if found and (real := recorder.real_path(found.path)) not in seen:
            seen.add(real)
            yield found


def _folders(recorder: Recorder) -> Iterator[str]:
    """Yields the folders on PATH, and then the Vulkan SDK's folder of programs."""
    yield from install.search_path("PATH", recorder)
    if sdk := recorder.variable("VULKAN_SDK"):
        yield os.path.abspath(os.path.join(sdk, "bin"))
