"""Calls COM objects through ctypes, and implements them in Python. DXC and Slang have such interfaces.

An object starts with a pointer to its table of methods, whose first three are IUnknown's.
"""

import ctypes
from ctypes import CFUNCTYPE, POINTER, byref, c_int32, c_int64, c_size_t, c_uint32, c_void_p

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

NO_INTERFACE = 0x80004002 - 2**32
Result = POINTER(c_void_p)
"""The type of a parameter that receives an object."""
_RELEASE, _BUFFER_POINTER, _BUFFER_SIZE = 2, 3, 4


def guid(text: str) -> bytes:
    """Returns the 16 bytes of an interface's or class's id, which `text` has in hexadecimal."""
    data = bytes.fromhex(text.replace("-", ""))
    return data[3::-1] + data[5:3:-1] + data[7:5:-1] + data[8:]


class Interface:
    """A COM object that is implemented in Python. A library is given `byref(object)`.

    Python owns it, so its reference count means nothing.
    """

    def __init__(self, query_interface: "Any", *methods: "Any") -> None:
        """Builds the method table. `methods` are the ctypes callbacks that follow IUnknown's three."""
        count = CFUNCTYPE(c_uint32, c_void_p)(lambda _: 1)
        query = CFUNCTYPE(c_int32, c_void_p, c_void_p, Result)(query_interface)
        self._methods = (query, count, count, *methods)
        self._table = (c_void_p * len(self._methods))(*(ctypes.cast(m, c_void_p) for m in self._methods))
        self.object = ctypes.pointer(self._table)


def out(function: "Any", *arguments: "Any") -> c_void_p:
    """Calls a function whose last parameter receives an object, and returns that object or null."""
    function(*arguments, byref(result := c_void_p()))
    return result


def call(interface: c_void_p, method: int, *arguments: "Any", result: "Any" = c_int32) -> "Any":
    """Calls the method that has the index `method` in an object's table, and returns its result.

    Arguments are ctypes values or references, and `result` is the ctypes type of the return value.
    """
    function = ctypes.cast(interface, POINTER(POINTER(c_void_p)))[0][method]
    types = [type(a) if isinstance(a, c_int64 | c_uint32) else c_void_p for a in arguments]
    return CFUNCTYPE(result, c_void_p, *types)(function)(interface, *arguments)


def release(*interfaces: c_void_p) -> None:
    """Releases objects, and skips null pointers."""
    for interface in filter(None, interfaces):
        call(interface, _RELEASE)


def take_blob(blob: c_void_p) -> bytes | None:
    """Returns the bytes of a blob, and releases the blob. A null pointer gives None."""
    if not blob:
        return None
    data = ctypes.string_at(
        call(blob, _BUFFER_POINTER, result=c_void_p), call(blob, _BUFFER_SIZE, result=c_size_t)
    )
    release(blob)
    return data
