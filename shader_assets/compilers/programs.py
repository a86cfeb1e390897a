"""What Slang and DXC share: running a program on a copy of the sources, and placing its messages."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from msgspec import structs

from shader_assets.compilers.inputs import Inputs
from shader_assets.compilers.unit import Unit
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.source.directives import MODULE_STATEMENTS
from shader_assets.source.includes import Search, Walker
from shader_assets.source.macros import definitions
from shader_assets.source.text import Read, shortest
from shader_assets.toolchain import native
from shader_assets.tracking.probes import is_probe

_NOT_FOUND = re.compile(r"'(.+)' file not found|failed to find include file '(.+)'|cannot open file '(.+)'")


def search(mains: Sequence[str], words: Sequence[str]) -> Search:
    """Returns the search that starts at `mains`, with the `-I` folders and `-D` macros among `words`."""

    def values(flag: str) -> list[str]:
        """Returns the value of each use of a flag, whether it is joined to the flag or the next word."""
        pairs = pairwise([*words, ""])
        return [word.removeprefix(flag) or following for word, following in pairs if word.startswith(flag)]

    defines = (define.partition("=") for define in values("-D"))
    macros = {name: text if equals else "1" for name, equals, text in defines}
    return Search(tuple(mains), tuple(values("-I")), macros)


def run(
    unit: Unit,
    words: Sequence[str],
    output_flag: str | None,
    inputs: Inputs,
    keep: Callable[[Path], None] | None = None,
) -> tuple[bytes | None, str]:
    """Runs `unit.program` on a copy of its inputs, and returns its output, or None on an error, and its log.

    `words` are its command-line arguments, and `output_flag` is the option that names the output file, such
    as `-o`. Without one, the output is what the program prints on its standard output. The program is run
    again whenever it misses a file that the project has. `keep` gets the folder in which it has succeeded, to
    read any further outputs.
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
                if done and keep:
                    keep(root)
                return output.read_bytes() if done and output.exists() else None, log


def _missing(log: str) -> Iterator[str]:
    """Yields the name of each include or module that DXC or Slang says in its log that it cannot find."""
    for by_dxc, by_slang, module in _NOT_FOUND.findall(log):
        yield by_dxc or by_slang or f"{module.removesuffix('.slang')}.slang"


def read_and_keep(read: Read, files: dict[str, bytes], path: str) -> bytes | None:
    """Returns a file's bytes through `read`, or None if it is missing, and keeps them in `files` by path."""
    if (data := read(path)) is not None and not is_probe(path):
        files[posixpath.normpath(path)] = data
    return data


def with_include_chains(unit: Unit, found: Sequence[Diagnostic], read: Read) -> tuple[Diagnostic, ...]:
    """Returns a compiler's diagnostics with plain paths, each with its file's chain of includes.

    Files under a false `#if` are read only if some diagnostic's file cannot be reached without them.
    """
    if all(diagnostic.path in (None, unit.path) for diagnostic in found):
        return tuple(found)
    paths = [diagnostic.path and shortest(diagnostic.path.replace("\\", "/"), read) for diagnostic in found]
    start, walker = search([unit.path], unit.search_and_defines()), Walker(read)
    chains = walker.must_include(start).chains
    if not chains.keys() >= set(filter(None, paths)):
        outward = structs.replace(start, outward=unit.language != "slang")
        given = definitions(unit.options.defines)
        chains = walker.may_include(outward, ("include", *MODULE_STATEMENTS), given).chains | chains
    return tuple(
        structs.replace(diagnostic, path=path, included_from=chains.get(path or "", ()))
        for diagnostic, path in zip(found, paths, strict=True)
    )


def failure(found: Sequence[Diagnostic], log: str) -> ShaderError:
    """Returns the error to raise for a failed compile: its diagnostics, or the log if none is an error."""
    return ShaderError.from_tool(found, f"the compiler failed: {log.strip() or 'it gave no reason'}")
