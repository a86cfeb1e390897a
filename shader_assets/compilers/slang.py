"""Slang and HLSL to SPIR-V: by Slang's library, or by a slangc that the user names."""

import posixpath
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec import structs

from shader_assets.compilers import programs, slang_repairs, slangc
from shader_assets.compilers.slang_messages import MACHINE_READABLE, diagnostics
from shader_assets.compilers.unit import Compiled, Unit
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.sources import Read
from shader_assets.spirv.target import STAGES, TARGETS
from shader_assets.toolchain import slang_api

# Validation for the target settles whether the profile was "implicitly upgraded" or is "too old".
_QUIET = ["-Wno-41012", "-Wno-50011"]
_HIDDEN_BACKSLASH = re.compile(rb"\\(?<=[\x80-\xff]\\)\r?\n")


def arguments(unit: Unit) -> list[str]:
    """slangc's arguments for a unit."""
    words = ["-lang", unit.language, unit.argument(), "-target", "spirv"]
    words += ["-profile", f"spirv_1_{TARGETS[unit.target].spirv}", "-matrix-layout-column-major"]
    if unit.entry:
        words += ["-entry", unit.entry, *(["-stage", STAGES[unit.stage].slang] if unit.stage else [])]
    if unit.options.debug:
        words.append("-g2")
    if unit.options.scalar_layout:
        words.append("-fvk-use-scalar-layout")
    return [*words, *unit.search_and_defines(), *_QUIET, MACHINE_READABLE]


def _remembering(read: Read, files: dict[str, bytes | None], path: str) -> bytes | None:
    files[posixpath.normpath(path)] = data = read(path)
    return data


def _swallowed_lines(files: Mapping[str, bytes | None]) -> Iterator[Diagnostic]:
    """glslang warns of these, and Slang does not."""
    for path, data in files.items():
        for match in _HIDDEN_BACKSLASH.finditer(data or b""):
            before = match.string[: match.start()]
            if b"//" in before.rpartition(b"\n")[2]:
                text = "the comment's last byte is a backslash, as in Shift-JIS, so it takes in the next line"
                yield Diagnostic(text, path, before.count(b"\n") + 1, "warning")


def warm(unit: Unit, _text: bytes) -> None:
    if not unit.program:
        slang_api.session()


def compile_unit(unit: Unit, _text: bytes, read: Read) -> Compiled:
    if unit.options.library:
        raise ShaderError(
            "Slang cannot write a SPIR-V library; `library` needs GLSL, or HLSL with DXC in [tools]"
        )
    if not unit.reflection:
        return _compile(unit, read)
    with tempfile.TemporaryDirectory() as folder:
        # Slang's API has reflection JSON too, but only this option says which bindings are used.
        report = Path(folder, "reflection.json")
        # Without an output file, which the library does not write, no binding is marked as unused.
        output = () if unit.program else ("-o", f"{folder}/module.spv")
        compiled = _compile(unit, read, ["-reflection-json", str(report), *output])
        if not report.exists():
            raise ShaderError("Slang gave no reflection")
        return structs.replace(compiled, reflection=report.read_bytes())


def _compile(unit: Unit, read: Read, further: Sequence[str] = ()) -> Compiled:
    """`further` arguments are only for the module that is shipped."""
    words, files = arguments(unit), dict[str, bytes | None]()
    read = partial(_remembering, read, files)
    run: slang_repairs.Run = partial(slangc.run, unit) if unit.program else slang_api.run
    if unit.declared and not unit.program:
        spirv, declared, log = slang_api.run_with_declared([*words, *further], read)
    else:
        spirv, log = run([*words, *further], read)
        declared = run([*words, *slang_repairs.KEEP_DECLARED], read)[0] if spirv and unit.declared else None
    if spirv and unit.declared and not declared:
        declared = slang_repairs.declared_with_raw_buffers(run, words, unit.path, read)
    found = programs.with_include_chains(unit, [*_swallowed_lines(files), *diagnostics(log)], read)
    if spirv is None:
        raise programs.failure(found, log)
    if not declared:
        text = "the manifest lists only what is used, since Slang fails when it keeps the other declarations"
        found += (Diagnostic(text, level="warning"),)
    if TARGETS[unit.target].spirv == 0:
        spirv = slang_repairs.with_needed_extensions(spirv)
    return Compiled(spirv, found, declared)
