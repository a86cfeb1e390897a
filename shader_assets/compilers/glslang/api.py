"""Preprocesses and compiles GLSL in this process, through the C API of glslang's shared library.

Stages and targets are named as in `spirv/target.py`. A `preamble` is text that glslang reads before the
source, such as `#define` lines. A log is glslang's own, unparsed.
"""

import contextlib
import ctypes
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from ctypes import byref, c_bool, c_char_p, c_int, c_size_t, c_void_p

from shader_assets.base import startup
from shader_assets.compilers.glslang import c_input, cpp_api
from shader_assets.compilers.glslang.c_input import Include, Input, spirv_rules
from shader_assets.spirv.target import STAGES
from shader_assets.toolchain import install, native

Includer = Callable[[bytes, bytes, bool], tuple[bytes, bytes] | None]
"""Finds an `#include`. It takes the header's name, the including file's name, and whether the name stood in
quotes. It returns a name for the header and its text, or None if there is no such file.
"""

_STAGE_NUMBERS = {name: number for number, name in enumerate(STAGES)}
_DEBUG_INFO = 1 << 10
_CHECK_VARYINGS = 1 << 19
_AUTO_MAP_BINDINGS_AND_LOCATIONS = 1 | 2
_VERSION = re.compile(rb"(?:\s|//[^\n]*|/\*.*?\*/)*+(#[ \t]*version[\w \t]+)", re.DOTALL)


class _Included(ctypes.Structure):
    """glslang's `glsl_include_result_t`: a header that an include callback has found."""

    _fields_ = (("name", c_char_p), ("data", c_char_p), ("length", c_size_t))


class _Version(ctypes.Structure):
    """glslang's `glslang_version_t`."""

    _fields_ = (*((name, ctypes.c_int) for name in ("major", "minor", "patch")), ("flavor", c_char_p))


class _SpirvOptions(ctypes.Structure):
    """glslang's `glslang_spv_options_t`, with room for the fields of any version."""

    # All zero but `disable_optimizer` is what the glslang program uses for GLSL.
    _fields_ = (
        *(("debug", c_bool), ("strip", c_bool), ("disable_optimizer", c_bool), ("others", c_bool * 4)),
        *(("variables", c_bool), ("source_text", c_bool), ("later", c_bool * 2)),
        *(("signature", c_char_p), ("command_line", c_char_p), ("folder", c_char_p), ("rest", c_bool * 88)),
    )


@startup.once
def _library() -> ctypes.CDLL:
    """Returns glslang's library, loaded and initialised once in a process."""
    library = native.load(
        install.library("glslang"),
        {
            "glslang_shader_create": (c_void_p, c_void_p),
            "glslang_shader_delete": (None, c_void_p),
            "glslang_shader_set_preamble": (None, c_void_p, c_char_p),
            "glslang_shader_set_options": (None, c_void_p, c_int),
            "glslang_shader_set_glsl_version": (None, c_void_p, c_int),
            "glslang_shader_preprocess": (c_int, c_void_p, c_void_p),
            "glslang_shader_get_preprocessed_code": (c_char_p, c_void_p),
            "glslang_shader_set_preprocessed_code": (None, c_void_p, c_char_p),
            "glslang_shader_parse": (c_int, c_void_p, c_void_p),
            "glslang_shader_get_info_log": (c_char_p, c_void_p),
            "glslang_program_create": (c_void_p,),
            "glslang_program_delete": (None, c_void_p),
            "glslang_program_add_shader": (None, c_void_p, c_void_p),
            "glslang_program_link": (c_int, c_void_p, c_int),
            "glslang_program_map_io": (c_int, c_void_p),
            "glslang_program_get_info_log": (c_char_p, c_void_p),
            "glslang_program_SPIRV_generate_with_options": (None, c_void_p, c_int, c_void_p),
            "glslang_program_SPIRV_get_size": (c_size_t, c_void_p),
            "glslang_program_SPIRV_get_ptr": (c_void_p, c_void_p),
            "glslang_program_SPIRV_get_messages": (c_char_p, c_void_p),
        },
    )
    library.glslang_initialize_process()
    return library


@startup.once
def _default_limits() -> int:
    """Returns the address of glslang's default resource limits, such as the most vertex attributes."""
    limits = install.library("glslang-default-resource-limits")
    return int(native.load(limits, {"glslang_default_resource": (c_void_p,)}).glslang_default_resource())


@startup.once
def _declare_built_ins(version: bytes, **rules: int) -> None:
    """Makes glslang declare the built-ins for a `#version` line and these fields of `Input`.

    glslang does that for all stages when it first meets a version and rules, and keeps the result. Doing it
    here counts the time as start-up, so that no shader is charged for it.
    """
    with _new_shader(version, b"", "vertex", rules) as (shader, request):
        _library().glslang_shader_preprocess(shader, byref(request))


def _ready_shader(
    text: bytes, preamble: bytes, stage: str, rules: dict[str, int]
) -> AbstractContextManager[tuple[int, Input]]:
    """Returns `_new_shader`'s context manager, after declaring the built-ins for the text's `#version`."""
    if version := _VERSION.match(text):
        _declare_built_ins(version[1] + b"\n", **rules)
    return _new_shader(text, preamble, stage, rules)


@contextmanager
def _new_shader(
    text: bytes, preamble: bytes, stage: str, rules: dict[str, int]
) -> Iterator[tuple[int, Input]]:
    """Yields the address of a new glslang shader object for `text`, and the `Input` that it was made from.

    The shader is deleted afterwards. `rules` are further fields of `Input`, and none means plain GLSL.
    """
    library = _library()
    request = c_input.request(text, _STAGE_NUMBERS[stage], _default_limits(), rules)
    shader = library.glslang_shader_create(byref(request))
    try:
        library.glslang_shader_set_preamble(shader, preamble)
        yield shader, request
    finally:
        library.glslang_shader_delete(shader)


def preprocess(
    text: bytes, preamble: bytes, stage: str, target: str, version: int | None, includer: Includer
) -> tuple[bytes | None, bytes]:
    """Returns GLSL with its macros expanded and its includes inserted, or None on an error, and the log.

    `version` overrides the source's `#version`. `includer` must not raise, since glslang calls it from C.
    """
    alive: list[_Included] = []

    def include(header: bytes, parent: bytes, local: bool) -> int | None:
        """Returns the address of a header's `_Included`, kept alive for glslang, or None if it is missing.

        `parent` names the including file, and `local` is true for `"header"` and false for `<header>`.
        """
        if (found := includer(header, parent, local)) is None:
            return None
        alive.append(_Included(*found, len(found[1])))
        return ctypes.addressof(alive[-1])

    library = _library()
    with _ready_shader(text, preamble, stage, spirv_rules(target)) as (shader, request):
        library.glslang_shader_set_glsl_version(shader, version or 0)
        request.include_local = Include(lambda _, header, parent, _depth: include(header, parent, True))
        request.include_system = Include(lambda _, header, parent, _depth: include(header, parent, False))
        done = library.glslang_shader_preprocess(shader, byref(request))
        result = library.glslang_shader_get_preprocessed_code(shader) if done else None
        return result, library.glslang_shader_get_info_log(shader)


def check(texts: Mapping[str, bytes]) -> tuple[bool, bytes]:
    """Returns whether GLSL compiles as an OpenGL driver would get it, with no SPIR-V rules, and the log.

    `texts` has the text of each stage. If there are several, they must also link.
    """
    library = _library()
    with ExitStack() as stack:
        shaders = [stack.enter_context(_ready_shader(text, b"", stage, {})) for stage, text in texts.items()]
        program = library.glslang_program_create()
        stack.callback(library.glslang_program_delete, program)
        for (shader, request), text in zip(shaders, texts.values(), strict=True):
            library.glslang_shader_set_preprocessed_code(shader, text)
            if not library.glslang_shader_parse(shader, byref(request)):
                return False, library.glslang_shader_get_info_log(shader)
            library.glslang_program_add_shader(program, shader)
        linked = len(texts) == 1 or library.glslang_program_link(program, _CHECK_VARYINGS)
        return bool(linked), library.glslang_program_get_info_log(program)


def compile_string(
    text: bytes, preamble: bytes, stage: str, target: str, *, opengl: bool = False, auto_bind: bool = False
) -> tuple[bytes | None, bytes]:
    """Compiles GLSL that has no includes. Returns the SPIR-V module, or None on an error, and the log.

    `text` may use macros. `opengl` asks for OpenGL's rules in place of Vulkan's, and with `auto_bind` glslang
    assigns the bindings and locations that the source leaves out.
    """
    library = _library()
    with _ready_shader(text, preamble, stage, spirv_rules(target, opengl=opengl)) as (shader, request):
        library.glslang_shader_set_options(shader, _AUTO_MAP_BINDINGS_AND_LOCATIONS * auto_bind)
        library.glslang_shader_set_preprocessed_code(shader, text)
        return _link(shader, request, library.glslang_shader_parse(shader, byref(request)))


def can_keep_variables() -> bool:
    """Returns whether `compile_file` takes `debug="source"`. Older libraries have its options elsewhere."""
    version = _Version()
    with contextlib.suppress(AttributeError):
        _library().glslang_get_version(byref(version))
    return (version.major, version.minor) >= (16, 6)


def compile_file(
    file: cpp_api.File,
    preamble: bytes,
    processes: Sequence[bytes],
    stage: str,
    target: str,
    *,
    debug: bool | str,
    auto_bind: bool,
) -> tuple[bytes | None, bytes]:
    """Compiles a GLSL file with its includes. Returns the SPIR-V module, or None on an error, and the log.

    Unlike `compile_string` it knows the files' names, which debug information needs. `preamble` is code to
    put before the source, and `processes` are the texts for OpModuleProcessed. With `auto_bind`, glslang
    assigns the bindings and locations that the source leaves out. Call it only if `cpp_api.is_available()`.
    """
    with _ready_shader(file.text, preamble, stage, spirv_rules(target)) as (shader, request):
        request.messages |= _DEBUG_INFO * bool(debug)
        if debug == "source":
            cpp_api.keep_scopes(shader)
        _library().glslang_shader_set_options(shader, _AUTO_MAP_BINDINGS_AND_LOCATIONS * auto_bind)
        with cpp_api.parsed(shader, file, processes, request.resource, request.messages) as parsed:
            return _link(shader, request, parsed, debug)


def _link(shader: int, request: Input, parsed: bool, debug: bool | str = False) -> tuple[bytes | None, bytes]:
    """Links a parsed shader. Returns its SPIR-V module, or None on an error, and the log of all phases.

    `parsed` says whether parsing succeeded. If not, only the parser's log is returned.
    """
    library = _library()
    log = library.glslang_shader_get_info_log(shader)
    if not parsed:
        return None, log
    program = library.glslang_program_create()
    try:
        library.glslang_program_add_shader(program, shader)
        linked = library.glslang_program_link(program, request.messages)
        linked = linked and library.glslang_program_map_io(program)
        log += library.glslang_program_get_info_log(program)
        if not linked:
            return None, log
        options = _SpirvOptions(debug=bool(debug), disable_optimizer=True)
        if debug == "source":  # Only with a signature does it mark the entry point, as the program does.
            options.variables = options.source_text = True
            options.signature, options.command_line, options.folder = b"glslang", b"-gVS", b"/"
        library.glslang_program_SPIRV_generate_with_options(program, request.stage, byref(options))
        log += library.glslang_program_SPIRV_get_messages(program) or b""
        size = 4 * library.glslang_program_SPIRV_get_size(program)
        return ctypes.string_at(library.glslang_program_SPIRV_get_ptr(program), size), log
    finally:
        library.glslang_program_delete(program)
