"""Installs Slang's libraries on first use. pip fetches the wheel, from the user's own index."""

import os
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

from filelock import FileLock

from shader_assets import limits
from shader_assets.errors import ToolchainError
from shader_assets.toolchain import slang_wheel

_KEPT = ("libslang-compiler", "libslang-glsl", "slang-standard-module", "licenses/")
_OWN_PROGRAM = "name a `slangc`, or for HLSL a `dxc`, in the [tools] table of shaders.toml"
_failures: dict[Path, tuple[float, str]] = {}
"""Each with the time until which it stands, so that not every shader waits for the same one."""


def library() -> Path:
    folder = slang_wheel.download_folder()
    if found := slang_wheel.library_in(folder):
        return found
    if not (wheel := slang_wheel.for_this_system()):
        raise ToolchainError(
            "this shader needs Slang, which is built in only with glibc 2.34 or later, on macOS 26 or later "
            f"for Arm, and on x86-64 Windows with slangpy {slang_wheel.VERSION}; {_OWN_PROGRAM}"
        )
    until, problem = _failures.get(folder, (0, ""))
    if time.monotonic() >= until:
        try:
            return _install(wheel, folder)
        except OSError as error:
            _failures[folder] = time.monotonic() + limits.SILENT_SECONDS, (problem := str(error))
    raise ToolchainError(
        f"this shader needs Slang, which cannot be installed into {folder}: {problem}\n"
        f"On an offline machine, install shader-assets[slang], copy that folder from another, "
        f"or {_OWN_PROGRAM}."
    )


def _install(wheel: slang_wheel.Wheel, folder: Path) -> Path:
    """Creates `folder` whole or not at all. Of several processes, one downloads and the others wait."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not slang_wheel.library_in(folder):
            work = Path(f"{folder}.installing")
            shutil.rmtree(work, ignore_errors=True)  # An installation that was killed leaves it.
            work.mkdir()
            try:
                print("Installing Slang", file=sys.stderr, flush=True)
                _unpack(_fetch(wheel, work), work / "slang")
                shutil.rmtree(folder, ignore_errors=True)
                (work / "slang").rename(folder)
            finally:
                shutil.rmtree(work, ignore_errors=True)
    found = slang_wheel.library_in(folder)
    assert found
    return found


def _fetch(wheel: slang_wheel.Wheel, work: Path) -> Path:
    (work / "wanted.txt").write_text(f"slangpy=={slang_wheel.VERSION} --hash=sha256:{wheel.sha256}\n")
    command = [sys.executable, "-P", "-m", "pip", "download", "--quiet", "--no-input", "--no-cache-dir"]
    command += ["--disable-pip-version-check", "--retries=1", f"--timeout={limits.SILENT_SECONDS}"]
    command += ["--no-deps", "--only-binary=:all:", f"--python-version={slang_wheel.PYTHON}"]
    command += ["--require-hashes", f"--requirement={work / 'wanted.txt'}", f"--dest={work}"]
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=os.environ | {"TMPDIR": str(work)},
    )
    if done.returncode or not (found := next(work.glob("*.whl"), None)):
        said = done.stderr.decode(errors="replace")
        raise OSError(
            said[max(said.find("ERROR"), 0) :].strip() or f"pip ended with status {done.returncode}"
        )
    return found


def _unpack(wheel: Path, folder: Path) -> None:
    """Nothing checks the files again, so a power cut must not leave them empty."""
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            if (name := member.filename.partition("/")[2]).startswith(_KEPT) and not member.is_dir():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as source, open(folder / name, "wb") as file:
                    shutil.copyfileobj(source, file)
                    file.flush()
                    os.fsync(file.fileno())
