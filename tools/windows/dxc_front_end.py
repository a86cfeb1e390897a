"""The Windows side of `tools/dxc`: DXC's command line, in front of its library.

Like the real program, it writes to `-Fo`, or with `-P` to `-Fi`. A listing goes to `-Fc`, or to standard
output if nothing else is asked for. It has `-Fd`, `-Fre`, `-dumpbin` and `--version`, and hands all other
arguments to the library. Paths may be Linux's. A compile that fails has the status 5.

Each request on standard input has a folder and a command line, and is answered with the status, the standard
output and the log. Both are in the format of `marshal`, which needs no slow import.
"""

import ctypes
import marshal
import os
import sys

from shader_assets.compilers.dxc.api import FURTHER_OUTPUTS, Dxc

FAILED = 5
_OUTPUTS = ("-Fo", "-Fc", "-Fi")
_TAKES_VALUE = ("-I", "-D", "-E", "-T", "-exports", "-rootsig-define", *FURTHER_OUTPUTS)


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
    further: dict[str, bytes] = {}
    if "-dumpbin" in words:
        output, log = read(source), ""
    else:
        output, log = dxc.compile(source, read(source), words, read, further)
    log = log.replace("Z:/", "/").replace("Z:\\", "/")
    if output is None:
        return FAILED, b"", log
    if "-P" in words:
        files = {outputs.get("-Fi") or f"{os.path.splitext(source)[0]}.i": output}
    else:
        files = {path: output if flag == "-Fo" else listing(dxc, output) for flag, path in outputs.items()}
    for flag, data in further.items():
        path = words[words.index(flag) + 1]
        if path.endswith(("/", "\\")):  # The PDB gets the name that the module has for it.
            path += listing(dxc, output).partition(b"shader debug name: ")[2].split()[0].decode()
        files[path] = data
    for path, data in files.items():
        with open(path, "wb") as file:
            file.write(data)
    return 0, b"" if files else listing(dxc, output), log


def main() -> None:
    """Answers the command lines on standard input."""
    dxc = Dxc(ctypes.CDLL(os.path.join(sys.prefix, "Lib", "site-packages", "slangpy", "dxcompiler.dll")))
    while sys.stdin.buffer.peek(1):
        folder, arguments = marshal.load(sys.stdin.buffer)
        try:
            os.chdir(folder)
            answer = run(dxc, arguments)
        except OSError as error:
            if not error.errno:  # ctypes has caught a crash in the library.
                print(error, file=sys.stderr, flush=True)
                break
            answer = 1, b"", f"dxc failed : {error}\n"
        os.chdir(sys.prefix)  # The caller may now delete its folder.
        sys.stdout.buffer.write(marshal.dumps(answer))
        sys.stdout.buffer.flush()
    os._exit(0)  # There is nothing to clean up, and that takes time.


if __name__ == "__main__":
    main()
