"""Takes what an entry point can never reach out of preprocessed HLSL or Slang.

It goes by names alone, and errs towards keeping: a function stays if any code that stays has its name.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, takewhile

from shader_assets.base import memo
from shader_assets.base.grouping import grouped
from shader_assets.source import lexer
from shader_assets.source.declarations import between_commas, code_tokens, inside, items_of, without_generics

_SCOPES = frozenset({"struct", "class", "namespace", "extension"})
_BOUNDS = rf"{{|}}|;|{lexer.STRING}|'\\?.'"
_ENDS_WITH_SEMICOLON = r"[^(]*(?:\b(?:struct|class|enum)\b[^(]*|=\s*)"
"""Matches what stands before the braces of a type or of an initialiser."""

_Piece = tuple[str, str, str]
"""Some code: the struct or global that it belongs to, the function that it is, and its text.

It is needed once both of these names have come up. Either may be empty.
"""


def without_uncalled(tokens: Iterable[str], roots: Iterable[str]) -> list[str]:
    """Returns code's tokens without the functions and methods that those named in `roots` cannot reach."""
    return _reached([("", name, text) for name, text in _pieces(tokens)], roots).split()


def reachable(code: str, roots: Iterable[str], marker: str) -> str:
    """Returns HLSL without the functions, structs and globals that the functions in `roots` cannot reach.

    A declaration that has the text `marker` stays. Each is parsed once, since shaders share their headers.
    """
    declarations = _top_level(re.sub(r"\n[ \t]*#.*", "\n", f"\n{code}"))
    return _reached([piece for text in declarations for piece in _parsed(text, marker)], roots)


def _reached(pieces: Sequence[_Piece], roots: Iterable[str]) -> str:
    """Returns the text of the pieces that the names in `roots` lead to, in their order."""
    waiting, reached, pending = grouped(pieces, lambda piece: piece[1]), set[str](), {"", *roots}
    while pending:
        reached.add(word := pending.pop())
        for piece in waiting.pop(word, ()):
            if piece[0] in reached:
                pending |= set(piece[2].split()) - reached
            else:
                waiting.setdefault(piece[0], []).append(piece)
    return " ".join(text for owner, name, text in pieces if owner in reached and name in reached)


def _top_level(code: str) -> Iterator[str]:
    """Yields all of some code, cut after each declaration. A namespace is cut up too."""
    start, depth, ends_at_brace = 0, 0, True
    for found in re.finditer(_BOUNDS, code):
        if (sign := found[0]) == "{":
            if not depth:
                head = code[start : found.start()]
                ends_at_brace = not re.fullmatch(_ENDS_WITH_SEMICOLON, head)
            depth += bool(depth) or "namespace" not in head.split()[-2:]
        elif sign == "}" and depth:
            depth -= 1
        if not depth and (sign == ";" or (sign in "{}" and ends_at_brace)):
            yield code[start : found.end()].lstrip()
            start, ends_at_brace = found.end(), True
    yield code[start:]


@memo.by_text
def _parsed(declaration: str, marker: str) -> list[_Piece]:
    """Returns the pieces of one text that `_top_level` has yielded."""
    tokens = code_tokens(declaration)
    if marker in declaration or tokens.count("{") != tokens.count("}"):
        return [("", "", " ".join(tokens))]
    owner, runs = _declared_name(list(items_of(tokens))), groupby(_pieces(tokens), lambda piece: piece[0])
    return [(owner, name, " ".join(text for _, text in run)) for name, run in runs]


def _declared_name(items: list[str]) -> str:
    """Returns the name of the one struct, alias or variable that a declaration has, or else "".

    A variable whose initialiser has a call gives "" too, since that runs although nothing reads it.
    """
    head = without_generics(list(takewhile(lambda item: item not in (":", "=", ";"), items)))
    words = [item for item in head if item.isidentifier()]
    if items[-1:] != [";"] or not words or "::" in head[-2:] or any(item[0] == "(" for item in head):
        return ""
    has_value = "=" in without_generics(items)
    if not has_value and any(item[0] == "{" for item in items):
        return words[-1] if words[-2:-1] in (["struct"], ["class"]) and items[-2][0] == "{" else ""
    has_call = has_value and any(item[0] == "(" for item in items)
    return "" if has_call or len(list(between_commas(items))) > 1 else words[-1]


def _pieces(tokens: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yields all of some code in order: each function as its name and its text, and the rest with no name."""
    held: list[str] = []
    for item in items_of(tokens):
        if item != ";" and item[0] != "{":
            held.append(item)
            continue
        head = without_generics(held)
        if item != ";" and not _SCOPES.isdisjoint(head) and not any(word[0] == "(" for word in head):
            yield "", " ".join([*held, "{"])
            yield from _pieces(inside(item))
            yield "", "}"
        else:
            yield _function_name(head), " ".join([*held, item])
        held = []
    yield "", " ".join(held)


def _function_name(head: list[str]) -> str:
    """Returns the name of the function that a declaration's items start, or "" if it must stay in any case.

    Some are called without their name: an operator, an export, Slang's `__init`, and a function with an
    attribute such as `[BackwardDerivativeOf(f)]`.
    """
    call = next((place for place, item in enumerate(head) if item[0] == "("), 0)
    before = head[:call]
    if len(before) < 2 or any(item in ("=", ":", "operator", "export") or "Of (" in item for item in before):
        return ""
    return before[-1] if before[-1].isidentifier() and not before[-1].startswith("__") else ""
