"""Compiles GLSL to SPIR-V, with the bytes that the glslang program gives, unless they need a repair.

glslang's library does the work where it can. The program is run for what the library lacks, for a program
that the user names, and where the toolchain has no library.
"""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise

from msgspec import structs

from shader_assets.compilers.glslang import api, as_written, cpp_api, repairs, unbounded
from shader_assets.compilers.glslang import program as glslang_program
from shader_assets.compilers.glslang.includes import Includes, ProgramIncludes, compact, origin
from shader_assets.compilers.glslang.repairs.refusal import UnrepairableCode
from shader_assets.compilers.reserved import refuse_redefinitions
from shader_assets.compilers.unit import Compiled, Unit
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.layout.facts import SourceFacts
from shader_assets.source import lexer
from shader_assets.source.directives import parse
from shader_assets.source.text import Read, clean
from shader_assets.spirv.target import STAGES, TARGETS
from shader_assets.toolchain import install

_ALLOW_INCLUDES = b"#extension GL_GOOGLE_include_directive : enable\n"
_NEEDS_SOURCE = re.compile(r"-[gDRd]|--glsl-version|.*\.conf$")
"""The program's arguments for debug information, and those that define macros or name a file."""
_LACKS_EXTENSION = re.compile(rb"(?:#include|filename-based #line)' : required extension")
_FIRST_ERROR = re.compile(r"^ERROR: (?:\d+:\d+: )?(.*(?:\n    .*)*)", re.MULTILINE)
_GENERATED = "generated.glsl"
_INCLUDE_EXTENSIONS = ("GL_GOOGLE_include_directive", "GL_ARB_shading_language_include")


def _stage(unit: Unit) -> str:
    """Returns the stage to compile a unit as."""
    # A library has no entry point, so any stage's built-ins will do.
    return unit.stage or "compute"


def _macros_in(arguments: Iterable[str]) -> bytes:
    """Returns the `-D` and `-U` among glslang's arguments as `#define` and `#undef` lines.

    With them, the library finds the includes that the program will want.
    """
    spelled = {"-D": "#define", "-U": "#undef"}
    lines = (
        f"{spelled[word[:2]]} {word[2:].replace('=', ' ', 1)}\n" for word in arguments if word[:2] in spelled
    )
    return "".join(lines).encode()


def _version_in(arguments: Sequence[str]) -> int | None:
    """Returns the number that the last `--glsl-version` among glslang's arguments gives, if there is one."""
    given = [value.removesuffix("es") for flag, value in pairwise(arguments) if flag == "--glsl-version"]
    return int(given[-1]) if given and given[-1].isdecimal() else None


def _names_files(text: bytes) -> bool:
    """Returns whether GLSL text has an `#include`, or a `#line` with a file's name."""
    found = parse(text).having("include", "line") if b'"' in text or lexer.mentions(text, b"include") else ()
    return any(directive.word == "include" or '"' in directive.text for directive in found)


def needs_include_extension(text: bytes) -> bool:
    """Returns whether GLSL text has an `#include`, and not the `#extension` that glslang wants for it."""
    if not (lexer.mentions(text, b"include") and parse(text).includes):
        return False
    return not any(
        extension.text.startswith(_INCLUDE_EXTENSIONS) for extension in parse(text).having("extension")
    )


class _Source:
    """A unit's GLSL on its way through glslang: its source text, its preamble and its includes."""

    def __init__(self, unit: Unit, text: bytes, read: Read) -> None:
        self._words = unit.options.compiler_args.glslang
        refuse_redefinitions(unit, self._words)
        self.unit, self.text, self._read = unit, clean(text, unit.path), read
        if re.match(rb"\s*#\s*include", self.text.rpartition(b"\n")[2]):
            self.text += b"\n"  # Many editors save no last line end, and glslang wants one after an include.
        self.includes = self._new_includes()
        """The includes of the latest run of glslang."""
        self.defines = "".join(f"#define {name} {value}\n" for name, value in unit.options.defines).encode()
        self.defines += _macros_in(self._words)
        self.names_files = _names_files(self.text)
        """Whether it has an `#include`, or a `#line` with a file's name."""
        self.extension = _ALLOW_INCLUDES if needs_include_extension(self.text) else b""
        """The `#extension` line that the preamble adds, if any."""

    @cached_property
    def preprocessed(self) -> tuple[bytes, list[Diagnostic]]:
        """The preprocessed text and the preprocessor's warnings. Raises ShaderError."""
        start = self.text, self.extension + self.defines, _stage(self.unit)
        self.includes = self._new_includes()
        if _has_library():
            text, log = api.preprocess(*start, self.unit.target, _version_in(self._words), self.includes)
        else:
            from shader_assets.compilers.glslang import preprocess as glslang_preprocess

            text, log = glslang_preprocess.preprocess(*start, _version_in(self._words), self.includes)
        if text is None and not self.extension and _LACKS_EXTENSION.search(log):
            # A `#line` names a file, or the source's own extension line is in a branch that is not taken.
            self.extension = _ALLOW_INCLUDES
            return self.preprocessed
        found = self.includes.errors or self.includes.diagnostics(log)
        if text is None:
            raise _failure(found, log)
        # glslang echoes the preamble's extension line, which may not stand before #version.
        return (text.replace(self.extension, b"", 1)), found

    @cached_property
    def statements(self) -> bytes:
        """Text with all statements of the compiled source. It is preprocessed only if it has to be."""
        return as_written.statements([self.defines, *self.includes.texts()]) or self.preprocessed[0]

    def words(self) -> bytes:
        """Returns text with every word of the compiled statements, which for most sources is their own."""
        text = self.defines + self.text
        joins_words = b"##" in text or b"\\\n" in text
        return self.statements if self.names_files or joins_words else text

    def may_need_no_preprocessing(self) -> bool:
        """Returns whether the source and the headers that it surely includes can be read as they are written.

        If not, they are preprocessed anyway, and that text is then the quickest to compile.
        """
        includes = self._new_includes()
        for include in parse(self.text).having("include"):
            if include.names and not include.conditional:
                includes(include.names[0].encode(), b"0", include.local)
        return as_written.statements([self.defines, *includes.texts()]) is not None

    def compile_in_one_pass(self) -> bytes | None:
        """Returns the module from a compile that reads the includes as it parses, or None after any message.

        This spares a run of the preprocessor. Messages are left to the other ways, which can place them.
        """
        includes = self._new_includes()
        file = cpp_api.File(b"0", self.text, lambda header, parent, _, local: includes(header, parent, local))
        preamble, unit = self.extension + self.defines, self.unit
        spirv, log = api.compile_file(
            file, preamble, (), _stage(unit), unit.target, debug=False, auto_bind=_assigns(unit)
        )
        if log.strip() or includes.errors:
            return None
        self.includes = includes
        return spirv

    def _new_includes(self) -> Includes:
        """Returns the include callback for one run of glslang over this source."""
        return Includes(self.unit, self.text, self._read)

    def code(self, preprocessed: bytes) -> bytes | None:
        """Returns preprocessed text in the compact form to compile.

        The result is None if only the source gives the right module.
        """
        code = compact(preprocessed)
        keeps_source = self.unit.options.debug or any(map(_NEEDS_SOURCE.match, self._words))
        # The preprocessor's output loses escapes in strings and spaces in pragmas.
        if keeps_source or b'"' in code or b"#pragma STDGL" in code:
            return None
        return code

    def files(self) -> dict[str, bytes]:
        """Returns all that the glslang program will read, by path.

        That is the source, the includes so far, and any file of limits.
        """
        files = self.includes.files()
        for path in (word for word in self._words if word.endswith(".conf")):
            if os.path.isabs(path) or (limits := self._read(path)) is None:
                raise ShaderError(
                    f"`compiler_args` names {path}, which is not a path from the project to a file"
                )
            # The program takes a limit that its file leaves out for 0.
            files[path] = glslang_program.default_limits() + clean(limits, path)
        return files


def _failure(found: Iterable[Diagnostic], log: bytes) -> ShaderError:
    """Returns the error to raise for a failed compile: its diagnostics, or the log if none is an error."""
    found = list(dict.fromkeys(found))
    return ShaderError.from_tool(found, f"glslang failed: {log.decode(errors='replace').strip()}")


def _result(spirv: bytes | None, found: list[Diagnostic], log: bytes) -> Compiled:
    """Returns glslang's module with the distinct warnings among `found`, the messages parsed from `log`.

    Raises ShaderError if there is no module, or if a message is an error.
    """
    if spirv is None or any(diagnostic.level == "error" for diagnostic in found):
        raise _failure(found, log)
    return Compiled(spirv, tuple(dict.fromkeys(found)))


def _repaired(
    unit: Unit, compiled: Compiled, text: bytes, statements: Callable[[], bytes], code: Callable[[], bytes]
) -> Compiled:
    """Returns a compiled unit without glslang's known faults. The arguments are as for `repairs.repaired`."""
    spirv = repairs.repaired(compiled.spirv, text, statements, code, TARGETS[unit.target].library_env)
    return structs.replace(compiled, spirv=spirv)


def _with_facts(unit: Unit, compiled: Compiled, code: Callable[[], bytes]) -> Compiled:
    """Returns a compiled unit with the facts that only its source states, such as what `auto_bind` numbered.

    `code` gives the preprocessed source, and is called only if there may be any such facts.
    """
    # A buffer reference steps by its size rounded up to its alignment, which the module does not state.
    has_steps = b"GL_EXT_buffer_reference2" in compiled.spirv
    assigns = unit.options.assigns
    has_arrays = unbounded.may_have_any(compiled.spirv)
    if not (has_steps or assigns or has_arrays):
        return compiled
    from shader_assets.compilers.glslang import auto_bind
    from shader_assets.compilers.source_facts import alignments

    text = code().decode(errors="replace")
    facts = SourceFacts(
        alignments=alignments(text) if has_steps else {},
        assigned=auto_bind.assigned(text) if assigns else {},
        unbounded=unbounded.arrays(text) if has_arrays else (),
    )
    unused = auto_bind.unused_warnings(compiled.spirv, facts) if facts.assigned else ()
    return structs.replace(compiled, warnings=compiled.warnings + unused, facts=facts)


def _assigns(unit: Unit) -> bool:
    """Returns whether glslang is to assign the bindings and locations that the unit's source leaves out."""
    # glslang assigns as it links, and would leave all of a library's resources at binding 0.
    return unit.options.auto_bind and not unit.options.library


def compile_unit(unit: Unit, text: bytes, read: Read) -> Compiled:
    """Compiles the GLSL file `text`, reading its includes through `read`. Raises ShaderError."""
    source = _Source(unit, text, read)
    compiled = _compile_source(unit, source)
    try:
        words = source.words()
        compiled = _repaired(unit, compiled, words, lambda: source.statements, lambda: source.preprocessed[0])
    except UnrepairableCode as error:
        code = source.preprocessed[0]
        line = compact(code[: error.offset + 1]).count(b"\n")
        log = f"ERROR: 0:{line}: {error.problem}\n".encode()
        raise _failure(source.includes.diagnostics(log, origin(code)), log) from None
    except ShaderError:
        if unit.options.debug is not True:  # With plain line numbers, the same error has its line.
            compile_unit(structs.replace(unit, options=structs.replace(unit.options, debug=True)), text, read)
        raise
    return _with_facts(unit, compiled, lambda: source.preprocessed[0])


def _compile_source(unit: Unit, source: _Source) -> Compiled:
    """Compiles a source in the quickest way that gives the glslang program's bytes.

    That is the library on the source in one pass, or else on the preprocessed text, or else on the files, or
    else the program.
    """
    by_library = _has_library() and not _needs_program(unit)
    in_one_pass = by_library and source.names_files and not unit.options.debug and cpp_api.is_available()
    if in_one_pass and source.may_need_no_preprocessing() and (spirv := source.compile_in_one_pass()):
        return Compiled(spirv)
    if _needs_program(unit) or unit.options.debug or source.names_files:
        preprocessed, warnings = source.preprocessed
        if by_library and (code := source.code(preprocessed)):
            spirv, log = _run_library(unit, code, source.extension)
            found = source.includes.diagnostics(log, origin(preprocessed)) if log.strip() else []
            return _result(spirv, warnings + found, log)
    elif by_library:
        spirv, log = _run_library(unit, source.text, source.defines)
        return _result(spirv, source.includes.diagnostics(log), log)
    files = source.files()
    by_library = by_library and (unit.options.debug != "source" or api.can_keep_variables())
    run = _run_like_program if by_library and _library_can_stand_in(files) else _run_program
    spirv, log = run(unit, files, source.extension)
    return _result(spirv, source.includes.diagnostics(log), log)


def preprocess(unit: Unit, text: bytes, read: Read) -> tuple[bytes | None, list[Diagnostic]]:
    """Returns a unit's preprocessed code for `compile_code`, and the preprocessor's warnings.

    Variants with equal code are compiled once. The code is None if only the source itself gives the right
    module.
    """
    if not _has_library():
        return None, []
    source = _Source(unit, text, read)
    preprocessed, warnings = source.preprocessed
    code = source.code(preprocessed)
    if code and source.extension:
        code = code.replace(b"\n", b"\n" + source.extension, 1)
    return code, warnings


def compile_code(unit: Unit, code: bytes) -> Compiled:
    """Compiles the code that `preprocess` returned.

    Messages have that code's line numbers, not the source's.
    """
    spirv, log = _run_program(unit, {unit.path: code}) if _needs_program(unit) else _run_library(unit, code)
    compiled = _repaired(unit, _generated_result(unit, code, spirv, log), code, lambda: code, lambda: code)
    return _with_facts(unit, compiled, lambda: code)


def compile_text(code: bytes, stage: str, target: str, *, opengl: bool = False) -> Compiled:
    """Compiles generated GLSL that has no includes, such as a translation. Raises ShaderError.

    With `opengl`, OpenGL's rules apply in place of Vulkan's.
    """
    unit = Unit(_GENERATED, stage, target)
    if _has_library():
        spirv, log = api.compile_string(code, b"", stage, target, opengl=opengl)
    elif opengl:
        spirv, log = glslang_program.compile_file({_GENERATED: code}, (), stage, ["-G", _GENERATED])
    else:
        spirv, log = _run_program(unit, {_GENERATED: code})
    return _generated_result(unit, code, spirv, log)


def first_error(texts: Mapping[str, bytes]) -> str | None:
    """Returns glslang's first error about GLSL as an OpenGL driver would get it, or None.

    `texts` has the text of each stage. If there are several, they must also link. No rules of SPIR-V apply.
    """
    if _has_library():
        done, log = api.check(texts)
    else:
        files = {f"0.{STAGES[stage].extension}": text for stage, text in texts.items()}
        flags = ["-l", "--validate-io"] if len(files) > 1 else []
        done, printed, errors = glslang_program.run_for_output(files, [*flags, *files])
        log = printed + errors
    first = _FIRST_ERROR.search(message := log.decode(errors="replace"))
    return None if done else " ".join((first[1] if first else message).split())


def _generated_result(unit: Unit, code: bytes, spirv: bytes | None, log: bytes) -> Compiled:
    """Returns glslang's module and warnings for code that has no includes.

    Raises ShaderError if it failed.
    """
    return _result(spirv, Includes(unit, code, lambda _: None).diagnostics(log), log)


def _has_library() -> bool:
    """Returns whether the toolchain has glslang as a shared library."""
    return install.has_libraries("glslang")


def _needs_program(unit: Unit) -> bool:
    """Returns whether the unit's settings call for glslang's program, and rule out its library."""
    # The library exports nothing for --no-link.
    return bool(unit.program or unit.options.library or unit.options.compiler_args.glslang)


def _library_can_stand_in(files: Mapping[str, bytes]) -> bool:
    """Returns whether the library's C++ interface can compile these files exactly as the program would."""
    # `ProgramIncludes` knows files by their plain paths, which two can share by way of a linked folder.
    are_distinct = len(set(map(posixpath.normpath, files))) == len(files)
    return are_distinct and cpp_api.is_available()


def _run_library(unit: Unit, text: bytes, preamble: bytes = b"") -> tuple[bytes | None, bytes]:
    """Compiles text without includes by glslang's library, and returns the module, or None, and the log."""
    return api.compile_string(text, preamble, _stage(unit), unit.target, auto_bind=_assigns(unit))


def _run_like_program(unit: Unit, files: Mapping[str, bytes], preamble: bytes) -> tuple[bytes | None, bytes]:
    """Compiles a unit with glslang's library to the same module that the glslang program would give.

    That includes the debug information, which records file names and defines. `files` has the text of the
    source and its includes by path, and `preamble` is code to put before the source, after the unit's
    defines. Returns the module, or None on an error, and the log.
    """
    defines = [os.fsencode(f"{name}={value}").partition(b"\n")[0] for name, value in unit.options.defines]
    processes = [b"define-macro " + define for define in defines]
    processes += [b"preamble-text" + line for line in preamble.splitlines()]
    preamble = b"".join(b"#define %s\n" % define.replace(b"=", b" ", 1) for define in defines) + preamble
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


def arguments(unit: Unit, text: bytes) -> list[str]:
    """Returns the arguments with which the glslang program compiles a unit where it stands, from `text`."""
    preamble = _ALLOW_INCLUDES if needs_include_extension(text) else b""
    search = [f"-I{folder}" for folder in unit.options.include]
    return ["-S", STAGES[_stage(unit)].extension, *_options(unit, preamble), *search, unit.argument()]


def _options(unit: Unit, preamble: bytes) -> list[str]:
    """Returns the glslang program's arguments for a unit, but for its stage, include folders and source."""
    words = ["-V", "--target-env", TARGETS[unit.target].source_env]
    if unit.options.debug:  # Before the user's arguments, since a later `-g` would cancel their `-gVS`.
        words.append("-g")
    words += unit.options.compiler_args.glslang
    words += [f"-D{name}={value}" for name, value in unit.options.defines]
    if unit.options.debug == "source":
        words.append("-gVS")
    if _assigns(unit):
        words += ["--auto-map-bindings", "--auto-map-locations"]
    if unit.options.library:
        words.append("--no-link")
    if preamble:
        words.append(f"-P{preamble.decode().strip()}")
    return words


def _run_program(unit: Unit, files: Mapping[str, bytes], preamble: bytes = b"") -> tuple[bytes | None, bytes]:
    """Runs the glslang program on a copy of `files`, and returns the module, or None, and the log."""
    words = _options(unit, preamble)
    program = unit.program.path if unit.program else None
    return glslang_program.compile_file(
        files, unit.options.include, _stage(unit), [*words, unit.argument()], program
    )
