"""Lays out Slang's HLSL so that DXC's debug information has the files, lines and text of the Slang source.

DXC ignores `#line` there, and records where each token really stands. So each source file gets a stand-in
under its own path, whose lines are the source's as comments, each behind a macro:

    _L5    // data[0] = scale;

The main file defines those macros as the HLSL of their lines, and includes the stand-in. It does so again
wherever Slang's text goes back to an earlier line, or on to another file.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping

from shader_assets.compilers.slang.reflection_json import without_octal_escapes
from shader_assets.source.includes import COMPILED_MODULE
from shader_assets.source.text import clean_utf8

_LINE = re.compile(r'#line (\d+)(?: "(.*)")?')
_Run = tuple[str | None, dict[int, str]]
"""A source file, and the HLSL of some of its lines by number. Text from no source has None, and one item."""


def stand_in_path(path: str) -> str:
    """Returns the path of a source's stand-in: its own, but `_/opt/a.slang` for `/opt/a.slang`.

    Under a whole path, a DXC program would find the real file.
    """
    return re.sub(r'^(?=/)|[:"]', "_", re.sub(r"[\\/]+", "/", path))


def at_source_lines(main: str, hlsl: str, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Returns by path the file `main` and the stand-ins that it includes, which together mean `hlsl`.

    `main` must be in the project's own folder, where the paths of `files` start. Those are what Slang read.
    """
    sources = {
        stand_in_path(path): clean_utf8(data, path).decode().removesuffix("\n").split("\n")
        for path, data in files.items()
        if not path.endswith(COMPILED_MODULE)
    }
    runs = list(_runs(hlsl, {path: len(lines) for path, lines in sources.items()}))
    used: dict[str, set[int]] = {}
    for path, code in runs:
        if path:
            used.setdefault(path, set()).update(code)
    rows = [f"#define _L{number}" for number in sorted(set().union(*used.values()))]
    for path, code in runs:
        if path:
            rows += (f"#undef _L{number}\n#define _L{number} {text}" for number, text in code.items())
            rows.append(f'#include "{path}"')
            rows += (f"#undef _L{number}\n#define _L{number}" for number in code)
        else:
            rows += code.values()
    texts = {path: _stand_in(sources[path], numbers) for path, numbers in used.items()}
    return texts | {main: "\n".join([*rows, ""]).encode()}


def _runs(hlsl: str, lengths: Mapping[str, int]) -> Iterator[_Run]:
    """Yields Slang's HLSL in stretches that each go forward through one file. `lengths` count their lines."""
    run: _Run = (None, {})
    path, number, last = "", 0, 0
    for row in hlsl.split("\n"):
        if directive := _LINE.fullmatch(row := row.strip()):
            number = int(directive[1]) - 1
            if directive[2]:
                named = without_octal_escapes(directive[2].encode()).decode(errors="replace")
                path = posixpath.normpath(stand_in_path(named))
            continue
        number += 1
        if not row:
            continue
        if path not in lengths or row.startswith("#") or "//" in row:
            yield from (run, (None, {0: row}))
            run = (None, {})
            continue
        line = max(1, min(number, lengths[path]))
        if run[0] != path or line < last:
            yield run
            run = (path, {})
        run[1][line], last = f"{run[1].get(line, '')} {row}", line
    yield run


def _stand_in(lines: list[str], numbers: set[int]) -> bytes:
    """Returns a source's lines as comments, with a macro before those whose numbers are given."""
    rows = (f"{f'_L{n}' if n in numbers else '':6} // {line}" for n, line in enumerate(lines, start=1))
    # A backslash at the end of a comment would take in the next line.
    return "".join(f"{row} //\n" if row.rstrip().endswith("\\") else f"{row}\n" for row in rows).encode()
