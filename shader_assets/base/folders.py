"""Where shader-assets keeps things outside a project.

Every command needs these at once, and platformdirs or pathlib would slow the server's client down.
"""

import os
import sys

PACKAGE = os.path.dirname(os.path.dirname(__file__))
VULKAN_DRIVERS = os.path.join("vulkan", "icd.d")
"""Where, in each of the system's folders for settings and data, Vulkan's drivers are described."""

_VARIABLE, _DEFAULT = {
    "win32": ("LOCALAPPDATA", "~/AppData/Local"),
    "darwin": ("XDG_CACHE_HOME", "~/Library/Caches"),
}.get(sys.platform, ("XDG_CACHE_HOME", "~/.cache"))


def home() -> str:
    """Returns the per-user folder that holds the toolchain and the default cache."""
    caches = os.environ.get(_VARIABLE) or os.path.expanduser(_DEFAULT)
    return os.path.abspath(os.environ.get("SHADER_ASSETS_HOME") or os.path.join(caches, "shader-assets"))


def default_cache() -> str:
    """Returns the cache folder to use if neither the settings nor the command line name one."""
    return os.path.abspath(os.environ.get("SHADER_ASSETS_CACHE") or os.path.join(home(), "cache"))


def import_path() -> list[str]:
    """Returns the `sys.path` with which a new Python process imports what this one does, from any folder."""
    return [*filter(None, sys.path), os.path.dirname(PACKAGE)]
