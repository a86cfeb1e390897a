"""Names the three folders that Windows Python needs under Wine, and has them made on first use.

They are in the user's cache folder, where all checkouts share them. Each one's name has a hash of what it is
made from, so a changed dependency or recipe gives a new folder. Old ones can be deleted at any time.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "shader-assets-wine")
PYTHON_VERSION = "3.11"


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Waits until no other process holds the lock of this name, and holds it."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def requirements() -> list[str]:
    """Returns the Python packages to install for Windows: the project's dependencies, and pytest."""
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    tests = project["optional-dependencies"]["test"]
    return project["dependencies"] + [name for name in tests if name.startswith(("pytest", "hypothesis"))]


def system_program(name: str) -> str:
    """Returns the path of a Linux program on PATH, or exits with advice.

    `tools/` is passed over, or with that on PATH its `wine` would start itself without end.
    """
    folders = (folder for folder in os.get_exec_path() if Path(folder).resolve() != HERE.parent.resolve())
    found = shutil.which(name, path=os.pathsep.join(folders))
    return found or sys.exit(f"{name} is not installed; run tools/install-system-packages")


def _part(recipe: str, *inputs: str | Path) -> Path:
    """Returns the folder that the module `recipe` makes from `inputs`, after running it if there is none."""
    contents = [item.read_bytes() if isinstance(item, Path) else item for item in inputs]
    key = hashlib.sha256(repr([(HERE / f"{recipe}.py").read_bytes(), *contents]).encode()).hexdigest()
    folder = CACHE / f"{recipe.removeprefix('make_')}-{key[:12]}"
    if not folder.is_dir():
        with locked(folder.name):
            if not folder.is_dir():
                _make(recipe, folder)
    return folder


def _make(recipe: str, folder: Path) -> None:
    """Runs a recipe with the checkout's own Python, and renames its result to `folder` once it is whole."""
    linux_python = CHECKOUT / ".venv" / "bin" / "python"
    if not linux_python.exists():
        sys.exit("there is no .venv yet; run tools/test --quick")
    print(f"Setting up {folder}", file=sys.stderr)
    work = folder.with_suffix(".unfinished")
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    command = [linux_python, "-m", f"tools.windows.{recipe}", work]
    if subprocess.run(command, cwd=CHECKOUT, stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode:
        sys.exit(f"could not set up {folder}")
    work.rename(folder)


def prefix() -> Path:
    """Returns Wine's prefix: the registry, and the drives C: and D:. Linux's own files are on drive Z:."""
    return _part("make_prefix")


def python() -> Path:
    """Returns the folder with `python.exe`, whose `Lib/site-packages` has the project's dependencies."""
    return _part("make_python", PYTHON_VERSION, *requirements(), HERE / "process_prng.c")


def programs() -> Path:
    """Returns the folder with `bin/git.exe`, and with a `toolchain` of glslang and SPIRV-Tools."""
    sources = HERE / "linux_program.c", HERE / "record_status.c"
    return _part("make_programs", *sources, CHECKOUT / "shader_assets/toolchain/lock.toml")
