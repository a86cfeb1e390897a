"""Calls the methods of glslang's C++ class `TShader` that its C API leaves out.

The C API parses one string that has no name and no includes, and cannot record the defines. Debug information
holds all three. The structs here are those of libstdc++, which `_ADD_PROCESSES` names: a glslang that was
built with another C++ library does not have that symbol.
"""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import CFUNCTYPE, addressof, byref, c_bool, c_char_p, c_int, c_size_t, c_void_p

from msgspec import Struct

from shader_assets.base import startup
from shader_assets.compilers.glslang.c_input import Include
from shader_assets.errors import ToolchainError
from shader_assets.toolchain import install, native

_SET_STRINGS = "_ZN7glslang7TShader29setStringsWithLengthsAndNamesEPKPKcPKiS4_i"
_PARSE = "_ZN7glslang7TShader5parseEPK16TBuiltInResourcei8EProfilebb11EShMessagesRNS0_8IncluderE"
_SET_DEBUG_INFO = "_ZN7glslang7TShader12setDebugInfoEb"
_ADD_PROCESSES = (
    "_ZN7glslang7TShader12addProcessesERKSt6vector"
    "INSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEESaIS7_EE"
)
_DEFAULT_VERSION, _NO_PROFILE = 100, 1
_Release = CFUNCTYPE(None, c_void_p, c_void_p)


class File(Struct, frozen=True):
    """A GLSL source file to parse, with the function that finds its includes."""

    name: bytes
    text: bytes
    include: Callable[[bytes, bytes, int, bool], tuple[bytes, bytes] | None]
    """Takes a header's name, the including file's name, the depth of the `#include` from 1, and whether the
    header's name stood in quotes. Returns a name for the header and its text, or None if there is no such
    file. It must not raise.
    """


class _String(ctypes.Structure):
    """A `std::string` that glslang only reads."""

    _fields_ = (("data", c_char_p), ("length", c_size_t), ("room", c_char_p * 2))


class _Included(ctypes.Structure):
    """glslang's `TShader::Includer::IncludeResult`: a header that has been found."""

    _fields_ = (("name", _String), ("data", c_char_p), ("length", c_size_t), ("user_data", c_void_p))


class _IncluderMethods(ctypes.Structure):
    """The virtual method table of a `TShader::Includer`."""

    _fields_ = (("system", Include), ("local", Include), ("release", _Release))


@startup.once
def _library() -> ctypes.CDLL | None:
    """Returns glslang's library with the C++ methods declared, or None if it does not export them."""
    try:
        return native.load(
            install.library("glslang"),
            {
                _SET_STRINGS: (None, c_void_p, c_void_p, c_void_p, c_void_p, c_int),
                _ADD_PROCESSES: (None, c_void_p, c_void_p),
                _SET_DEBUG_INFO: (None, c_void_p, c_bool),
                _PARSE: (c_bool, c_void_p, c_void_p, c_int, c_int, c_bool, c_bool, c_int, c_void_p),
            },
        )
    except ToolchainError:
        return None


def is_available() -> bool:
    """Returns whether the installed glslang exports the C++ methods that are called here."""
    return _library() is not None


def keep_scopes(shader: int) -> None:
    """Has a shader object of the C API keep its scopes and declarations when it is parsed, as `-gV` does."""
    getattr(_library(), _SET_DEBUG_INFO)(c_void_p.from_address(shader), True)


@contextmanager
def parsed(
    shader: int, file: File, processes: Sequence[bytes], resources: int, messages: int
) -> Iterator[bool]:
    """Parses `file` into a shader object of the C API, and yields whether that succeeded.

    Generate the module inside the `with` block: the shader points into names that live only that long.
    `processes` are the texts for OpModuleProcessed, `resources` is the address of the resource limits, and
    `messages` are glslang's `EShMessages` flags.
    """
    alive: list[_Included] = []

    def include(header: bytes, parent: bytes, depth: int, local: bool) -> int | None:
        """Returns the address of a header's `_Included`, kept alive for glslang, or None if it is missing.

        The arguments are those of `File.include`.
        """
        if (found := file.include(header, parent, depth, local)) is None:
            return None
        name, text = found
        alive.append(_Included(_String(name, len(name)), text, len(text)))
        return addressof(alive[-1])

    library = _library()
    assert library
    this = c_void_p.from_address(shader)  # The first field of `glslang_shader_t`.
    text, name = c_char_p(file.text), c_char_p(file.name)
    getattr(library, _SET_STRINGS)(this, byref(text), None, byref(name), 1)
    strings = (_String * len(processes))(*(_String(process, len(process)) for process in processes))
    end = addressof(strings) + ctypes.sizeof(strings)
    getattr(library, _ADD_PROCESSES)(this, (c_void_p * 3)(addressof(strings), end, end))
    methods = _IncluderMethods(
        Include(lambda _, header, parent, depth: include(header, parent, depth, False)),
        Include(lambda _, header, parent, depth: include(header, parent, depth, True)),
        _Release(lambda *_: None),
    )
    includer = byref(ctypes.pointer(methods))
    yield getattr(library, _PARSE)(
        this, resources, _DEFAULT_VERSION, _NO_PROFILE, False, False, messages, includer
    )
