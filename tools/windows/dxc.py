"""The Windows side of `tools/dxc`: DXC's command line, in front of its library.

Like the real program, it writes to `-Fo`, or with `-P` to `-Fi`. A listing goes to `-Fc`, or to standard
output if nothing else is asked for. It has `-dumpbin` and `--version`, and hands all other arguments to the
library. Paths may be Linux's. It exits with 0, with 5 after an error, or with 139 after a crash.

With `--batch` alone, each line of standard input is a JSON list of such arguments, and each is answered with
a line `[status, log]`. That saves starting a process for every compile.
"""

import ctypes
import os
import sys

from shader_assets.compilers.dxc.api import Dxc

FAILED, CRASHED = 5, 139
_OUTPUTS = ("-Fo", "-Fc", "-Fi")
_TAKES_VALUE = ("-I", "-D", "-E", "-T", "-exports", "-rootsig-define")


def read(path: str) -> bytes | None:
    """Returns a file's bytes, or None if there is no such file."""
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return file.read()


def parse(arguments: list[str]) -> tuple[list[str], str | None, dict[str, str]]:
    """Returns the arguments for the library, the input file's path, and each output's path by its flag."""
    words, source, outputs = [], None, {}
    for word in (rest := iter(arguments)):
        if word.startswith(_OUTPUTS):
            outputs[word[:3]] = word[3:] or next(rest, "")
        elif word.startswith("-I"):
            words += ["-I", on_drive(word[2:] or next(rest, ""))]
        elif word in _TAKES_VALUE:
            words += [word, next(rest, "")]
        else:
            if not word.startswith("-") and os.path.isfile(word):
                source = word = on_drive(word)
            words.append(word)
    return words, source, outputs


def on_drive(path: str) -> str:
    """Returns a path with Wine's drive for Linux's files if it is absolute: DXC takes `/a` for an option."""
    return f"Z:{path}" if path.startswith("/") else path


def listing(dxc: Dxc, binary: bytes) -> bytes:
    """Returns the disassembly of a DXIL container or a SPIR-V module."""
    if binary.startswith(b"DXBC"):
        text, log = dxc.disassemble(binary)
        return (text or sys.exit(log)).rstrip(b"\0")
    import subprocess

    program = os.path.join(os.environ["SHADER_ASSETS_TOOLCHAIN"], "bin", "spirv-dis.exe")
    return subprocess.run([program, "-"], input=binary, stdout=subprocess.PIPE, check=True).stdout


def run(dxc: Dxc, arguments: list[str]) -> tuple[int, bytes, str]:
    """Does what one command line asks, and returns the exit status, the standard output and the log."""
    if "--version" in arguments:
        return 0, b"dxcompiler.dll: %d.%d\n" % dxc.version, ""
    words, source, outputs = parse(arguments)
    if source is None:
        return 1, b"", "dxc failed : no argument names an input file that exists\n"
    if "-dumpbin" in words:
        output, log = read(source), ""
    else:
        output, log = dxc.compile(read(source), words, read)
    log = log.replace("Z:/", "/").replace("Z:\\", "/")
    if output is None:
        return FAILED, b"", log
    if "-P" in words:
        files = {outputs.get("-Fi") or f"{os.path.splitext(source)[0]}.i": output.rstrip(b"\0")}
    else:
        files = {path: output if flag == "-Fo" else listing(dxc, output) for flag, path in outputs.items()}
    for path, data in files.items():
        with open(path, "wb") as file:
            file.write(data)
    return 0, b"" if files else listing(dxc, output), log


def main() -> int:
    """Runs the command line, or with `--batch` those on standard input, and returns the exit status."""
    dxc = Dxc(ctypes.CDLL(os.path.join(sys.prefix, "Lib", "site-packages", "slangpy", "dxcompiler.dll")))
    if sys.argv[1:] == ["--batch"]:
        import json

        for line in sys.stdin.buffer:
            status, _, log = run(dxc, json.loads(line))
            print(json.dumps([status, log]), flush=True)
        return 0
    status, printed, log = run(dxc, sys.argv[1:])
    sys.stdout.buffer.write(printed)
    sys.stderr.buffer.write(log.encode())
    return status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except OSError as error:  # ctypes raises this for a crash in the library, which has no `errno`.
        print(f"dxc failed : {error}", file=sys.stderr, flush=True)
        os._exit(1 if error.errno else CRASHED)
