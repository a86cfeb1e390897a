"""Finds the installed Vulkan driver for a name in `gpus`. It does not load it, since every build asks.

The driver's process gets only the environment variables that are returned from here, and all files that can
change its figures are hashed here. So figures are measured again whenever they could differ.
"""

import contextlib
import os
import re
import sys
from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Struct

from shader_assets.base.folders import VULKAN_DRIVERS
from shader_assets.engine.files import digest
from shader_assets.gpu.chips import DEVICE, VENDORS, Vendor, chip_named
from shader_assets.toolchain import system
from shader_assets.tracking import programs
from shader_assets.tracking.recorder import FOLDER, Recorder

WITHOUT_GPUS = "or build with --no-gpus"
"""The end of each message about a missing driver."""

_NAMING_DRIVERS = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES", "VK_ADD_DRIVER_FILES")
_MANIFEST_FOLDERS = {
    "XDG_CONFIG_HOME": "~/.config",
    "XDG_CONFIG_DIRS": "/etc/xdg",
    "": "/etc",
    "XDG_DATA_HOME": "~/.local/share",
    "XDG_DATA_DIRS": f"/usr/local/share{os.pathsep}/usr/share",
}
"""Where Vulkan's loader looks for drivers, in its order: each environment variable, with its default."""
_MESA_OPTIONS = "/usr/share/drirc.d"
_CHOOSING_A_DEVICE = (
    *_NAMING_DRIVERS,
    *("VK_LOADER_DRIVERS_SELECT", "VK_LOADER_DRIVERS_DISABLE", "RADV_PERFTEST", "RADV_DEBUG"),
    *("LD_PRELOAD", "RADV_FORCE_FAMILY", "INTEL_STUB_GPU_PLATFORM"),
    *(vendor.variable for vendor in VENDORS),
)
"""The user's environment variables that choose or tune the driver of `device`, or make a shim that device."""


class Installed(Struct, frozen=True):
    """The Vulkan driver that is installed for one name in `gpus`: how to select it, and which build it is."""

    build: str = ""
    """A hash of the driver's files and settings."""
    variables: dict[str, str] = {}
    """The environment variables that select the driver."""
    shim: str = ""
    """The path of Mesa's shim for the chip, if that is installed."""
    boot: str = ""
    """When the machine started, if files do not tell all: the GPU itself may have been swapped since."""
    problem: str = ""
    """Why there is no driver to load, with what to do about it."""


class _Library(Struct):
    """The `ICD` object of a driver's JSON manifest, which names its shared library."""

    library_path: str


class _Manifest(Struct):
    """The JSON file through which Vulkan's loader finds a driver."""

    driver: _Library = msgspec.field(name="ICD")


def find(gpu: str, recorder: Recorder) -> Installed:
    """Returns the installed driver for a name in `gpus`, judging by files and environment variables alone.

    `recorder` notes all that is read, so that a driver update is seen.
    """
    for variable in _NAMING_DRIVERS:
        # Vulkan's loader would pass over such a file, and the figures would be another driver's.
        for path in programs.search_path(variable, recorder):
            if not (file_type := recorder.file_type(path)):
                return Installed(problem=f"{variable} names {path}, which does not exist")
            if file_type != FOLDER and not _libraries([path], recorder):
                return Installed(problem=f"{variable} names {path}, which is no Vulkan driver's JSON file")
    return _own_gpu(recorder) if gpu == DEVICE else _absent_chip(chip_named(gpu).vendor, recorder)


def _own_gpu(recorder: Recorder) -> Installed:
    """Returns the driver for `device`. Its hash covers every Vulkan driver, since any may be the GPU's."""
    given = {name: value for name in _CHOOSING_A_DEVICE if (value := recorder.variable(name))}
    registered = recorder.registered_drivers()
    places = [*_search_drivers(recorder), _libraries((path for path, _ in registered), recorder)]
    libraries = [library for place in places for library in place.values()]
    libraries += re.findall(r"[^ :]+", given.get("LD_PRELOAD", ""))
    files = [path for library in libraries for path in _library_files(library, recorder)]
    build = _hash([*files, os.path.expanduser("~/.drirc")], recorder, given, registered)
    searched = {name: value for name in _MANIFEST_FOLDERS if name and (value := recorder.variable(name))}
    return Installed(build, given | searched | {"HOME": os.path.expanduser("~")}, boot=recorder.boot())


def _absent_chip(vendor: Vendor, recorder: Recorder) -> Installed:
    """Returns the first of Mesa's drivers for a vendor's chips that the loader would find, with its shim."""
    for place in _search_drivers(recorder) if sys.platform == "linux" else ():
        # A place may have one for each processor, and the loader takes the one that fits.
        if own := {path: name for path, name in place.items() if vendor.library in os.path.basename(name)}:
            files = [path for library in own.values() for path in _library_files(library, recorder)]
            beside = [os.path.join(os.path.dirname(path), vendor.shim) for path in files]
            shims = [*_library_files(vendor.shim, recorder, first=beside)][:1] if vendor.shim else []
            variables = dict.fromkeys(_NAMING_DRIVERS[:2], os.pathsep.join(own))
            boot = "" if files else recorder.boot()
            return Installed(_hash([*files, *shims], recorder), variables, "".join(shims), boot)
    how = how_to_install(vendor.arch_package)
    return Installed(problem=f"`gpus` names {vendor.chip}, which needs Mesa's driver {vendor.driver}: {how}")


def how_to_install(arch_package: str = "") -> str:
    """Returns the end of a message that says how to install Mesa's Vulkan drivers on this system."""
    commands = {
        "debian": "run `sudo apt-get install mesa-vulkan-drivers libvulkan1`",
        "fedora": "run `sudo dnf install mesa-vulkan-drivers vulkan-loader`",
        "arch": f"run `sudo pacman -S {f'{arch_package} vulkan-icd-loader'.strip()}`",
    }
    how = system.advice(commands, "install it") if sys.platform == "linux" else "install it, on Linux"
    return f"{how}, {WITHOUT_GPUS}"


def _hash(files: Iterable[str], recorder: Recorder, *settings: object) -> str:
    """Returns a hash of a driver's files, of the system's options for Mesa, and of further `settings`."""
    options = ["/etc/drirc", *_files_in(_MESA_OPTIONS, ".conf", recorder)]
    contents = sorted({recorder.tool(path) for path in (*files, *options)})
    return digest(msgspec.msgpack.encode([contents, settings]))


def _search_drivers(recorder: Recorder) -> Iterator[dict[str, str]]:
    """Yields the drivers in each place that Vulkan's loader searches, in order.

    Each item maps the path of a driver's JSON manifest to the shared library that it names.
    """
    named = [path for name in _NAMING_DRIVERS for path in programs.search_path(name, recorder)]
    usual = [
        os.path.join(os.path.abspath(os.path.expanduser(folder)), VULKAN_DRIVERS)
        for name, default in _MANIFEST_FOLDERS.items()
        for folder in (name and programs.search_path(name, recorder)) or default.split(os.pathsep)
    ]
    for place in dict.fromkeys([*named, *usual]):
        yield _libraries(_files_in(place, ".json", recorder), recorder)


def _files_in(place: str, suffix: str, recorder: Recorder) -> list[str]:
    """Returns the paths of a folder's files that end in `suffix`, or `place` if it is such a file."""
    if recorder.file_type(place) != FOLDER:
        return [place] if place.endswith(suffix) else []
    try:
        return [os.path.join(place, name) for name, _ in recorder.listing(place) if name.endswith(suffix)]
    except OSError:
        return []


def _libraries(manifests: Iterable[str], recorder: Recorder) -> dict[str, str]:
    """Returns the shared library that each driver's JSON manifest names, by the manifest's path."""
    libraries = {}
    for path in manifests:
        # The loader too passes over what it cannot read.
        with contextlib.suppress(OSError, msgspec.DecodeError):
            if found := recorder.read(path):
                library = msgspec.json.decode(found[0], type=_Manifest).driver.library_path
                is_path = bool(os.path.dirname(library))
                libraries[path] = os.path.join(os.path.dirname(path), library) if is_path else library
    return libraries


def _library_files(library: str, recorder: Recorder, first: Iterable[str] = ()) -> Iterator[str]:
    """Yields each file that a shared library's name may mean, beginning with those among `first`.

    A name without a folder is looked for in the system's library folders.
    """
    if os.path.dirname(library):
        paths = [os.path.abspath(library)]
    else:
        paths = [*first, *(str(folder / library) for folder in system.library_folders(recorder))]
    yield from filter(recorder.file_type, paths)
