"""Calls DXC in this process, through the COM interfaces of its shared library, `dxcompiler`.

Strings are `wchar_t`, which has 16 bits on Windows and 32 elsewhere, for DXC as for ctypes. This module
imports little, since `tools/dxc` loads it for every compile.
"""

import ctypes
import sys
from ctypes import CFUNCTYPE, byref, c_char_p, c_int32, c_size_t, c_uint32, c_void_p, c_wchar_p

from shader_assets.toolchain import com

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

    from shader_assets.source.text import Read

    Further = dict[str, bytes]

_COMPILER_CLASS = com.guid("73e22d93-e6ce-47f3-b5bf-f0664f39c1b0")
_UTILS_CLASS = com.guid("6245d6af-66e0-48fd-80b4-4d271796748c")
_COMPILER = com.guid("228b4687-5a6a-4730-900c-9702b2203f54")
_UTILS = com.guid("4605c4cb-2019-492a-ada4-65f20bb7d67f")
_VERSION_INFO = com.guid("b04f5b50-2059-4f12-a8ff-a1e0cde1cc7e")
_RESULT = com.guid("58346cda-dde7-4497-9461-6f87af5e0659")
_BLOB = com.guid("8ba5fb08-5195-40e2-ac58-0d989c3a0102")
# Places in the method tables of dxcapi.h's interfaces.
_COMPILE, _DISASSEMBLE = 3, 4
_STATUS, _OUTPUT, _LOG, _FURTHER_OUTPUT = 3, 4, 5, 7
_VERSION, _CREATE_BLOB = 3, 6
_UTF8 = 65001
FURTHER_OUTPUTS = {"-Fd": 3, "-Fre": 8}
"""The flags that ask DXC for DXIL's PDB and for its reflection, each with its `DXC_OUT_KIND`."""
_NOT_FOUND = 0x80070002 - 2**32


def embeds_source(arguments: "Sequence[str]") -> bool:
    """Returns whether DXC's arguments ask for SPIR-V with debug information, such as the source text."""
    is_debug = any(word[1:] == "Zi" or word[1:].startswith("fspv-debug=") for word in arguments)
    return is_debug and "-spirv" in arguments and "-P" not in arguments


class _Buffer(ctypes.Structure):
    """DXC's `DxcBuffer`."""

    _fields_ = (("data", c_char_p), ("size", c_size_t), ("encoding", c_uint32))


class _Includes(com.Interface):
    """An IDxcIncludeHandler that serves DXC's look-ups from `read`, the failed ones too.

    An exception cannot pass through DXC's frames, so the first is kept in `error`.
    """

    def __init__(self, utils: c_void_p) -> None:
        self.read: Read
        self.error: BaseException | None = None
        self._utils = utils
        load_source = CFUNCTYPE(c_int32, c_void_p, c_wchar_p, com.Result)(self._load_source)
        super().__init__(lambda *_: com.NO_INTERFACE, load_source)

    def _load_source(self, _this: int, name: str, result: "ctypes._Pointer[c_void_p]") -> int:
        """Implements `LoadSource`: stores a blob with the file's text in `result`, and returns a status."""
        result[0] = None
        try:
            data = self.read(name)
        except BaseException as error:
            self.error, data = self.error or error, None
        if data is None:
            return _NOT_FOUND
        return int(com.call(self._utils, _CREATE_BLOB, data, c_uint32(len(data)), c_uint32(_UTF8), result))


def _further_outputs(result: c_void_p, flags: "Sequence[str]") -> "Iterator[tuple[str, bytes]]":
    """Yields each of some `FURTHER_OUTPUTS` that an IDxcResult has, with its bytes."""
    for flag in flags:
        blob = c_void_p()
        com.call(result, _FURTHER_OUTPUT, c_uint32(FURTHER_OUTPUTS[flag]), _BLOB, byref(blob), None)
        if data := com.take_blob(blob):
            yield flag, data


class Dxc:
    """The compiler in a loaded `dxcompiler` library. Do not use it if `version` is None."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._create = library.DxcCreateInstance
        self.version = self._version()
        """The major and minor version, or None for a release whose interfaces are not those of dxcapi.h."""
        self._includes = _Includes(com.out(self._create, _UTILS_CLASS, _UTILS))

    def _version(self) -> tuple[int, int] | None:
        """Returns the library's version, or None if it lacks IDxcCompiler3 or has other method tables.

        On Linux and macOS, older releases gave IUnknown a virtual destructor, which moves all later methods.
        There this call only destroys the object that was made for it, and stores no version.
        """
        if not (info := com.out(self._create, _COMPILER_CLASS, _VERSION_INFO)):
            return None
        com.call(info, _VERSION, byref(major := c_uint32()), byref(minor := c_uint32()))
        if not (major.value and (compiler := com.out(self._create, _COMPILER_CLASS, _COMPILER))):
            return None
        com.release(info, compiler)
        return major.value, minor.value

    def compile(
        self,
        path: str,
        text: bytes,
        arguments: "Sequence[str]",
        read: "Read",
        further: "Further | None" = None,
    ) -> tuple[bytes | None, str]:
        """Does what `dxc ARGUMENTS` does, and returns the output, or None on an error, and the log.

        `path` and `text` are the source that the arguments name. `read` gives any include by the path that
        DXC has made for it, such as `./lib/a.h`, and what it raises is raised from here. Texts are UTF-8.
        With `-P`, the output is the preprocessed text. `further` receives what any `FURTHER_OUTPUTS` among
        the arguments ask for, by flag. No file is written.
        """
        if sys.platform == "win32" and not path.isascii() and embeds_source(arguments):
            # DXC decodes this name with the ANSI code page, and so asks for the file as if it were another.
            # It then crashes unless it gets the preprocessed text, which is what it would have compiled.
            code, log = self.compile(path, text, [*arguments, "-P"], read)
            if code is None:
                return None, log
            read = lambda _: code  # noqa: E731
        self._includes.read, self._includes.error = read, None
        asked = [flag for flag in FURTHER_OUTPUTS if flag in arguments]
        keep = None if further is None else lambda result: further.update(_further_outputs(result, asked))
        words = (c_wchar_p * len(arguments))(*arguments)
        source, includes = _Buffer(text, len(text), _UTF8), byref(self._includes.object)
        output, log = self._run(_COMPILE, byref(source), words, c_uint32(len(words)), includes, keep=keep)
        if self._includes.error:
            raise self._includes.error
        return output.rstrip(b"\0") if output and "-P" in arguments else output, log

    def disassemble(self, container: bytes) -> tuple[bytes | None, str]:
        """Returns the listing of a DXIL container, or None on an error, and the log."""
        return self._run(_DISASSEMBLE, byref(_Buffer(container, len(container), 0)))

    def _run(
        self, method: int, *arguments: object, keep: "Callable[[c_void_p], None] | None" = None
    ) -> tuple[bytes | None, str]:
        """Calls a method of a new IDxcCompiler3, and returns the output, or None on an error, and the log.

        `keep` gets the IDxcResult of a call that has an output.
        """
        compiler, result = com.out(self._create, _COMPILER_CLASS, _COMPILER), c_void_p()
        status = c_int32(com.call(compiler, method, *arguments, _RESULT, byref(result)))
        output, log = None, b""
        if result:
            com.call(result, _STATUS, byref(status))
            log = com.take_blob(com.out(com.call, result, _LOG)) or b""
            output = com.take_blob(com.out(com.call, result, _OUTPUT)) if status.value >= 0 else None
            if output and keep:
                keep(result)
        com.release(result, compiler)
        text = log.rstrip(b"\0").decode(errors="replace")
        if output is None and not text:
            text = f"error: DXC failed with the code {status.value % 2**32:#x}\n"
        return output, text
