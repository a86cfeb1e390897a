"""Does a preprocessor's work on macros, as far as that can be done without the compiler.

`holds` and `reached` follow one compilation, and say so where they cannot be sure. `expansions` takes every
definition of each macro as possible.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice

from shader_assets.source import lexer
from shader_assets.source.directives import Definitions, Directive, Source
from shader_assets.source.integers import value_of

Macros = Mapping[str, str | None]
"""The macros at one place in a compilation: the text of each, or None for one that is undefined.

A name that is not listed is undefined too, unless it may be a compiler's own, such as `__spirv__`.
"""

UNSURE = "\0"
"""The text of a macro that may or may not be defined."""

_MOST_TOKENS = 200
_MOST_EXPANSIONS = 1000
_LONGEST_EXPANSION = 1000


def holds(condition: str, macros: Macros) -> bool | None:
    """Returns whether the condition of an `#if` is true, or None if only the compiler can tell.

    That is so if it takes more than integers, macros without parameters and the common operators.
    """
    try:
        tokens = tuple(islice(_expanded(condition, macros), _MOST_TOKENS))
    except (ValueError, RecursionError):
        return None
    return _is_true(tokens) if len(tokens) < _MOST_TOKENS else None


@lru_cache(maxsize=4096)
def _is_true(tokens: tuple[str, ...]) -> bool | None:
    """Returns whether a condition with no macros left is true, or None if that cannot be told."""
    has_octal = any(re.match(r"0\d", token) for token in tokens)  # Slang's `#if` reads it as decimal.
    value = None if has_octal else value_of(tokens, {}, signed=True)
    return None if value is None else bool(value)


@lru_cache(maxsize=4096)
def _tokens(condition: str) -> list[str]:
    """Returns the tokens of a condition, in which `defined(A)` is written `defined A`."""
    return lexer.tokens(re.sub(r"\bdefined\s*\(\s*(\w+)\s*\)", r"defined \1 ", condition))


def _expanded(condition: str, macros: Macros) -> Iterator[str]:
    """Yields a condition's tokens, with 0 or 1 for each `defined`, and each macro replaced by its text.

    Raises ValueError at a name that may or may not be a macro.
    """
    for token in (tokens := iter(_tokens(condition))):
        if not token.isidentifier():
            yield token
            continue
        name = next(tokens, "") if token == "defined" else token
        text = macros.get(name, UNSURE if name.startswith("__") or name in ("true", "") else None)
        if text == UNSURE:
            raise ValueError(name)
        if token == "defined":
            yield "0" if text is None else "1"
        else:
            yield from _expanded(text or "0", macros)


def reached(source: Source, macros: dict[str, str | None]) -> Iterator[tuple[Directive, bool]]:
    """Yields each directive and stretch of code that a preprocessor may reach, and whether it surely does.

    `macros` is kept up to date as `#define` and `#undef` go by. A caller that follows an `#include` passes
    the same `macros` on, before it takes the next directive. The conditionals themselves are not yielded.
    """
    for name in source.reserved_macros:  # What a file defines, such as an include guard, is no compiler's.
        macros.setdefault(name, None)
    # For each open `#if`: whether its current branch is taken, and whether any so far was.
    branches: list[tuple[bool | None, bool | None]] = []
    index = 0
    while index < len(source.directives):
        directive, index = source.directives[index], index + 1
        if directive.word in ("if", "elif", "else"):
            earlier = branches.pop()[1] if branches and directive.word != "if" else False
            own = False if earlier else directive.word == "else" or holds(directive.text, macros)
            if own is False:
                branches.append((False, earlier))
                index = directive.end or len(source.directives)
            else:
                branches.append((own if earlier is False else None, own))
        elif directive.word == "endif":
            branches = branches[:-1]
        else:
            is_sure = all(taken for taken, _ in branches)
            if directive.word in ("define", "undef"):
                name, text = directive.definition()
                # A parameter list, which follows with no space, makes a text that no condition accepts.
                text = f"#{text}" if text.startswith("(") else text.strip()
                macros[name] = (text if directive.word == "define" else None) if is_sure else UNSURE
            yield directive, is_sure


def definitions(defines: Iterable[tuple[str, str]]) -> Definitions:
    """Returns the table of macros for pairs of a name and a value, such as those of `-D` arguments."""
    table: Definitions = {}
    for name, value in dict.fromkeys(defines):
        table.setdefault(name, []).append(f" {value}")
    return table


def merged(tables: Iterable[Definitions]) -> Definitions:
    """Returns one table with all the texts that these give each macro, in order."""
    whole: Definitions = {}
    for table in tables:
        for name, texts in table.items():
            whole.setdefault(name, []).extend(texts)
    return whole


def users_of(words: Iterable[str], tables: Sequence[Definitions]) -> Iterator[str]:
    """Yields `words`, and then each macro in `tables` that may expand to one of them, also through others."""
    found, latest = set[str](), set(words)
    while latest:
        yield from latest
        found |= latest
        # A search for a few words spares most texts the lexing.
        hint = re.compile("|".join(map(re.escape, latest)) if len(latest) <= 8 else "")
        latest = {
            name
            for table in tables
            for name, texts in table.items()
            for text in texts
            if hint.search(text) and not latest.isdisjoint(lexer.words(text))
        } - found


def expansions(text: str, tables: Sequence[Definitions]) -> list[str]:
    """Returns `text`, and all that it can become as the macros in `tables` are expanded in any order.

    The list has what a preprocessor gives for each choice among a macro's definitions, and every half-way
    stage too. It is cut short for macros that never stop growing.
    """
    for current in (found := [text]):
        for use in re.finditer(rf"{lexer.STRING}|(\w+)(?=(\s*\(([^()]*)\))?)", current):
            for definition in (definition for table in tables for definition in table.get(use[1], ())):
                has_parameters = definition.startswith("(")
                if has_parameters and not use[2]:
                    continue
                body = _substituted(definition, use[3] or "").strip()
                result = current[: use.start()] + body + current[use.end(2 if has_parameters else 0) :]
                if len(result) < _LONGEST_EXPANSION and result not in found:
                    found.append(result)
                if len(found) == _MOST_EXPANSIONS:
                    return found
    return found


def _substituted(definition: str, arguments: str) -> str:
    """Returns a macro's body with the arguments of a call put in, and with `#` and `##` carried out."""
    parameters, _, body = (
        definition[1:].partition(")") if definition.startswith("(") else ("", "", definition)
    )
    names = [name.strip().replace("...", "__VA_ARGS__") for name in parameters.split(",")]
    values = dict(zip(names, map(str.strip, arguments.split(",", len(names) - 1)), strict=False))

    def replaced(match: re.Match[str]) -> str:
        """Returns a parameter's argument, quoted after `#`, nothing for `##`, and any other token."""
        if match[3] in values:
            return f'"{values[match[3]]}"' if match[2] else values[match[3]]
        return "" if match[1] else match[0]

    return re.sub(rf"{lexer.STRING}|(\s*##\s*)|(#\s*)?(\w+)", replaced, body)
