"""Compiles our shim for Intel's chips, `intel_shim.c`, into the user's cache folder on first use."""

import os
import shutil
from pathlib import Path

from shader_assets.base import folders
from shader_assets.engine.files import digest
from shader_assets.errors import ToolchainError
from shader_assets.gpu.installed import WITHOUT_GPUS
from shader_assets.toolchain import native, system

_SOURCE = Path(__file__).with_suffix(".c")
_COMPILERS = {
    "debian": "run `sudo apt-get install gcc libc6-dev`",
    "fedora": "run `sudo dnf install gcc`",
    "arch": "run `sudo pacman -S gcc`",
}


def library() -> str:
    """Returns the path of the compiled shim. Raises ToolchainError if no C compiler can make it."""
    name = f"intel-shim-{os.uname().machine}-{digest(_SOURCE.read_bytes())[:12]}.so"
    if not (path := Path(folders.home(), "drivers", name)).exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{os.urandom(4).hex()}")  # Other workers may be at it too.
        arguments = ["-shared", "-fPIC", str(_SOURCE), "-o", str(unfinished)]
        compiler = shutil.which("cc")
        succeeded, log = (
            native.run(compiler, arguments, path.parent) if compiler else (False, "there is none")
        )
        if not succeeded:
            why, how = log.strip().partition("\n")[0], system.advice(_COMPILERS, "install one")
            need = "`gpus` names an Intel chip, whose shim needs the C compiler `cc`"
            raise ToolchainError(f"{need} ({why}): {how}, {WITHOUT_GPUS}")
        unfinished.replace(path)
    return str(path)
