"""Finds glslang and SPIRV-Tools, and installs the pinned builds on first use."""

import hashlib
import os
import platform
import sys
from functools import cache
from pathlib import Path

from msgspec import Struct

from shader_assets.base import folders
from shader_assets.errors import ConfigError, ToolchainError, printable
from shader_assets.toolchain import slang_wheel
from shader_assets.tracking.recorder import PROGRAM, Recorder

LOCK = Path(__file__).with_name("lock.toml")
OWN_TOOLCHAIN = "SHADER_ASSETS_TOOLCHAIN"
_LIBRARY = {"win32": "{}.dll", "darwin": "lib{}.dylib"}.get(sys.platform, "lib{}.so")
LIBRARY_PATH = {"win32": "PATH", "darwin": "DYLD_LIBRARY_PATH"}.get(sys.platform, "LD_LIBRARY_PATH")
_PROGRAM_ENDING = ".exe" if sys.platform == "win32" else ""
_LIBRARY_FOLDERS = ("lib", "lib64", "bin", "Library/bin")
_PROGRAM_FOLDERS = ("bin", "Library/bin")
_LIBRARIES = {
    "glslang": ("glslang-default-resource-limits", "glslang"),
    "spirv-val": ("SPIRV-Tools-shared",),
    "spirv-as": ("SPIRV-Tools-shared",),
    "spirv-opt": ("SPIRV-Tools-shared", "SPIRV-Tools-opt"),
}
"""The toolchain's programs, each with the libraries that are called in its place if they are all there."""
_COMPANIONS = {
    "dxc": ("dxcompiler", "dxil"),
    "slangc": ("slang-compiler", "slang"),
    "glslang": ("glslang", "SPIRV-Tools", "SPIRV-Tools-opt"),
    "spirv-opt": ("SPIRV-Tools", "SPIRV-Tools-opt"),
}
"""The libraries that do a program's work, by how its name starts."""


class Program(Struct, frozen=True):
    """A tool of the user's."""

    path: str
    build: str
    """A hash of its bytes, and of its libraries'."""


def _pinned() -> Path:
    pin = hashlib.sha256(LOCK.read_bytes()).hexdigest()[:12]
    return Path(folders.home(), "toolchain", f"{sys.platform}-{platform.machine()}-{pin}")


def is_installed() -> bool:
    return bool(os.environ.get(OWN_TOOLCHAIN)) or _pinned().is_dir()


@cache
def prefix() -> Path:
    """The folder with the tools' `bin` and `lib`. Installs them if the user has named none."""
    if given := os.environ.get(OWN_TOOLCHAIN):
        return Path(given).absolute()
    if not _pinned().is_dir():
        from shader_assets.toolchain.download import download

        download(LOCK, _pinned())
    return _pinned()


def find_library(name: str) -> Path | None:
    file = _LIBRARY.format(name)
    places = (prefix() / folder for folder in _LIBRARY_FOLDERS)
    return next((path for place in places for path in sorted(place.glob(f"{file}*"))), None)


def library(name: str) -> Path:
    if found := find_library(name):
        return found
    raise ToolchainError(f"{prefix()} has no shared library {name}; check {OWN_TOOLCHAIN}")


@cache
def has_libraries(tool: str) -> bool:
    """Whether the program `tool` need not be run."""
    return all(map(find_library, _LIBRARIES[tool]))


def _places_of(program: str) -> list[Path]:
    return [prefix() / folder / (program + _PROGRAM_ENDING) for folder in _PROGRAM_FOLDERS]


def program(name: str) -> Path:
    if found := next(filter(Path.is_file, _places_of(name)), None):
        return found
    raise ToolchainError(f"{prefix()} has no program {name}; check {OWN_TOOLCHAIN}")


def glslang_libraries() -> list[Path]:
    """In the order in which they are loaded. None where the program is run."""
    names = ("stdc++", *_LIBRARIES["glslang"]) if has_libraries("glslang") else ()
    return [path for path in map(find_library, names) if path]


def slang_library() -> Path:
    """Installs it on first use, unless pip has."""
    if found := slang_wheel.installed_by_pip():
        return found
    from shader_assets.toolchain import slang_download

    return slang_download.library()


def search_path(variable: str, recorder: Recorder) -> list[str]:
    return [os.path.abspath(each) for each in recorder.variable(variable).split(os.pathsep) if each]


def _build_of(program: str, recorder: Recorder) -> str:
    folder, name = os.path.split(recorder.place(program))
    libraries = [each for start, names in _COMPANIONS.items() if name.startswith(start) for each in names]
    places = [*search_path(LIBRARY_PATH, recorder), folder, os.path.join(os.path.dirname(folder), "lib")]
    files = [program, *(os.path.join(at, _LIBRARY.format(each)) for each in libraries for at in places)]
    return hashlib.sha256("".join(map(recorder.tool, files)).encode()).hexdigest()


def find_program(name: str, folder: Path, recorder: Recorder | None = None) -> Program | None:
    """By its path from `folder`, or by its name on PATH."""
    name, recorder = os.path.expanduser(name), recorder or Recorder()
    places = [str(folder), *([os.getcwd()] if os.path.dirname(name) else search_path("PATH", recorder))]
    endings = ["", *recorder.variable("PATHEXT").split(os.pathsep)] if sys.platform == "win32" else [""]
    tried = (os.path.abspath(os.path.join(at, name + ending)) for at in places for ending in endings)
    if not (path := next((each for each in tried if recorder.entry(each) == PROGRAM), None)):
        return None
    try:
        path.encode()  # It goes into cache keys.
    except UnicodeEncodeError:
        raise ConfigError(f"a tool's path must be UTF-8, and {printable(path)} is not; rename it") from None
    return Program(path, _build_of(path, recorder))


def identity(recorder: Recorder) -> str:
    """Changes when the built-in tools do. The pinned ones were checked against their hashes."""
    builds = [slang_wheel.identity(recorder)]
    if not recorder.variable(OWN_TOOLCHAIN):
        return " ".join([*builds, _pinned().name])
    for folder in _LIBRARY_FOLDERS:
        recorder.listing(str(prefix() / folder))
    for tool, names in _LIBRARIES.items():
        missing = next((name for name in names if not find_library(name)), None)
        if missing and not any(map(Path.is_file, _places_of(tool))):
            raise ToolchainError(
                f"{prefix()} has no shared library {missing} and no program {tool}; check {OWN_TOOLCHAIN}"
            )
    libraries = sorted({name for names in _LIBRARIES.values() for name in names} | {"SPIRV-Tools"})
    files = [*map(find_library, libraries), *(path for tool in _LIBRARIES for path in _places_of(tool))]
    return " ".join(builds + [recorder.tool(str(path)) for path in files if path])
