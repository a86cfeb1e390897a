"""Runs DXC, as a library or a program: the arguments, includes and messages that SPIR-V and DXIL share."""

import hashlib
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec import structs

from shader_assets.compilers import programs
from shader_assets.compilers.dxc import library
from shader_assets.compilers.inputs import Inputs
from shader_assets.compilers.languages import DXC_MISSING_ENTRY
from shader_assets.compilers.reserved import refuse_redefinitions
from shader_assets.compilers.unit import Unit
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.source.directives import Source
from shader_assets.source.includes import Search
from shader_assets.source.text import Read
from shader_assets.spirv.target import STAGES

FIRST_MODELS = {"lib": "6.3", "ms": "6.5", "as": "6.5"}
"""The first shader model of each kind of profile that 6.0 lacks."""
_MESSAGE = re.compile(r"^(?:(\S.*?):(\d+)(?::\d+)?: )?(?:fatal )?(error|warning): (.*?)\r?$", re.MULTILINE)
_BEYOND_THE_CODE = re.compile(r"[-/](Zi|fspv-debug=.*|rootsig-define|binding-table-define)")
PDB = ("-Fd", "./")
"""The arguments that ask for DXIL's PDB. Given only a folder, DXC names the file after the module's hash."""
REFLECTION = ("-Fre", ".reflection")
"""The arguments that ask for DXIL's reflection as an output of its own."""
_INVALID = "generated SPIR-V is invalid"
_LAYOUT_ONLY = re.compile(rb"^[ \t]*(?:#line .*)?(?:\r?\n)?", re.MULTILINE)


def profile(unit: Unit) -> str:
    """Returns the start of the unit's shader profile, such as `ps` for `ps_6_6`.

    Libraries and ray tracing have `lib`.
    """
    return (STAGES[unit.stage].profile if unit.stage and unit.entry else None) or "lib"


def arguments(unit: Unit, own: Sequence[str], further: Sequence[str]) -> list[str]:
    """Returns DXC's arguments for a unit: the format's `own`, the settings', and the user's `further` ones.

    Raises ShaderError if the shader model or the language version is too old for the stage or the settings.
    """
    hlsl, kind = unit.options.hlsl, profile(unit)
    if hlsl.shader_model < (first := FIRST_MODELS.get(kind, "6.0")):
        what = f"{unit.stage} shaders" if unit.stage and unit.entry else "libraries"
        raise ShaderError(f"{what} need `hlsl.shader_model` {first} or later, and it is {hlsl.shader_model}")
    if hlsl.types_16bit and (hlsl.shader_model < "6.2" or hlsl.version < 2018):
        raise ShaderError("`hlsl.types_16bit` needs `shader_model` 6.2 and `version` 2018, or later ones")
    refuse_redefinitions(unit, further)
    words = [*own, "-T", f"{kind}_{hlsl.shader_model.replace('.', '_')}", "-HV", str(hlsl.version)]
    if kind != "lib" and unit.entry:
        words += ["-E", unit.entry]
    if hlsl.matrices == "row-major":
        words.append("-Zpr")
    if hlsl.types_16bit:
        words.append("-enable-16bit-types")
    if unit.options.debug:
        is_source = unit.options.debug == "source" and "-spirv" in own
        words.append("-fspv-debug=vulkan-with-source" if is_source else "-Zi")
    return [*words, *further, *unit.search_and_defines(), unit.argument()]


def _search(unit: Unit, words: Sequence[str]) -> Search:
    """Returns how DXC looks for a unit's includes when it is run with the arguments `words`."""
    start = programs.search([unit.path], words)
    # Knowing the commonest of DXC's own macros spares a run for each include that hangs on them.
    macros = {
        "__hlsl_dx_compiler": "1",
        "__spirv__": "1" if "-spirv" in words else None,
        "__HLSL_VERSION": str(unit.options.hlsl.version),
        **start.macros,
    }
    return structs.replace(start, macros=macros, outward=True)


def _invoke(
    unit: Unit, words: Sequence[str], output_flag: str, read: Read, further: dict[str, bytes] | None = None
) -> tuple[bytes | None, str]:
    """Returns DXC's output for the arguments `words`, or None on an error, and its log.

    DXC's library is called if there is one. Otherwise its program writes the file that `output_flag` names.
    """
    if unit.program and (compiler := library.for_arguments(unit.program, words)):
        return library.run(compiler, unit, words, read, further)
    keep = None if further is None else partial(_read_further, further)
    return programs.run(unit, words, output_flag, Inputs(_search(unit, words), read), keep)


def _read_further(further: dict[str, bytes], folder: Path) -> None:
    """Adds to `further` the files that DXC's program has written into a folder for `PDB` and `REFLECTION`."""
    for flag, name in ((PDB[0], "*.pdb"), REFLECTION):
        further.update((flag, file.read_bytes()) for file in folder.glob(name))


def run(
    unit: Unit, words: Sequence[str], read: Read, further: dict[str, bytes] | None = None
) -> tuple[bytes, tuple[Diagnostic, ...]]:
    """Runs DXC with `words`, and returns its output file and its warnings. Raises ShaderError.

    If `words` hold `PDB` or `REFLECTION`, `further` receives those outputs, by their flags.
    """
    output, log = _invoke(unit, words, "-Fo", read, further)
    if output is None and _INVALID in log:  # The edit step validates too, and finds the line.
        output, log = _invoke(unit, [*words, "-Vd"], "-Fo", read)
    log = log.replace("Could not find target for export", DXC_MISSING_ENTRY)
    if output is None:
        raise programs.failure(messages(unit, log, read), log)
    return output, messages(unit, log, read)


def messages(unit: Unit, log: str, read: Read) -> tuple[Diagnostic, ...]:
    """Returns the errors and warnings in DXC's log, each once and with its chain of includes."""
    found = [
        Diagnostic(text, path or None, int(line) if line else None, level)
        for path, line, level, text in dict.fromkeys(_MESSAGE.findall(log))
    ]
    if any(message.line and message.level == "error" for message in found):
        found = [message for message in found if message.text != "validation errors"]  # A mere heading.
    return programs.with_include_chains(unit, found, read)


def _preprocess(unit: Unit, words: Sequence[str], read: Read) -> tuple[bytes | None, str]:
    """Runs DXC's preprocessor alone, and returns the code, or None on an error, and the log.

    `words` are DXC's command-line arguments for the unit.
    """
    return _invoke(unit, [*words, "-P"], "-Fi", read)


def with_any_profile(unit: Unit) -> Unit:
    """Returns a unit that DXC can preprocess although its stage is yet to be found.

    The preprocessor wants a profile. That of a library will do, unless the shader model is too old for it.
    """
    if unit.stage or unit.options.hlsl.shader_model >= FIRST_MODELS["lib"]:
        return unit
    return structs.replace(unit, stage="compute", entry="main")


def preprocessed(unit: Unit, words: Sequence[str], read: Read) -> bytes:
    """Returns a unit's code as DXC preprocesses it with the arguments `words`. Raises ShaderError."""
    code, log = _preprocess(unit, words, read)
    if code is None:
        raise programs.failure(messages(unit, log, read), log)
    return code


def expanded(unit: Unit, words: Sequence[str], read: Read, sources: Sequence[Source]) -> str:
    """Returns the preprocessed code of a unit that has read `sources`. DXC runs only if it has work to do."""
    has_directives = any(source.having("if", "define", "include") for source in sources)
    if has_directives or any(word.startswith(("-D", "/D")) for word in words):
        return preprocessed(unit, words, read).decode(errors="replace")
    return "\n".join(source.code for source in sources)


def code_digest(unit: Unit, words: Sequence[str], read: Read) -> str | None:
    """Returns a hash of a unit's preprocessed code and its warnings, which equal variants share.

    `words` are DXC's command-line arguments. The result is None if more than the code decides the output, as
    with debug information, or if preprocessing fails.
    """
    if any(map(_BEYOND_THE_CODE.fullmatch, words)):
        return None
    code, log = _preprocess(unit, words, read)
    return hashlib.sha256(_LAYOUT_ONLY.sub(b"", code) + log.encode()).hexdigest() if code else None
