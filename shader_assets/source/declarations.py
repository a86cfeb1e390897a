"""Reads the declarations in preprocessed code: structs and functions of HLSL and Slang, and GLSL's globals.

It knows brackets and a few keywords, and no types. So it never fails, and also reads templates, generics and
whatever a compiler adds next. It works on *items*: an item is a token, or a pair of brackets with all the
tokens inside, joined by spaces, such as `( location = 0 )`.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, takewhile

from msgspec import Struct

from shader_assets.source import lexer
from shader_assets.source.directives import Source
from shader_assets.source.integers import add_enumerators, value_of, with_qualified_names

_LOCATION = re.compile(r"\bvk(?: :: |_)location \(")
_ANGLES = {"<": 1, ">": -1, ">>": -2}
_BRACKETS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_SCOPES = ("struct", "class", "cbuffer", "tbuffer", "namespace", "enum")
_ALIASES = ("typedef", "typealias", "using")


class Member(Struct, frozen=True):
    """A member of a struct, a parameter of a function, or a function's result."""

    name: str
    words: tuple[str, ...]
    """Its modifiers and the names in its type."""
    after_colon: tuple[str, ...]
    """The tokens of its semantic or of its width as a bit field, with qualified names for constants."""
    is_located: bool
    """Whether it has a `vk::location`."""


class Members(Struct):
    """The structs, functions, typedefs and integer constants that some HLSL or Slang declares."""

    structs: list[tuple[str, list[Member]]] = []
    """Each with its qualified name, whose last part is empty if it has none. Bases are a first member."""
    functions: dict[str, list[Member]] = {}
    """The result and parameters of the functions with each unqualified name. A result has the word `out`."""
    aliases: dict[str, tuple[str, ...]] = {}
    """The words of the type that each typedef names."""
    constants: dict[str, int | None] = {}
    """By qualified name. None is for one whose value is no plain integer."""


class Global(Struct, frozen=True):
    """One declaration outside GLSL's functions, such as `layout(set = 1) uniform Camera { ... } camera;`."""

    text: str
    """All of it, with a space between tokens."""
    words: list[str]
    """The names outside brackets: its qualifiers, its type and its variables."""
    variables: list[str]
    """The variables that it declares, which for a block are the instances. A lone `in;` gives `in`."""
    block: str | None = None
    """The name of its interface block, if it has one."""
    members: list[str] = []
    """The names of that block's members."""


def members(code: str) -> Members:
    """Returns the structs, functions, typedefs and integer constants in preprocessed HLSL or Slang."""
    return members_in(code_tokens(code))


def members_in(tokens: Iterable[str]) -> Members:
    """Returns what `members` does, given the `code_tokens`."""
    found = Members()
    _read(found, tokens, [""])
    return found


def glsl_globals(code: str) -> Iterator[Global]:
    """Yields the declarations of variables, blocks and structs outside the functions of preprocessed GLSL."""
    for items in statements(code_tokens(code), is_glsl=True):
        body = next((index for index, item in enumerate(items) if item[0] == "{"), 0)
        if body and _is_glsl_function(items[: body + 1]):
            continue
        head = " ".join(items), list(filter(str.isidentifier, items)), _glsl_variables(items)
        if body and "struct" not in items:
            inner = statements(inside(items[body]), is_glsl=True)
            yield Global(
                *head, items[body - 1], [name for member in inner for name in _glsl_variables(member)]
            )
        else:
            yield Global(*head)


def _is_glsl_function(items: Sequence[str]) -> bool:
    """Returns whether the braces at the end of a GLSL statement are a function's body."""
    return len(items) > 1 and items[-2][-1] in ")]"


def _glsl_variables(items: Sequence[str]) -> list[str]:
    """Returns the name before each comma of a GLSL declaration and before its end, apart from array sizes."""
    words = [item for item in items if item[0] != "["]
    return [word for word, after in pairwise([*words, ","]) if after == "," and word.isidentifier()]


def code_tokens(code: str) -> list[str]:
    """Returns the tokens outside directives. Quoted literals are emptied, so that no token holds a space."""
    return ['""' if token[0] in "\"'" else token for token in lexer.tokens(Source(code).body)]


def items_of(tokens: Iterable[str]) -> Iterator[str]:
    """Yields the tokens outside brackets, and each pair of brackets as one item with all that it holds."""
    held, depth = [], 0
    for token in tokens:
        if token in _BRACKETS:
            depth += _BRACKETS[token]
        elif not depth:
            yield token
            continue
        held.append(token)
        if depth <= 0:
            yield " ".join(held)
            held, depth = [], 0


def inside(item: str) -> list[str]:
    """Returns the tokens between the outer brackets of an item."""
    return item.split()[1:-1]


def statements(tokens: Iterable[str], *, is_glsl: bool = False) -> Iterator[list[str]]:
    """Yields the items of each declaration, without its semicolon.

    In GLSL only a function ends with its braces. In HLSL and Slang all but a typedef do, since no semicolon
    need follow. The variables after a struct are then a statement of their own.
    """
    statement: list[str] = []
    for item in items_of(tokens):
        if item != ";":
            statement.append(item)
        is_body = item[0] == "{" and (_is_glsl_function(statement) if is_glsl else "typedef" not in statement)
        if statement and (item == ";" or is_body):
            yield statement
            statement = []


def without_generics(items: Sequence[str]) -> list[str]:
    """Returns a declaration's items without anything between `<` and `>`."""
    if "<" not in items:
        return list(items)
    kept, depth = [], 0
    for item in items:
        depth += item == "<"
        kept += [item] * (depth <= 0)
        depth -= item.count(">") if item in (">", ">>") else 0
    return kept


def between_commas(items: Iterable[str]) -> Iterator[list[str]]:
    """Yields the items of each declarator or parameter. A comma among a type's `<...>` divides nothing."""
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


def _after(sign: str, items: Sequence[str], scopes: list[str], found: Members) -> tuple[str, ...]:
    """Returns the tokens after a declarator's `:` or `=`, with qualified names for constants, or none."""
    tokens = " ".join(items[items.index(sign) + 1 :]).split() if sign in items else []
    return with_qualified_names(tokens, scopes, found.constants)


def _member(items: Sequence[str], after_colon: tuple[str, ...] = (), shared: Sequence[str] = ()) -> Member:
    """Returns the member that one declarator declares. In `int a, b`, `b` has `int` as its `shared` words."""
    head = list(takewhile(lambda item: item not in (":", "="), items))
    *words, name = [*shared, *filter(str.isidentifier, head)] or [""]
    if not words:  # It has only a type.
        words, name = [name], ""
    return Member(name, tuple(words), after_colon, any(map(_LOCATION.search, head)))


def _read(found: Members, tokens: Iterable[str], scopes: list[str]) -> list[Member]:
    """Adds the declarations of one file, namespace or struct to `found`, and returns its variables.

    `scopes` are those in which its names are looked up, from the inside out.
    """
    variables: list[Member] = []
    for items in statements(tokens):
        head = list(takewhile(lambda item: item not in (":", "=") and item[0] != "{", items))
        call = next((index for index, item in enumerate(head) if item[0] == "("), None)
        body = next((index for index, item in enumerate(items) if item[0] == "{"), None)
        if call and "=" not in items:
            result = _member(["out", *head[:call]])
            parts = between_commas(items_of(inside(head[call])))
            parameters = [_member(part, _after(":", part, scopes, found)) for part in parts]
            found.functions.setdefault(result.name, []).extend([result, *parameters])
        elif body and any(item in _SCOPES for item in items[:body]):
            _read_scope(found, items, body, scopes)
        elif items[0] == "using" and items[1:2] == ["namespace"]:
            scopes = [*scopes, "".join(items[2:]).replace("::", ".") + "."]
        elif any(item in _ALIASES for item in head):
            found.aliases[_member(items).name] = tuple(filter(str.isidentifier, items))
        elif body is None or "=" in items:
            shared: Sequence[str] = ()
            for part in between_commas(items):
                declarator = list(takewhile(lambda item: item != "=", part))
                variable = _member(declarator, _after(":", declarator, scopes, found), shared)
                variables.append(variable)
                if "const" in (shared := variable.words):
                    value = value_of(_after("=", part, scopes, found), found.constants)
                    found.constants[scopes[0] + variable.name] = value
    return variables


def _read_scope(found: Members, items: list[str], body: int, scopes: list[str]) -> None:
    """Adds a struct, cbuffer, namespace or enum to `found`. `body` is the index of its braces in `items`."""
    start = max(index for index, item in enumerate(items[:body]) if item in _SCOPES) + 1
    head = [item for item in items[start:body] if item.isidentifier() or item in (":", "<")]
    name = ".".join(takewhile(str.isidentifier, head))
    inner, bases = [f"{scopes[0]}{name}.", *scopes], tuple(head[head.index(":") :] if ":" in head else ())
    if "typedef" in items[:start] and items[body + 1 :]:
        found.aliases[items[body + 1]] = (name,)
    if "enum" in items[:start]:
        parts = (" ".join(part).split() for part in between_commas(items_of(inside(items[body]))))
        add_enumerators(found.constants, parts, inner, is_scoped=items[start - 1] != "enum")
        return
    variables = _read(found, inside(items[body]), inner)
    if items[start - 1] != "namespace":
        found.structs.append((scopes[0] + name, [Member("base", bases, (), False), *variables]))
