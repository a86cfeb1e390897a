"""Compiles Slang and HLSL in this process, through the C and COM interfaces of Slang's shared library.

The functions take slangc's command-line arguments. Slang never reads the disk: it sees only the files that
the caller's `read` returns, so the caller learns of every dependency.
"""

import contextlib
import ctypes
import os
import posixpath
import sys
from collections.abc import Iterator, Sequence
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint32, c_void_p

from msgspec import Struct

from shader_assets.base import startup
from shader_assets.compilers.identities import Identities
from shader_assets.errors import ShaderError, ToolchainError
from shader_assets.source import text as sources
from shader_assets.source.text import Read
from shader_assets.toolchain import com, install, native

_NOT_FOUND = 0x82000005 - 2**32
_FILE_SYSTEMS = (
    com.guid("003a09fc-3a4d-4ba0-ad60-1fd863a915ab"),
    com.guid("5fb632d2-979d-4481-9fee-663c3f1449e1"),
)
# Places in the method tables of slang.h's interfaces, and values of its enums.
_COMPOSE, _CREATE_REQUEST, _MODULE_COUNT, _LOAD_STRING = 6, 14, 17, 20
_LAYOUT, _SPECIALIZATION_PARAMETERS, _LINK_WITH_OPTIONS, _TARGET_CODE, _FIND_ENTRY = 4, 5, 13, 14, 17
_FILE, _STANDARD_OUTPUT, _PRESERVE_PARAMETERS, _OPTIMIZATION = 1, 1, 38, 46
_KEEP_DECLARED = ((_PRESERVE_PARAMETERS, 1), (_OPTIMIZATION, 0))
_ONLY_CHECK = "-skip-codegen"
_NO_GLSL_MODULE = "E38201"
_has_glsl_session = False


class _Option(ctypes.Structure):
    """Slang's `CompilerOptionEntry`, for an option with one integer value."""

    _fields_ = (("name", c_int64), ("kind", c_int32), ("value", c_int32), ("rest", c_void_p * 3))


class _SessionOptions(ctypes.Structure):
    """Slang's `SlangGlobalSessionDesc`."""

    _fields_ = (
        ("size", c_uint32),
        ("api_version", c_uint32),
        ("oldest_language", c_uint32),
        ("glsl", ctypes.c_bool),
        ("reserved", c_uint32 * 16),
    )


@startup.once
def _library() -> ctypes.CDLL:
    """Returns Slang's library, loaded once in a process."""
    path = install.slang_library()
    # Slang loads these by name, and does without its optimiser if that fails. Windows would not look beside
    # Slang but on PATH, where the Vulkan SDK has another version.
    for name in ("slang-glslang.dll", "slang-glsl-module.dll") if sys.platform == "win32" else ():
        native.load(path.with_name(name), {})
    return native.load(
        path,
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
    """Returns the address of this process's global Slang session, and creates it on the first call.

    That loads Slang's core module, which is most of what a slangc process spends its time on.
    """
    return int(_library().spCreateSession(None))


@startup.once
def _glsl_session() -> int:
    """Returns the address of a second global session, which has Slang's `glsl` module too, as slangc's has.

    Only a file that imports that module pays for this session.
    """
    global _has_glsl_session
    options = _SessionOptions(size=ctypes.sizeof(_SessionOptions), oldest_language=2025, glsl=True)
    created = com.out(_library().slang_createGlobalSession2, byref(options))
    if not created.value:
        raise ToolchainError("Slang cannot load its `glsl` module")
    _has_glsl_session = True
    return created.value


class _Writer(com.Interface):
    """An ISlangWriter that collects what Slang prints, in `text`."""

    def __init__(self) -> None:
        self.text = b""
        nothing = CFUNCTYPE(c_int32, c_void_p)(lambda _: 0)
        super().__init__(
            lambda *_: com.NO_INTERFACE,
            CFUNCTYPE(c_void_p, c_void_p)(lambda _: None),  # beginAppendBuffer
            nothing,  # endAppendBuffer
            CFUNCTYPE(c_int32, c_void_p, c_void_p, c_size_t)(self._write),
            nothing,  # flush
            nothing,  # isConsole
            nothing,  # setMode
        )

    def _write(self, _this: int, characters: int, length: int) -> int:
        """Implements `write`: appends the `length` bytes at address `characters` to `text`. Returns 0."""
        self.text += ctypes.string_at(characters, length)
        return 0


class _FileSystem(com.Interface):
    """An ISlangFileSystemExt that serves Slang's file look-ups from `read`, the failed ones too.

    An exception cannot pass through Slang's frames, so the first ShaderError is kept in `error`.
    """

    def __init__(self, read: Read) -> None:
        self.error: BaseException | None = None
        self._versions: dict[str, dict[bytes, int]] = {}
        """A number for each text that a file has had."""
        self.serve(read)
        super().__init__(
            self._query_interface,
            CFUNCTYPE(c_void_p, c_void_p, c_void_p)(self._cast_as),
            CFUNCTYPE(c_int32, c_void_p, c_char_p, com.Result)(self._load_file),
            CFUNCTYPE(c_int32, c_void_p, c_char_p, com.Result)(self._identify),
            CFUNCTYPE(c_int32, c_void_p, c_uint32, c_char_p, c_char_p, com.Result)(self._combine),
            CFUNCTYPE(c_int32, c_void_p, c_char_p, POINTER(c_uint32))(self._path_type),
            CFUNCTYPE(c_int32, c_void_p, c_int, c_char_p, com.Result)(
                lambda _, __, p, out: _return_blob(self._path(p), out)
            ),
            CFUNCTYPE(None, c_void_p)(lambda _: None),  # clearCache
            CFUNCTYPE(c_int32, *[c_void_p] * 4)(lambda *_: _NOT_FOUND),  # enumeratePathContents
            CFUNCTYPE(ctypes.c_uint8, c_void_p)(lambda _: 0),  # getOSPathKind: none
        )

    def serve(self, read: Read) -> None:
        """Answers from `read` from now on."""
        self._read, self._identities = read, Identities(read)

    def forget(self) -> None:
        """Lets go of the job's files. The callbacks form cycles, which would hold them until a collection."""
        self.serve(lambda _: None)
        self._versions.clear()

    def _path(self, name: bytes) -> bytes:
        """Returns the shortest spelling of a path that Slang has given, with forward slashes."""
        path = os.fsdecode(name).replace("\\", "/")
        with contextlib.suppress(ShaderError):  # `_data` meets it again.
            path = sources.shortest(path, self._read)
        return os.fsencode(path)

    def _data(self, name: bytes) -> bytes | None:
        """Returns a file's contents for Slang, or None if it is missing or cannot be read.

        Source text loses its byte order mark and Windows line ends, and bytes that are not UTF-8 are
        replaced. A precompiled `.slang-module` is returned as it is.
        """
        path = os.fsdecode(self._path(name))
        try:
            if (data := self._read(path)) is None or path.endswith(".slang-module"):
                return data
            return sources.clean_utf8(data, path) or b"\n"  # A blob cannot be empty.
        except ShaderError as error:
            self.error = self.error or error
            return None

    def _cast_as(self, this: int, interface: int) -> int | None:
        """Implements `castAs`: returns this object if the GUID at `interface` is a file system's, or None."""
        return this if ctypes.string_at(interface, 16) in _FILE_SYSTEMS else None

    def _query_interface(self, this: int, interface: int, result: "ctypes._Pointer[c_void_p]") -> int:
        """Implements `queryInterface`: stores this object in `result` if it has the interface, and else null.

        `interface` is the address of a GUID, and only a file system's is accepted. Returns 0, or Slang's
        status for a missing interface.
        """
        result[0] = self._cast_as(this, interface)
        return 0 if result[0] else com.NO_INTERFACE

    def _load_file(self, _this: int, name: bytes, result: "ctypes._Pointer[c_void_p]") -> int:
        """Implements `loadFile`: stores a blob with the file's contents in `result`, and returns a status."""
        data = self._data(name)
        return _NOT_FOUND if data is None else _return_blob(data, result)

    def _identify(self, _this: int, name: bytes, result: "ctypes._Pointer[c_void_p]") -> int:
        """Implements `getFileUniqueIdentity`, by which Slang tells two paths to a file to be one.

        A linkage never reads a file twice, so one whose text has changed is passed off as another.
        """
        if (data := self._data(name)) is None:
            return _NOT_FOUND
        path = os.fsdecode(self._path(name))
        first = self._identities.first_path(path, data) if b"once" in data else path
        versions = self._versions.setdefault(first, {})
        version = versions.setdefault(data, len(versions))
        return _return_blob(os.fsencode(f"{first}//{version}" if version else first), result)

    def _combine(
        self, _this: int, kind: int, base: bytes, name: bytes, result: "ctypes._Pointer[c_void_p]"
    ) -> int:
        """Implements `calcCombinedPath`: stores the path of `name`, relative to `base`, in `result`.

        `kind` is Slang's path type, which says whether `base` is a folder, or a file whose folder is meant.
        Returns a status.
        """
        folder = posixpath.dirname(self._path(base)) if kind == _FILE else base
        path = sources.joined(os.fsdecode(folder), os.fsdecode(name))
        return _return_blob(self._path(os.fsencode(path)), result)

    def _path_type(self, _this: int, name: bytes, result: "ctypes._Pointer[c_uint32]") -> int:
        """Implements `getPathType`. Whatever can be read is a file, and folders are not found."""
        result[0] = _FILE
        return _NOT_FOUND if self._data(name) is None else 0


def _return_blob(data: bytes, result: "ctypes._Pointer[c_void_p]") -> int:
    """Stores a new Slang blob with `data` in a callback's out-parameter, and returns success."""
    result[0] = _library().slang_createBlob(data, len(data))
    return 0


def _reflection_json(layout: int, request: int | None) -> bytes | None:
    """Returns Slang's reflection JSON for the program layout at the address `layout`, or None."""
    return com.take_blob(com.out(_library().spReflection_ToJson, layout, request))


class Output(Struct, frozen=True):
    """What one compile or link by Slang has produced."""

    code: bytes | None
    """The module, or the text for a target such as WGSL. None on an error."""
    log: str
    declared: bytes | None = None
    """A second module for the one entry point, which keeps all that the source declares."""
    reflection: bytes | None = None
    """Slang's reflection JSON. It does not say which bindings are used."""


class Checked:
    """A source file that Slang has parsed and type-checked, from which modules can be linked one by one.

    It is valid only while the compile request that checked it lives.
    """

    def __init__(self, request: int) -> None:
        self._request = request

    def link_entry(self, index: int) -> Output:
        """Links the entry point with this index into its SPIR-V module, with its reflection."""
        return self._link(self._entry(index), (), reflection=True)

    def declared(self, index: int) -> bytes | None:
        """Returns a module of the entry point with this index that keeps unused declarations, or None.

        It is what `-preserve-params -O0` would give, without checking the file again.
        """
        return self._link(self._entry(index), _KEEP_DECLARED).code

    def globals(self) -> bytes | None:
        """Returns a module with all of the file's global declarations and none of its code, or None.

        It is made by linking an empty compute shader with the file.
        """
        entry, name = c_void_p(), b"shader_assets_empty"
        source = b'[shader("compute")] [numthreads(1, 1, 1)] void %s() {}' % name
        with _linkage_of(self._request) as linkage:
            module = com.call(linkage, _LOAD_STRING, name, name + b".slang", source, None, result=c_void_p)
        if module:
            com.call(c_void_p(module), _FIND_ENTRY, name, byref(entry))
        return self._link(entry, _KEEP_DECLARED).code if entry else None

    def _entry(self, index: int) -> c_void_p:
        """Returns Slang's object for the entry point with this index. The caller must release it."""
        return com.out(_library().spCompileRequest_getEntryPoint, self._request, index)

    def _link(
        self, entry: c_void_p, options: Sequence[tuple[int, int]], *, reflection: bool = False
    ) -> Output:
        """Links the file with one entry point, generates its code, and releases `entry`.

        `options` are pairs of a `CompilerOptionName` and its value. With `reflection`, the output has Slang's
        reflection JSON too.
        """
        composite, linked, blob, log = (c_void_p() for _ in range(4))
        program = com.out(_library().spCompileRequest_getProgram, self._request)
        # A linked program remembers its code, so new options need a new composite.
        with _linkage_of(self._request) as linkage:
            com.call(linkage, _COMPOSE, (c_void_p * 2)(program, entry), c_int64(2), byref(composite), None)
        given = (_Option * len(options))(*(_Option(name=name, value=value) for name, value in options))
        if composite:
            com.call(composite, _LINK_WITH_OPTIONS, byref(linked), c_uint32(len(options)), given, None)
        if linked:
            com.call(linked, _TARGET_CODE, c_int64(0), byref(blob), byref(log))
        json = None
        if blob and reflection:
            json = _reflection_json(com.call(linked, _LAYOUT, c_int64(0), None, result=c_void_p), None)
        com.release(linked, composite, entry, program)
        return Output(
            com.take_blob(blob), (com.take_blob(log) or b"").decode(errors="replace"), reflection=json
        )

    def reflection(self) -> bytes | None:
        """Returns the reflection JSON of the file with all of its entry points, or None on an error."""
        return _reflection_json(_library().spGetReflection(self._request), None)

    def is_generic(self) -> bool:
        """Returns whether the file or an entry point has generic parameters, which `-specialize` is for."""
        whole = com.out(_library().spCompileRequest_getProgramWithEntryPoints, self._request)
        count = com.call(whole, _SPECIALIZATION_PARAMETERS, result=c_int64)
        com.release(whole)
        return bool(count)


@contextlib.contextmanager
def _linkage_of(request: int) -> Iterator[c_void_p]:
    """Yields the ISession that holds a compile request's options and imported modules, and releases it."""
    linkage = com.out(_library().spCompileRequest_getSession, request)
    try:
        yield linkage
    finally:
        com.release(linkage)


def _compile(request: int, arguments: Sequence[str]) -> tuple[bool, str]:
    """Runs a compile request with slangc's arguments. Returns whether it succeeded, and the log."""
    library = _library()
    done = (
        library.spProcessCommandLineArguments(request, native.strings(arguments), len(arguments)) >= 0
        and library.spCompile(request) >= 0
    )
    return done, (library.spGetDiagnosticOutput(request) or b"").decode(errors="replace")


@contextlib.contextmanager
def _request(arguments: Sequence[str], read: Read) -> Iterator[tuple[int, bool, str, bytes]]:
    """Runs Slang, and yields the compile request, whether it succeeded, its log and its standard output.

    A source that turns out to need the `glsl` module is run again, in the session which has that.
    """
    # With this option a failed attempt crashes the library, so callers have first compiled without it.
    if "-reflection-json" in arguments and _has_glsl_session:
        at = arguments.index("-reflection-json")
        with _request_in(session(), [*arguments[:at], *arguments[at + 2 :], _ONLY_CHECK], read) as first:
            chosen = _glsl_session() if _NO_GLSL_MODULE in first[2] else session()
    else:
        with _request_in(session(), arguments, read) as first:
            if _NO_GLSL_MODULE not in first[2]:
                yield first
                return
        chosen = _glsl_session()
    with _request_in(chosen, arguments, read) as second:
        yield second


@contextlib.contextmanager
def _request_in(
    global_session: int, arguments: Sequence[str], read: Read
) -> Iterator[tuple[int, bool, str, bytes]]:
    """Runs Slang once, and yields the request's address, whether it succeeded, its log and its output.

    The output is what Slang printed. `global_session` is the address of the session to run in, and
    `arguments` are spelled as for slangc. Afterwards it destroys the request, and raises any ShaderError that
    `read` raised.
    """
    library, files, output = _library(), _FileSystem(read), _Writer()
    request = library.spCreateCompileRequest(global_session)
    try:
        library.spSetFileSystem(request, byref(files.object))
        library.spSetWriter(request, _STANDARD_OUTPUT, byref(output.object))
        yield request, *_compile(request, arguments), output.text
    finally:
        library.spDestroyCompileRequest(request)
        files.forget()
    if files.error:
        raise files.error


@contextlib.contextmanager
def check(arguments: Sequence[str], read: Read) -> Iterator[Checked | None]:
    """Parses and type-checks a file, and yields it ready for linking. Any error or warning yields None."""
    with _request([*arguments, _ONLY_CHECK], read) as (request, done, log, _):
        yield Checked(request) if done and not log else None


class Linkage:
    """A Slang session in which several files can be checked while their imports are loaded only once.

    It keeps the options of a first request, the modules which that imported, and all that it has checked
    since. Call `close` to free it.
    """

    def __init__(self, arguments: Sequence[str], read: Read) -> None:
        """Checks the file that `arguments` name, which loads its imports."""
        self._files, self._request = _FileSystem(read), _library().spCreateCompileRequest(session())
        _library().spSetFileSystem(self._request, byref(self._files.object))
        done, log = _compile(self._request, [*arguments, _ONLY_CHECK])
        self.is_clean = done and not log and not self._files.error
        """Whether all requests so far went without a message, and only the first loaded modules."""

    @contextlib.contextmanager
    def check(self, arguments: Sequence[str], read: Read) -> Iterator[Checked | None]:
        """Type-checks a file against the loaded imports, and yields it ready for linking.

        It yields None unless `is_clean` still holds. `arguments` name only the file and its entry points.
        """
        self._files.serve(read)
        request = c_void_p()
        with _linkage_of(self._request) as linkage:
            com.call(linkage, _CREATE_REQUEST, byref(request))
            assert request.value
            try:
                modules = com.call(linkage, _MODULE_COUNT, result=c_int64)
                done, log = _compile(request.value, arguments)
                self.is_clean &= done and not log and not self._files.error
                self.is_clean &= modules == com.call(linkage, _MODULE_COUNT, result=c_int64)
                yield Checked(request.value) if self.is_clean else None
            finally:
                _library().spDestroyCompileRequest(request)

    def close(self) -> None:
        """Frees the session and all that it has loaded."""
        _library().spDestroyCompileRequest(self._request)


def compile_request(
    arguments: Sequence[str], read: Read, *, declared: bool = False, reflection: bool = False
) -> Output:
    """Compiles as `slangc ARGUMENTS` does for one target, and returns the code with the log.

    `declared` and `reflection` ask for the fields of `Output` that have those names.
    """
    with _request(arguments, read) as (request, done, log, _):
        blob = c_void_p()
        if done and _library().spGetTargetCodeBlob(request, 0, byref(blob)) < 0:
            _library().spGetEntryPointCodeBlob(request, 0, 0, byref(blob))
        if not (code := com.take_blob(blob)):
            return Output(None, log)
        json = _reflection_json(_library().spGetReflection(request), request) if reflection else None
        return Output(code, log, Checked(request).declared(0) if declared else None, json)


def preprocess(arguments: Sequence[str], read: Read) -> tuple[bytes | None, str]:
    """Returns what `slangc -E ARGUMENTS` prints, or None on an error, and the log.

    The text is the preprocessed tokens, each with a space after it.
    """
    with _request([*arguments, "-E"], read) as (_, done, log, output):
        return output if done else None, log


def run(arguments: Sequence[str], read: Read) -> tuple[bytes | None, str]:
    """Compiles as `slangc ARGUMENTS` does. Returns the code, or None on an error, and the log."""
    output = compile_request(arguments, read)
    return output.code, output.log
