"""Lets a job depend on more than the bytes of files: on where a link leads, on a variable, on a package.

A probe is a made-up path whose content is the answer to such a question. A job reads it like any file, so the
cache, the history, `--watch` and remote workers need no code of their own for it.

    read(probe(REAL_PATH, "linked/luma.h"))  # b"lib/luma.h"
"""

import os

from shader_assets.base.paths import relative
from shader_assets.tracking.recorder import (
    FILE_TYPE,
    FOLDER,
    PACKAGE,
    PROGRAM,
    REAL_PATH,
    VARIABLE,
    Recorder,
)

COMMAND = "command"
"""The question which program a name finds on PATH. The other questions are the recorder's."""
_DESCRIPTIONS = {
    REAL_PATH: "the target of {}",
    FILE_TYPE: "what is at {}",
    FOLDER: "the folder {}",
    VARIABLE: "the environment variable {}",
    PROGRAM: "the program {}",
    COMMAND: "the program {} on PATH",
    PACKAGE: "the Python package {}",
}


def probe(kind: str, name: str) -> str:
    """Returns the path to read for a question. `kind` is one such as FOLDER, and `name` what it is about.

    A relative path starts at the project.
    """
    return f"{name}\0{kind}"


def is_probe(path: str) -> bool:
    """Returns whether a path is a probe. No file's name and no source holds a NUL."""
    return "\0" in path and path.partition("\0")[2] in _DESCRIPTIONS


def describe(path: str) -> str:
    """Returns how a message names a path, which may be a probe."""
    name, _, kind = path.partition("\0")
    return _DESCRIPTIONS.get(kind, "{}").format(name)


def answer(path: str, root: str, recorder: Recorder) -> bytes:
    """Returns the content of a probe for the project at `root`. It is the same in any checkout's folder."""
    name, _, kind = path.partition("\0")
    full = os.path.join(root, name)
    if kind == REAL_PATH:
        found = relative(recorder.real_path(full), recorder.real_path(root))
    elif kind == FILE_TYPE:
        found = recorder.input_type(full)
    elif kind == FOLDER:
        found = "/".join(entry for entry, _ in recorder.listing(full) if entry != "__pycache__")
    elif kind == VARIABLE:
        found = recorder.variable_hash(name)
    elif kind == PROGRAM:
        from shader_assets.tracking.programs import program_hash

        found = program_hash(full, recorder, strict=False)
    elif kind == COMMAND:
        from shader_assets.tracking.programs import command_hash

        found = command_hash(name, recorder)
    else:
        from shader_assets.tracking.packages import package_hash

        found = package_hash(name, recorder)
    return os.fsencode(found)
