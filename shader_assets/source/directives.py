"""Parses a source file into its preprocessor directives and the code between them.

Slang's `import`, `__include` and `implementing` statements count as directives, since they too name files.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, zip_longest

from msgspec import Struct

from shader_assets.base import memo
from shader_assets.source import attributes, lexer

CODE = ""
"""The `word` of an entry that is no directive, but the code between two."""
MODULE_STATEMENTS = ("import", "__include", "implementing")
"""The words of Slang's statements that name a module's file."""

Definitions = dict[str, list[str]]
"""All the texts that each macro is given anywhere.

A text is all that follows the macro's name, so it starts with `(` only if the macro has parameters.
"""

_WORD = re.compile(r"\w*")
_IF_ZERO = r"#\s*if\s+0\s*"
_DEFINE = r"(?m)^#[^\S\n]*define[^\S\n]+(\w+)(.*\S|)"
_FILE_NAME = r'"([^"\n]+)"|<\s*([^<>\n]+?)\s*>'
_STATEMENT = (
    rf'{lexer.STRING}|\b((?:__)?import|__include|implementing)\b\s*("[^"\n]+"|\w+(?:\s*\.\s*\w+)*)\s*;'
)
_AS_IF = {"ifdef": "defined ", "ifndef": "!defined "}


class Directive(Struct, eq=False, gc=False):
    """A preprocessor directive, a Slang statement that names a module, or a stretch of `CODE`."""

    word: str
    """Such as `include`, `define` or `import`. `#ifdef A` is given as `#if defined A`."""
    text: str
    """What follows the word, on one line and without comments."""
    line: int
    """Where it starts. Code starts on the line of the directive before it."""
    names: tuple[str, ...] = ()
    """The names under which it looks for one file, in order. Empty if it takes a macro to give the name."""
    local: bool = True
    """Whether the search for that file starts beside the including file. `<file>` does not."""
    conditional: bool = False
    """Whether it stands inside an `#if`, other than in the `#else` of an `#if 0`."""
    end: int | None = None
    """For `if`, `elif` and `else`: the index of the directive that closes the branch."""

    def definition(self) -> tuple[str, str]:
        """Returns the macro's name in a `#define` or `#undef`, and all that follows the name."""
        return _first_word(self.text)


class Source:
    """One file's text, parsed without knowing any macros. Comments and `#if 0` blocks are left out.

    Each part is worked out when it is first asked for, and a quick search for a word often spares the lexing.
    """

    def __init__(self, text: str) -> None:
        self._text, joined = text, lexer.joined(text)
        self._may_include = "include" in joined
        self._may_have_statements = (
            "import" in joined or "implementing" in joined or (self._may_include and "__include" in joined)
        )

    @cached_property
    def _pieces(self) -> list[str]:
        """The text as `lexer.split` cuts it into code and directives, with `#if 0` blocks emptied."""
        pieces = lexer.split(self._text)
        has_if_zero = len(pieces) > 1 and re.search(_IF_ZERO, "".join(pieces[1::2]))
        return list(_without_disabled(pieces)) if has_if_zero else pieces

    def _in_order(self, *, only_searches: bool) -> Iterator[Directive]:
        """Yields the directives and the code between them, without `conditional` and `end`.

        With `only_searches`, it saves time by passing over most of those that name no file.
        """
        line = 1
        for code, directive in zip_longest(self._pieces[::2], self._pieces[1::2], fillvalue=""):
            if not only_searches and (text := code.strip()):
                yield Directive(CODE, text, line)
            if self._may_have_statements:
                yield from _statements(code, line)
            line += code.count("\n")
            if "include" in directive if only_searches else directive:
                yield _directive(directive, line)

    @cached_property
    def directives(self) -> list[Directive]:
        """The directives in the file's order, with the code between them."""
        directives = list(self._in_order(only_searches=False))
        # For each open `#if`: the directive that began its current branch, and whether that is conditional.
        branches: list[tuple[Directive, bool]] = []
        for index, directive in enumerate(directives):
            follows_if_zero = False
            if directive.word in ("elif", "else", "endif") and branches:
                opener, _ = branches.pop()
                opener.end, follows_if_zero = index, (opener.word, opener.text) == ("if", "0")
            directive.conditional = bool(branches) and branches[-1][1]
            if directive.word in ("if", "elif", "else"):
                is_sure = directive.word == "else" and follows_if_zero
                branches.append((directive, directive.conditional or not is_sure))
        return directives

    def having(self, *words: str) -> list[Directive]:
        """Returns the directives that have one of these words, such as `pragma`, in order."""
        return [directive for directive in self.directives if directive.word in words]

    @cached_property
    def guard(self) -> str | None:
        """The macro of the `#ifndef` that is around all of the file and that defines it, if there is one."""
        first, *inside = self.directives or [Directive(CODE, "", 1)]
        test = first.word == "if" and re.fullmatch(r"!\s*defined\b[\s(]*(\w+)[\s)]*", first.text)
        if not (test and first.end == len(inside) and inside[-1].word == "endif"):
            return None
        defined = (define.definition()[0] for define in self._outside_branches(1) if define.word == "define")
        return test[1] if test[1] in defined else None

    @cached_property
    def has_pragma_once(self) -> bool:
        """Whether the file has a `#pragma once` that is in no `#if`."""
        return any((found.word, found.text) == ("pragma", "once") for found in self._outside_branches(0))

    @cached_property
    def unconditional(self) -> "Source":
        """The code and includes that stand in no `#if` but the include guard. Line numbers are lost."""
        kept = (
            found
            for found in self._outside_branches(1 if self.guard else 0)
            if found.word in (CODE, "include")
        )
        return Source("\n".join(f"#include {found.text}" if found.word else found.text for found in kept))

    def _outside_branches(self, index: int) -> Iterator[Directive]:
        """Yields the directives from this index on, without those inside an `#if` that starts among them."""
        while index < len(self.directives):
            yield (directive := self.directives[index])
            index = directive.end or index + 1

    @cached_property
    def code(self) -> str:
        """The text without comments and `#if 0` blocks, but with directives. Lines keep their numbers."""
        return "".join(self._pieces)

    @cached_property
    def body(self) -> str:
        """The text without comments, `#if 0` blocks and directives. Lines keep their numbers."""
        return "".join(self._pieces[::2])

    @cached_property
    def words(self) -> frozenset[str]:
        """The names that stand outside directives."""
        return lexer.words(self.body)

    @cached_property
    def searches(self) -> list[Directive]:
        """The includes and module statements: all the directives that make a compiler open another file."""
        found = self._in_order(only_searches=True) if self._may_include or self._may_have_statements else ()
        return [search for search in found if search.word == "include" or search.word in MODULE_STATEMENTS]

    @cached_property
    def includes(self) -> list[Directive]:
        """The `#include` directives that spell out a file's name."""
        return [search for search in self.searches if search.word == "include" and search.names]

    @cached_property
    def include_lines(self) -> dict[str, int]:
        """The line of the first `#include` of each file name."""
        return {name: include.line for include in reversed(self.includes) for name in include.names}

    @property
    def is_part(self) -> bool:
        """Whether the file has Slang's `implementing`, so that it is a part of another file's module."""
        return any(search.word == "implementing" for search in self.searches)

    @cached_property
    def macros(self) -> Definitions:
        """The macros that the file defines, in any branch."""
        macros: Definitions = {}
        for name, text in re.findall(_DEFINE, "\n".join(self._pieces[1::2])):
            macros.setdefault(name, []).append(text)
        return macros

    @cached_property
    def pasting_macros(self) -> list[str]:
        """The names of the file's macros that join words with `##`."""
        return [name for name, texts in self.macros.items() if any("##" in text for text in texts)]

    @cached_property
    def lower_words(self) -> frozenset[str]:
        """The names that stand outside directives, in lower case."""
        return frozenset(map(str.lower, self.words))

    @cached_property
    def words_in_macros(self) -> frozenset[str]:
        """The names and numbers in the file's macros, but for their parameters, in lower case."""
        texts = chain.from_iterable(self.macros.values())
        parts = (text.partition(")") if text.startswith("(") else ("", "", text) for text in texts)
        return frozenset(w.lower() for head, _, body in parts for w in lexer.words(body) - lexer.words(head))

    @cached_property
    def reserved_macros(self) -> list[str]:
        """The names of the file's macros that start with `__`, as a compiler's own do."""
        return [name for name in self.macros if name.startswith("__")]

    @cached_property
    def has_statement_in_macro(self) -> bool:
        """Whether one of the file's macros may expand to a module statement, such as `import a;`."""
        texts = chain.from_iterable(self.macros.values()) if self._may_have_statements else ()
        return any(word in text for text in texts for word in MODULE_STATEMENTS)

    @cached_property
    def attribute_macros(self) -> set[str]:
        """The names of the file's macros that may expand to an attribute of an entry point."""
        return attributes.macros_with_attributes(self.macros)

    @cached_property
    def entry_attributes(self) -> list[attributes.Attribute]:
        """The attributes that make entry points of the file's HLSL or Slang functions."""
        has_branches = "if" in "".join(self._pieces[1::2])
        return list(attributes.find(self.body, self._branch_start if has_branches else None))

    @cached_property
    def has_loose_attribute(self) -> bool:
        """Whether an entry point's attribute also stands without its brackets, as a macro's argument may."""
        return attributes.count_names(self.body) > len(self.entry_attributes)

    @cached_property
    def attribute_callers(self) -> set[str]:
        """The functions or macros that may be given the name of an entry point's attribute."""
        return attributes.callers(self.body)

    def _branch_start(self, line: int) -> int | None:
        """Returns the line of the last directive before a line of code, or None if that is in no `#if`."""
        index = max(bisect_left(self.directives, line, key=lambda directive: directive.line) - 1, 0)
        while self.directives[index].word in MODULE_STATEMENTS:
            index -= 1
        return self.directives[index].line if self.directives[index].conditional else None


@memo.by_text
def parse(text: bytes) -> Source:
    """Returns the `Source` of a file's text, which must have `\\n` line ends and no byte order mark.

    Equal files share one, so it must not be changed.
    """
    return Source(text.decode(errors="replace"))


def file_names(text: str) -> list[tuple[str, bool]]:
    """Returns each `"file"` and `<file>` in some text: the name, with `/`, and whether it is in quotes."""
    found = re.findall(_FILE_NAME, text)
    return [((quoted or angled).replace("\\", "/"), bool(quoted)) for quoted, angled in found]


def include(text: str, line: int) -> Directive:
    """Returns the directive for an `#include` that is followed by `text`."""
    if text.startswith(('"', "<")) and (found := file_names(text)):
        return Directive("include", text, line, found[0][:1], found[0][1])
    return Directive("include", text, line)


def _first_word(text: str) -> tuple[str, str]:
    """Returns the name at the start of some text, which may be empty, and all that follows it."""
    end = match.end() if (match := _WORD.match(text)) else 0
    return text[:end], text[end:]


def _directive(piece: str, line: int) -> Directive:
    """Returns the directive for one line that starts with `#`."""
    word, text = _first_word(piece[1:].lstrip())
    if word == "include":
        return include(text.strip(), line)
    if word in _AS_IF:
        return Directive("if", _AS_IF[word] + text.strip(), line)
    return Directive(word or "#", text.strip(), line)


def _without_disabled(pieces: list[str]) -> Iterator[str]:
    """Yields the pieces that `lexer.split` gave, with only the line ends of those in an `#if 0` block."""
    depth = 0
    for index, piece in enumerate(pieces):
        word = _directive(piece, 0).word if index % 2 and depth else CODE
        if depth == 1 and word in ("elif", "else", "endif"):
            depth = 0
        yield "\n" * piece.count("\n") if depth else piece
        if depth:
            depth += (word == "if") - (word == "endif")
        elif index % 2 and re.fullmatch(_IF_ZERO, piece):
            depth = 1


def _statements(code: str, first_line: int) -> Iterator[Directive]:
    """Yields a directive for each of Slang's module statements in a stretch of code."""
    # They mostly stand at the top of a file, so the search ends at the last one's semicolon.
    last = max(map(code.rfind, MODULE_STATEMENTS))
    if last < 0:
        return
    end = code.find("\n", code.find(";", last))
    for match in re.finditer(_STATEMENT, code[:end] if end >= 0 else code):
        if match[1]:
            word, text = match[1].replace("__import", "import"), match[2]
            text = text if text[0] == '"' else "".join(text.split())
            line = first_line + code.count("\n", 0, match.start())
            yield Directive(word, text, line, _module_files(word, text))


def _module_files(word: str, module: str) -> tuple[str, ...]:
    """Returns the file names that Slang tries for a module statement, in order.

    The module `a.b_c` may be in `a/b_c` or `a/b-c`, with the ending `.slang` or, as Markdown, `.slang.md`.
    An `import` first tries a compiled `.slang-module`.
    """
    path = file_names(module)[0][0] if module[0] == '"' else module.replace(".", "/")
    endings = [".slang.md"] if path.endswith(".slang.md") else [".slang", ".slang.md"]
    stem = path.removesuffix(endings[0])
    stems = dict.fromkeys([stem, stem.replace("_", "-")])
    if word == "import":
        return tuple(stem + ending for ending in (".slang-module", *endings) for stem in stems)
    return tuple(stem + ending for stem in stems for ending in endings)
