"""Unpacks a newer Mesa than the system's from Debian's packages, with a Python that can load it.

    $(python -m tools.mesa) -m shader_assets report docs/examples/gpu-figures

It prints the path of that Python, which has the packages of the one that runs this. An argument chooses
another of Debian 13's suites than `trixie-backports`: `trixie` has Mesa 25. The first call takes about 400 MB
in the user's cache folder, which you can delete. Nothing is installed, and root is not needed.

Such a Mesa needs a newer C library than Debian 12's, and a program cannot change its C library once it runs.
So the folder has a copy of Python's program, which starts with the new one.
"""

import os
import shutil
import site
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import filelock

CURRENT = "trixie-backports"
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "shader-assets-mesa")
_LIBRARIES = f"usr/lib/{sysconfig.get_config_var('MULTIARCH')}"


def _archive() -> str:
    """Returns the address from which this machine's apt takes Debian's packages."""
    command = ["apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"]
    sources = (line.split() for line in subprocess.check_output(command, text=True).splitlines())
    debian = (address for release, address in sources if release in ("bookworm", "trixie"))
    return next(debian, None) or sys.exit("apt has no source of Debian 12's or 13's packages")


def _download(suite: str, work: Path) -> list[Path]:
    """Downloads a suite's Vulkan drivers, their shims and all that they need, and returns the packages."""
    signed = "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
    suites = dict.fromkeys(["trixie", suite])
    (work / "sources.list").write_text("".join(f"deb {signed} {_archive()} {name} main\n" for name in suites))
    (work / "status").touch()
    for folder in ("lists", "archives"):
        (work / folder / "partial").mkdir(parents=True)
    own = {"Etc::SourceList": "sources.list", "Etc::SourceParts": "none", "State::Lists": "lists"}
    own |= {"State::Status": "status", "Cache": "."}
    apt = ["apt-get", "-qq", "-oDebug::NoLocking=1", "-oAPT::Sandbox::User=root"]
    apt += [f"-oDir::{option}={work / name}" for option, name in own.items()]
    subprocess.run([*apt, "update"], check=True, stdout=sys.stderr)
    install = ["install", "--download-only", "--no-install-recommends", "--target-release", suite]
    subprocess.run([*apt, *install, "mesa-vulkan-drivers", "mesa-drm-shim"], check=True, stdout=sys.stderr)
    return list(work.glob("archives/*.deb"))


def unpacked(suite: str = CURRENT) -> Path:
    """Returns the folder with a suite's Mesa and the libraries that it needs, and makes it on first use."""
    _CACHE.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(_CACHE / f"{suite}.lock"):
        if not (_CACHE / suite).is_dir():
            with tempfile.TemporaryDirectory(dir=_CACHE) as work:
                for package in _download(suite, Path(work)):
                    subprocess.run(["dpkg-deb", "--extract", package, Path(work, "root")], check=True)
                Path(work, "root").rename(_CACHE / suite)
    return _CACHE / suite


def libraries(suite: str = CURRENT) -> Path:
    """Returns the folder with a suite's drivers, shims and C library."""
    return unpacked(suite) / _LIBRARIES


def drivers(suite: str = CURRENT) -> Path:
    """Returns the folder with the JSON files of a suite's drivers, which is what `VK_DRIVER_FILES` takes."""
    return unpacked(suite) / "usr/share/vulkan/icd.d"


def adapt(program: Path, suite: str = CURRENT) -> None:
    """Changes a program so that it runs with a suite's libraries in place of the system's."""
    old = subprocess.check_output(["patchelf", "--print-rpath", program], text=True).strip()
    path = os.pathsep.join(filter(None, [str(libraries(suite)), old]))
    subprocess.run(["patchelf", "--force-rpath", "--set-rpath", path, program], check=True)
    # Otherwise a shared libpython would bring in the system's, by a search path of its own.
    subprocess.run(["patchelf", "--add-needed", "libm.so.6", program], check=True)
    loader = next(libraries(suite).glob("ld-linux*"))
    subprocess.run(["patchelf", "--set-interpreter", loader, program], check=True)


def python(folder: Path, suite: str = CURRENT) -> Path:
    """Makes a virtual environment in `folder` whose system has a suite's Mesa, and returns its Python."""
    real, program = Path(sys.executable).resolve(), folder / "bin" / "python"
    program.parent.mkdir(parents=True)
    shutil.copy(real, program)
    adapt(program, suite)
    (folder / "pyvenv.cfg").write_text(f"home = {real.parent}\n")
    (folder / "lib64").symlink_to(libraries(suite))  # shader-assets looks for libraries beside Python.
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    packages.mkdir(parents=True)
    lines = [f"import site; site.addsitedir({path!r})" for path in site.getsitepackages()]
    lines += [f"import os; os.environ.setdefault('XDG_DATA_DIRS', {str(drivers(suite).parents[1])!r})"]
    (packages / "mesa.pth").write_text("\n".join(lines))
    return program


if __name__ == "__main__":
    chosen = sys.argv[1] if sys.argv[1:] else CURRENT
    shutil.rmtree(own_folder := Path(sys.prefix, f"mesa-{chosen}"), ignore_errors=True)
    print(python(own_folder, chosen))
