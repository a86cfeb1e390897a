"""A Slang compile that also gives Slang's own reflection JSON."""

import tempfile
from pathlib import Path

from shader_assets.errors import ShaderError
from shader_assets.sources import Read
from shader_assets.toolchain import slang
from shader_assets.toolchain.unit import Compiled, Unit


def compile_unit(unit: Unit, language: str, read: Read, slangc: str | None = None) -> tuple[Compiled, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        # Slang's API has reflection JSON too, but only this option says which bindings are used.
        report = Path(folder, "reflection.json")
        # Without an output file, which the library does not write, no binding is marked as unused.
        options = ["-reflection-json", str(report), *(() if slangc else ("-o", f"{folder}/module.spv"))]
        compiled = slang.compile_unit(unit, language, read, slangc, options)
        if not report.exists():
            raise ShaderError("Slang gave no reflection")
        return compiled, report.read_bytes()
