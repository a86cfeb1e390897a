"""As a worker's `sitecustomize`: a clock that moves only for imports, libraries and a tool's first work.

Validating a module takes one second by it, so that real work can be told from a clock that is never read.
"""

import ctypes
import sys
import time

_now = 0.0
_seen = set()
_find_function = ctypes.CDLL.__getitem__


def _pass(seconds):
    global _now
    _now += seconds


def _on_event(event, arguments):
    if event == "ctypes.dlopen" or (event == "exec" and arguments[0].co_filename.endswith(".py")):
        _pass(1000)


def _after_call(result, function, arguments):
    first = None
    if function.__name__ == "spCreateSession":
        first = "Slang's core module"
    elif function.__name__ in ("glslang_shader_preprocess", "glslang_shader_parse"):
        request = arguments[1]._obj
        first = request.client, request.code.rpartition(b"version")[2].split()[0]
    if first and first not in _seen:
        _seen.add(first)
        _pass(1000)
    if function.__name__ == "spvValidateWithOptions":
        _pass(1)
    return result


def _watched(library, name):
    function = _find_function(library, name)
    function.errcheck = _after_call
    return function


sys.addaudithook(_on_event)
ctypes.CDLL.__getitem__ = _watched
time.perf_counter = lambda: _now
