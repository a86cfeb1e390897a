"""Finds the attributes that make an HLSL or Slang function an entry point, and the function that has each.

They are `[shader]`, `[numthreads]` and `[patchconstantfunc]`. Planning does this for every file, and on text
that is not preprocessed. So it searches for their names and reads only around them.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec import Struct

_NAMES = ("shader", "numthreads", "patchconstantfunc")
"""In lower case. DXC takes any."""
# It is filled in for each name, since a pattern that starts with plain text is far quicker to search for.
_WITH_ARGUMENT = r'(?a)(%s)\s*\(\s*(?:((?:"\w*"\s*)+|\w+\s*)\))?'
_IN_A_MACRO = rf"(?i)\b(?:{'|'.join(_NAMES)})\s*(?:\(|$)"
_NESTING = 3
_BRACKETS = "|".join([r'\[(?:"[^"\n]*"|[^][";]'] * _NESTING) + r")*+\]" * _NESTING
_UP_TO_A_NAME = (
    rf"{_BRACKETS}|\b(?:layout|__\w+)\s*\(|(\w+)\s*(?:<(?:[^()<>]|<[^()<>]*>)*>\s*)?\(|\w+|[;{{}}]|\Z"
)
_SCOPE = r"(?:\bnamespace\s+([\w.:\s]+)|\bstruct\s+(\w+)[^{};()]*)?\{|\}"


class Attribute(Struct, frozen=True):
    """An attribute of an entry point, and the function that has it."""

    function: str
    """The function's name, after its namespaces and with dots. Empty if no function follows."""
    stage: str
    """As the source spells it, or as the attribute implies it. Empty if only the preprocessor can tell."""
    stated: bool
    """Whether it is `[shader]`, and not an attribute that only implies a stage."""
    line: int
    conditional: bool = False
    """Whether the function stands inside an `#if`."""
    unclear: bool = False
    """Whether it takes the preprocessor to be sure of the function's name."""
    generic: bool = False
    """Whether the function has generic parameters."""
    unquoted: bool = False
    """Whether the stage is written without quotes, so that it may be a macro's name."""
    words: tuple[str, ...] = ()
    """The names from the attribute up to the function's own. A macro among them may change the function."""


def macros_with_attributes(macros: Mapping[str, Sequence[str]]) -> set[str]:
    """Returns the macros that have the name of an entry point's attribute in one of their texts."""
    return {name for name, texts in macros.items() if any(re.search(_IN_A_MACRO, text) for text in texts)}


def find(body: str, branch_start: Callable[[int], int | None]) -> Iterator[Attribute]:
    """Yields the attributes of entry points, in order, from code that has no comments and no directives.

    For a line inside an `#if`, `branch_start` gives that of the last directive before it, and otherwise None.
    """
    lower = body.encode("ascii", "replace").lower().decode()  # Unlike `str.lower`, this moves no character.
    matches = [
        match for name in _NAMES if name in lower for match in re.finditer(_WITH_ARGUMENT % name, lower)
    ]
    for match in sorted(matches, key=re.Match.start):
        start, is_stated = match.start(), match[1] == "shader"
        # The match may be the end of a longer name, or a call.
        if body[start - 1 : start] not in "[,) \t\n" or not (brackets := _brackets_around(body, start)):
            continue
        words = []
        for token in re.compile(_UP_TO_A_NAME).finditer(body, brackets.end()):
            words += [token[1] or token[0]] if token[1] or token[0].isidentifier() else []
            if token[1] or token[0] in ";{}":
                break
        scopes, is_in_struct = _open_scopes(body[: token.start()])
        line = body.count("\n", 0, start) + 1
        branch = branch_start(line + body.count("\n", start, token.start()))
        argument = body[slice(*match.span(2))].strip()
        if is_stated:
            stage = "".join(argument.replace('"', " ").split())
        else:
            stage = _stage_with_threads(body, start, token.end()) if match[1] == "numthreads" else "hull"
        unquoted = is_stated and not argument.startswith('"')
        yield Attribute(
            ".".join([*scopes, token[1]]) if token[1] else "",
            stage,
            is_stated,
            line,
            conditional=branch is not None,
            unclear=is_in_struct or (branch or 0) > line,
            generic="<" in token[0],
            unquoted=unquoted,
            words=(*words, argument) if unquoted else tuple(words),
        )


def _stage_with_threads(body: str, attribute: int, parameters: int) -> str:
    """Returns `mesh`, `task` or `compute` for a function that has `[numthreads]`.

    `attribute` and `parameters` are the offsets in `body` of that attribute and of the function's parameters.
    """
    start = max(body.rfind(end, 0, attribute) for end in ";}") + 1
    if "outputtopology" in body[start:parameters].lower():
        return "mesh"
    depth = 0
    for token in re.finditer(r"[{}]|\bDispatchMesh\b", body[parameters:]) if "DispatchMesh" in body else ():
        if token[0] == "DispatchMesh":
            return "task"
        if not (depth := depth + (token[0] == "{") - (token[0] == "}")):
            break
    return "compute"


def _brackets_around(body: str, offset: int) -> re.Match[str] | None:
    """Returns the innermost pair of square brackets that holds this offset of `body`, if there is one."""
    start = offset
    for _ in range(_NESTING):
        if (start := body.rfind("[", 0, start)) < 0:
            break
        if (brackets := re.compile(_BRACKETS).match(body, start)) and brackets.end() > offset:
            return brackets
    return None


def _open_scopes(code: str) -> tuple[list[str], bool]:
    """Returns the names of the namespaces and structs open at the end of `code`, and whether a struct is."""
    if code.count("{") == code.count("}"):
        return [], False
    scopes: list[re.Match[str]] = []
    for token in re.finditer(_SCOPE, code):
        scopes = scopes[:-1] if token[0] == "}" else [*scopes, token]
    names = ("".join((scope[1] or scope[2] or "").split()).replace("::", ".") for scope in scopes)
    return list(filter(None, names)), any(scope[2] for scope in scopes)


def declares(code: str, name: str) -> bool:
    """Returns whether code without comments declares a function of this name, and does not only call it."""
    return any(
        not re.search(r"(?:\breturn|\belse|[^\w\s>*])\s*\Z", code[max(use.start() - 80, 0) : use.start()])
        for use in re.finditer(rf"\b{name}\s*\(", code)
    )
