"""Serves HLSL files to Slang, behind a prelude with DXC's macros and with changes that no macro can make."""

import os
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache, cached_property, partial

from msgspec import structs

from shader_assets.compilers import programs
from shader_assets.compilers.hlsl_by_slang.declarations import Refusal
from shader_assets.compilers.slang import compiler as slang
from shader_assets.compilers.unit import Unit
from shader_assets.errors import Diagnostic, ShaderError
from shader_assets.source import directives, lexer
from shader_assets.source.includes import candidates, through_macros
from shader_assets.source.macros import definitions
from shader_assets.source.text import Read, clean
from shader_assets.spirv.target import TARGETS

PRELUDE = "shader-assets-prelude.hlsl"
ORDERS = ("row_major", "column_major")
OWN = "shader_assets_"
"""The prefix of the names that replace the source's."""
PRAGMA = f"{OWN}pragma_"
"""Slang drops the pragmas that it does not know. Those that mean something become tokens that start so."""
PACK_MATRIX = f"{PRAGMA}pack_matrix_"

_PRAGMA = re.compile(
    r"pack_matrix\s*\(\s*(row_major|column_major)\s*\)$|(pack_matrix|push_macro|pop_macro)\b"
)
_TESTED = re.compile(r"\bdefined\b[ \t(]*(\w+)")
_HALF_LITERAL = re.compile(rb'"[^"\n]*"|(?<![\w.])((?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?)[hH]\b')
# Slang would make these 64 bits wide.
_LONG_LITERAL = re.compile(rb'"[^"\n]*"|(?<![-\w.])([1-4]\d{9})(?![\w.])')
_UNSIGNED = re.compile(rb"\bunsigned[ \t]+int")
_MEASURE = re.compile(rb"(\b(\w+)\s*(?:\[[^][]*\]\s*)?\.\s*)(?=GetDimensions\b)")
_FEATURE_TEST = re.compile(r"\b__has_(?:include|feature|extension|attribute|cpp_attribute|builtin)\b")
_PLACE = f"{OWN}place"
_SLANGS_MACROS = ("__SLANG__", "__SLANG_COMPILER__", "__HLSL__", "__HLSL_VERSION")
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
# Slang warns of an undefined name in `#if` and `#undef`, and DXC does not.
_QUIET = ["-Wno-15205", "-Wno-15401"]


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


def _as_token(pragma: re.Match[str]) -> str:
    """Returns the token that takes the place of a `#pragma` directive, from a match of `_PRAGMA` in it."""
    return PACK_MATRIX + pragma[1] if pragma[1] else PRAGMA + pragma[2]


class Source:
    """One HLSL unit as Slang is to read it, with its preprocessed tokens and their places in its files.

    Slang starts from a generated file, the prelude, which defines macros and then includes the unit's own
    file.
    """

    def __init__(self, unit: Unit, read: Read) -> None:
        self.unit, self._read = unit, read
        own = {name for name, _ in unit.options.defines}
        lines = [f"#undef {name}\n" for name in _SLANGS_MACROS if name not in own]
        lines += [
            f"#define {name} {value}\n" for name, value in _dxcs_macros(unit).items() if name not in own
        ]
        self._macros = "".join(lines)
        self._prelude = ""
        """The text of the last prelude that was made."""
        self._tested: set[str] = set()
        """The names of which some condition asks whether they are macros."""
        self._may_test_true = any("true" in value for _, value in unit.options.defines)
        self._served: dict[str, directives.Source] = {}
        self._has_include_by_macro = False
        self._includers: dict[str, tuple[str, ...]] = {}
        """For each path at which an include may be found, the files that lead to it, innermost first."""
        self._further_places: dict[str, list[str]] = {}
        """For the path at which Slang first looks for an include, those that DXC would try next."""

    def arguments(self) -> list[str]:
        """Returns Slang's arguments for the unit. Their input file is the prelude, which includes it."""
        # As HLSL, Slang lets a `for` loop's variable outlive the loop, which DXC did before HLSL 2021.
        language = "slang" if self.unit.options.hlsl.version >= 2021 else "hlsl"
        return [*slang.arguments(self.unit, PRELUDE, language), *_QUIET]

    def reader(self, code: str = "", renames: Mapping[str, str] = {}, measured: Collection[str] = ()) -> Read:
        """Returns a `Read` that serves the prelude and the project's files to Slang.

        `code` starts the prelude. `renames` are macros for the source, and not for `code`. The buffers with
        the names in `measured` get the prelude's GetDimensions.
        """
        defines = "".join(f"#define {name} {value}\n" for name, value in renames.items())
        self._prelude = f'{code}\n{self._macros}{defines}#include "{self.unit.path}"\n'
        return cache(partial(self._serve, self._prelude.encode(errors="replace"), measured))

    def _serve(self, prelude: bytes, measured: Collection[str], path: str) -> bytes | None:
        """Returns the prelude, or a project's file with the changes that no macro can make, or None.

        Pragmas become tokens, literals get DXC's types, and `unsigned int` becomes `uint`. Every line keeps
        its number. Raises ShaderError for `__has_include` and its like.
        """
        if path == PRELUDE:
            return prelude
        if (data := self._read(path)) is None:
            return self._forwarding_header(posixpath.normpath(path))
        text = clean(data, path)
        parsed = directives.parse(text)
        self._note_file(posixpath.normpath(path), parsed)
        if "__has_" in parsed.code and (match := _FEATURE_TEST.search(parsed.code)):
            problem = f"Slang's preprocessor has no `{match[0]}`"
            raise ShaderError(problem, path, parsed.code.count("\n", 0, match.start()) + 1)
        lines = "\n".join(directive.text for directive in parsed.having("if", "elif", "define"))
        self._may_test_true |= "true" in lines and "true" in lexer.words(lines)
        self._tested.update(_TESTED.findall(lines))
        pragmas = ((pragma.line, _PRAGMA.match(pragma.text)) for pragma in parsed.having("pragma"))
        text = lexer.rewrite(text, {line: _as_token(known) for line, known in pragmas if known})
        text = _LONG_LITERAL.sub(lambda m: m[0] + b"u" if m[1] and 2**31 <= int(m[1]) < 2**32 else m[0], text)
        text = _UNSIGNED.sub(b"uint", text)
        if not self.unit.options.hlsl.types_16bit:
            text = _HALF_LITERAL.sub(lambda m: m[1] + b"f" if m[1] else m[0], text)
        if measured:
            text = _MEASURE.sub(lambda m: m[1] + OWN.encode() if m[2].decode() in measured else m[0], text)
        return text

    def _note_file(self, path: str, parsed: directives.Source) -> None:
        """Records the includes of a file that Slang has asked for, and those that macros may name by now."""
        if path in self._served:
            return
        self._served[path] = parsed
        self._note_includes(path, parsed.includes)
        self._has_include_by_macro |= not all(search.names for search in parsed.searches)
        if self._has_include_by_macro:
            by_file, _ = through_macros(self._served, ("include",), definitions(self.unit.options.defines))
            for includer, includes in by_file.items():
                self._note_includes(includer, includes)

    def _note_includes(self, path: str, includes: Iterable[directives.Directive]) -> None:
        """Records where else DXC would look for these includes of a file, for `_forwarding_header`."""
        includers = self._includers.get(path, ())
        for include in includes:
            places = candidates(include.names[0], [path, *includers], self.unit.options.include)
            for place in places:
                self._includers.setdefault(place, (path, *includers))
            if include.local:
                self._further_places.setdefault(places[0], candidates(include.names[0], includers, ()))

    def _forwarding_header(self, missing: str) -> bytes | None:
        """Returns a header to serve at a `missing` path, which includes what DXC would find instead, or None.

        DXC looks beside every including file, and Slang only beside the innermost.
        """
        for place in self._further_places.get(missing, ()):
            if self._read(place) is not None:
                relative = posixpath.relpath(place, posixpath.dirname(missing) or ".")
                return os.fsencode(f'#include "{relative}"\n')
        return None

    @cached_property
    def tokens(self) -> list[str]:
        """The unit's tokens after preprocessing with DXC's macros. Raises ShaderError."""
        try:
            tokens = self._preprocess({})
        except ShaderError:  # It may be an `#error` in the wrong branch.
            if not self._may_test_true:
                raise
        if self._may_test_true:
            self._macros += "#define true (1 == 1)\n"  # In Slang's `#if` it is 0, like any other name.
            tokens = self._preprocess({})
        return tokens

    def _preprocess(self, renames: Mapping[str, str]) -> list[str]:
        """Runs Slang's preprocessor on the unit with the further macros `renames`, and returns the tokens."""
        text = slang.preprocessed(self.unit, self.arguments(), self.reader(renames=renames))
        return lexer.tokens(text.decode(errors="replace"))

    def refuse_tests_of(self, renames: Collection[str]) -> None:
        """Raises Refusal if the prelude's macro for one of these names changes which `#if` is taken."""
        for name in renames:
            if name in self._tested and self._preprocess({name: name}) != self.tokens:
                raise Refusal(f"`{name}`, which an `#if` also tests as a macro,", self.tokens.index(name))

    def diagnostic(self, text: str, position: int | None) -> Diagnostic:
        """Returns an error with this text at the file and line of the token with the index `position`.

        Slang tells the place only of a macro, so the nearest identifier up to there is made one. If that
        fails, or there is no position, the error has only the unit's path.
        """
        before = reversed(range(len(self.tokens[: position + 1]))) if position is not None else ()
        if (position := next((at for at in before if self.tokens[at].isidentifier()), None)) is not None:
            name = self.tokens[position]
            marked = self._preprocess({name: f"{name} {_PLACE} __FILE__ __LINE__"})
            places = [marked[index + 1 : index + 3] for index, token in enumerate(marked) if token == _PLACE]
            if len(places) == self.tokens.count(name):
                path, line = places[self.tokens[:position].count(name)]
                found = Diagnostic(text, path[1:-1], int(line))
                return programs.with_include_chains(self.unit, [found], self._read)[0]
        return Diagnostic(text, self.unit.path)

    def outside_prelude(self, found: Diagnostic) -> Diagnostic:
        """Returns a diagnostic that Slang placed in the prelude, moved to the unit's own files.

        Any other is unchanged. One in a macro's definition goes to the macro's first use. One at the
        prelude's end, where the source stops short, goes to the source's last line.
        """
        if found.path != PRELUDE:
            return found
        prelude, line = self._prelude, found.line or 1
        if line >= prelude.count("\n"):
            text = clean(self._read(self.unit.path) or b"", self.unit.path)
            return structs.replace(found, path=self.unit.path, line=text.rstrip().count(b"\n") + 1)
        macro = next(iter(directives.Source(prelude.split("\n")[line - 1]).macros), None)
        moved = self.diagnostic(
            found.text, self.tokens.index(macro) if macro and macro in self.tokens else None
        )
        self._prelude = prelude
        return structs.replace(moved, level=found.level)
