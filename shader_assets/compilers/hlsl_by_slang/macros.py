"""Defines and expands the macros of one compile, by the rules of C."""

import re
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from shader_assets import limits
from shader_assets.source import lexer

_PIECES = re.compile(rf"({lexer.STRING}|##|\.\.\.|1\.#INF[fFhHlL]?)")
_DEFINITION = re.compile(r"([^\W\d]\w*)(?:\(([^)]*)\)|(?!\())(.*)")
_VARIADIC = "__VA_ARGS__"


class Macro(Struct, frozen=True):
    """What a `#define` says. `parameters` is None for a macro without brackets."""

    name: str
    parameters: tuple[str, ...] | None
    body: tuple[str, ...]


class _Final(str):
    """A macro's name that was met while that macro was being expanded, and so is never expanded."""

    __slots__ = ()


Item = str | int | Macro
"""A token; or the number of the line on which the next tokens stand; or the end of a macro's expansion."""


def tokens(code: str) -> list[str]:
    """Returns the tokens of code that has no comments, with `##`, `...` and `1.#INF` as one token each."""
    if "#" not in code and "..." not in code:
        return lexer.tokens(code)
    pieces = enumerate(_PIECES.split(code))
    return [token for index, piece in pieces for token in ([piece] if index % 2 else lexer.tokens(piece))]


@lru_cache(maxsize=16384)
def definition(text: str) -> Macro:
    """Returns the macro for the text that follows `#define`. Raises ValueError, with the reason."""
    if not (match := _DEFINITION.fullmatch(text)):
        raise ValueError("`#define` needs a name, and a `)` after any parameters")
    names = None if match[2] is None else match[2].replace("...", _VARIADIC).replace(",", " ").split()
    body = tuple(tokens(match[3]))
    if "##" in body[:1] + body[-1:]:
        raise ValueError("`##` cannot stand at either end of a macro")
    return Macro(match[1], None if names is None else tuple(names), body)


class Macros:
    """The macros that are defined at one point of a compile, in `table`."""

    def __init__(self) -> None:
        self.table = {name: Macro(name, None, ()) for name in ("__LINE__", "__FILE__", "__COUNTER__")}
        self.path, self.line = "", 0
        """The place that is being expanded. The caller sets it, and the line numbers among items do."""
        self._active: set[str] = set()
        self._counter = self._made = 0

    def expand(self, items: list[Item], *, is_condition: bool = False, depth: int = 0) -> list[str | int]:
        """Returns tokens with their macros expanded, and with their line numbers still among them.

        In a condition, each `defined` becomes 0 or 1. `depth` counts the macro calls of which `items` are an
        argument. Raises ValueError, with the reason.
        """
        if depth > limits.CODE_NESTING:
            raise ValueError(f"macro calls are nested deeper than the limit of {limits.CODE_NESTING}")
        rest, table = items[::-1], self.table
        done: list[str | int] = []
        while rest:
            item = rest.pop()
            if isinstance(item, str):
                if is_condition and item == "defined":
                    done.append(self._defined(rest))
                elif item not in table or isinstance(item, _Final):
                    done.append(item)
                elif item in self._active:
                    done.append(_Final(item))
                elif not self._replace(table[item], rest, depth):
                    done.append(item)
            elif isinstance(item, int):
                self.line = item
                done.append(item)
            else:
                self._active.remove(item.name)
        return done

    def _next(self, rest: list[Item], lines: list[Item]) -> str:
        """Takes the next token without expanding it, or "" at the end. Line numbers go to `lines`."""
        while rest:
            if isinstance(item := rest.pop(), str):
                return _Final(item) if item in self._active else item
            if isinstance(item, int):
                lines.append(item)
            else:
                self._active.remove(item.name)
        return ""

    def _defined(self, rest: list[Item]) -> str:
        """Takes the operand of a `defined`, and returns "1" if it is a macro, or else "0"."""
        name = self._next(rest, [])
        if name == "(":
            name = self._next(rest, [])
            name = name if self._next(rest, []) == ")" else ""
        if not name.isidentifier():
            raise ValueError("`defined` and `#ifdef` need the name of a macro")
        if name.startswith("__has_"):  # The caller refuses these.
            return name
        return str(int(name in self.table))

    def _replace(self, macro: Macro, rest: list[Item], depth: int) -> bool:
        """Takes a macro's arguments from `rest`, and puts its expansion there.

        Returns False, and takes nothing, if the macro has parameters and no `(` follows.
        """
        lines: list[Item] = []
        arguments: dict[str, list[str]] = {}
        if macro.parameters is not None:
            if next((item for item in reversed(rest) if isinstance(item, str)), "") != "(":
                return False
            arguments = self._arguments(macro, rest, lines)
        body = self._built_in(macro) or self._substituted(macro, arguments, depth)
        self._made += len(body) + sum(map(len, arguments.values())) + 1
        if self._made > limits.MACRO_TOKENS:
            raise ValueError(f"macros expand to more than the limit of {limits.MACRO_TOKENS:,} tokens")
        self._active.add(macro.name)
        rest += [*lines[-1:], macro, *reversed(body)]
        return True

    def _built_in(self, macro: Macro) -> list[str]:
        """Returns the value of `__LINE__`, `__FILE__` or `__COUNTER__`, and nothing for another macro."""
        if macro.body:
            return []
        if macro.name == "__COUNTER__":
            self._counter += 1
            return [str(self._counter - 1)]
        return {"__LINE__": [str(self.line)], "__FILE__": [f'"{self.path}"']}.get(macro.name, [])

    def _arguments(self, macro: Macro, rest: list[Item], lines: list[Item]) -> dict[str, list[str]]:
        """Takes the brackets of a macro's call, and returns the tokens for each parameter."""
        names = macro.parameters or ()
        is_variadic = names[-1:] == (_VARIADIC,)
        self._next(rest, lines)
        found: list[list[str]] = [[]]
        depth = 0
        while (token := self._next(rest, lines)) != ")" or depth:
            if not token:
                raise ValueError(f"the call of the macro `{macro.name}` has no `)`")
            depth += (token == "(") - (token == ")")
            if token == "," and not depth and not (is_variadic and len(found) == len(names)):
                found.append([])
            else:
                found[-1].append(token)
        if is_variadic and len(found) == len(names) - 1:
            found.append([])
        if len(found) != len(names) and (names or found != [[]]):
            raise ValueError(f"the macro `{macro.name}` is given {len(found)} arguments for {len(names)}")
        return dict(zip(names, found, strict=False))

    def _substituted(self, macro: Macro, arguments: dict[str, list[str]], depth: int) -> list[str]:
        """Returns a macro's body with its arguments put in, and with `#` and `##` carried out."""
        body = macro.body
        if not arguments and "##" not in body:
            return list(body)
        expanded: dict[str, list[str]] = {}
        done: list[str] = []  # An empty token stands for an empty argument.
        for index, token in enumerate(body):
            before, after = body[index - 1] if index else "", body[index + 1 : index + 2]
            if token == "##" or (token == "#" and after and after[0] in arguments):
                continue
            if token not in arguments:
                part = [token]
            elif before == "#":
                part = [_quoted(arguments[token])]
            elif before == "##" or after == ("##",):
                part = arguments[token] or [""]
            else:
                if token not in expanded:
                    items = self.expand(list(arguments[token]), depth=depth + 1)
                    expanded[token] = [item for item in items if isinstance(item, str)]
                part = expanded[token]
            if before != "##":
                done += part
            elif token == _VARIADIC and done[-1] == ",":  # The comma goes if there are no further arguments.
                done[-1:] = [",", *part] if arguments[token] else [""]
            else:
                done[-1:] = [*(tokens(done[-1] + part[0]) or [""]), *part[1:]]
            if len(done) > limits.MACRO_TOKENS:
                break
        return list(filter(None, done))


def _quoted(argument: list[str]) -> str:
    """Returns the string that `#` makes of an argument. It has spaces only between two words."""
    pairs = pairwise(["", *argument])
    text = "".join(" " * (before[-1:].isalnum() and token[0].isalnum()) + token for before, token in pairs)
    return '"{}"'.format(re.sub(r'(["\\])', r"\\\1", text))
