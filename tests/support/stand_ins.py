"""Scripts that keep a list of their runs, among them one in place of slangc, which cannot be installed."""

import json
import sys

_START = """# shader-assets: runs $0
import json, os, pathlib, re, sys
here, words = pathlib.Path(__file__), sys.argv[1:]
with open(f"{here}.runs", "a") as runs:
    print(json.dumps(words), file=runs)
def write(flag, data):
    pathlib.Path(words[words.index(flag) + 1]).write_bytes(data)
"""
# slangc's arguments go to Slang's library, which reads the real file system. An older one is like 2025.23.
_SLANGC = r"""
from shader_assets.compilers.slang import api as slang_api
from shader_assets.toolchain import native
FLAG = "-enable-machine-readable-diagnostics"
if OLDER and FLAG in words:
    sys.exit(f"(1): error 17: unknown command-line option '{FLAG}'")
read = lambda path: pathlib.Path(path).read_bytes() if os.path.isfile(path) else None
if "-E" in words:  # There is no code to take, and the library prints the text.
    library, given = slang_api._library(), native.strings([*words, FLAG])
    request = library.spCreateCompileRequest(slang_api.session())
    library.spProcessCommandLineArguments(request, given, len(given))
    library.spCompile(request)
    code, log = None, library.spGetDiagnosticOutput(request).decode()
else:
    code, log = slang_api.run([*words, FLAG], read)
if OLDER:
    if not code and "-reflection-json" in words:
        os.kill(os.getpid(), 9)
    rows = [row.split("\t") for row in log.splitlines()]
    spans = [(row, span) for row, span in zip(rows, rows[1:]) if span[1] == "span"]
    log = "".join(f"{r[2]}({r[3]}): {r[1]} {int(r[0][1:])}: {s[7]}\n    ^~~\n" for r, s in spans)
print(log, file=sys.stderr)
if "-E" not in words:
    write("-o", code or sys.exit(1))
"""


def script(path, code):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!{sys.executable}\n{_START}{code}")
    path.chmod(0o755)
    return path


def slangc(folder, *, older=False):
    return script(folder / "slangc", f"OLDER = {older}{_SLANGC}")


def runs(program):
    """The arguments of each run since the last call."""
    record = program.with_name(f"{program.name}.runs")
    lines = record.read_text().splitlines() if record.exists() else []
    record.unlink(missing_ok=True)
    return list(map(json.loads, lines))
