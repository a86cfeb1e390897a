"""Runs the glslang program on a temporary copy of some files."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cache

from shader_assets.spirv.target import STAGES
from shader_assets.toolchain import install, native

_OUTPUT = ".output"
_ELSEWHERE = ".absolute"
"""The copy's folder for files with absolute paths."""
_MOVED = re.compile(rb"(?<![^\s])\.absolute/([^:\n]*)")


def _in_copy(path: str) -> str:
    return f"{_ELSEWHERE}/{path.replace(':', '%3A')}" if os.path.isabs(path) else path


def _moved_back(text: bytes) -> bytes:
    return _MOVED.sub(lambda match: match[1].replace(b"%3A", b":"), text)


def _with_names_moved_back(spirv: bytes) -> bytes:
    from shader_assets.spirv.enums import Op
    from shader_assets.spirv.module import Module, encode_string

    module = Module.parse(spirv)
    for each in module.debug_sources:
        if each.op == Op.String and each.string(1).startswith(f"{_ELSEWHERE}/"):
            each.words[1:] = encode_string(_moved_back(each.string(1).encode()).decode())
    return module.to_bytes()


def compile_file(
    files: Mapping[str, bytes],
    folders: Sequence[str],
    stage: str,
    words: Sequence[str],
    program: str | None = None,
) -> tuple[bytes | None, bytes]:
    """The module, or None on an error, and the log. `words` name the file, and `folders` are for `-I`."""
    has_moved = any(map(os.path.isabs, (*files, *folders)))
    # The program joins a header's name to a folder even if that name is absolute.
    search = [f"-I{folder}" for folder in (*map(_in_copy, folders), *([_ELSEWHERE] if has_moved else []))]
    arguments = ["-S", STAGES[stage].extension, *search, "-C", "-o", _OUTPUT, *words]
    with native.sandbox({_in_copy(path): text for path, text in files.items()}) as root:
        done, log = native.run(program or install.program("glslang"), arguments, root)
        spirv = (root / _OUTPUT).read_bytes() if done else None
    if has_moved:
        return spirv and _with_names_moved_back(spirv), _moved_back(log.encode())
    return spirv, log.encode()


def print_of(files: Mapping[str, bytes], stage: str, words: Sequence[str]) -> tuple[bool, bytes, bytes]:
    """For a run that makes no module: whether it succeeded, its standard output and its standard error."""
    with native.sandbox(files) as root:
        arguments = ["-S", STAGES[stage].extension, *words]
        done, log = native.run(install.program("glslang"), arguments, root, stdout=root / _OUTPUT)
        printed = (root / _OUTPUT).read_bytes()
    return done, printed.replace(b"\r\n", b"\n"), log.replace("\r\n", "\n").encode()


@cache
def usual_limits() -> bytes:
    """As a `.conf` file."""
    return print_of({}, "compute", ["-c"])[1]
