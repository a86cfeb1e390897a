"""The members of structs and the parameters of functions, in any preprocessed HLSL or Slang.

It knows brackets and a few keywords, so it also reads templates, generics and whatever a compiler adds next.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from msgspec import Struct

from shader_assets.compilers.constants import value_of, with_whole_names

_TOKEN = re.compile(r'"(?:\\.|[^"\\\n])*"|\w+|::|<<|>>|\S')
_LOCATION = re.compile(r"\bvk(?: :: |_)location \(")
_ANGLES = {"<": 1, ">": -1, ">>": -2}
_SCOPES = ("struct", "class", "cbuffer", "tbuffer", "namespace", "enum")
_ALIASES = ("typedef", "typealias", "using")


class Member(Struct, frozen=True):
    """Or a parameter, or a function's result."""

    name: str
    words: tuple[str, ...]
    """Its modifiers and type."""
    after_colon: tuple[str, ...]
    """A semantic or a width, with whole names for constants."""
    is_located: bool


class Members(Struct):
    structs: list[tuple[str, list[Member]]] = []
    """Each with its whole name, whose last part is empty if it has none. A base is a member too."""
    functions: dict[str, list[Member]] = {}
    """By own name. A result has the modifier `out`."""
    aliases: dict[str, tuple[str, ...]] = {}
    """The words of each type that a typedef names."""
    constants: dict[str, int | None] = {}


def members(code: str) -> Members:
    found = Members()
    _read(found, ['""' if token[0] == '"' else token for token in _TOKEN.findall(code)], [""])
    return found


def _items(tokens: Iterable[str]) -> Iterator[str]:
    """Tokens, but a pair of brackets is one item with all that it holds."""
    held, depth = [], 0
    for token in tokens:
        held.append(token)
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if depth <= 0:
            yield " ".join(held)
            held, depth = [], 0


def _inside(item: str) -> list[str]:
    return item.split()[1:-1]


def _statements(tokens: Iterable[str]) -> Iterator[list[str]]:
    statement: list[str] = []
    for item in _items(tokens):
        if item != ";":
            statement.append(item)
        if statement and (item == ";" or (item[0] == "{" and "typedef" not in statement)):
            yield statement
            statement = []


def _between_commas(items: Iterable[str]) -> Iterator[list[str]]:
    part, depth, is_type = list[str](), 0, True
    for item in items:
        is_type = is_type and item not in (":", "=")
        depth += _ANGLES.get(item, 0) if is_type else 0
        if item == "," and depth <= 0:
            yield part
            part, depth, is_type = [], 0, True
        else:
            part.append(item)
    if part:
        yield part


def _after(mark: str, items: Sequence[str], scopes: list[str], found: Members) -> tuple[str, ...]:
    tokens = " ".join(items[items.index(mark) + 1 :]).split() if mark in items else []
    return with_whole_names(tokens, scopes, found.constants)


def _member(items: Sequence[str], after_colon: tuple[str, ...] = (), shared: Sequence[str] = ()) -> Member:
    """`shared` are the words of an earlier declarator."""
    head = list(takewhile(lambda item: item not in (":", "="), items))
    *words, name = [*shared, *filter(str.isidentifier, head)] or [""]
    if not words:  # It has only a type.
        words, name = [name], ""
    return Member(name, tuple(words), after_colon, any(map(_LOCATION.search, head)))


def _read(found: Members, tokens: Iterable[str], scopes: list[str]) -> list[Member]:
    """Gives the variables. `scopes` are those around them, from the inside out."""
    variables: list[Member] = []
    for items in _statements(tokens):
        head = list(takewhile(lambda item: item not in (":", "=") and item[0] != "{", items))
        call = next((index for index, item in enumerate(head) if item[0] == "("), None)
        body = next((index for index, item in enumerate(items) if item[0] == "{"), None)
        if call and "=" not in items:
            result = _member(["out", *head[:call]])
            parameters = map(_member, _between_commas(_items(_inside(head[call]))))
            found.functions.setdefault(result.name, []).extend([result, *parameters])
        elif body and any(item in _SCOPES for item in items[:body]):
            _read_scope(found, items, body, scopes)
        elif items[0] == "using" and items[1:2] == ["namespace"]:
            scopes = [*scopes, "".join(items[2:]).replace("::", ".") + "."]
        elif any(item in _ALIASES for item in head):
            found.aliases[_member(items).name] = tuple(filter(str.isidentifier, items))
        elif body is None or "=" in items:
            shared: Sequence[str] = ()
            for part in _between_commas(items):
                declarator = list(takewhile(lambda item: item != "=", part))
                variables.append(each := _member(declarator, _after(":", declarator, scopes, found), shared))
                shared = each.words
                if "const" in shared:
                    value = value_of(_after("=", part, scopes, found), found.constants)
                    found.constants[scopes[0] + each.name] = value
    return variables


def _read_scope(found: Members, items: list[str], body: int, scopes: list[str]) -> None:
    start = max(index for index, item in enumerate(items[:body]) if item in _SCOPES) + 1
    head = [item for item in items[start:body] if item.isidentifier() or item in (":", "<")]
    name = ".".join(takewhile(str.isidentifier, head))
    inner, bases = [f"{scopes[0]}{name}.", *scopes], tuple(head[head.index(":") :] if ":" in head else ())
    if "typedef" in items[:start] and items[body + 1 :]:
        found.aliases[items[body + 1]] = (name,)
    if "enum" in items[:start]:
        following: tuple[str, ...] = ("0",)
        for part in _between_commas(_items(_inside(items[body]))):
            value = value_of(_after("=", part, inner, found) or following, found.constants)
            for scope in inner[: 2 if items[start - 1] == "enum" else 1]:
                found.constants[scope + part[0]] = value
            following = (str(value), "+", "1")
        return
    variables = _read(found, _inside(items[body]), inner)
    if items[start - 1] != "namespace":
        found.structs.append((scopes[0] + name, [Member("base", bases, (), False), *variables]))
