"""Preprocesses HLSL as DXC does, and keeps the file and line of every token.

Slang's own preprocessor will not do. It evaluates `#if` in 32 bits, looks for includes elsewhere, refuses
headers that include each other, and does not say where a token came from.
"""

import posixpath
import re
from collections.abc import Iterable, Sequence

from msgspec import Struct

from shader_assets import limits
from shader_assets.base.memo import by_text
from shader_assets.compilers.hlsl_by_slang import conditions, macros
from shader_assets.compilers.hlsl_by_slang.declarations import PACK_MATRIX, type_named
from shader_assets.errors import Diagnostic, Level, ShaderError
from shader_assets.source import directives, lexer
from shader_assets.source.includes import find
from shader_assets.source.text import Read, clean

_DIRECTIVE = re.compile(r"#\s*(\w*)\s*(.*)", re.DOTALL)
_PACK_MATRIX = re.compile(r"pack_matrix\s*\(\s*(row_major|column_major)\s*\)")
_REFUSED_PRAGMA = re.compile(r"(pack_matrix|push_macro|pop_macro)\b")
_FEATURE_TEST = re.compile(r"__has_(include|feature|extension|attribute|cpp_attribute|builtin)")
_OPEN_COMMENT = "/*"
_AS_IF = {"if": "", "elif": "", "ifdef": "defined ", "ifndef": "!defined "}

Chain = tuple[tuple[str, int], ...]
"""The file and line of each `#include` that led to a file, innermost first."""


class Line(Struct, frozen=True, gc=False):
    """A line of a source file that gave tokens. `start` is the index of the first of them."""

    start: int
    path: str
    number: int
    included_from: Chain


class _Piece(Struct, eq=False):
    """A directive, or with no `word` the code between two."""

    word: str
    text: str
    line: int
    items: list[macros.Item] | None = None
    """The tokens of code with their line numbers, once they have been needed."""


@by_text
def _pieces(text: bytes) -> list[_Piece]:
    """Returns a file's directives and code. Compiles share the result, so a header is lexed only once."""
    pieces, line = [], 1
    *parts, last = lexer.split(text.decode(errors="replace") + "\n\n;")  # An open comment swallows the `;`.
    for index, piece in enumerate([*parts, last.removesuffix(";")]):
        if index % 2 == 0 and piece.strip():
            pieces.append(_Piece("", piece, line))
        elif (match := _DIRECTIVE.match(piece)) and match[1]:
            pieces.append(_Piece(match[1], match[2].strip(), line))
        line += piece.count("\n")
    if not last.endswith(";"):
        pieces.append(_Piece(_OPEN_COMMENT, "", text.rstrip().count(b"\n") + 1))
    return pieces


def _items(code: _Piece) -> list[macros.Item]:
    """Returns the tokens of a stretch of code, with each line's number before its tokens."""
    if code.items is None:
        lines = enumerate(map(macros.tokens, code.text.split("\n")), code.line)
        code.items = []
        for number, tokens in lines:
            code.items += [number, *tokens] if tokens else []
    return code.items


class _File(Struct):
    """A file that is being preprocessed."""

    path: str
    included_from: Chain
    includers: tuple[str, ...]
    """The paths of the files that led to it, innermost first."""
    shown: str
    """Its path in messages, which `#line` may change."""
    offset: int = 0
    """What `#line` adds to its line numbers."""
    branches: list[bool | None] = []
    """For each open `#if`: True in a branch that is taken, False until one is, and None after one was."""
    waiting: list[macros.Item] = []
    """The code that is yet to be expanded. A macro's arguments may go on after an `#if`."""


class Preprocessor:
    """Preprocesses one compile's files. `run` fills `tokens`, `lines` and `warnings`."""

    def __init__(self, read: Read, folders: Sequence[str], defines: Iterable[tuple[str, object]]) -> None:
        """Takes the folders in which to look for includes, and the name and value of each first macro."""
        self.tokens: list[str] = []
        self.lines: list[Line] = []
        self.warnings: list[Diagnostic] = []
        self._read, self._folders, self._defines = read, folders, defines
        self._macros = macros.Macros()
        self._once: set[str] = set()
        self._texts: dict[str, bytes] = {}
        self._inclusions = self._bytes = 0

    def run(self, path: str) -> None:
        """Preprocesses a source file and its includes. Raises ShaderError."""
        for name, value in self._defines:
            try:
                macro = macros.definition(f"{name} {value}".replace("\n", " "))
            except ValueError as error:
                raise ShaderError(f"the macro {name}: {error}") from None
            self._macros.table[macro.name] = macro
        self._file(_File(path, (), (), path))

    def _file(self, file: _File) -> None:
        """Preprocesses one file, from its start to its end. Raises ShaderError."""
        text = self._texts[file.path] = clean(self._read(file.path) or b"", file.path)
        self._bytes += len(text)
        opened: list[int] = []
        try:
            for piece in _pieces(text):
                if piece.word in _AS_IF or piece.word in ("else", "endif"):
                    self._go_to(file, piece.line)
                    self._branch(file, piece)
                    opened = [*opened, piece.line][: len(file.branches)]
                elif file.branches and not file.branches[-1]:
                    continue
                elif piece.word:
                    self._expand_waiting(file)
                    self._go_to(file, piece.line)
                    self._directive(file, piece)
                elif file.offset:
                    file.waiting += (at + file.offset if isinstance(at, int) else at for at in _items(piece))
                else:
                    file.waiting += _items(piece)
            self._expand_waiting(file)
            if opened:
                self._go_to(file, opened[-1])
                raise ValueError("this `#if` has no `#endif`")
        except ValueError as error:
            raise ShaderError([self._diagnostic(file, str(error), "error")]) from None

    def _go_to(self, file: _File, line: int) -> None:
        """Makes a line of a file the place that messages and `__LINE__` give."""
        self._macros.path, self._macros.line = file.shown, line + file.offset

    def _diagnostic(self, file: _File, text: str, level: Level) -> Diagnostic:
        """Returns a message at the current line of a file."""
        return Diagnostic(text, file.shown, self._macros.line, level, file.included_from)

    def _expand_waiting(self, file: _File) -> None:
        """Expands the code that a file has gathered into `tokens`, with `uint` for `unsigned int`."""
        self._macros.path = file.shown
        for item in self._macros.expand(file.waiting):
            if isinstance(item, int):
                self.lines.append(Line(len(self.tokens), file.shown, item, file.included_from))
            elif item.startswith("int") and self.tokens[-1:] == ["unsigned"] and type_named(item).is_numeric:
                self.tokens[-1] = f"u{item}"
            else:
                self.tokens.append(str(item))
        file.waiting = []

    def _expanded(self, text: str, *, is_condition: bool = False) -> list[str]:
        """Returns the tokens of a directive's text, with its macros expanded."""
        return list(map(str, self._macros.expand([*macros.tokens(text)], is_condition=is_condition)))

    def _branch(self, file: _File, piece: _Piece) -> None:
        """Carries out an `#if`, `#ifdef`, `#ifndef`, `#elif`, `#else` or `#endif`."""
        branches = file.branches
        if piece.word.startswith("if"):
            branches.append(False if not branches or branches[-1] else None)
        elif not branches:
            raise ValueError(f"this `#{piece.word}` has no `#if`")
        if piece.word == "endif":
            branches.pop()
        elif branches[-1] is False:
            branches[-1] = piece.word == "else" or self._holds(piece)
        else:
            branches[-1] = None

    def _holds(self, piece: _Piece) -> bool:
        """Returns whether the condition of an `#if` or its like is true."""
        prefix = _AS_IF[piece.word]
        text = prefix + "".join(macros.tokens(piece.text)[:1]) if prefix else piece.text
        tokens = self._expanded(text, is_condition=True)
        if test := next(filter(_FEATURE_TEST.fullmatch, tokens), None):
            raise ValueError(f"the preprocessor for Slang has no `{test}`")
        return conditions.holds(tokens)

    def _directive(self, file: _File, piece: _Piece) -> None:
        """Carries out a directive that opens or closes no branch. Raises ValueError, with the reason."""
        word, text, table = piece.word, piece.text, self._macros.table
        if word == "define":
            macro = macros.definition(text)
            if table.get(macro.name, macro) != macro:
                self.warnings.append(
                    self._diagnostic(file, f"the macro `{macro.name}` is redefined", "warning")
                )
            table[macro.name] = macro
        elif word == "undef":
            table.pop("".join(text.split()[:1]), None)
        elif word == "include":
            self._include(file, text)
        elif word == "pragma":
            self._pragma(file, text)
        elif word == "line" and (found := self._expanded(text)) and found[0].isdecimal():
            file.offset = int(found[0]) - piece.line - 1
            file.shown = found[1].strip('"').replace("\\\\", "/") if found[1:] else file.shown
        elif word == _OPEN_COMMENT:
            raise ValueError("the file ends inside a comment")
        elif word == "warning":
            self.warnings.append(self._diagnostic(file, f"#warning {text}", "warning"))
        else:
            raise ValueError(
                f"#error {text}" if word == "error" else f"`#{word} {text}` is no valid directive"
            )

    def _pragma(self, file: _File, text: str) -> None:
        """Carries out a `#pragma`. `pack_matrix` becomes a token, and one that changes no code is dropped."""
        if text == "once":
            self._once.add(file.path)
        elif order := _PACK_MATRIX.fullmatch(text):
            file.waiting += [self._macros.line, PACK_MATRIX + order[1]]
        elif refused := _REFUSED_PRAGMA.match(text):
            raise ValueError(f"Slang cannot compile this `#pragma {refused[1]}` with DXC's meaning")

    def _is_guarded(self, path: str) -> bool:
        """Returns whether a header has been read, and its include guard would now leave all of it out."""
        return path in self._texts and directives.parse(self._texts[path]).guard in self._macros.table

    def _include(self, file: _File, text: str) -> None:
        """Carries out an `#include`. A quoted name is looked for beside every includer, innermost first."""
        spelled = text if text.startswith(('"', "<")) else "".join(self._expanded(text))
        if not (include := directives.include(spelled, 0)).names:
            raise ValueError("`#include` needs a file's name, in quotes or angle brackets")
        includers = (file.path, *file.includers)
        near = map(posixpath.dirname, includers if include.local else ())
        if not (path := find(include.names, list(dict.fromkeys([*near, *self._folders])), self._read)):
            raise ValueError(f"cannot find the include `{include.names[0]}`")
        if path in self._once or self._is_guarded(path):
            return
        if len(includers) > limits.INCLUDE_DEPTH:
            if path not in includers:
                raise ValueError(f"includes are nested deeper than the limit of {limits.INCLUDE_DEPTH}")
            raise ValueError(f"include cycle: {' -> '.join([*includers[includers.index(path) :: -1], path])}")
        self._inclusions += 1
        if self._inclusions > limits.INCLUSIONS or self._bytes > limits.INCLUDED_BYTES:
            most = f"{limits.INCLUSIONS:,} files, or {limits.INCLUDED_BYTES >> 20} MiB"
            raise ValueError(f"the includes pass the limit of {most} in all")
        self._file(_File(path, ((file.shown, self._macros.line), *file.included_from), includers, path))
