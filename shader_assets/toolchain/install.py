"""Finds the built-in tools and the user's own programs, and installs the pinned builds on first use.

"The toolchain" is one folder with glslang and SPIRV-Tools: the builds that `lock.toml` pins, or the folder
that `SHADER_ASSETS_TOOLCHAIN` names.
"""

import hashlib
import os
import platform
import sys
from functools import cache
from pathlib import Path

from msgspec import Struct

from shader_assets import limits
from shader_assets.base import folders
from shader_assets.errors import ConfigError, ToolchainError, printable
from shader_assets.toolchain import slang_wheel
from shader_assets.tracking.programs import LIBRARY_FILE, is_script, program_hash, search_path
from shader_assets.tracking.recorder import PROGRAM, Recorder

LOCK = Path(__file__).with_name("lock.toml")
OWN_TOOLCHAIN = "SHADER_ASSETS_TOOLCHAIN"
"""The environment variable that names a toolchain folder of the user's."""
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


class Program(Struct, frozen=True):
    """An executable that the user has named, such as `dxc` under `[tools]`."""

    path: str
    build: str
    """A hash of it and of all that it runs or loads, so that another version gives other cache keys."""


def _pinned_folder() -> Path:
    """Returns the folder for the pinned toolchain, whether or not it is installed.

    Its name has a hash of `lock.toml`, so each pin gets a folder of its own.
    """
    pin = hashlib.sha256(LOCK.read_bytes()).hexdigest()[:12]
    return Path(folders.home(), "toolchain", f"{sys.platform}-{platform.machine()}-{pin}")


def is_installed() -> bool:
    """Returns whether `prefix()` can answer without downloading the toolchain."""
    return bool(os.environ.get(OWN_TOOLCHAIN)) or _pinned_folder().is_dir()


@cache
def prefix() -> Path:
    """Returns the toolchain's folder, which has its `bin` and `lib`.

    If the user has named none, the pinned builds are installed first where they are missing. That raises
    ToolchainError if it fails.
    """
    if given := os.environ.get(OWN_TOOLCHAIN):
        return Path(given).absolute()
    if not _pinned_folder().is_dir():
        download(LOCK, _pinned_folder())
    return _pinned_folder()


def download(lock_file: Path, destination: Path, patience: float = limits.SILENT_SECONDS) -> None:
    """Installs the conda packages of `lock_file`, glslang and SPIRV-Tools, as the folder `destination`.

    Raises ToolchainError if that fails, or makes no progress for `patience` seconds.
    """
    from shader_assets.toolchain import installer

    advice = f"set {OWN_TOOLCHAIN} to a folder that holds glslang and SPIRV-Tools"
    installer.install("glslang and SPIRV-Tools", ["conda_packages", lock_file], destination, advice, patience)


def find_library(name: str) -> Path | None:
    """Returns the path of a shared library in the toolchain, or None if it has none.

    `name` has no prefix or suffix: on Linux "glslang" finds `libglslang.so` or `libglslang.so.16`.
    """
    file = LIBRARY_FILE.format(name)
    places = (prefix() / folder for folder in _LIBRARY_FOLDERS)
    return next((path for place in places for path in sorted(place.glob(f"{file}*"))), None)


def library(name: str) -> Path:
    """Returns the path of a shared library in the toolchain, such as "glslang", or raises ToolchainError."""
    if found := find_library(name):
        return found
    raise ToolchainError(f"{prefix()} has no shared library {name}; check {OWN_TOOLCHAIN}")


@cache
def has_libraries(tool: str) -> bool:
    """Returns whether the toolchain has all the shared libraries that can replace the program `tool`.

    If it does, they are called, and that program ("glslang", "spirv-opt", ...) need not be run.
    """
    return all(map(find_library, _LIBRARIES[tool]))


def _possible_paths(program: str) -> list[Path]:
    """Returns each path at which the toolchain may have the executable `program`."""
    return [prefix() / folder / (program + _PROGRAM_ENDING) for folder in _PROGRAM_FOLDERS]


def program(name: str) -> Path:
    """Returns the path of an executable in the toolchain, such as "spirv-val", or raises ToolchainError."""
    if found := next(filter(Path.is_file, _possible_paths(name)), None):
        return found
    raise ToolchainError(f"{prefix()} has no program {name}; check {OWN_TOOLCHAIN}")


def slang_library() -> Path:
    """Returns the path of Slang's compiler library, from an installed slangpy or else from a download.

    Raises ToolchainError if it is needed and cannot be downloaded.
    """
    return slang_wheel.installed_by_pip() or slang_wheel.downloaded()


def _program_endings(name: str, recorder: Recorder) -> list[str]:
    """Returns the endings to try after a program's name: on Windows, `dxc` is `dxc.exe` or `dxc.bat`."""
    if sys.platform != "win32":
        return [""]
    endings = [ending for ending in recorder.variable("PATHEXT").lower().split(";") if ending] or [".exe"]
    return [""] if name.lower().endswith(tuple(endings)) else endings


def find_program(
    name: str, folder: Path, recorder: Recorder | None = None, *, strict: bool = True
) -> Program | None:
    """Returns the executable that the user calls `name`, or None if there is none.

    `name` is first taken as a path from `folder`. Failing that, a path is tried from the current folder, and
    a bare name on PATH. Raises ConfigError if the path that is found is not UTF-8. With `strict`, raises
    ToolchainError for a wrapper script that does not show what it runs.
    """
    name, recorder = os.path.expanduser(name), recorder or Recorder()
    places = [str(folder), *([os.getcwd()] if os.path.dirname(name) else search_path("PATH", recorder))]
    endings = _program_endings(name, recorder)
    tried = (os.path.abspath(os.path.join(at, name + ending)) for at in places for ending in endings)
    if not (path := next((file for file in tried if recorder.file_type(file) == PROGRAM), None)):
        return None
    try:
        path.encode()  # It goes into cache keys.
    except UnicodeEncodeError:
        raise ConfigError(f"a tool's path must be UTF-8, and {printable(path)} is not; rename it") from None
    return Program(path, program_hash(path, recorder, strict=strict))


def identity(recorder: Recorder) -> str:
    """Returns a text for cache keys that changes whenever glslang, SPIRV-Tools or the built-in Slang does.

    The pinned toolchain was checked against its hashes, so its folder's name will do, and nothing is
    installed. The files of a user's toolchain are hashed. Raises ToolchainError if that one has neither a
    tool's libraries nor its program.
    """
    builds = [slang_wheel.identity(recorder)]
    if not recorder.variable(OWN_TOOLCHAIN):
        return " ".join([*builds, _pinned_folder().name])
    for folder in _LIBRARY_FOLDERS:
        recorder.listing(str(prefix() / folder))
    for tool, names in _LIBRARIES.items():
        missing = next((name for name in names if not find_library(name)), None)
        if missing and not any(map(Path.is_file, _possible_paths(tool))):
            raise ToolchainError(
                f"{prefix()} has no shared library {missing} and no program {tool}; check {OWN_TOOLCHAIN}"
            )
    libraries = sorted({name for names in _LIBRARIES.values() for name in names} | {"SPIRV-Tools"})
    files = [*map(find_library, libraries), *(path for tool in _LIBRARIES for path in _possible_paths(tool))]
    programs = [str(path) for tool in _LIBRARIES for path in _possible_paths(tool)]
    builds += [program_hash(path, recorder) for path in programs if is_script(path)]
    return " ".join(builds + [recorder.tool(str(path)) for path in files if path])
