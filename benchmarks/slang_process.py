"""Stands in for slangc: `python slang_process.py LIBRARY ARGUMENTS... -o OUT` compiles one entry point."""

import ctypes
import os
import sys
from ctypes import byref, c_char_p, c_size_t, c_void_p


def main(library: str, *arguments: str) -> int:
    *options, _, output = arguments
    slang = ctypes.CDLL(library)
    for function in (slang.spCreateSession, slang.spCreateCompileRequest, slang.spGetEntryPointCode):
        function.restype = c_void_p
    slang.spGetDiagnosticOutput.restype = c_char_p
    request = c_void_p(slang.spCreateCompileRequest(c_void_p(slang.spCreateSession(None))))
    words, size = (c_char_p * len(options))(*map(os.fsencode, options)), c_size_t()
    if slang.spProcessCommandLineArguments(request, words, len(options)) < 0 or slang.spCompile(request) < 0:
        os.write(2, slang.spGetDiagnosticOutput(request))
        return 1
    slang.spGetCompileRequestCode.restype = c_void_p
    code = slang.spGetCompileRequestCode(request, byref(size))
    code = code or slang.spGetEntryPointCode(request, 0, byref(size))
    with open(output, "wb") as file:
        file.write(ctypes.string_at(code, size.value))
    return 0


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))  # Tearing the library down would only slow the peer.
