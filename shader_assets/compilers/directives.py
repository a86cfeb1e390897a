"""The lines of an HLSL or Slang file that decide which other files it takes in."""

import re
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from shader_assets.compilers.conditions import UNSURE, holds
from shader_assets.source import text as sources

CODE = ""
"""The word of the text between two directives."""

_LINE = re.compile(
    r'^[ \t]*#[ \t]*(\w+)((?:.*\\\n)*.*)|\b(?:import|__include|implementing)\s+("[^"\n]+"|[\w.]+)\s*;',
    re.MULTILINE,
)
_QUOTED = re.compile(r'"([^"\n]+)"|<([^<>\n]+)>')
_NAME = re.compile(r"(\w*)(.*)", re.DOTALL)
_CONDITIONS = {"ifdef": "defined ", "ifndef": "!defined "}


class Header(Struct, frozen=True):
    """The name of a file to search for."""

    name: str
    local: bool = True
    """Whether the search starts beside the including file."""


class Directive(Struct, eq=False):
    word: str
    """Such as `include`. An `ifdef` is an `if`, and any way to name a Slang module an `import`."""
    rest: str
    line: int
    headers: tuple[Header, ...] = ()
    """What an `include` or `import` looks for, in order. Nothing if a macro gives the name."""
    end: int | None = None
    """For a branch: the index of the `elif`, `else` or `endif` that closes it."""


class Source(Struct, frozen=True):
    directives: list[Directive]
    searches: list[Directive]
    """Those that look for a file, with `__has_include` too."""
    defined: list[str]
    """The macros that it defines anywhere, and that are spelled like a compiler's own."""


def quoted(text: str) -> list[Header]:
    """Everything in `text` that is written like an include's name."""
    return [Header((m[1] or m[2]).replace("\\", "/"), local=bool(m[1])) for m in _QUOTED.finditer(text)]


def included(text: str) -> tuple[Header, ...]:
    return tuple(quoted(text)[:1]) if text.startswith(('"', "<")) else ()


def _imported(text: str) -> tuple[Header, ...]:
    stem = written[0].name.removesuffix(".slang") if (written := quoted(text)) else text.replace(".", "/")
    stems = dict.fromkeys([stem, stem.replace("_", "-")])
    return tuple(Header(each + end) for end in (".slang-module", ".slang", ".slang.md") for each in stems)


def _directives(code: str) -> Iterator[Directive]:
    line, counted, end = 1, 0, 0
    for match in _LINE.finditer(code):
        yield Directive(CODE, code[end : match.start()].strip(), line)
        line, counted, end = line + code.count("\n", counted, match.start()), match.start(), match.end()
        word, rest = match[1], match[3] or match[2].replace("\\\n", "").strip()
        if word is None:
            yield Directive("import", rest, line, _imported(rest))
        elif word in _CONDITIONS:
            yield Directive("if", _CONDITIONS[word] + rest, line)
        else:
            yield Directive(word, rest, line, included(rest) if word == "include" else ())
    yield Directive(CODE, code[end:].strip(), line)


@lru_cache(maxsize=1024)
def parse(text: bytes) -> Source:
    code = sources.live_code(text).decode(errors="replace")
    found = [each for each in _directives(code) if each.word or each.rest]
    branches: list[Directive] = []
    for index, each in enumerate(found):
        if each.word in ("elif", "else", "endif") and branches:
            branches.pop().end = index
        if each.word in ("if", "elif", "else"):
            branches.append(each)
    return Source(
        found,
        [each for each in found if each.word in ("include", "import") or "__has_include" in each.rest],
        [_NAME.split(each.rest)[1] for each in found if each.word == "define" and each.rest[:2] == "__"],
    )


def reached(source: Source, macros: dict[str, str | None]) -> Iterator[tuple[Directive, bool]]:
    """The directives in branches that may be taken, and whether they surely are. Keeps `macros` current."""
    for name in source.defined:  # such as an include guard
        macros.setdefault(name, None)
    # For each open `#if`: whether its current branch is taken, and whether any so far was.
    branches: list[tuple[bool | None, bool | None]] = []
    index = 0
    while index < len(source.directives):
        each, index = source.directives[index], index + 1
        if each.word in ("if", "elif", "else"):
            earlier = branches.pop()[1] if branches and each.word != "if" else False
            own = False if earlier else each.word == "else" or holds(each.rest, macros)
            if own is False:
                branches.append((False, earlier))
                index = each.end or len(source.directives)
            else:
                branches.append((own if earlier is False else None, own))
        elif each.word == "endif":
            branches = branches[:-1]
        else:
            is_sure = all(taken for taken, _ in branches)
            if each.word in ("define", "undef"):
                _, name, text, *_ = _NAME.split(each.rest)
                # A parameter list, which follows with no space, makes a text that no condition accepts.
                text = f"#{text}" if text.startswith("(") else text.strip()
                macros[name] = (text if each.word == "define" else None) if is_sure else UNSURE
            yield each, is_sure
