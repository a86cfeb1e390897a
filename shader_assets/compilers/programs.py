"""What Slang and DXC share: a copy of the sources to run on, and include chains for their messages."""

from collections.abc import Sequence
from functools import partial

from msgspec import structs

from shader_assets import sources
from shader_assets.compilers.unit import Unit
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.sources import Read
from shader_assets.toolchain import native

_scan = partial(sources.references, imports=True)


def run(unit: Unit, output_flag: str, words: Sequence[str], read: Read) -> tuple[bytes | None, str]:
    """Runs `unit.program`. Gives the module, or None on an error, and the log."""
    if unit.program is None:
        raise ShaderError(f"name a compiler for {unit.language} in the [tools] table of shaders.toml")
    paths = sources.reachable(unit.path, unit.options.include, read, _scan)
    with native.sandbox({path: sources.clean_utf8(read(path) or b"", path) for path in paths}) as root:
        module = root / ".module.spv"
        done, log = native.run(unit.program.path, [*words, output_flag, module.name], root)
        return module.read_bytes() if done and module.exists() else None, log


def with_include_chains(unit: Unit, found: Sequence[Diagnostic], read: Read) -> tuple[Diagnostic, ...]:
    if all(diagnostic.path in (None, unit.path) for diagnostic in found):
        return tuple(found)
    chains = sources.reachable(unit.path, unit.options.include, read, _scan)
    paths = [d.path and sources.shortest(d.path.replace("\\", "/"), read) for d in found]
    return tuple(
        structs.replace(d, path=path, included_from=chains.get(path or "", ()))
        for d, path in zip(found, paths, strict=True)
    )


def failure(found: Sequence[Diagnostic], log: str) -> ShaderError:
    return ShaderError.from_tool(found, f"the compiler failed: {log.strip() or 'it gave no reason'}")
