"""Slang's C API, from the library in the slangpy wheel. It sees only the files that `read` gives it."""

import ctypes
import os
import posixpath
import uuid
from collections.abc import Sequence
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_int32, c_size_t, c_uint32, c_void_p
from functools import cache

from shader_assets import sources
from shader_assets.errors import ShaderError, ToolchainError
from shader_assets.sources import Read
from shader_assets.toolchain import install, native

_NOT_FOUND, _NO_INTERFACE = 0x82000005 - 2**32, 0x80004002 - 2**32
_FILE_SYSTEM = uuid.UUID("003a09fc-3a4d-4ba0-ad60-1fd863a915ab").bytes_le
_RELEASE, _BUFFER_POINTER, _BUFFER_SIZE = 2, 3, 4


@cache
def _library() -> ctypes.CDLL:
    if (path := install.slang_library()) is None:
        raise ToolchainError(
            "Slang is not installed: slangpy has no wheel for this platform. "
            "Name a slangc program in the [tools] table of shaders.toml."
        )
    return native.load(
        path,
        {
            "slang_createBlob": (c_void_p, c_char_p, c_size_t),
            "spCreateSession": (c_void_p, c_char_p),
            "spCreateCompileRequest": (c_void_p, c_void_p),
            "spDestroyCompileRequest": (None, c_void_p),
            "spSetFileSystem": (None, c_void_p, c_void_p),
            "spProcessCommandLineArguments": (c_int32, c_void_p, c_void_p, c_int),
            "spCompile": (c_int32, c_void_p),
            "spGetDiagnosticOutput": (c_char_p, c_void_p),
            "spGetEntryPointCodeBlob": (c_int32, c_void_p, c_int, c_int, c_void_p),
            "spGetTargetCodeBlob": (c_int32, c_void_p, c_int, c_void_p),
        },
    )


@cache
def _session() -> int:
    return int(_library().spCreateSession(None))


class _FileSystem:
    """An ISlangFileSystem. Through it Slang gets cleaned sources, and failed look-ups are seen too."""

    def __init__(self, read: Read) -> None:
        self.error: BaseException | None = None
        self._read = read
        count = CFUNCTYPE(c_uint32, c_void_p)(lambda _: 1)
        self._methods = (
            CFUNCTYPE(c_int32, c_void_p, c_void_p, POINTER(c_void_p))(self._query_interface),
            count,
            count,
            CFUNCTYPE(c_void_p, c_void_p, c_void_p)(self._cast_as),
            CFUNCTYPE(c_int32, c_void_p, c_char_p, POINTER(c_void_p))(self._load_file),
        )
        self._table = (c_void_p * 5)(*(ctypes.cast(method, c_void_p) for method in self._methods))
        self.object = ctypes.pointer(self._table)

    def _cast_as(self, this: int, interface: int) -> int | None:
        return this if ctypes.string_at(interface, 16) == _FILE_SYSTEM else None

    def _query_interface(self, this: int, interface: int, result: "ctypes._Pointer[c_void_p]") -> int:
        result[0] = self._cast_as(this, interface)
        return 0 if result[0] else _NO_INTERFACE

    def _load_file(self, _this: int, name: bytes, result: "ctypes._Pointer[c_void_p]") -> int:
        path = posixpath.normpath(os.fsdecode(name).replace("\\", "/"))
        try:
            if (data := self._read(path)) is None:
                return _NOT_FOUND
            # A blob cannot be empty, and a precompiled module is not text.
            data = data if path.endswith(".slang-module") else sources.clean(data, path) or b"\n"
        except (ShaderError, OSError) as error:  # An exception cannot pass through Slang's frames.
            self.error = self.error or error
            return _NOT_FOUND
        result[0] = _library().slang_createBlob(data, len(data))
        return 0


def _take(blob: c_void_p) -> bytes:
    table = ctypes.cast(blob, POINTER(POINTER(c_void_p)))[0]
    pointer = CFUNCTYPE(c_void_p, c_void_p)(table[_BUFFER_POINTER])(blob)
    data = ctypes.string_at(pointer, CFUNCTYPE(c_size_t, c_void_p)(table[_BUFFER_SIZE])(blob))
    CFUNCTYPE(c_uint32, c_void_p)(table[_RELEASE])(blob)
    return data


def run(arguments: Sequence[str], read: Read) -> tuple[bytes | None, str]:
    """Does what `slangc ARGUMENTS` does for one target. Gives the code, or None on an error, and the log."""
    library, files, blob = _library(), _FileSystem(read), c_void_p()
    request = library.spCreateCompileRequest(_session())
    try:
        library.spSetFileSystem(request, byref(files.object))
        if (
            library.spProcessCommandLineArguments(request, native.strings(arguments), len(arguments)) >= 0
            and library.spCompile(request) >= 0
            and library.spGetTargetCodeBlob(request, 0, byref(blob)) < 0
        ):
            library.spGetEntryPointCodeBlob(request, 0, 0, byref(blob))
        code = _take(blob) if blob else None
        log = (library.spGetDiagnosticOutput(request) or b"").decode(errors="replace")
    finally:
        library.spDestroyCompileRequest(request)
    if files.error:
        raise files.error
    return code, log
