"""Loads the native tools' shared libraries, and runs their programs on temporary copies of files."""

import ctypes
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from shader_assets.base import processes
from shader_assets.errors import Crash, ShaderError, ToolchainError
from shader_assets.toolchain import install

Signatures = Mapping[str, tuple[Any, ...]]
"""For each C function, its result type and then its parameter types."""
_LAST_WORDS = 1000
"""How many characters of a crashed program's output are shown."""
_SIGNALLED = range(129, 144)
"""The exit statuses of a shell script whose program was ended by a signal: 128 and the signal's number."""


@cache
def load_runtime() -> None:
    """Loads the toolchain's own libstdc++ into this process, if the toolchain has one.

    The first libstdc++ in a process serves every library, and the system's may be too old for ours. So call
    this before loading any library that is written in C++.
    """
    if runtime := install.find_library("stdc++"):
        ctypes.CDLL(str(runtime))


def load(path: Path | str, signatures: Signatures) -> ctypes.CDLL:
    """Loads a shared library, and declares the types of its C functions in `signatures`.

    Raises ToolchainError if it cannot be loaded, or lacks one of them.
    """
    try:
        load_runtime()
        library = ctypes.CDLL(str(path))
        for name, (result, *parameters) in signatures.items():
            function = getattr(library, name)
            function.restype, function.argtypes = result, parameters
    except (OSError, AttributeError) as error:
        raise ToolchainError(f"cannot load {path}: {error}") from error
    return library


def strings(texts: Sequence[str]) -> ctypes.Array[ctypes.c_char_p]:
    """Returns `texts` as a C array of strings, like `argv`."""
    return (ctypes.c_char_p * len(texts))(*map(os.fsencode, texts))


@contextmanager
def sandbox(files: Mapping[str, bytes], folders: Sequence[str] = (), climb: int = 0) -> Iterator[Path]:
    """Yields a temporary folder with copies of `files`, so that a program sees these bytes and no others.

    `files` maps paths to contents, and absolute paths are left out. The copy has `folders` even if they are
    empty. It lies deep enough for `..` to stay in the temporary tree `climb` times, or as often as a path
    needs. Raises ShaderError if two files with different bytes would get one path.
    """
    import tempfile  # Slow to import, like subprocess, and most workers run no program.

    climb = max([climb, *(path.split("/").count("..") for path in (*files, *folders))])
    os.makedirs(tempfile.gettempdir(), exist_ok=True)  # A worker's is in the cache, which people delete.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as top:  # A virus scanner may hold a file.
        root = Path(top, *["_"] * climb)
        for folder in (".", *folders):
            if not os.path.isabs(folder):
                (root / folder).mkdir(parents=True, exist_ok=True)
        for path, data in files.items():
            if not os.path.isabs(path):  # The program finds such a file where it is.
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                if (root / path).exists() and (root / path).read_bytes() != data:
                    raise ShaderError(
                        f"{path} and another include differ only by a linked folder, which the "
                        "compiler's temporary copy cannot hold; rename one of them"
                    )
                (root / path).write_bytes(data)
        yield root


def run(
    program: Path | str, arguments: Sequence[str], folder: Path, *, stdout: Path | None = None
) -> tuple[bool, str]:
    """Runs a program in `folder`, and returns whether it succeeded and all that it printed.

    With `stdout`, its standard output goes to that file, and only its standard error is returned. Raises
    ToolchainError if it cannot be started, and Crash if it crashes or is killed.
    """
    import subprocess

    try:
        done = subprocess.run(
            [program, *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if stdout else subprocess.STDOUT,
        )
    except OSError as error:
        raise ToolchainError(f"cannot run {program}: {error.strerror}") from error
    log = (done.stderr if stdout else done.stdout).decode(errors="replace")
    by_shell = sys.platform != "win32" and done.returncode in _SIGNALLED
    if reason := processes.crash_reason(128 - done.returncode if by_shell else done.returncode):
        raise Crash(
            f"{Path(program).name} crashed ({reason}): {log.strip()[-_LAST_WORDS:]}".removesuffix(": ")
        )
    if stdout:
        stdout.write_bytes(done.stdout)
    return done.returncode == 0, log
