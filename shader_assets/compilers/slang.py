"""Slang and HLSL to SPIR-V: by Slang's library, or by a slangc that the user names."""

import posixpath
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec import structs

from shader_assets.compilers import programs, slang_repairs, slangc
from shader_assets.compilers.reserved import refuse_redefinitions
from shader_assets.compilers.slang_messages import MACHINE_READABLE, diagnostics
from shader_assets.compilers.unit import Compiled, Unit
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.sources import Read
from shader_assets.spirv.target import STAGES, TARGETS
from shader_assets.toolchain import slang_api

# Validation for the target settles whether the profile was "implicitly upgraded" or is "too old".
_QUIET = ["-Wno-41012", "-Wno-50011"]
_HIDDEN_BACKSLASH = re.compile(rb"\\(?<=[\x80-\xff]\\)\r?\n")


def arguments(unit: Unit, main: str | None = None, language: str | None = None) -> list[str]:
    """slangc's arguments for a unit. `main` is a file to start from that includes the unit's."""
    words = ["-lang", language or unit.language, main or unit.argument(), "-target", "spirv"]
    words += ["-profile", f"spirv_1_{TARGETS[unit.target].spirv}", "-matrix-layout-column-major"]
    if unit.entry:
        words += ["-entry", unit.entry, *(["-stage", STAGES[unit.stage].slang] if unit.stage else [])]
    if unit.options.debug:
        words.append("-g2")
    if unit.options.scalar_layout:
        words.append("-fvk-use-scalar-layout")
    if unit.options.entry_name == "source":
        words.append("-fvk-use-entrypoint-name")
    refuse_redefinitions(unit, unit.options.compiler_args.slang)
    words += unit.options.compiler_args.slang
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


def refuse_library(unit: Unit) -> None:
    if unit.options.library:
        raise ShaderError(
            "Slang cannot write a SPIR-V library; `library` needs GLSL, or HLSL with DXC in [tools]"
        )


def compile_unit(unit: Unit, _text: bytes, read: Read) -> Compiled:
    refuse_library(unit)
    words, files = arguments(unit), dict[str, bytes | None]()
    read = partial(_remembering, partial(slang_repairs.with_matrix_order_in_types, read), files)
    result = (
        _with_reflection(unit, words, read) if unit.reflection else compiled(unit, words, read, unit.path)
    )
    texts = filter(None, files.values()) if unit.stage in ("fragment", None) else ()
    if not (locations := slang_repairs.misplaced_targets(_runner(unit), words, read, texts)):
        return result
    if unit.reflection:
        raise ShaderError(
            "Slang's reflection misplaces `SV_TargetN`; give each render target a `vk::location`"
        )
    declared = result.declared and slang_repairs.with_locations(result.declared, locations)
    return structs.replace(
        result, spirv=slang_repairs.with_locations(result.spirv, locations), declared=declared
    )


def _runner(unit: Unit) -> slang_repairs.Run:
    return partial(slangc.run, unit) if unit.program else slang_api.run


def _with_reflection(unit: Unit, words: Sequence[str], read: Read) -> Compiled:
    with tempfile.TemporaryDirectory() as folder:
        # Slang's API has reflection JSON too, but only this option says which bindings are used.
        report = Path(folder, "reflection.json")
        # Without an output file, which the library does not write, no binding is marked as unused.
        output = () if unit.program else ("-o", f"{folder}/module.spv")
        result = compiled(unit, words, read, unit.path, ["-reflection-json", str(report), *output])
        if not report.exists():
            raise ShaderError("Slang gave no reflection")
        return structs.replace(result, reflection=report.read_bytes())


def preprocessed(unit: Unit, words: Sequence[str], read: Read) -> bytes:
    text, log = slangc.preprocess(unit, words, read) if unit.program else slang_api.preprocess(words, read)
    if text is None:
        raise programs.failure(programs.with_include_chains(unit, diagnostics(log), read), log)
    return text


def compiled(
    unit: Unit, words: Sequence[str], read: Read, main: str, further: Sequence[str] = ()
) -> Compiled:
    """`further` arguments are only for the module that is shipped."""
    files = dict[str, bytes | None]()
    read = partial(_remembering, read, files)
    run = _runner(unit)
    if unit.declared and not unit.program:
        spirv, declared, log = slang_api.run_with_declared([*words, *further], read)
    else:
        spirv, log = run([*words, *further], read)
        declared = run([*words, *slang_repairs.KEEP_DECLARED], read)[0] if spirv and unit.declared else None
    if spirv and unit.declared and not declared:
        declared = slang_repairs.declared_with_raw_buffers(run, words, main, read)
    found = programs.with_include_chains(unit, [*_swallowed_lines(files), *diagnostics(log)], read)
    if spirv is None:
        raise programs.failure(found, log)
    if not declared:
        text = "the manifest lists only what is used, since Slang fails when it keeps the other declarations"
        found += (Diagnostic(text, level="warning"),)
    if TARGETS[unit.target].spirv == 0:
        spirv = slang_repairs.with_needed_extensions(spirv)
    return Compiled(spirv, found, declared)
