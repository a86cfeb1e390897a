"""Finds the installed Vulkan drivers for a name in `gpus`. It does not load them, since every build asks."""

import contextlib
import os
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from shader_assets.base.folders import VULKAN_DRIVERS
from shader_assets.engine.files import digest
from shader_assets.toolchain import system
from shader_assets.tracking import programs
from shader_assets.tracking.recorder import FOLDER, Recorder

DEVICE = "device"
"""The name for the machine's own GPU. Any other is an AMD chip's, which RADV compiles for without hardware.
"""
WITHOUT_GPUS = "or build with --no-gpus"
"""The end of each message about a missing driver."""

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
"""Where Vulkan's loader looks for drivers, in its order: each environment variable, with its default."""


class Installed(Struct, frozen=True):
    """The Vulkan driver that is installed for one name in `gpus`: how to select it, and which build it is."""

    variables: dict[str, str]
    """The environment variables that select the driver."""
    build: str
    """A hash of the drivers' bytes and settings. Empty if a chip is asked for, and there is no RADV."""
    boot: str = ""
    """When the machine started, if files do not tell all: the GPU itself may have been swapped since."""


class _Library(Struct):
    """The `ICD` object of a driver's JSON manifest, which names its shared library."""

    library_path: str


class _Manifest(Struct):
    """The JSON file through which Vulkan's loader finds a driver."""

    driver: _Library = msgspec.field(name="ICD")


def find(gpu: str, recorder: Recorder) -> Installed:
    """Returns the installed driver for a name in `gpus`, judging by files and environment variables alone.

    For `device` it covers every Vulkan driver on the machine, and for an AMD chip the first RADV that is
    found. `recorder` notes all that is read, so that a driver update is seen.
    """
    if gpu == DEVICE:
        given = {name: recorder.variable(name) for name in (*_NAMING_DRIVERS, *_CHOOSING, *_TUNING)}
        libraries = [library for place in _search_drivers(recorder) for library in place.values()]
        builds = sorted({_library_hash(library, recorder) for library in libraries})
        build = digest(msgspec.msgpack.encode([builds, given]))
        return Installed({name: value for name, value in given.items() if value}, build, recorder.boot())
    for place in _search_drivers(recorder):
        # A place may have one for each processor, and the loader takes the one that fits.
        if radv := [path for path, library in place.items() if "vulkan_radeon" in os.path.basename(library)]:
            builds = sorted(_library_hash(place[path], recorder) for path in radv)
            variables = dict.fromkeys(_NAMING_DRIVERS[:2], os.pathsep.join(radv)) | {"RADV_FORCE_FAMILY": gpu}
            boot = "" if all(builds) else recorder.boot()
            return Installed(variables, digest(" ".join(builds).encode()), boot)
    return Installed({}, "")


def _search_drivers(recorder: Recorder) -> Iterator[dict[str, str]]:
    """Yields the drivers of each file or folder that Vulkan's loader searches, in order.

    Each item maps the path of a driver's JSON manifest to the shared library that it names.
    """
    named = [path for name in _NAMING_DRIVERS for path in programs.search_path(name, recorder)]
    usual = [
        os.path.join(os.path.abspath(os.path.expanduser(folder)), VULKAN_DRIVERS)
        for name, default in _MANIFEST_FOLDERS.items()
        for folder in (name and programs.search_path(name, recorder)) or default.split(os.pathsep)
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
    """Returns the driver manifests' paths at `place`: a folder's JSON files, or the JSON file itself."""
    if recorder.file_type(place) != FOLDER:
        return [place] if place.endswith(".json") else []
    try:
        return [os.path.join(place, name) for name, _ in recorder.listing(place) if name.endswith(".json")]
    except OSError:
        return []


def _library_hash(library: str, recorder: Recorder) -> str:
    """Returns a hash of a driver's shared library, or "" if the library is not found.

    A name without a folder is looked for in the system's library folders.
    """
    if os.path.isabs(library):
        return recorder.tool(library)
    paths = (str(folder / library) for folder in system.library_folders(recorder))
    return next((recorder.tool(path) for path in paths if recorder.file_type(path)), "")
