"""What Slang and DXC share: a copy of the sources to run on, and include chains for their messages."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec import structs

from shader_assets.compilers.inputs import Inputs
from shader_assets.compilers.unit import Unit
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.source.directives import MODULE_STATEMENTS
from shader_assets.source.includes import Search, Walker
from shader_assets.source.text import Read, shortest
from shader_assets.toolchain import native

_NOT_FOUND = re.compile(r"'(.+)' file not found|failed to find include file '(.+)'|cannot open file '(.+)'")


def search(mains: Sequence[str], words: Sequence[str]) -> Search:
    """With the folders and macros that a program's `-I` and `-D` arguments give."""

    def values(flag: str) -> list[str]:
        pairs = pairwise([*words, ""])
        return [word.removeprefix(flag) or following for word, following in pairs if word.startswith(flag)]

    defines = (define.partition("=") for define in values("-D"))
    macros = {name: text if equals else "1" for name, equals, text in defines}
    return Search(tuple(mains), tuple(values("-I")), macros)


def run(
    unit: Unit, words: Sequence[str], output_flag: str | None, inputs: Inputs
) -> tuple[bytes | None, str]:
    """Runs `unit.program`. Gives its output, or None on an error, and the log.

    Without `output_flag`, the output is what it prints on its standard output.
    """
    if unit.program is None:
        raise ShaderError(f"name a compiler for {unit.language} in the [tools] table of shaders.toml")
    inputs.gather()
    while True:
        with native.sandbox(inputs.files, inputs.search.folders, inputs.climb) as root:
            output = root / ".output"
            if output_flag:
                done, log = native.run(unit.program.path, [*words, output_flag, output.name], root)
            else:
                done, log = native.run(unit.program.path, words, root, stdout=output)
            # Only the first is sure to be wanted: without that file, later conditions may have gone astray.
            if not any(map(inputs.ask, _missing(log))):
                return output.read_bytes() if done and output.exists() else None, log


def _missing(log: str) -> Iterator[str]:
    for by_dxc, by_slang, module in _NOT_FOUND.findall(log):
        yield by_dxc or by_slang or f"{module.removesuffix('.slang')}.slang"


def remembering(read: Read, files: dict[str, bytes], path: str) -> bytes | None:
    """Reads a file, and keeps it in `files`."""
    if (data := read(path)) is not None:
        files[posixpath.normpath(path)] = data
    return data


def with_include_chains(unit: Unit, found: Sequence[Diagnostic], read: Read) -> tuple[Diagnostic, ...]:
    if all(diagnostic.path in (None, unit.path) for diagnostic in found):
        return tuple(found)
    paths = [d.path and shortest(d.path.replace("\\", "/"), read) for d in found]
    start, walker = search([unit.path], unit.search_and_defines()), Walker(read)
    chains = walker.must_include(start).chains
    if not chains.keys() >= set(filter(None, paths)):
        given = {name: [f" {value}"] for name, value in unit.options.defines}
        outward = structs.replace(start, outward=unit.language != "slang")
        chains = walker.may_include(outward, ("include", *MODULE_STATEMENTS), given).chains | chains
    return tuple(
        structs.replace(d, path=path, included_from=chains.get(path or "", ()))
        for d, path in zip(found, paths, strict=True)
    )


def failure(found: Sequence[Diagnostic], log: str) -> ShaderError:
    return ShaderError.from_tool(found, f"the compiler failed: {log.strip() or 'it gave no reason'}")
