"""The attributes that make a function of HLSL or Slang an entry point, in source or in preprocessed code."""

import re
from collections.abc import Iterator

from msgspec import Struct

from shader_assets.spirv.target import stage_named

ATTRIBUTE_NAMES = (b"shader", b"numthreads", b"patchconstantfunc")
"""In lower case. DXC takes any."""

_DIRECTIVE = re.compile(rb"\n[ \t]*#[ \t]*(\w*)(?:.*\\\n)*.*")
# One for each name, since a pattern that starts with plain text is far quicker to search for.
_ATTRIBUTES = [re.compile(rb'(%b)\s*\(\s*(?:((?:"\w*"\s*)+|\w+\s*)\))?' % name) for name in ATTRIBUTE_NAMES]
_NESTING = 3
_BRACKETS = b"|".join([rb'\[(?:"[^"\n]*"|[^][";]'] * _NESTING) + rb")*+\]" * _NESTING
_GROUP = re.compile(_BRACKETS)
_UP_TO_A_NAME = re.compile(
    rb"%b|\b(?:layout|__\w+)\s*\(|(\w+)\s*(?:<(?:[^()<>]|<[^()<>]*>)*>\s*)?\(|\w+|[;{}]|\Z" % _BRACKETS
)
_SCOPE = re.compile(rb"(?:\bnamespace\s+([\w.:\s]+)|\bstruct\s+(\w+)[^{};()]*)?\{|\}")
_IN_A_FUNCTION = re.compile(rb"[{}]|\bDispatchMesh\b")
_SPLIT_WORD = re.compile(rb"\\\n(?<=\w\\\n)(?=\w)")
_NOT_A_TYPE = re.compile(rb"(?:\breturn|\belse|[^\w\s>*])\s*\Z")


class Mark(Struct, frozen=True):
    """An attribute, and the function that has it."""

    name: str
    """With its namespaces. Empty if no function follows."""
    stage: str
    """As the source spells it. Empty if only the preprocessor can tell."""
    stated: bool
    """Whether it is `[shader]`, and not an attribute that only implies a stage."""
    line: int
    conditional: bool = False
    """Whether the function stands inside `#if`."""
    unclear: bool = False
    """Whether it takes the preprocessor to be sure of the name."""
    generic: bool = False
    words: tuple[bytes, ...] = ()
    """From the attribute to the function's name. A macro among them may change the name."""


def without_directives(code: bytes) -> bytes:
    """Every other character keeps its place."""

    def blank(match: re.Match[bytes]) -> bytes:
        return b"\n".join(b" " * len(line) for line in match[0].split(b"\n"))

    return _DIRECTIVE.sub(blank, b"\n" + code)[1:] if b"#" in code else code


def find(code: bytes) -> Iterator[Mark]:
    """`code` has no comments."""
    lower = (code := _SPLIT_WORD.sub(b"", code)).lower()
    if not (attributes := [each for pattern in _ATTRIBUTES for each in pattern.finditer(lower)]):
        return
    body = without_directives(code)
    directives = _DIRECTIVE.finditer(b"\n" + code) if b"endif" in code else ()
    branches = [(each.start(), each[1].startswith(b"if") - (each[1] == b"endif")) for each in directives]
    for attribute in sorted(attributes, key=re.Match.start):
        start = attribute.start()
        # It may be the end of a longer name, or stand in a directive.
        if (
            body[start - 1 : start] not in b"[,) \t\n"
            or body[start] == ord(" ")
            or not (group := _group_around(body, start))
        ):
            continue
        words = []
        for token in _UP_TO_A_NAME.finditer(body, group.end()):
            words += [token[1] or token[0]] if token[1] or token[0].decode("latin-1").isidentifier() else []
            if token[1] or token[0] in b";{}":
                break
        scopes, in_struct = _scopes(body[: token.start()])
        conditional = sum(step for at, step in branches if at < token.start()) > 0
        if attribute[1] == b"shader":
            argument = body[slice(*attribute.span(2))].strip()
            stage = "".join(argument.decode().replace('"', " ").split())
            if not argument.startswith(b'"'):
                words.append(argument)
                stage = stage if stage_named(stage) else ""
        else:
            stage = _stage_with_threads(body, start, token.end()) if attribute[1] == b"numthreads" else "hull"
        yield Mark(
            b".".join([*scopes, token[1]]).decode() if token[1] else "",
            stage,
            stated=attribute[1] == b"shader",
            line=body.count(b"\n", 0, start) + 1,
            conditional=conditional,
            unclear=in_struct or (conditional and any(start < at < token.start() for at, _ in branches)),
            generic=b"<" in token[0],
            words=tuple(words),
        )


def _stage_with_threads(body: bytes, attribute: int, parameters: int) -> str:
    """Of the function that has `[numthreads]` and its parameters at these places."""
    start = max(body.rfind(end, 0, attribute) for end in (b";", b"}")) + 1
    if b"outputtopology" in body[start:parameters].lower():
        return "mesh"
    depth = 0
    for token in _IN_A_FUNCTION.finditer(body, parameters) if b"DispatchMesh" in body else ():
        if token[0] == b"DispatchMesh":
            return "task"
        if not (depth := depth + (token[0] == b"{") - (token[0] == b"}")):
            break
    return "compute"


def _group_around(body: bytes, place: int) -> re.Match[bytes] | None:
    start = place
    for _ in range(_NESTING):
        if (start := body.rfind(b"[", 0, start)) < 0:
            break
        if (group := _GROUP.match(body, start)) and group.end() > place:
            return group
    return None


def _scopes(code: bytes) -> tuple[list[bytes], bool]:
    """The namespaces and structs that are open at the end of `code`, and whether a struct is."""
    if code.count(b"{") == code.count(b"}"):
        return [], False
    scopes: list[re.Match[bytes]] = []
    for token in _SCOPE.finditer(code):
        scopes = scopes[:-1] if token[0] == b"}" else [*scopes, token]
    names = (b"".join((each[1] or each[2] or b"").split()).replace(b"::", b".") for each in scopes)
    return list(filter(None, names)), any(each[2] for each in scopes)


def declares(code: bytes, name: str) -> bool:
    """Whether there is a function of this name, with or without attributes."""
    return any(
        not _NOT_A_TYPE.search(code[max(each.start() - 80, 0) : each.start()])
        for each in re.finditer(rb"\b%b\s*\(" % name.encode(), code)
    )
