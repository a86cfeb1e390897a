"""Finds SPIRV-Cross's C library without loading it, since every build asks for its identity."""

import os
import platform
import sys
from pathlib import Path

from shader_assets.errors import ToolchainError
from shader_assets.recorder import FILE, PROGRAM, Recorder
from shader_assets.toolchain import install

OWN_LIBRARY = "SHADER_ASSETS_SPIRV_CROSS"
_FILES = {
    "win32": ("spirv-cross-c-shared.dll",),
    "darwin": ("libspirv-cross-c-shared.0.dylib", "libspirv-cross-c-shared.dylib"),
}.get(sys.platform, ("libspirv-cross-c-shared.so.0", "libspirv-cross-c-shared.so"))
_SYSTEM = ("/usr/local", "/opt/homebrew", "/home/linuxbrew/.linuxbrew", "/usr")
_SDK = "install the Vulkan SDK and set VULKAN_SDK, or build SPIRV-Cross with -DSPIRV_CROSS_SHARED=ON"
_COMMANDS = {
    "debian": "run `sudo apt-get install libspirv-cross-c-shared0`",
    "arch": "run `sudo pacman -S spirv-cross`",
}


def _under(prefix: str) -> list[Path]:
    names = ("lib", f"lib/{platform.machine()}-linux-gnu", "lib64", "bin", "Library/bin")
    return [Path(prefix, name) for name in names]


def find(recorder: Recorder | None = None) -> Path | None:
    recorder = recorder or Recorder()
    if given := recorder.variable(OWN_LIBRARY):
        paths = [Path(given), *(folder / file for folder in (Path(given), *_under(given)) for file in _FILES)]
    else:
        sdk = recorder.variable("VULKAN_SDK")
        folders = _under(sdk) if sdk else []
        folders += map(Path, install.search_path(install.LIBRARY_PATH, recorder))
        folders += [folder for prefix in (sys.prefix, *_SYSTEM) for folder in _under(prefix)]
        paths = [folder / file for folder in folders for file in _FILES]
    found = (path.absolute() for path in paths)
    return next((path for path in found if recorder.entry(str(path)) in (FILE, PROGRAM)), None)


def _how_to_install() -> str:
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        release = {}
    systems = [release.get("ID", ""), *release.get("ID_LIKE", "").split()]
    return next((_COMMANDS[system] for system in systems if system in _COMMANDS), _SDK)


def library() -> Path:
    if found := find():
        return found
    given = os.environ.get(OWN_LIBRARY)
    problem = f"is not at {given}, where {OWN_LIBRARY} points" if given else "is not installed"
    raise ToolchainError(
        f"SPIRV-Cross {problem}: {_how_to_install()}, or set {OWN_LIBRARY} to its library, {_FILES[0]}"
    )


def identity(recorder: Recorder) -> str:
    """Empty if there is no library. It is part of each recipe, so installing the library reruns them."""
    return recorder.tool(str(found)) if (found := find(recorder)) else ""
