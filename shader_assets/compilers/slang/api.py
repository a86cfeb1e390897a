"""Slang's C API, from its library. It sees only the files that `read` gives it."""

import contextlib
import ctypes
import os
import posixpath
import uuid
from collections.abc import Iterator, Sequence
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint32, c_void_p
from typing import Any

from msgspec import Struct

from shader_assets.base import startup
from shader_assets.errors import ShaderError, ToolchainError
from shader_assets.source import text as sources
from shader_assets.source.text import Read
from shader_assets.toolchain import install, native

_NOT_FOUND, _NO_INTERFACE = 0x82000005 - 2**32, 0x80004002 - 2**32
_FILE_SYSTEMS = (
    uuid.UUID("003a09fc-3a4d-4ba0-ad60-1fd863a915ab").bytes_le,
    uuid.UUID("5fb632d2-979d-4481-9fee-663c3f1449e1").bytes_le,
)
# Places in the method tables of slang.h's interfaces, and values of its enums.
_RELEASE, _BUFFER_POINTER, _BUFFER_SIZE = 2, 3, 4
_COMPOSE, _CREATE_REQUEST, _MODULE_COUNT, _LOAD_STRING = 6, 14, 17, 20
_LAYOUT, _SPECIALIZATION_PARAMETERS, _LINK_WITH_OPTIONS, _TARGET_CODE, _FIND_ENTRY = 4, 5, 13, 14, 17
_FILE, _STANDARD_OUTPUT, _PRESERVE_PARAMETERS, _OPTIMIZATION = 1, 1, 38, 46
_KEEP_DECLARED = ((_PRESERVE_PARAMETERS, 1), (_OPTIMIZATION, 0))
_ONLY_CHECK = "-skip-codegen"
_NO_GLSL_MODULE = "E38201"
_Result = POINTER(c_void_p)
_has_glsl_session = False


class _Option(ctypes.Structure):
    _fields_ = (("name", c_int64), ("kind", c_int32), ("value", c_int32), ("rest", c_void_p * 3))


class _SessionOptions(ctypes.Structure):
    """SlangGlobalSessionDesc."""

    _fields_ = (
        ("size", c_uint32),
        ("api_version", c_uint32),
        ("oldest_language", c_uint32),
        ("glsl", ctypes.c_bool),
        ("reserved", c_uint32 * 16),
    )


@startup.once
def _library() -> ctypes.CDLL:
    return native.load(
        install.slang_library(),
        {
            "slang_createBlob": (c_void_p, c_char_p, c_size_t),
            "spCreateSession": (c_void_p, c_char_p),
            "slang_createGlobalSession2": (c_int32, c_void_p, c_void_p),
            "spCreateCompileRequest": (c_void_p, c_void_p),
            "spDestroyCompileRequest": (None, c_void_p),
            "spSetFileSystem": (None, c_void_p, c_void_p),
            "spSetWriter": (None, c_void_p, c_uint32, c_void_p),
            "spProcessCommandLineArguments": (c_int32, c_void_p, c_void_p, c_int),
            "spCompile": (c_int32, c_void_p),
            "spGetDiagnosticOutput": (c_char_p, c_void_p),
            "spGetEntryPointCodeBlob": (c_int32, c_void_p, c_int, c_int, c_void_p),
            "spCompileRequest_getProgram": (c_int32, c_void_p, c_void_p),
            "spCompileRequest_getProgramWithEntryPoints": (c_int32, c_void_p, c_void_p),
            "spCompileRequest_getEntryPoint": (c_int32, c_void_p, c_int64, c_void_p),
            "spCompileRequest_getSession": (c_int32, c_void_p, c_void_p),
            "spGetReflection": (c_void_p, c_void_p),
            "spReflection_ToJson": (c_int32, c_void_p, c_void_p, c_void_p),
            "spGetTargetCodeBlob": (c_int32, c_void_p, c_int, c_void_p),
        },
    )


@startup.once
def session() -> int:
    """Loads Slang's core module, which is most of what a slangc process spends its time on."""
    return int(_library().spCreateSession(None))


@startup.once
def _glsl_session() -> int:
    """With the `glsl` module too, as slangc's has. Only a file that imports it pays for this one."""
    global _has_glsl_session
    options = _SessionOptions(size=ctypes.sizeof(_SessionOptions), oldest_language=2025, glsl=True)
    _library().slang_createGlobalSession2(byref(options), byref(created := c_void_p()))
    if not created.value:
        raise ToolchainError("Slang cannot load its `glsl` module")
    _has_glsl_session = True
    return created.value


class _Interface:
    """An object that Slang can call. Python owns it, so its reference count means nothing."""

    def __init__(self, query_interface: Any, *methods: Any) -> None:
        count = CFUNCTYPE(c_uint32, c_void_p)(lambda _: 1)
        query = CFUNCTYPE(c_int32, c_void_p, c_void_p, _Result)(query_interface)
        self._methods = (query, count, count, *methods)
        self._table = (c_void_p * len(self._methods))(*(ctypes.cast(m, c_void_p) for m in self._methods))
        self.object = ctypes.pointer(self._table)


class _Writer(_Interface):
    """An ISlangWriter that keeps what it is given."""

    def __init__(self) -> None:
        self.text = b""
        nothing = CFUNCTYPE(c_int32, c_void_p)(lambda _: 0)
        super().__init__(
            lambda *_: _NO_INTERFACE,
            CFUNCTYPE(c_void_p, c_void_p)(lambda _: None),  # beginAppendBuffer
            nothing,  # endAppendBuffer
            CFUNCTYPE(c_int32, c_void_p, c_void_p, c_size_t)(self._write),
            nothing,  # flush
            nothing,  # isConsole
            nothing,  # setMode
        )

    def _write(self, _this: int, characters: int, length: int) -> int:
        self.text += ctypes.string_at(characters, length)
        return 0


class _FileSystem(_Interface):
    """An ISlangFileSystemExt. Through it Slang gets cleaned sources, and failed look-ups are seen too."""

    def __init__(self, read: Read) -> None:
        self.error: BaseException | None = None
        self.read = read
        super().__init__(
            self._query_interface,
            CFUNCTYPE(c_void_p, c_void_p, c_void_p)(self._cast_as),
            CFUNCTYPE(c_int32, c_void_p, c_char_p, _Result)(self._load_file),
            CFUNCTYPE(c_int32, c_void_p, c_char_p, _Result)(self._identify),
            CFUNCTYPE(c_int32, c_void_p, c_uint32, c_char_p, c_char_p, _Result)(self._combine),
            CFUNCTYPE(c_int32, c_void_p, c_char_p, POINTER(c_uint32))(self._path_type),
            CFUNCTYPE(c_int32, c_void_p, c_int, c_char_p, _Result)(
                lambda _, __, p, out: _give(self._path(p), out)
            ),
            CFUNCTYPE(None, c_void_p)(lambda _: None),  # clearCache
            CFUNCTYPE(c_int32, *[c_void_p] * 4)(lambda *_: _NOT_FOUND),  # enumeratePathContents
            CFUNCTYPE(ctypes.c_uint8, c_void_p)(lambda _: 0),  # getOSPathKind: none
        )

    def _path(self, name: bytes) -> bytes:
        path = os.fsdecode(name).replace("\\", "/")
        with contextlib.suppress(ShaderError):  # `_data` meets it again.
            path = sources.shortest(path, self.read)
        return os.fsencode(path)

    def _data(self, name: bytes) -> bytes | None:
        path = os.fsdecode(self._path(name))
        try:
            if (data := self.read(path)) is None or path.endswith(".slang-module"):
                return data
            return sources.clean_utf8(data, path) or b"\n"  # A blob cannot be empty.
        except ShaderError as error:  # An exception cannot pass through Slang's frames.
            self.error = self.error or error
            return None

    def _cast_as(self, this: int, interface: int) -> int | None:
        return this if ctypes.string_at(interface, 16) in _FILE_SYSTEMS else None

    def _query_interface(self, this: int, interface: int, result: "ctypes._Pointer[c_void_p]") -> int:
        result[0] = self._cast_as(this, interface)
        return 0 if result[0] else _NO_INTERFACE

    def _load_file(self, _this: int, name: bytes, result: "ctypes._Pointer[c_void_p]") -> int:
        data = self._data(name)
        return _NOT_FOUND if data is None else _give(data, result)

    def _identify(self, _this: int, name: bytes, result: "ctypes._Pointer[c_void_p]") -> int:
        return _NOT_FOUND if self._data(name) is None else _give(self._path(name), result)

    def _combine(
        self, _this: int, kind: int, base: bytes, name: bytes, result: "ctypes._Pointer[c_void_p]"
    ) -> int:
        folder = posixpath.dirname(self._path(base)) if kind == _FILE else base
        return _give(self._path(posixpath.join(folder, name)), result)

    def _path_type(self, _this: int, name: bytes, result: "ctypes._Pointer[c_uint32]") -> int:
        result[0] = _FILE
        return _NOT_FOUND if self._data(name) is None else 0


def _give(data: bytes, result: "ctypes._Pointer[c_void_p]") -> int:
    result[0] = _library().slang_createBlob(data, len(data))
    return 0


def _call(interface: c_void_p, method: int, *arguments: Any, result: Any = c_int32) -> Any:
    """Calls a COM method. Arguments are ctypes values or references."""
    function = ctypes.cast(interface, POINTER(POINTER(c_void_p)))[0][method]
    types = [type(a) if isinstance(a, c_int64 | c_uint32) else c_void_p for a in arguments]
    return CFUNCTYPE(result, c_void_p, *types)(function)(interface, *arguments)


def _take(blob: c_void_p) -> bytes | None:
    if not blob:
        return None
    data = ctypes.string_at(
        _call(blob, _BUFFER_POINTER, result=c_void_p), _call(blob, _BUFFER_SIZE, result=c_size_t)
    )
    _call(blob, _RELEASE)
    return data


def _release(*interfaces: c_void_p) -> None:
    for interface in filter(None, interfaces):
        _call(interface, _RELEASE)


def _json(layout: int, request: int | None) -> bytes | None:
    blob = c_void_p()
    _library().spReflection_ToJson(layout, request, byref(blob))
    return _take(blob)


class Output(Struct, frozen=True):
    code: bytes | None
    """None on an error."""
    log: str
    declared: bytes | None = None
    """A second module for the one entry point, which keeps all that the source declares."""
    reflection: bytes | None = None
    """Slang's JSON, but for which bindings are used."""


class Checked:
    """A file that a request has checked. Each link makes one module of it."""

    def __init__(self, request: int) -> None:
        self._request = request

    def shipped(self, index: int) -> Output:
        """For the request's entry point of that number, with its reflection."""
        return self._link(self._entry(index), (), reflection=True)

    def declared(self, index: int) -> bytes | None:
        """What `-preserve-params -O0` would give, without checking the file again."""
        return self._link(self._entry(index), _KEEP_DECLARED).code

    def globals(self) -> bytes | None:
        """The same for an empty compute shader, so with the global declarations and none of the code."""
        entry, name = c_void_p(), b"shader_assets_empty"
        source = b'[shader("compute")] [numthreads(1, 1, 1)] void %s() {}' % name
        with _linkage_of(self._request) as linkage:
            module = _call(linkage, _LOAD_STRING, name, name + b".slang", source, None, result=c_void_p)
        if module:
            _call(c_void_p(module), _FIND_ENTRY, name, byref(entry))
        return self._link(entry, _KEEP_DECLARED).code if entry else None

    def _entry(self, index: int) -> c_void_p:
        entry = c_void_p()
        _library().spCompileRequest_getEntryPoint(self._request, index, byref(entry))
        return entry

    def _link(
        self, entry: c_void_p, options: Sequence[tuple[int, int]], *, reflection: bool = False
    ) -> Output:
        """Releases `entry`."""
        program, composite, linked, blob, log = (c_void_p() for _ in range(5))
        _library().spCompileRequest_getProgram(self._request, byref(program))
        # A linked program remembers its code, so new options need a new composite.
        with _linkage_of(self._request) as linkage:
            _call(linkage, _COMPOSE, (c_void_p * 2)(program, entry), c_int64(2), byref(composite), None)
        given = (_Option * len(options))(*(_Option(name=name, value=value) for name, value in options))
        if composite:
            _call(composite, _LINK_WITH_OPTIONS, byref(linked), c_uint32(len(options)), given, None)
        if linked:
            _call(linked, _TARGET_CODE, c_int64(0), byref(blob), byref(log))
        json = None
        if blob and reflection:
            json = _json(_call(linked, _LAYOUT, c_int64(0), None, result=c_void_p), None)
        _release(linked, composite, entry, program)
        return Output(_take(blob), (_take(log) or b"").decode(errors="replace"), reflection=json)

    def reflection(self) -> bytes | None:
        """Of all the entry points."""
        return _json(_library().spGetReflection(self._request), None)

    def is_generic(self) -> bool:
        """Whether the file or an entry point has parameters that `-specialize` is for."""
        whole = c_void_p()
        _library().spCompileRequest_getProgramWithEntryPoints(self._request, byref(whole))
        count = _call(whole, _SPECIALIZATION_PARAMETERS, result=c_int64)
        _release(whole)
        return bool(count)


@contextlib.contextmanager
def _linkage_of(request: int) -> Iterator[c_void_p]:
    """The ISession that holds a request's options and imported modules."""
    linkage = c_void_p()
    _library().spCompileRequest_getSession(request, byref(linkage))
    try:
        yield linkage
    finally:
        _release(linkage)


def _perform(request: int, arguments: Sequence[str]) -> tuple[bool, str]:
    """Whether it succeeded, and the log."""
    library = _library()
    done = (
        library.spProcessCommandLineArguments(request, native.strings(arguments), len(arguments)) >= 0
        and library.spCompile(request) >= 0
    )
    return done, (library.spGetDiagnosticOutput(request) or b"").decode(errors="replace")


@contextlib.contextmanager
def _request(arguments: Sequence[str], read: Read) -> Iterator[tuple[int, bool, str, bytes]]:
    """Runs Slang. Gives the request, whether it succeeded, its log and its standard output."""
    # With this option a failed attempt crashes the library, so callers have first compiled without it.
    if "-reflection-json" in arguments and _has_glsl_session:
        at = arguments.index("-reflection-json")
        with _attempt(session(), [*arguments[:at], *arguments[at + 2 :], _ONLY_CHECK], read) as first:
            chosen = _glsl_session() if _NO_GLSL_MODULE in first[2] else session()
    else:
        with _attempt(session(), arguments, read) as first:
            if _NO_GLSL_MODULE not in first[2]:
                yield first
                return
        chosen = _glsl_session()
    with _attempt(chosen, arguments, read) as second:
        yield second


@contextlib.contextmanager
def _attempt(within: int, arguments: Sequence[str], read: Read) -> Iterator[tuple[int, bool, str, bytes]]:
    library, files, output = _library(), _FileSystem(read), _Writer()
    request = library.spCreateCompileRequest(within)
    try:
        library.spSetFileSystem(request, byref(files.object))
        library.spSetWriter(request, _STANDARD_OUTPUT, byref(output.object))
        yield request, *_perform(request, arguments), output.text
    finally:
        library.spDestroyCompileRequest(request)
    if files.error:
        raise files.error


@contextlib.contextmanager
def check(arguments: Sequence[str], read: Read) -> Iterator[Checked | None]:
    """Gives None if Slang has anything to say about the file."""
    with _request([*arguments, _ONLY_CHECK], read) as (request, done, log, _):
        yield Checked(request) if done and not log else None


class Linkage:
    """Keeps the options of a first request, the modules that it imported, and every file's text."""

    def __init__(self, arguments: Sequence[str], read: Read) -> None:
        self._files, self._request = _FileSystem(read), _library().spCreateCompileRequest(session())
        _library().spSetFileSystem(self._request, byref(self._files.object))
        done, log = _perform(self._request, [*arguments, _ONLY_CHECK])
        self.is_clean = done and not log and not self._files.error
        """Whether all its requests went without a message, and only the first loaded modules."""

    @contextlib.contextmanager
    def check(self, arguments: Sequence[str], read: Read) -> Iterator[Checked | None]:
        """Like the function `check`. `arguments` name only a file and its entry points."""
        self._files.read, request = read, c_void_p()
        with _linkage_of(self._request) as linkage:
            _call(linkage, _CREATE_REQUEST, byref(request))
            assert request.value
            try:
                modules = _call(linkage, _MODULE_COUNT, result=c_int64)
                done, log = _perform(request.value, arguments)
                self.is_clean &= done and not log and not self._files.error
                self.is_clean &= modules == _call(linkage, _MODULE_COUNT, result=c_int64)
                yield Checked(request.value) if self.is_clean else None
            finally:
                _library().spDestroyCompileRequest(request)

    def close(self) -> None:
        _library().spDestroyCompileRequest(self._request)


def compile_request(
    arguments: Sequence[str], read: Read, *, declared: bool = False, reflection: bool = False
) -> Output:
    """Does what `slangc ARGUMENTS` does for one target."""
    with _request(arguments, read) as (request, done, log, _):
        blob = c_void_p()
        if done and _library().spGetTargetCodeBlob(request, 0, byref(blob)) < 0:
            _library().spGetEntryPointCodeBlob(request, 0, 0, byref(blob))
        if not (code := _take(blob)):
            return Output(None, log)
        json = _json(_library().spGetReflection(request), request) if reflection else None
        return Output(code, log, Checked(request).declared(0) if declared else None, json)


def preprocess(arguments: Sequence[str], read: Read) -> tuple[bytes | None, str]:
    """What `slangc -E ARGUMENTS` prints: the tokens, each with a space after it. And the log."""
    with _request([*arguments, "-E"], read) as (_, done, log, output):
        return output if done else None, log


def run(arguments: Sequence[str], read: Read) -> tuple[bytes | None, str]:
    """The code, or None on an error, and the log."""
    output = compile_request(arguments, read)
    return output.code, output.log
