"""Finds the DXCs of this machine, and the shared library that does a DXC's work."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from shader_assets.errors import ToolchainError
from shader_assets.toolchain import install, slang_wheel
from shader_assets.toolchain.install import Program
from shader_assets.tracking import programs
from shader_assets.tracking.recorder import Recorder

HOW_TO_GET = "install the Vulkan SDK, put a `dxc` on PATH, or name one with `[tools] dxc` in shaders.toml"
BUILT_IN = "built-in DXC"
"""The `Program.path` of the DXC that comes with Slang on Windows. It is a library with no program."""
_OTHER_VALIDATOR = "DXC_DXIL_DLL_PATH"
"""An environment variable that only DXC's program heeds."""


def _built_in_library() -> Path | None:
    """Returns the path of the built-in DXC's library, or None on a system that has none."""
    slang = slang_wheel.installed_by_pip() if sys.platform == "win32" else None
    return slang.with_name(programs.LIBRARY_FILE.format("dxcompiler")) if slang else None


def built_in(recorder: Recorder) -> Program | None:
    """Returns the DXC that is built in on Windows, or None elsewhere."""
    build = recorder.tool(str(library)) if (library := _built_in_library()) else ""
    return Program(BUILT_IN, build) if build else None


def libraries(program: Program) -> list[Path]:
    """Returns the shared libraries that a DXC would load, the compiler's last, or none if that is unsure.

    They stand beside the program, or in a folder such as `../lib`. A script may do anything, and so has none.
    `Program.build` covers all the places that are looked at. Raises ToolchainError if the built-in DXC is
    missing.
    """
    if program.path == BUILT_IN:
        if not (library := _built_in_library()):
            raise ToolchainError("this worker has no built-in DXC; name a DXC with `[tools] dxc`")
        return _with_signer(library)
    real = Path(os.path.realpath(program.path))
    if (
        not real.name.lower().startswith("dxc")
        or programs.is_script(str(real))
        or os.environ.get(_OTHER_VALIDATOR)
    ):
        return []
    name = programs.LIBRARY_FILE.format("dxcompiler")
    folders = [real.parent] if sys.platform == "win32" else map(Path, programs.library_folders(str(real)))
    if not (own := next((folder / name for folder in folders if (folder / name).is_file()), None)):
        return []
    # Windows looks beside a program first. Elsewhere the library path may win, as its linker decided.
    others = [] if sys.platform == "win32" else programs.search_path(programs.LIBRARY_PATH, Recorder())
    if any(path.is_file() and not path.samefile(own) for path in (Path(at, name) for at in others)):
        return []
    return _with_signer(own)


def _with_signer(compiler: Path) -> list[Path]:
    """Returns any `dxil` library beside a compiler's library, and then that one.

    Some releases sign DXIL with it, and would look for it beside the running program, which is Python.
    """
    signer = compiler.with_name(programs.LIBRARY_FILE.format("dxil"))
    return [signer, compiler] if signer.is_file() else [compiler]


def installed(recorder: Recorder) -> Iterator[Program]:
    """Yields each `dxc` program on PATH and then the Vulkan SDK's, once, whether or not it can write SPIR-V.

    A place is only looked at when the programs before it have been taken.
    """
    seen = set()
    for folder in _folders(recorder):
        found = install.find_program(os.path.join(folder, "dxc"), Path(folder), recorder, strict=False)
        if found and (real := recorder.real_path(found.path)) not in seen:
            seen.add(real)
            yield found


def _folders(recorder: Recorder) -> Iterator[str]:
    """Yields the folders on PATH, and then the Vulkan SDK's folder of programs."""
    yield from programs.search_path("PATH", recorder)
    if sdk := recorder.variable("VULKAN_SDK"):
        yield os.path.abspath(os.path.join(sdk, "bin"))
