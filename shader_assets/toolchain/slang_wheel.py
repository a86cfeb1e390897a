"""Pins the built-in Slang, and finds or downloads its library. It comes from its makers' wheel, slangpy."""

import os
import platform
import re
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from msgspec import Struct

from shader_assets import limits
from shader_assets.base import folders
from shader_assets.errors import ToolchainError
from shader_assets.tracking.recorder import Recorder

VERSION = "0.43.1"
"""The version of slangpy, which holds Slang 2026.12. pyproject.toml names it too."""
_PYTHON = "3.11"
"""The Python version whose wheel is downloaded. Slang's libraries do not use Python, so it serves all."""

_KEPT = ("libslang-compiler", "libslang-glsl", "slang-standard-module", "licenses/")
"""How the paths start of the wheel's files that are installed."""
_OWN_PROGRAM = "name a `slangc` in the [tools] table of shaders.toml, or for HLSL put a `dxc` on PATH"
_failures: dict[Path, tuple[float, str]] = {}
"""For each folder whose download failed: the time until which it is not tried again, and the error's text."""


class Wheel(Struct, frozen=True):
    """The pinned slangpy wheel for one platform."""

    sha256: str
    library_sha256: str
    """The hash of the compiler library inside it, so that cache keys need no download."""
    oldest_system: tuple[int, int]
    """The oldest version of glibc or of macOS that it runs on."""


WHEELS = {
    "linux-x86_64": Wheel(
        "965dbbd1d907c90e17027945780146a67c66baf766f3d0b8af3f52ea2c4a8eb9",
        "195f1fbbf7342517aed3064657c8cfaaae5791065158189610253dce070c4678",
        (2, 34),
    ),
    "linux-aarch64": Wheel(
        "d5dbffd31d3ee8488d4b6a6648f78e49bffa055ee3036fde839bef9de57973ff",
        "b3d7ca4f9c63b25bbbbf3cf23c99af0e396fa678eaf356bc78024d17fa65a54a",
        (2, 34),
    ),
    "darwin-arm64": Wheel(
        "706a11f32f1e1ee38367ea8f3f7eb54a75b0d531450e0a8c3bb5d6a76aaf483c",
        "c699f4829ed714abbfd1b619f1015aa5577af5e42f9d59d71146a72cfbbb6ae9",
        (26, 0),
    ),
}
"""The wheels that are downloaded, by platform. On Windows slangpy is an ordinary dependency."""


def _platform() -> str:
    """Returns the operating system and processor, such as "linux-x86_64"."""
    return f"{sys.platform}-{platform.machine()}"


def _wheel_for_this_system() -> Wheel | None:
    """Returns the wheel that runs here, or None if the platform has none or its glibc or macOS is too old."""
    if not (wheel := WHEELS.get(_platform())):
        return None
    if sys.platform == "darwin":
        # A Python that was built for an older macOS is told a false version, but the kernel's is true.
        version = f"{int(os.uname().release.partition('.')[0]) + 1}.0"
    else:
        name, version = platform.libc_ver()
        version = version if name == "glibc" else ""
    return wheel if tuple(map(int, re.findall(r"\d+", version))) >= wheel.oldest_system else None


def _library_in(folder: Path) -> Path | None:
    """Returns the path of Slang's compiler library in `folder`, or None if it is not there."""
    return next((path for path in folder.glob("*slang-compiler*") if path.suffix != ".lib"), None)


def installed_by_pip() -> Path | None:
    """Returns Slang's compiler library from this Python's slangpy, or None if absent or another version.

    slangpy is not imported, since that would load a GPU stack.
    """
    if not ((spec := find_spec("slangpy")) and spec.origin):
        return None
    folder = Path(spec.origin).parent
    return _library_in(folder) if folder.with_name(f"slangpy-{VERSION}.dist-info").is_dir() else None


def downloaded() -> Path:
    """Returns the path of Slang's compiler library in the user's cache folder, downloading it on first use.

    Raises ToolchainError if no wheel runs on this system, or the download fails.
    """
    folder = Path(folders.home(), "slang", f"{_platform()}-{VERSION}")
    if folder.is_dir() and not _library_in(folder):  # Someone has deleted its files.
        import shutil  # It loads bz2 and lzma, which no other build needs.

        shutil.rmtree(folder, ignore_errors=True)
    if not folder.is_dir():
        _download(folder)
    if not (library := _library_in(folder)):
        raise ToolchainError(f"{folder} has no library of Slang; delete that folder")
    return library


def _download(folder: Path) -> None:
    """Installs Slang's libraries from their wheel as `folder`, or raises ToolchainError.

    After a failure, calls for the next minute repeat its error at once, so that not every shader waits for
    the same one.
    """
    from shader_assets.toolchain import installer

    if not (wheel := _wheel_for_this_system()):
        raise ToolchainError(
            "this shader needs Slang, which is built in only with glibc 2.34 or later, on macOS 26 or later "
            f"for Arm, and on x86-64 Windows with slangpy {VERSION}; {_OWN_PROGRAM}"
        )
    until, message = _failures.get(folder, (0, ""))
    if time.monotonic() < until:
        raise ToolchainError(message)
    source = ["wheel_files", f"slangpy=={VERSION} --hash=sha256:{wheel.sha256}", _PYTHON, *_KEPT]
    advice = f"install shader-assets[slang], copy that folder from another, or {_OWN_PROGRAM}"
    try:
        installer.install("Slang", source, folder, advice, limits.SILENT_SECONDS)
    except ToolchainError as error:
        _failures[folder] = time.monotonic() + limits.SILENT_SECONDS, error.diagnostics[0].text
        raise


def identity(recorder: Recorder) -> str:
    """Returns a hash of the built-in Slang's library for cache keys, without downloading anything.

    It is the same before and after the download, and on a machine that has slangpy itself.
    """
    if library := installed_by_pip():
        return recorder.tool(str(library))
    return wheel.library_sha256 if (wheel := WHEELS.get(_platform())) else "no Slang"
