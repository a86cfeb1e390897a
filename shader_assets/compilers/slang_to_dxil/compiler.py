"""Compiles Slang to DXIL as slangc does, by way of HLSL text, but with the project's own DXC."""

import posixpath
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

from msgspec import structs

from shader_assets.compilers import programs, source_facts
from shader_assets.compilers.dxc import dxil
from shader_assets.compilers.slang import api, precompiled, reflection_json
from shader_assets.compilers.slang import compiler as slang
from shader_assets.compilers.slang.attempt import Attempt
from shader_assets.compilers.slang.repairs import BIT_FIELDS
from shader_assets.compilers.slang_to_dxil import constants, faults, lines, root_signatures
from shader_assets.compilers.slang_to_dxil.names import as_in_source, source_names, without_number
from shader_assets.compilers.unit import Compiled, CompileOptions, CompilerArguments, HlslOptions, Unit
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.layout.facts import SourceFacts
from shader_assets.source import raw_types
from shader_assets.source.declarations import members
from shader_assets.source.text import Read
from shader_assets.spirv.target import RAY_TRACING

whole_code = slang.whole_code

_FOR_DXC = {
    "-O0": ("-Od",),
    "-O2": ("-O2",),
    "-O3": ("-O3",),
    "-matrix-layout-row-major": ("-Zpr",),
    "-fp-mode precise": ("-Gis",),
    "-denorm-mode-fp32 preserve": ("-denorm", "preserve"),
    "-denorm-mode-fp32 ftz": ("-denorm", "ftz"),
}
"""The arguments of Slang for which it gives DXC some."""
_LEVEL = re.compile(r"[-/]O[d0-3]")
_EXPORTED = re.compile(r"^export\s[^(){};]*?(\w+)\(", re.MULTILINE)


def slangc_arguments(unit: Unit) -> list[str]:
    """Returns the arguments with which slangc makes a unit's DXIL by itself, without the output's."""
    words = slang.arguments(unit)
    words[words.index("-target") + 1] = "dxil"
    return words + [word for given in unit.options.compiler_args.dxil for word in ("-Xdxc", given)]


def compile_unit(unit: Unit, _text: bytes, read: Read) -> Compiled:
    """Compiles a Slang file's entry point, or a library of them, to a signed DXIL container.

    `Compiled.reflection` and `facts` have what `names.with_source_names` needs. Raises ShaderError.
    """
    if any(word.startswith("-Xdxc") for word in unit.options.compiler_args.slang):
        raise ShaderError("-Xdxc in `compiler_args.slang` would not reach DXC; use `compiler_args.dxil`")
    words, files = slang.arguments(unit), dict[str, bytes]()
    sources = slang.reader(partial(constants.with_defaults, read), files)
    output = _to_hlsl(unit, words, sources)
    warnings = slang.messages_of(unit, output, files, sources)
    assert output.code and output.reflection
    files = dict(files)
    code = partial(slang.code_of_modules, unit, files, sources)
    attempt = Attempt(unit, words, files, output.log, sources, slang.runner(unit), code)
    entries = [entry.name for entry in reflection_json.decode(output.reflection).entry_points]
    hlsl, is_precise = faults.mended(attempt, output.code.decode(errors="replace"), entries)
    hlsl = root_signatures.restored(attempt, hlsl, entries)
    compiled = _by_dxc(_for_dxc(unit, hlsl, entries, is_precise), hlsl, attempt)
    facts = _facts(attempt, hlsl, compiled.facts or SourceFacts())
    mended = (BIT_FIELDS, root_signatures.WARNING)
    warnings = tuple(warning for warning in warnings if not any(text in warning.text for text in mended))
    return structs.replace(compiled, warnings=warnings, reflection=output.reflection, facts=facts)


def _facts(attempt: Attempt, hlsl: str, of_hlsl: SourceFacts) -> SourceFacts:
    """Returns what Slang's reflection lacks: bit fields, the types in raw buffers, and payloads' names.

    Only Slang's HLSL shows the types in the heap's buffers, so those come from its facts, `of_hlsl`.
    """
    stand_ins = list(map(precompiled.stand_in, attempt.precompiled))
    texts = "\n".join([*(data.decode("latin-1") for data in attempt.files.values()), *stand_ins])
    facts = SourceFacts()
    if BIT_FIELDS[1:] in hlsl or raw_types.may_have_any(texts):
        code = "\n".join(attempt.code.values())
        facts = SourceFacts(source_facts.bit_fields(members(code), by_dxc=False))
        facts = source_facts.with_resource_facts(facts, attempt.unit, "\n".join([*stand_ins, code]))
    has_payloads = attempt.unit.stage in ("task", "mesh", *RAY_TRACING) or not attempt.unit.entry
    names = source_names(hlsl, "\n".join(attempt.code.values())) if has_payloads or of_hlsl.raw_types else {}
    plain = partial(as_in_source, names=names)
    in_heap = {
        plain(struct): [(plain(name), plain(kind)) for name, kind in parts]
        for struct, parts in of_hlsl.raw_types.items()
    }
    return structs.replace(facts, raw_types=in_heap | facts.raw_types, source_names=names)


def _to_hlsl(unit: Unit, words: Sequence[str], read: Read) -> api.Output:
    """Runs Slang with the arguments `words`, and returns the HLSL, the log and the reflection."""
    if not unit.program:
        return api.compile_request(words, read, reflection=True)
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "reflection.json")
        code, log = slang.runner(unit)([*words, "-reflection-json", str(report)], read)
        if code and not report.exists():
            raise ShaderError("Slang gave no reflection")
        return api.Output(code, log, reflection=report.read_bytes() if code else None)


def _for_dxc(unit: Unit, hlsl: str, entries: Sequence[str], is_precise: bool) -> Unit:
    """Returns the unit that compiles Slang's HLSL, with the arguments that Slang itself gives DXC.

    `entries` are the names of the entry points in that text.
    """
    given, model = unit.options.compiler_args, unit.options.hlsl.shader_model
    stated = [*given.slang, *map(" ".join, pairwise(given.slang))] + ["-fp-mode precise"] * is_precise
    words = [word for flag in dict.fromkeys(stated) for word in _FOR_DXC.get(flag, ())]
    if any(map(_LEVEL.fullmatch, given.dxil)):
        words = [word for word in words if not _LEVEL.fullmatch(word)]
    elif not any(map(_LEVEL.fullmatch, words)):
        words.append("-O1")
    words += ["-no-warnings", f"-{'enable' if model >= '6.7' else 'disable'}-payload-qualifiers"]
    options = CompileOptions(
        include=unit.options.include,  # For NVAPI's header.
        debug=unit.options.debug,
        compiler_args=CompilerArguments(dxil=(*words, *given.dxil)),
        hlsl=HlslOptions(shader_model=model, types_16bit=model >= "6.2"),
    )
    functions = _EXPORTED.findall(hlsl) if unit.options.library else []
    return structs.replace(
        unit,
        path=f"{posixpath.basename(unit.path)}.hlsl",
        language="hlsl",
        options=options,
        program=unit.dxc,
        entry=entries[0] if unit.entry else None,
        exports=(*entries, *(f"{without_number(name)}={name}" for name in functions)),
    )


def _by_dxc(generated: Unit, hlsl: str, attempt: Attempt) -> Compiled:
    """Compiles the text `hlsl` as the file of `generated`. Raises ShaderError, with places in the source."""
    texts = {generated.path: hlsl.encode()}
    if generated.options.debug:
        texts = lines.at_source_lines(generated.path, hlsl, attempt.files)
    try:
        return dxil.compile_unit(generated, b"", partial(_read_generated, texts, attempt.read))
    except ShaderError as error:
        found = list(_in_source(error.diagnostics, attempt))
        raise ShaderError(programs.with_include_chains(attempt.unit, found, attempt.read)) from None


def _read_generated(texts: Mapping[str, bytes], read: Read, path: str) -> bytes | None:
    """Returns one of the generated `texts`, or else the project's file."""
    return texts.get(posixpath.normpath(path)) or read(path)


def _in_source(found: Iterable[Diagnostic], attempt: Attempt) -> Iterator[Diagnostic]:
    """Yields DXC's messages as those of a Slang file. Most have its lines already, from `#line`."""
    sources = {lines.stand_in_path(path): path for path in attempt.files} | {p: p for p in attempt.files}
    for message in found:
        text = (
            f"DXC refuses the HLSL that Slang made of this: {message.text}" if message.line else message.text
        )
        if "Semantic must be defined" in text:
            text += "; Direct3D needs one on every input and output, as in `float2 uv : TEXCOORD0`"
        if (path := sources.get(posixpath.normpath(message.path or ""))) or not message.path:
            yield Diagnostic(text, path, message.line, message.level)
        else:
            yield Diagnostic(text, attempt.unit.path, None, message.level)
