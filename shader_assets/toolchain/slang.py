"""Slang and HLSL to SPIR-V: by Slang's library, or by a slangc or DXC that the user names."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from msgspec import structs

from shader_assets import sources
from shader_assets.errors import Diagnostic, Level, ShaderError
from shader_assets.sources import Read
from shader_assets.spirv.target import STAGES, TARGETS
from shader_assets.toolchain import native, slang_api, slang_repairs
from shader_assets.toolchain.unit import Compiled, Unit

# Validation for the target settles whether the profile was "implicitly upgraded" or is "too old".
_QUIET = ["-Wno-41012", "-Wno-50011"]
_SLANG_MESSAGE = re.compile(r"^(E\d+)\t([a-z -]+)\t(.*)\t(\d+)\t\d+\t\d+\t\d+\t(.*)", re.MULTILINE)
_DXC_MESSAGE = re.compile(r"^(.*?):(\d+):\d+: (?:fatal )?(error|warning): (.*)", re.MULTILINE)
_HIDDEN_BACKSLASH = re.compile(rb"\\(?<=[\x80-\xff]\\)\r?\n")
_DXC_PROFILES = {
    "vertex": "vs",
    "tessellation_control": "hs",
    "tessellation_evaluation": "ds",
    "geometry": "gs",
    "fragment": "ps",
    "compute": "cs",
    "task": "as",
    "mesh": "ms",
}
_scan = partial(sources.references, imports=True)


def arguments(unit: Unit, language: str) -> list[str]:
    """slangc's arguments for a unit."""
    words = ["-lang", language, _as_argument(unit.path), "-target", "spirv"]
    words += ["-profile", f"spirv_1_{TARGETS[unit.target].spirv}", "-matrix-layout-column-major"]
    if unit.entry:
        words += ["-entry", unit.entry, *(["-stage", STAGES[unit.stage].slang] if unit.stage else [])]
    words += ["-g2"] * unit.debug
    words += ["-fvk-use-scalar-layout"] * unit.scalar_layout
    return [*words, *_search_and_defines(unit), *_QUIET, "-enable-machine-readable-diagnostics"]


def _as_argument(path: str) -> str:
    return f"./{path}" if path.startswith(("-", "@")) else path


def _search_and_defines(unit: Unit) -> list[str]:
    return [f"-I{folder}" for folder in unit.include] + [f"-D{name}={value}" for name, value in unit.defines]


def diagnostics(log: str) -> list[Diagnostic]:
    """The messages in Slang's machine-readable log."""
    found: list[Diagnostic] = []
    for code, kind, path, line, text in _SLANG_MESSAGE.findall(log):
        if kind == "span" and found:
            # The span's words are the exact ones, such as which identifier is undefined.
            headline = found[-1].text.removeprefix(f"{code}: ")
            if text and text not in headline:
                detail = text if text.startswith(headline) else f"{headline}: {text}"
                found[-1] = structs.replace(found[-1], text=f"{code}: {detail}")
        elif "span" not in kind and "compilation ceased" not in text:
            level: Level = "error" if "error" in kind else "warning" if kind == "warning" else "note"
            found.append(Diagnostic(f"{code}: {text}", path or None, int(line) or None, level))
    return found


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


def _dxc_diagnostics(log: str) -> Iterator[Diagnostic]:
    for path, line, level, text in _DXC_MESSAGE.findall(log):
        yield Diagnostic(text, path, int(line), level)


def _result(
    unit: Unit, read: Read, spirv: bytes | None, declared: bytes | None, found: list[Diagnostic], log: str
) -> Compiled:
    if any(diagnostic.path not in (None, unit.path) for diagnostic in found):
        chains = sources.reachable(unit.path, unit.include, read, _scan)
        paths = [d.path and sources.shortest(d.path.replace("\\", "/"), read) for d in found]
        found = [
            structs.replace(d, path=path, included_from=chains.get(path or "", ()))
            for d, path in zip(found, paths, strict=True)
        ]
    if spirv is None:
        raise ShaderError.from_tool(found, f"the compiler failed: {log.strip() or 'it gave no reason'}")
    return Compiled(spirv, tuple(found), declared)


def run_program(
    program: str, unit: Unit, output_flag: str, words: Sequence[str], read: Read
) -> tuple[bytes | None, str]:
    """Gives the module, or None on an error, and the log."""
    paths = sources.reachable(unit.path, unit.include, read, _scan)
    with native.sandbox({path: sources.clean_utf8(read(path) or b"", path) for path in paths}) as root:
        module = root / ".module.spv"
        done, log = native.run(program, [*words, output_flag, module.name], root)
        return module.read_bytes() if done and module.exists() else None, log


def compile_unit(
    unit: Unit, language: str, read: Read, slangc: str | None = None, options: Sequence[str] = ()
) -> Compiled:
    """`options` are further arguments, for the module that is shipped."""
    if unit.library:
        raise ShaderError(
            "Slang cannot write a SPIR-V library; `library` needs GLSL, or HLSL with DXC in [tools]"
        )
    words, files = arguments(unit, language), dict[str, bytes | None]()
    read = partial(_remembering, read, files)
    run: slang_repairs.Run = partial(run_program, slangc, unit, "-o") if slangc else slang_api.run
    if unit.declared and not slangc:
        spirv, declared, log = slang_api.run_with_declared([*words, *options], read)
    else:
        spirv, log = run([*words, *options], read)
        declared = run([*words, *slang_repairs.KEEP_DECLARED], read)[0] if spirv and unit.declared else None
    if spirv and unit.declared and not declared:
        declared = slang_repairs.declared_with_raw_buffers(run, words, unit.path, read)
    found = [*_swallowed_lines(files), *diagnostics(log)]
    if spirv and not declared:
        text = "the manifest lists only what is used, since Slang fails when it keeps the other declarations"
        found.append(Diagnostic(text, level="warning"))
    if spirv and TARGETS[unit.target].spirv == 0:
        spirv = slang_repairs.with_needed_extensions(spirv)
    return _result(unit, read, spirv, declared, found, log)


def compile_with_dxc(unit: Unit, read: Read, dxc: str) -> Compiled:
    profile = _DXC_PROFILES.get(unit.stage or "") if unit.entry else None
    env = "universal1.5" if unit.library else f"vulkan1.{min(TARGETS[unit.target].vulkan, 3)}"
    words = ["-spirv", f"-fspv-target-env={env}", "-T", f"{profile or 'lib'}_6_6"]
    words += ["-E", unit.entry] if profile and unit.entry else []
    words += ["-Zi"] * unit.debug + ["-fvk-use-scalar-layout"] * unit.scalar_layout
    words += [*_search_and_defines(unit), _as_argument(unit.path)]
    keep = ["-fspv-preserve-bindings", "-fspv-preserve-interface"]
    spirv, log = run_program(dxc, unit, "-Fo", words, read)
    declared = run_program(dxc, unit, "-Fo", words + keep, read)[0] if spirv and unit.entry else None
    return _result(unit, read, spirv, declared, list(_dxc_diagnostics(log)), log)
