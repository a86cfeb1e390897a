"""Finds the Vulkan drivers for a name in `gpus` without loading them, since every build asks."""

import contextlib
import os
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from shader_assets.base.folders import VULKAN_DRIVERS
from shader_assets.engine.files import digest
from shader_assets.toolchain import install, system
from shader_assets.tracking.recorder import FOLDER, Recorder

DEVICE = "device"
"""The machine's own GPU. Any other name is that of an AMD chip, which RADV compiles for without hardware."""
WITHOUT_GPUS = "or build with --no-gpus"

_NAMING_DRIVERS = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES", "VK_ADD_DRIVER_FILES")
_CHOOSING = ("VK_LOADER_DRIVERS_SELECT", "VK_LOADER_DRIVERS_DISABLE", "RADV_FORCE_FAMILY")
_TUNING = ("RADV_PERFTEST", "RADV_DEBUG")
_MANIFEST_FOLDERS = {
    "XDG_CONFIG_HOME": "~/.config",
    "XDG_CONFIG_DIRS": "/etc/xdg",
    "": "/etc",
    "XDG_DATA_HOME": "~/.local/share",
    "XDG_DATA_DIRS": f"/usr/local/share{os.pathsep}/usr/share",
}
"""Where Vulkan's loader looks, in its order: each variable, with what stands in for it."""


class Installed(Struct, frozen=True):
    variables: dict[str, str]
    """The environment that selects the driver."""
    build: str
    """Stands for the drivers' bytes and settings. Empty if a chip is asked for, and there is no RADV."""
    boot: str = ""
    """When the machine started, where files do not tell all: the GPU itself may have been swapped."""


class _Library(Struct):
    library_path: str


class _Manifest(Struct):
    driver: _Library = msgspec.field(name="ICD")


def find(gpu: str, recorder: Recorder) -> Installed:
    if gpu == DEVICE:
        given = {name: recorder.variable(name) for name in (*_NAMING_DRIVERS, *_CHOOSING, *_TUNING)}
        libraries = [library for place in _places(recorder) for library in place.values()]
        builds = sorted({_build_of(library, recorder) for library in libraries})
        build = digest(msgspec.msgpack.encode([builds, given]))
        return Installed({name: value for name, value in given.items() if value}, build, recorder.boot())
    for place in _places(recorder):
        # A place may have one for each processor, and the loader takes the one that fits.
        if radv := {path: each for path, each in place.items() if "vulkan_radeon" in os.path.basename(each)}:
            builds = sorted(_build_of(library, recorder) for library in radv.values())
            variables = dict.fromkeys(_NAMING_DRIVERS[:2], os.pathsep.join(radv)) | {"RADV_FORCE_FAMILY": gpu}
            return Installed(
                variables, digest(" ".join(builds).encode()), "" if all(builds) else recorder.boot()
            )
    return Installed({}, "")


def _places(recorder: Recorder) -> Iterator[dict[str, str]]:
    """For each file or folder that may describe drivers: the library that each of its manifests names."""
    named = [path for name in _NAMING_DRIVERS for path in install.search_path(name, recorder)]
    usual = [
        os.path.join(os.path.abspath(os.path.expanduser(folder)), VULKAN_DRIVERS)
        for name, default in _MANIFEST_FOLDERS.items()
        for folder in (name and install.search_path(name, recorder)) or default.split(os.pathsep)
    ]
    for place in dict.fromkeys([*named, *usual]):
        libraries = {}
        for path in _manifests(place, recorder):
            # The loader too passes over what it cannot read.
            with contextlib.suppress(OSError, msgspec.DecodeError):
                if found := recorder.read(path):
                    library = msgspec.json.decode(found[0], type=_Manifest).driver.library_path
                    is_path = bool(os.path.dirname(library))
                    libraries[path] = os.path.join(os.path.dirname(path), library) if is_path else library
        yield libraries


def _manifests(place: str, recorder: Recorder) -> list[str]:
    if recorder.entry(place) != FOLDER:
        return [place] if place.endswith(".json") else []
    try:
        return [os.path.join(place, name) for name, _ in recorder.listing(place) if name.endswith(".json")]
    except OSError:
        return []


def _build_of(library: str, recorder: Recorder) -> str:
    """Empty if it is not found. A name without a folder is left to the system's search."""
    if os.path.isabs(library):
        return recorder.tool(library)
    paths = (str(folder / library) for folder in system.library_folders(recorder))
    return next((recorder.tool(path) for path in paths if recorder.entry(path)), "")
