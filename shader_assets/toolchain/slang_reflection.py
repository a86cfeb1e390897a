"""A Slang compile that also gives Slang's own reflection JSON."""

import tempfile
from functools import partial
from pathlib import Path

from shader_assets import sources
from shader_assets.errors import ShaderError
from shader_assets.sources import Read
from shader_assets.toolchain import native, slang, slang_api
from shader_assets.toolchain.unit import Compiled, Unit


def compile_unit(unit: Unit, language: str, read: Read, slangc: str | None = None) -> tuple[Compiled, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        # Slang's API has reflection JSON too, but only this option says which bindings are used.
        report = Path(folder, "reflection.json")
        words = [*slang.arguments(unit, language), "-reflection-json", str(report)]
        if slangc:
            spirv, declared, log = _run_program(slangc, words, unit, read, report)
        else:
            # Without an output file, which the library does not write, no binding is marked as unused.
            spirv, declared, log = slang_api.run_with_declared([*words, "-o", f"{folder}/module.spv"], read)
        found = slang.diagnostics(log)
        if spirv is None or not report.exists():
            explained = any(diagnostic.level == "error" for diagnostic in found)
            raise ShaderError(
                found if explained else f"Slang gave no module or no reflection: {log}".strip(": \n")
            )
        return Compiled(spirv, tuple(found), declared), report.read_bytes()


def _run_program(
    slangc: str, words: list[str], unit: Unit, read: Read, report: Path
) -> tuple[bytes | None, bytes | None, str]:
    paths = sources.reachable(unit.path, unit.include, read, partial(sources.references, imports=True))
    with native.sandbox({path: sources.clean(read(path) or b"", path) for path in paths}) as root:

        def run(arguments: list[str], output: Path) -> tuple[bytes | None, str]:
            done, log = native.run(slangc, [*arguments, "-o", str(output)], root)
            return output.read_bytes() if done and output.exists() else None, log

        spirv, log = run(words, report.with_name("module.spv"))
        # The JSON lacks a buffer's stride, and an unused buffer is not in the module either.
        if spirv and report.exists() and b'"structuredBuffer"' in report.read_bytes():
            return spirv, run([*words[:-2], "-preserve-params", "-O0"], report.with_name("all.spv"))[0], log
        return spirv, None, log
