"""Contexts of llvmpipe, Mesa's software OpenGL and OpenGL ES, with no window."""

import ctypes
import os
from contextlib import contextmanager
from ctypes import c_int, c_uint, c_void_p
from functools import cache

_SURFACELESS, _ES_API, _DESKTOP_API = 0x31DD, 0x30A0, 0x30A2
_MAJOR, _MINOR, _PROFILE, _COMPATIBILITY, _END = 0x3098, 0x30FB, 0x30FD, 2, 0x3038


@cache
def _egl():
    os.environ.setdefault("LIBGL_ALWAYS_SOFTWARE", "1")
    egl = ctypes.CDLL("libEGL.so.1")
    for function in (egl.eglGetProcAddress, egl.eglGetPlatformDisplay, egl.eglCreateContext):
        function.restype = c_void_p
    return egl


def gl(name, *arguments, gives=c_uint):
    return ctypes.CFUNCTYPE(gives)(_egl().eglGetProcAddress(f"gl{name}".encode()))(*arguments)


@contextmanager
def context_for(text):
    """One of the API that a shader's version asks for."""
    egl, es = _egl(), text.partition("\n")[0].endswith((" es", " 100"))
    display = c_void_p(egl.eglGetPlatformDisplay(_SURFACELESS, None, None))
    assert egl.eglInitialize(display, None, None), "these tests need Mesa's EGL (Debian: libegl1)"
    egl.eglBindAPI(_ES_API if es else _DESKTOP_API)
    wishes = (_MAJOR, 3, _MINOR, 2) if es else (_MAJOR, 4, _MINOR, 5, _PROFILE, _COMPATIBILITY)
    context = c_void_p(egl.eglCreateContext(display, None, None, (c_int * 7)(*wishes, _END)))
    assert context and egl.eglMakeCurrent(display, None, None, context)
    try:
        yield
    finally:
        egl.eglMakeCurrent(display, None, None, None)
        egl.eglDestroyContext(display, context)
        egl.eglBindAPI(_ES_API)
