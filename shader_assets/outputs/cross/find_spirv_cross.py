"""Finds SPIRV-Cross's C library without loading it, since every build asks for its identity."""

import os
import sys
from pathlib import Path

from shader_assets.errors import ToolchainError
from shader_assets.toolchain import system
from shader_assets.tracking.recorder import FILE, PROGRAM, Recorder

OWN_LIBRARY = "SHADER_ASSETS_SPIRV_CROSS"
"""The environment variable that names the library, or its folder."""
_FILES = {
    "win32": ("spirv-cross-c-shared.dll",),
    "darwin": ("libspirv-cross-c-shared.0.dylib", "libspirv-cross-c-shared.dylib"),
}.get(sys.platform, ("libspirv-cross-c-shared.so.0", "libspirv-cross-c-shared.so"))
_SDK = "install the Vulkan SDK and set VULKAN_SDK, or build SPIRV-Cross with -DSPIRV_CROSS_SHARED=ON"
_COMMANDS = {
    "debian": "run `sudo apt-get install libspirv-cross-c-shared0`",
    "arch": "run `sudo pacman -S spirv-cross`",
}


def find(recorder: Recorder | None = None) -> Path | None:
    """Returns the path of SPIRV-Cross's shared library, or None if it is not found.

    If `SHADER_ASSETS_SPIRV_CROSS` is set, only that place is tried. Otherwise the Vulkan SDK comes first, and
    then the system's folders.
    """
    recorder = recorder or Recorder()
    if given := recorder.variable(OWN_LIBRARY):
        folders = [Path(given), *system.folders_under(given)]
    else:
        sdk = recorder.variable("VULKAN_SDK")
        folders = (system.folders_under(sdk) if sdk else []) + system.library_folders(recorder)
    paths = ([Path(given)] if given else []) + [folder / file for folder in folders for file in _FILES]
    found = (path.absolute() for path in paths)
    return next((path for path in found if recorder.file_type(str(path)) in (FILE, PROGRAM)), None)


def library() -> Path:
    """Returns the path of SPIRV-Cross's library, or raises a ToolchainError that says how to get it."""
    if found := find():
        return found
    given = os.environ.get(OWN_LIBRARY)
    problem = f"is not at {given}, where {OWN_LIBRARY} points" if given else "is not installed"
    how = system.advice(_COMMANDS, _SDK)
    raise ToolchainError(f"SPIRV-Cross {problem}: {how}, or set {OWN_LIBRARY} to its library, {_FILES[0]}")


def identity(recorder: Recorder) -> str:
    """Returns a hash of SPIRV-Cross's library, or an empty string if there is none.

    It is part of each recipe, so installing or upgrading the library reruns the translations.
    """
    return recorder.tool(str(found)) if (found := find(recorder)) else ""
