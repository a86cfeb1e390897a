"""GLSL to SPIR-V, with the bytes that the glslang program gives."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise

from msgspec import structs

from shader_assets.compilers.glslang import api, auto_bind, cpp_api
from shader_assets.compilers.glslang import preprocess as glslang_preprocess
from shader_assets.compilers.glslang import program as glslang_program
from shader_assets.compilers.glslang.includes import Includes, ProgramIncludes, compact, origin
from shader_assets.compilers.reserved import refuse_redefinitions
from shader_assets.compilers.source_facts import alignments
from shader_assets.compilers.unit import Compiled, Unit
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.layout.facts import SourceFacts
from shader_assets.source import lexer
from shader_assets.source.directives import parse
from shader_assets.source.text import Read, clean
from shader_assets.spirv.target import TARGETS
from shader_assets.toolchain import install

_ALLOW_INCLUDES = b"#extension GL_GOOGLE_include_directive : enable\n"
_NEEDS_SOURCE = re.compile(r"-[gDRd]|--glsl-version|.*\.conf$")
"""The program's arguments for debug information, and those that define macros or name a file."""
_ASSIGNS = re.compile(r"--am[bl]$|--auto-map-")
_LACKS_EXTENSION = re.compile(rb"(?:#include|filename-based #line)' : required extension")
_FIRST_ERROR = re.compile(r"^ERROR: (?:\d+:\d+: )?(.*)", re.MULTILINE)
_GENERATED = "generated.glsl"
_INCLUDE_EXTENSIONS = ("GL_GOOGLE_include_directive", "GL_ARB_shading_language_include")


def _stage(unit: Unit) -> str:
    # A library has no entry point, so any stage's built-ins will do.
    return unit.stage or "compute"


def _macros_in(words: Iterable[str]) -> bytes:
    """`-D` and `-U` as directives, so that the library finds the includes that the program will want."""
    spelled = {"-D": "#define", "-U": "#undef"}
    lines = (
        f"{spelled[word[:2]]} {word[2:].replace('=', ' ', 1)}\n" for word in words if word[:2] in spelled
    )
    return "".join(lines).encode()


def _version_in(words: Sequence[str]) -> int | None:
    given = [value.removesuffix("es") for flag, value in pairwise(words) if flag == "--glsl-version"]
    return int(given[-1]) if given and given[-1].isdecimal() else None


def _names_files(text: bytes) -> bool:
    """Returns whether cleaned GLSL has an `#include`, or a `#line` with a file's name."""
    found = parse(text).having("include", "line") if b'"' in text or lexer.mentions(text, b"include") else ()
    return any(directive.word == "include" or '"' in directive.text for directive in found)


def needs_include_extension(text: bytes) -> bool:
    """Returns whether cleaned GLSL has an `#include`, and not the `#extension` that glslang wants for it."""
    if not (lexer.mentions(text, b"include") and parse(text).includes):
        return False
    return not any(
        extension.text.startswith(_INCLUDE_EXTENSIONS) for extension in parse(text).having("extension")
    )


class _Source:
    def __init__(self, unit: Unit, text: bytes, read: Read) -> None:
        self._words = unit.options.compiler_args.glslang
        refuse_redefinitions(unit, self._words)
        self.unit, self.text, self._read = unit, clean(text, unit.path), read
        self.includes = Includes(unit, self.text, read)
        self.defines = "".join(f"#define {name} {value}\n" for name, value in unit.options.defines).encode()
        self.defines += _macros_in(self._words)
        self.names_files = _names_files(self.text)
        """Whether it has an `#include`, or a `#line` with a file's name."""
        self.extension = _ALLOW_INCLUDES if needs_include_extension(self.text) else b""
        """The `#extension` line that the preamble adds, if any."""
        self._preprocessed: tuple[bytes, list[Diagnostic]] | None = None

    def preprocess(self) -> tuple[bytes, list[Diagnostic]]:
        self._preprocessed = self._preprocessed or self._preprocess()
        return self._preprocessed

    def _preprocess(self) -> tuple[bytes, list[Diagnostic]]:
        start = self.text, self.extension + self.defines, _stage(self.unit)
        if _has_library():
            text, log = api.preprocess(*start, self.unit.target, _version_in(self._words), self.includes)
        else:
            text, log = glslang_preprocess.preprocess(*start, _version_in(self._words), self.includes)
        if text is None and not self.extension and _LACKS_EXTENSION.search(log):
            # A `#line` names a file, or the source's own extension line is in a branch that is not taken.
            self.extension, self.includes = _ALLOW_INCLUDES, Includes(self.unit, self.text, self._read)
            return self._preprocess()
        found = self.includes.errors or self.includes.diagnostics(log)
        if text is None:
            raise _failure(found, log)
        # glslang echoes the preamble's extension line, which may not stand before #version.
        return (text.replace(self.extension, b"", 1)), found

    def code(self, preprocessed: bytes) -> bytes | None:
        code = compact(preprocessed)
        keeps_source = self.unit.options.debug or any(map(_NEEDS_SOURCE.match, self._words))
        # The preprocessor's output loses escapes in strings and spaces in pragmas.
        if keeps_source or b'"' in code or b"#pragma STDGL" in code:
            return None
        return code

    def files(self) -> dict[str, bytes]:
        """All that the program will read: the includes so far, and any file of limits."""
        files = self.includes.files()
        for path in (word for word in self._words if word.endswith(".conf")):
            if os.path.isabs(path) or (limits := self._read(path)) is None:
                raise ShaderError(
                    f"`compiler_args` names {path}, which is not a path from the project to a file"
                )
            # The program takes a limit that its file leaves out for 0.
            files[path] = glslang_program.usual_limits() + clean(limits, path)
        return files


def _failure(found: Iterable[Diagnostic], log: bytes) -> ShaderError:
    found = list(dict.fromkeys(found))
    return ShaderError.from_tool(found, f"glslang failed: {log.decode(errors='replace').strip()}")


def _result(spirv: bytes | None, found: list[Diagnostic], log: bytes) -> Compiled:
    if spirv is None or any(diagnostic.level == "error" for diagnostic in found):
        raise _failure(found, log)
    return Compiled(spirv, tuple(dict.fromkeys(found)))


def _with_facts(unit: Unit, compiled: Compiled, code: Callable[[], bytes]) -> Compiled:
    # A buffer reference steps by its size rounded up to its alignment, which the module does not state.
    has_steps = b"GL_EXT_buffer_reference2" in compiled.spirv
    assigns = _assigns(unit) or any(map(_ASSIGNS.match, unit.options.compiler_args.glslang))
    if not (has_steps or assigns):
        return compiled
    text = code().decode(errors="replace")
    facts = SourceFacts(
        alignments=alignments(text) if has_steps else {},
        assigned=auto_bind.assigned(text) if assigns else {},
    )
    unused = auto_bind.unused_warnings(compiled.spirv, facts) if facts.assigned else ()
    return structs.replace(compiled, warnings=compiled.warnings + unused, facts=facts)


def _assigns(unit: Unit) -> bool:
    # glslang assigns as it links, and would leave all of a library's resources at binding 0.
    return unit.options.auto_bind and not unit.options.library


def compile_unit(unit: Unit, text: bytes, read: Read) -> Compiled:
    source = _Source(unit, text, read)
    return _with_facts(unit, _compile_source(unit, source), lambda: source.preprocess()[0])


def _compile_source(unit: Unit, source: _Source) -> Compiled:
    by_library = _has_library() and not _needs_program(unit)
    if _needs_program(unit) or unit.options.debug or source.names_files:
        preprocessed, warnings = source.preprocess()
        if by_library and (code := source.code(preprocessed)):
            spirv, log = _run_library(unit, code, source.extension)
            found = source.includes.diagnostics(log, origin(preprocessed)) if log.strip() else []
            return _result(spirv, warnings + found, log)
    elif by_library:
        spirv, log = _run_library(unit, source.text, source.defines)
        return _result(spirv, source.includes.diagnostics(log), log)
    files = source.files()
    run = _run_like_program if by_library and _library_can_stand_in(files) else _run_program
    spirv, log = run(unit, files, source.extension)
    return _result(spirv, source.includes.diagnostics(log), log)


def preprocess(unit: Unit, text: bytes, read: Read) -> tuple[bytes | None, list[Diagnostic]]:
    if not _has_library():
        return None, []
    source = _Source(unit, text, read)
    preprocessed, warnings = source.preprocess()
    code = source.code(preprocessed)
    if code and source.extension:
        code = code.replace(b"\n", b"\n" + source.extension, 1)
    return code, warnings


def compile_code(unit: Unit, code: bytes) -> Compiled:
    spirv, log = _run_program(unit, {unit.path: code}) if _needs_program(unit) else _run_library(unit, code)
    return _with_facts(unit, _generated_result(unit, code, spirv, log), lambda: code)


def compile_text(code: bytes, stage: str, target: str, *, opengl: bool = False) -> Compiled:
    """Compiles a translation. With `opengl`, under OpenGL's rules in place of Vulkan's."""
    unit = Unit(_GENERATED, stage, target)
    if _has_library():
        spirv, log = api.compile_string(code, b"", stage, target, opengl=opengl)
    elif opengl:
        spirv, log = glslang_program.compile_file({_GENERATED: code}, (), stage, ["-G", _GENERATED])
    else:
        spirv, log = _run_program(unit, {_GENERATED: code})
    return _generated_result(unit, code, spirv, log)


def first_complaint(text: bytes, stage: str) -> str | None:
    """The first error in GLSL as a driver would get it, with no SPIR-V rules."""
    if _has_library():
        done, log = api.parse(text, stage)
    else:
        done, printed, errors = glslang_program.print_of({"0": text}, stage, ["0"])
        log = printed + errors
    first = _FIRST_ERROR.search(message := log.decode(errors="replace"))
    return None if done else (first[1] if first else message).strip()


def _generated_result(unit: Unit, code: bytes, spirv: bytes | None, log: bytes) -> Compiled:
    return _result(spirv, Includes(unit, code, lambda _: None).diagnostics(log), log)


def _has_library() -> bool:
    return install.has_libraries("glslang")


def _needs_program(unit: Unit) -> bool:
    # The library exports nothing for --no-link.
    return bool(unit.program or unit.options.library or unit.options.compiler_args.glslang)


def _library_can_stand_in(files: Mapping[str, bytes]) -> bool:
    # `ProgramIncludes` knows files by their plain paths, which two can share by way of a linked folder.
    are_distinct = len(set(map(posixpath.normpath, files))) == len(files)
    return are_distinct and cpp_api.is_available()


def _run_library(unit: Unit, text: bytes, preamble: bytes = b"") -> tuple[bytes | None, bytes]:
    return api.compile_string(text, preamble, _stage(unit), unit.target, auto_bind=_assigns(unit))


def _run_like_program(unit: Unit, files: Mapping[str, bytes], preamble: bytes) -> tuple[bytes | None, bytes]:
    """Gives the library what the program would make of `_run_program`'s arguments."""
    defines = [os.fsencode(f"{name}={value}").partition(b"\n")[0] for name, value in unit.options.defines]
    processes = [b"define-macro " + each for each in defines]
    processes += [b"preamble-text" + line for line in preamble.splitlines()]
    preamble = b"".join(b"#define %s\n" % each.replace(b"=", b" ", 1) for each in defines) + preamble
    file = cpp_api.File(os.fsencode(unit.argument()), files[unit.path], ProgramIncludes(unit, files))
    return api.compile_file(
        file,
        preamble,
        processes,
        _stage(unit),
        unit.target,
        debug=unit.options.debug,
        auto_bind=_assigns(unit),
    )


def _run_program(unit: Unit, files: Mapping[str, bytes], preamble: bytes = b"") -> tuple[bytes | None, bytes]:
    words = ["-V", "--target-env", TARGETS[unit.target].source_env, *unit.options.compiler_args.glslang]
    words += [f"-D{name}={value}" for name, value in unit.options.defines]
    if unit.options.debug:
        words.append("-g")
    if _assigns(unit):
        words += ["--auto-map-bindings", "--auto-map-locations"]
    if unit.options.library:
        words.append("--no-link")
    if preamble:
        words.append(f"-P{preamble.decode().strip()}")
    program = unit.program.path if unit.program else None
    return glslang_program.compile_file(
        files, unit.options.include, _stage(unit), [*words, unit.argument()], program
    )
