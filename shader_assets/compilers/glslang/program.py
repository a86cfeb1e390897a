"""Runs the glslang executable, on a temporary copy of the files that a compile reads."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from functools import cache

from shader_assets.spirv.target import STAGES
from shader_assets.toolchain import install, native

_OUTPUT = ".output"
_ABSOLUTE_FOLDER = ".absolute"
"""The folder, in the temporary copy, for files that have absolute paths."""
_PATH_IN_ABSOLUTE_FOLDER = re.compile(rb"(?<![^\s])\.absolute/([^:\n]*)")
_INCLUDE_FROM_DRIVE = re.compile(rb'(#\s*include\s*["<][A-Za-z]):')


def _path_in_copy(path: str) -> str:
    """Returns where a file or folder goes in the temporary copy: `/usr/a.h` gives `.absolute//usr/a.h`."""
    return f"{_ABSOLUTE_FOLDER}/{path.replace(':', '%3A')}" if os.path.isabs(path) else path


def _restore_paths(text: bytes) -> bytes:
    """Returns a log or file name with each path under `.absolute/` turned back into the original path."""
    return _PATH_IN_ABSOLUTE_FOLDER.sub(lambda match: match[1].replace(b"%3A", b":"), text)


def _restore_debug_paths(spirv: bytes) -> bytes:
    """Returns a SPIR-V module whose debug information names the original files, and not their copies."""
    from shader_assets.spirv.enums import Op
    from shader_assets.spirv.module import Module, encode_string

    module = Module.parse(spirv)
    for instruction in module.debug_sources:
        if instruction.op == Op.String and instruction.string(1).startswith(f"{_ABSOLUTE_FOLDER}/"):
            instruction.words[1:] = encode_string(_restore_paths(instruction.string(1).encode()).decode())
    return module.to_bytes()


def compile_file(
    files: Mapping[str, bytes],
    folders: Sequence[str],
    stage: str,
    words: Sequence[str],
    program: str | None = None,
) -> tuple[bytes | None, bytes]:
    """Compiles GLSL with the glslang executable. Returns the SPIR-V module, or None on an error, and the log.

    `files` has the text of the source and its includes by path, and `folders` are the include path. `words`
    are further arguments, among them the source's path. `program` is a glslang to run in place of the
    toolchain's.
    """
    has_absolute = any(map(os.path.isabs, (*files, *folders)))
    # The program joins a header's name to a folder even if that name is absolute.
    search = [f"-I{_path_in_copy(folder)}" for folder in folders] + [f"-I{_ABSOLUTE_FOLDER}"] * has_absolute
    if has_absolute and sys.platform == "win32":
        files = {path: _INCLUDE_FROM_DRIVE.sub(rb"\1%3A", text) for path, text in files.items()}
    arguments = ["-S", STAGES[stage].extension, *search, "-C", "-o", _OUTPUT, *words]
    with native.sandbox({_path_in_copy(path): text for path, text in files.items()}) as root:
        done, log = native.run(program or install.program("glslang"), arguments, root)
        spirv = (root / _OUTPUT).read_bytes() if done else None
    if has_absolute:
        return spirv and _restore_debug_paths(spirv), _restore_paths(log.encode())
    return spirv, log.encode()


def run_for_output(files: Mapping[str, bytes], stage: str, words: Sequence[str]) -> tuple[bool, bytes, bytes]:
    """Runs glslang for what it prints, as with `-E`. Returns whether it succeeded, its stdout and its stderr.

    It runs in a temporary folder that holds `files`, with the arguments `words`. Line ends become LF.
    """
    with native.sandbox(files) as root:
        arguments = ["-S", STAGES[stage].extension, *words]
        done, log = native.run(install.program("glslang"), arguments, root, stdout=root / _OUTPUT)
        printed = (root / _OUTPUT).read_bytes()
    return done, printed.replace(b"\r\n", b"\n"), log.replace("\r\n", "\n").encode()


@cache
def default_limits() -> bytes:
    """Returns glslang's default resource limits, as the text of a `.conf` file."""
    return run_for_output({}, "compute", ["-c"])[1]
