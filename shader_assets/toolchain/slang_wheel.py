"""Which build of Slang is used, and where its library is. It comes from its makers' wheel, slangpy."""

import os
import platform
import re
import sys
from importlib.util import find_spec
from pathlib import Path

from msgspec import Struct

from shader_assets.base import folders
from shader_assets.tracking.recorder import Recorder

VERSION = "0.43.1"
"""It holds Slang 2026.12. pyproject.toml names it too."""
PYTHON = "3.11"
"""Slang's libraries do not use Python, so one wheel serves every version."""


class Wheel(Struct, frozen=True):
    sha256: str
    library_sha256: str
    oldest_system: tuple[int, int]
    """A version of glibc or of macOS."""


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
"""Those that are downloaded. On Windows slangpy is an ordinary dependency."""


def _platform() -> str:
    return f"{sys.platform}-{platform.machine()}"


def for_this_system() -> Wheel | None:
    if not (wheel := WHEELS.get(_platform())):
        return None
    if sys.platform == "darwin":
        # A Python that was built for an older macOS is told a false version, but the kernel's is true.
        version = f"{int(os.uname().release.partition('.')[0]) + 1}.0"
    else:
        name, version = platform.libc_ver()
        version = version if name == "glibc" else ""
    return wheel if tuple(map(int, re.findall(r"\d+", version))) >= wheel.oldest_system else None


def library_in(folder: Path) -> Path | None:
    return next((path for path in folder.glob("*slang-compiler*") if path.suffix != ".lib"), None)


def installed_by_pip() -> Path | None:
    """Unless it is another version. Importing slangpy itself would load a GPU stack."""
    if not ((spec := find_spec("slangpy")) and spec.origin):
        return None
    folder = Path(spec.origin).parent
    return library_in(folder) if folder.with_name(f"slangpy-{VERSION}.dist-info").is_dir() else None


def download_folder() -> Path:
    return Path(folders.home(), "slang", f"{_platform()}-{VERSION}")


def identity(recorder: Recorder) -> str:
    """The same before and after the download, and for a machine that has the wheel itself."""
    if library := installed_by_pip():
        return recorder.tool(str(library))
    return wheel.library_sha256 if (wheel := WHEELS.get(_platform())) else "no Slang"
