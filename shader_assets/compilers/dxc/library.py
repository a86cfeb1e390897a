"""Runs DXC through its shared library, which saves a process and a copy of the sources for each compile."""

import contextlib
import re
from collections.abc import Sequence
from functools import partial

from shader_assets.base import startup
from shader_assets.compilers.dxc.api import Dxc, embeds_source
from shader_assets.compilers.unit import Unit
from shader_assets.errors import ShaderError, ToolchainError
from shader_assets.source.text import Read, clean_utf8, shortest
from shader_assets.toolchain import dxc, native
from shader_assets.toolchain.install import Program

_ONLY_FOR_THE_PROGRAM = re.compile(r"[-/](external.*|Vn.*|Cc|Ni|No|Lx)")
_compilers: dict[Program, Dxc | None] = {}
"""The library of each DXC that this process has been asked for, or None if its program has to be run."""


def for_arguments(program: Program, words: Sequence[str]) -> Dxc | None:
    """Returns the library that can stand in for a DXC with these arguments, or None if there is none.

    A process loads only one program's library, since the system may mistake another of the same name for it.
    """
    if program.path == dxc.BUILT_IN:
        return _load(program)
    if program not in _compilers:
        _compilers[program] = None if any(_compilers.values()) else _load(program)
    return None if any(map(_ONLY_FOR_THE_PROGRAM.fullmatch, words)) else _compilers[program]


@startup.once
def _load(program: Program) -> Dxc | None:
    """Loads and returns a DXC's library, or None if it has none that this process can call.

    It may be too old, or for another processor. Raises ToolchainError if that is the built-in one.
    """
    try:
        loaded = [native.load(path, {}) for path in dxc.libraries(program)]
        compiler = Dxc(loaded[-1]) if loaded and hasattr(loaded[-1], "DxcCreateInstance") else None
    except ToolchainError:
        if program.path == dxc.BUILT_IN:
            raise
        return None
    return compiler if compiler and compiler.version else None


def run(
    compiler: Dxc, unit: Unit, words: Sequence[str], read: Read, further: dict[str, bytes] | None = None
) -> tuple[bytes | None, str]:
    """Runs DXC with the arguments `words`, and returns its output, or None on an error, and its log.

    `further` receives DXIL's other outputs, as in `Dxc.compile`.
    """
    if not embeds_source(words):
        return _compile(compiler, unit, words, partial(_text, read), further)
    # For the source text in SPIR-V's debug information, DXC opens each file itself, from the current folder.
    files = dict[str, bytes]()
    _compile(compiler, unit, [*words, "-P"], partial(_keep_text, read, files))
    with native.sandbox(files) as root, contextlib.chdir(root):
        return _compile(compiler, unit, words, partial(_text, read))


def _text(read: Read, name: str) -> bytes | None:
    """Returns the text of the file that DXC calls `name`, such as `.\\lib\\a.h`, or None if there is none."""
    data = read(path := shortest(name.replace("\\", "/"), read))
    return data and clean_utf8(data, path)


def _keep_text(read: Read, files: dict[str, bytes], name: str) -> bytes | None:
    """Returns the text of the file that DXC calls `name`, or None, and keeps it in `files` by that name."""
    if (text := _text(read, name)) is not None:
        files[name.replace("\\", "/")] = text
    return text


def _compile(
    compiler: Dxc, unit: Unit, words: Sequence[str], text_of: Read, further: dict[str, bytes] | None = None
) -> tuple[bytes | None, str]:
    """Calls the library once. `text_of` gives the text of the unit's file and of each include."""
    if (text := text_of(unit.path)) is None:
        raise ShaderError("the file has gone", unit.path)
    return compiler.compile(unit.path, text, words, text_of, further)
