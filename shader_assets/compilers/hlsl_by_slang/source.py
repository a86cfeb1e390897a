"""One HLSL compile's source: its tokens after preprocessing, their places, and the text that Slang gets."""

from bisect import bisect
from collections.abc import Sequence
from functools import partial

from msgspec import structs

from shader_assets.compilers import programs
from shader_assets.compilers.hlsl_by_slang.preprocessor import Preprocessor
from shader_assets.compilers.reserved import refuse_redefinitions
from shader_assets.compilers.slang import compiler as slang
from shader_assets.compilers.unit import Compiled, Unit
from shader_assets.errors import Diagnostic
from shader_assets.source.text import Read
from shader_assets.spirv.target import TARGETS

GENERATED = "shader-assets-generated.hlsl"
"""The one file that Slang compiles. `#line` directives in it name the project's files."""

_STAGES = {
    "fragment": ("PIXEL", 0),
    "vertex": ("VERTEX", 1),
    "geometry": ("GEOMETRY", 2),
    "tessellation_control": ("HULL", 3),
    "tessellation_evaluation": ("DOMAIN", 4),
    "compute": ("COMPUTE", 5),
    None: ("LIBRARY", 6),
    "mesh": ("MESH", 13),
    "task": ("AMPLIFICATION", 14),
}


def _dxcs_macros(unit: Unit) -> dict[str, object]:
    """Returns the macros that DXC would predefine for a unit, with their values."""
    options = unit.options.hlsl
    major, minor = options.shader_model.split(".")
    macros: dict[str, object] = {
        "__hlsl_dx_compiler": 1,
        "__DXC_VERSION_MAJOR": 1,
        "__DXC_VERSION_MINOR": 9,
        "__DXC_VERSION_RELEASE": 2607,
        "__DXC_VERSION_COMMITS": 0,
        "__HLSL_VERSION": options.version,
        "__SHADER_TARGET_STAGE": _STAGES.get(unit.stage, _STAGES[None])[1],
        "__SHADER_TARGET_MAJOR": major,
        "__SHADER_TARGET_MINOR": minor,
        "__spirv__": 1,
        "__SPIRV_MAJOR_VERSION__": 1,
        "__SPIRV_MINOR_VERSION__": TARGETS[unit.target].spirv,
    }
    if options.types_16bit:
        macros["__HLSL_ENABLE_16_BIT"] = 1
    return macros | {f"__SHADER_STAGE_{name}": number for name, number in _STAGES.values()}


def _macro_arguments(words: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Returns the macros that `-D` defines among Slang's arguments, and the other arguments."""
    macros, others = {}, []
    for word in (rest := iter(words)):
        if word.startswith("-D"):
            name, equals, value = (word[2:] or next(rest, "")).partition("=")
            macros[name] = value if equals else "1"
        else:
            others.append(word)
    return macros, others


class Source:
    """One HLSL unit after preprocessing, with its `tokens` and the preprocessor's `warnings`."""

    def __init__(self, unit: Unit, read: Read) -> None:
        """Preprocesses a unit with DXC's macros. Raises ShaderError."""
        self.unit, self._read = unit, read
        refuse_redefinitions(unit, unit.options.compiler_args.slang)
        further, self._arguments = _macro_arguments(unit.options.compiler_args.slang)
        defines = _dxcs_macros(unit) | further | dict(unit.options.defines)
        files = dict[str, bytes]()
        preprocessor = Preprocessor(
            partial(programs.read_and_keep, read, files), unit.options.include, defines.items()
        )
        preprocessor.run(unit.path)
        self.tokens, self._lines = preprocessor.tokens, preprocessor.lines
        swallowed = programs.with_include_chains(unit, list(slang.swallowed_lines(files)), read)
        self.warnings = [*swallowed, *preprocessor.warnings]

    def compiled(
        self, prelude: str, words: Sequence[str], arguments: Sequence[str], *, declared: bool = False
    ) -> Compiled:
        """Has Slang compile `words`, which stand for `tokens` one by one. Raises ShaderError.

        `prelude` is Slang code to go before them, and `arguments` are further ones for Slang. `declared`
        asks for the second module, which keeps the unused declarations.
        """
        options = self.unit.options
        given = structs.replace(options.compiler_args, slang=tuple(self._arguments))
        plain = structs.replace(options, defines=(), compiler_args=given)
        unit = structs.replace(self.unit, options=plain, declared=declared)
        # As HLSL, Slang lets a `for` loop's variable outlive the loop, which DXC did before HLSL 2021.
        language = "slang" if options.hlsl.version >= 2021 else "hlsl"
        text = (prelude + self._text(words)).encode(errors="replace")
        return slang.compiled(
            unit,
            [*slang.arguments(unit, GENERATED, language), *arguments],
            lambda path: text if path == GENERATED else self._read(path),
            GENERATED,
        )

    def _text(self, words: Sequence[str]) -> str:
        """Returns `words` as code, with `#line` directives that put each on the line of its token."""
        rows, path, number = [""], "", 0
        if self.unit.options.debug and self.unit.program:  # A slangc gets copies of the files that are named.
            paths = dict.fromkeys(line.path for line in self._lines)
            rows += (f'#if 1\n#elif __has_include("{path}")\n#endif' for path in paths)
        ends = [*(line.start for line in self._lines[1:]), len(words)]
        for line, end in zip(self._lines, ends, strict=False):
            if line.path != path or not 0 < line.number - number < 9:
                rows.append(f'#line {line.number} "{line.path}"')
            else:
                rows += [""] * (line.number - number - 1)
            rows.append(" ".join(words[line.start : end]))
            path, number = line.path, line.number
        return "\n".join(rows)

    def diagnostic(self, text: str, position: int | None) -> Diagnostic:
        """Returns an error with this text at the token `position`, or else for the unit's file."""
        if position is None or not self._lines:
            return Diagnostic(text, self.unit.path)
        line = self._lines[max(bisect(self._lines, position, key=lambda line: line.start) - 1, 0)]
        return Diagnostic(text, line.path, line.number, included_from=line.included_from)

    def in_project(self, found: Diagnostic) -> Diagnostic:
        """Returns a diagnostic of Slang's, moved to the unit's file if it is about the prelude."""
        return structs.replace(found, path=self.unit.path, line=None) if found.path == GENERATED else found
