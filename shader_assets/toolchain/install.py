"""Finds glslang and SPIRV-Tools, and installs the pinned builds on first use."""

import hashlib
import os
import platform
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from msgspec import Struct

from shader_assets import folders
from shader_assets.errors import ConfigError, ToolchainError, printable

LOCK = Path(__file__).with_name("lock.toml")
OWN_TOOLCHAIN = "SHADER_ASSETS_TOOLCHAIN"
_PATTERNS = {"win32": "{}.dll", "darwin": "lib{}.dylib"}

identified: set[str] = set()
"""The tools' files whose identity has gone into a cache key."""


class Program(Struct, frozen=True):
    """A tool of the user's."""

    path: str
    build: str
    """Changes when the file does."""


def _pinned() -> Path:
    pin = hashlib.sha256(LOCK.read_bytes()).hexdigest()[:12]
    return Path(folders.home(), "toolchain", f"{sys.platform}-{platform.machine()}-{pin}")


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
    file = _PATTERNS.get(sys.platform, "lib{}.so").format(name)
    places = (prefix() / folder for folder in ("lib", "lib64", "bin", "Library/bin"))
    return next((path for place in places for path in sorted(place.glob(f"{file}*"))), None)


def library(name: str) -> Path:
    if found := find_library(name):
        return found
    raise ToolchainError(f"{prefix()} has no shared library {name}; check {OWN_TOOLCHAIN}")


def program(name: str) -> Path:
    file = f"{name}.exe" if sys.platform == "win32" else name
    for folder in ("bin", "Library/bin"):
        if (prefix() / folder / file).is_file():
            return prefix() / folder / file
    raise ToolchainError(f"{prefix()} has no program {name}; check {OWN_TOOLCHAIN}")


def slang_library() -> Path | None:
    """Slang's library in the slangpy wheel. Importing slangpy itself would load a GPU stack."""
    spec = find_spec("slangpy")
    found = Path(spec.origin).parent.glob("*slang-compiler*") if spec and spec.origin else ()
    return next((path for path in found if path.suffix != ".lib"), None)


def file_identity(path: Path) -> str:
    """Tells one build of a user's tool from another, without reading tens of megabytes."""
    identified.add(str(path))
    status = path.stat()
    return f"{path.name} {status.st_size} {status.st_mtime_ns}"


def find_program(name: str, folder: Path) -> Program | None:
    """By its path from `folder`, or by its name on PATH."""
    import shutil

    name = os.path.expanduser(name)
    found = shutil.which(os.path.join(folder, name)) or shutil.which(name)
    if not found:
        return None
    try:
        (path := os.path.abspath(found)).encode()  # It goes into cache keys.
    except UnicodeEncodeError:
        raise ConfigError(f"a tool's path must be UTF-8, and {printable(path)} is not; rename it") from None
    return Program(path, file_identity(Path(found)))


def identity() -> str:
    """Changes when the tools do."""
    if slang := slang_library():
        identified.add(str(slang))
    builds = [f"{slang.name} {slang.stat().st_size}" if slang else "no Slang"]
    if not os.environ.get(OWN_TOOLCHAIN):
        return " ".join([*builds, _pinned().name])
    names = ("glslang", "SPIRV-Tools-shared", "SPIRV-Tools-opt")
    return " ".join(builds + [file_identity(library(name)) for name in names])
