"""Runs a slangc that the user names, with the arguments and results of Slang's library in `api`."""

import posixpath
from collections.abc import Sequence
from itertools import pairwise

from shader_assets.compilers import programs
from shader_assets.compilers.inputs import Inputs
from shader_assets.compilers.slang.messages import MACHINE_READABLE
from shader_assets.compilers.unit import Unit
from shader_assets.errors import Crash
from shader_assets.source.text import Read
from shader_assets.toolchain.install import Program

_BEFORE_NO_SOURCE = ("-lang", "-target", "-profile", "-entry", "-stage", "-o", "-reflection-json", "-I", "-D")
_ROOT = ".file-system"
"""Holds the copy of a source with an absolute path, so that its includes too come through `read`."""
_older: set[Program | None] = set()
"""The programs that have refused MACHINE_READABLE, which came with Slang 2026.2."""


def run(unit: Unit, arguments: Sequence[str], read: Read) -> tuple[bytes | None, str]:
    """Runs slangc on a copy of the sources, and returns the module, or None on an error, and the log."""
    words, inputs = _prepared(arguments, read)
    try:
        return _run(unit, words, "-o", inputs)
    except Crash:
        if "-reflection-json" not in words:
            raise
    # Some versions crash when they are asked for reflection after an error, a missing include among them.
    at = words.index("-reflection-json")
    module, log = _run(unit, words[:at] + words[at + 2 :], "-o", inputs)
    return _run(unit, words, "-o", inputs) if module else (None, log)


def preprocess(unit: Unit, arguments: Sequence[str], read: Read) -> tuple[bytes | None, str]:
    """Runs slangc's preprocessor alone, and returns the text, or None if the program fails, and the log."""
    words, inputs = _prepared([*arguments, "-E"], read)
    return _run(unit, words, None, inputs)


def _prepared(arguments: Sequence[str], read: Read) -> tuple[list[str], Inputs]:
    """Returns slangc's arguments for a run on a copy of the sources, and the inputs to copy.

    Each argument that names an existing file is taken for a source.
    """

    def read_copy(path: str) -> bytes | None:
        """Returns the bytes of the project's file that has this path in the copy."""
        return read(path.removeprefix(_ROOT) if path.startswith(f"{_ROOT}/") else path)

    words, mains = [], []
    for before, word in pairwise(["", *arguments]):
        if before not in _BEFORE_NO_SOURCE and word[:1] != "-" and read(posixpath.normpath(word)) is not None:
            word = _ROOT + word if word.startswith("/") else word
            mains.append(posixpath.normpath(word))
        words.append(word)
    return words, Inputs(programs.search(mains, words), read_copy)


def _run(unit: Unit, words: list[str], output_flag: str | None, inputs: Inputs) -> tuple[bytes | None, str]:
    """Runs slangc on a copy of `inputs`, and returns its output, or None on an error, and its log.

    `words` are its command-line arguments. `output_flag` is the option that names the output file, such as
    `-o`; with None, the output is what slangc prints. A slangc that refuses the argument for machine-readable
    messages is run without it from then on.
    """
    if unit.program in _older:
        words = [word for word in words if word != MACHINE_READABLE]
    output, log = programs.run(unit, words, output_flag, inputs)
    if MACHINE_READABLE in words and f"unknown command-line option '{MACHINE_READABLE}'" in log:
        _older.add(unit.program)
        return _run(unit, words, output_flag, inputs)
    return output, log.replace(f"{_ROOT}/", "/")
