"""Where this system keeps its shared libraries, and how its users install them."""

import platform
import sys
from collections.abc import Mapping
from pathlib import Path

from shader_assets.tracking import programs
from shader_assets.tracking.recorder import Recorder

_PREFIXES = (sys.prefix, "/usr/local", "/opt/homebrew", "/home/linuxbrew/.linuxbrew", "/usr")


def folders_under(prefix: str) -> list[Path]:
    """Returns the folders in which an installation prefix, such as `/usr`, may have shared libraries."""
    names = ("lib", f"lib/{platform.machine()}-linux-gnu", "lib64", "bin", "Library/bin")
    return [Path(prefix, name) for name in names]


def library_folders(recorder: Recorder) -> list[Path]:
    """Returns the folders to seek a system library in: the library path, then Python's and usual prefixes."""
    named = map(Path, programs.search_path(programs.LIBRARY_PATH, recorder))
    return [*named, *(folder for prefix in _PREFIXES for folder in folders_under(prefix))]


def advice(by_distribution: Mapping[str, str], otherwise: str) -> str:
    """Returns the installation advice for this Linux distribution, or for one that it derives from.

    `by_distribution` has a text for each id of `/etc/os-release`, such as "debian". Any other system gets
    `otherwise`.
    """
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        release = {}
    names = [release.get("ID", ""), *release.get("ID_LIKE", "").split()]
    return next((by_distribution[name] for name in names if name in by_distribution), otherwise)
