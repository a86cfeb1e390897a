"""GLSL to SPIR-V, with the bytes that the glslang program gives."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from msgspec import Struct

from shader_assets import sources
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.sources import Read
from shader_assets.spirv.target import STAGES, TARGETS
from shader_assets.toolchain import glslang_api, install, native
from shader_assets.toolchain.glsl_includes import Includes, compact, origin
from shader_assets.toolchain.unit import Compiled, Unit

_ALLOW_INCLUDES = b"#extension GL_GOOGLE_include_directive : enable\n"
_VERSION = re.compile(rb"#version [\w ]+")
_ASKS_FOR_INCLUDES = re.compile(rb"extension\s+GL_(GOOGLE_include_directive|ARB_shading_language_include)")


class Preprocessed(Struct, frozen=True):
    code: bytes | None
    """Text that compiles to the unit's module. None if only the source itself does."""
    warnings: tuple[Diagnostic, ...]


class _Source:
    def __init__(self, unit: Unit, text: bytes, read: Read) -> None:
        self.unit, self.text, self._read = unit, sources.clean(text, unit.path), read
        # A library has no entry point, so any stage's built-ins will do.
        self.stage = unit.stage or "compute"
        self.includes = Includes(unit, self.text, read)
        self.defines = "".join(f"#define {name} {value}\n" for name, value in unit.defines).encode()
        self.has_includes = bool(sources.references(self.text))
        asks = self.has_includes and _ASKS_FOR_INCLUDES.search(sources.live_code(self.text))
        self.extension = _ALLOW_INCLUDES if self.has_includes and not asks else b""

    def preprocess(self) -> tuple[bytes, list[Diagnostic]]:
        text, log = glslang_api.preprocess(
            self.text, self.extension + self.defines, self.stage, self.unit.target, self.includes
        )
        if text is None and not self.extension and b"'#include' : required extension" in log:
            # The source's own extension line is in a branch that is not taken.
            self.extension, self.includes = _ALLOW_INCLUDES, Includes(self.unit, self.text, self._read)
            return self.preprocess()
        found = self.includes.errors or self.includes.diagnostics(log)
        if text is None:
            raise _failure(found, log)
        # glslang echoes the preamble's extension line, which may not stand before #version.
        return (text.replace(self.extension, b"", 1)), found

    def code(self, preprocessed: bytes) -> bytes | None:
        code = compact(preprocessed)
        # The preprocessor's output loses escapes in strings and spaces in pragmas.
        if self.unit.debug or b'"' in code or b"#pragma STDGL" in code:
            return None
        return code


def _failure(found: Iterable[Diagnostic], log: bytes) -> ShaderError:
    found = list(dict.fromkeys(found))
    return ShaderError.from_tool(found, f"glslang failed: {log.decode(errors='replace').strip()}")


def _result(spirv: bytes | None, found: list[Diagnostic], log: bytes) -> Compiled:
    if spirv is None or any(diagnostic.level == "error" for diagnostic in found):
        raise _failure(found, log)
    return Compiled(spirv, tuple(dict.fromkeys(found)))


def warm(text: bytes, target: str) -> None:
    """Has glslang build the tables for this text's `#version`, which it keeps."""
    _warm(version[0] if (version := _VERSION.search(text)) else b"", target)


@cache
def _warm(version: bytes, target: str) -> None:
    glslang_api.compile_string(version + b"\n", b"", "vertex", target)


def compile_unit(unit: Unit, text: bytes, read: Read, program: str | None = None) -> Compiled:
    """Compiles `text`, the file at `unit.path`. `program` is a glslang to run in place of the library."""
    source = _Source(unit, text, read)
    # The C API has no --no-link, and its debug information differs from the program's.
    by_library = not (unit.library or unit.debug or program)
    if by_library and not source.has_includes:
        spirv, log = glslang_api.compile_string(source.text, source.defines, source.stage, unit.target)
        return _result(spirv, source.includes.diagnostics(log), log)
    preprocessed, warnings = source.preprocess()
    if by_library and (code := source.code(preprocessed)):
        spirv, log = glslang_api.compile_string(code, source.extension, source.stage, unit.target)
        found = source.includes.diagnostics(log, origin(preprocessed)) if log.strip() else []
        return _result(spirv, warnings + found, log)
    options = [f"-I{folder}" for folder in unit.include] + [f"-D{n}={value}" for n, value in unit.defines]
    options += ["-g"] * unit.debug + ["--no-link"] * unit.library
    options += [f"-P{source.extension.decode().strip()}"] * bool(source.extension)
    spirv, log = _run_program(program, source.includes.files, unit.path, source.stage, unit.target, options)
    return _result(spirv, source.includes.diagnostics(log), log)


def preprocess(unit: Unit, text: bytes, read: Read) -> Preprocessed:
    source = _Source(unit, text, read)
    preprocessed, warnings = source.preprocess()
    code = source.code(preprocessed)
    if code and source.extension:
        code = code.replace(b"\n", b"\n" + source.extension, 1)
    return Preprocessed(code, tuple(warnings))


def compile_text(
    code: bytes, stage: str | None, target: str, *, library: bool = False, opengl: bool = False
) -> Compiled:
    """Compiles text without includes. With `opengl`, under OpenGL's rules in place of Vulkan's."""
    name, stage = "generated.glsl", stage or "compute"
    if library:
        spirv, log = _run_program(None, {name: code}, name, stage, target, ["--no-link"])
    else:
        spirv, log = glslang_api.compile_string(code, b"", stage, target, opengl=opengl)
    includes = Includes(Unit(name, stage, target), code, lambda _: None)
    return _result(spirv, includes.diagnostics(log), log)


def _run_program(
    program: str | None, files: Mapping[str, bytes], path: str, stage: str, target: str, options: list[str]
) -> tuple[bytes | None, bytes]:
    with native.sandbox(files) as root:
        arguments = [
            "-V",
            "--target-env",
            TARGETS[target].source_env,
            "-S",
            STAGES[stage].extension,
            *options,
        ]
        arguments += ["-C", "-o", ".module", f"./{path}" if path.startswith("-") else path]
        done, log = native.run(program or install.program("glslang"), arguments, root)
        return Path(root, ".module").read_bytes() if done else None, log.encode()
