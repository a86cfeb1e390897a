"""Finds a layout's `SourceFacts` in source text."""

import re
from collections.abc import Container, Iterable, Iterator

from shader_assets.errors import ShaderError
from shader_assets.layout.facts import DeclaredBits, Semantic

_MAY_HAVE_BIT_FIELDS = re.compile(
    rb"\b(?:\w+\s+\w+\s*:\s*\d|(?:u?int\w*|dword|bool)\s+\w+\s*:\s*(?!(?i:sv_))[\w(])"
)
_STRUCT_OR_BRACE = re.compile(r"\b(?:struct|class)\s+(?:\[[^{;]*\]\s*)?(\w+)[^{};()]*\{|[{};]")
_DECLARATOR = re.compile(r"(?:(\w+)\s+)?(\w+)?\s*(?<!:):(?!:)\s*(.+?)\s*$", re.DOTALL)
_CONSTANT = re.compile(r"\bconst\s+\w+\s+(\w+)\s*=\s*([^;]+?)\s*;")
_NUMBER = re.compile(r"[(\s]*(0x[\da-f]+|[1-9]\d*|0)u?[)\s]*", re.IGNORECASE)
_REFERENCE = re.compile(r"layout\s*\(([^;{}]*\bbuffer_reference\b[^;{}]*?)\bbuffer\s+(\w+)\s*\{")
_ALIGNMENT = re.compile(r"buffer_reference_align\s*=\s*(\d+)")
_LOCATED = re.compile(rb"vk(?:\s*::\s*|_)location\s*\([^;{}]{0,300}?(?<!:):(?!:)\s*(\w+)")
_SEMANTIC = re.compile(r"(.*?)(\d*)")


def may_have_bit_fields(texts: Iterable[bytes]) -> bool:
    return any(map(_MAY_HAVE_BIT_FIELDS.search, texts))


def _members(code: str) -> Iterator[tuple[str, str]]:
    """The name of the struct, and the text, of each declaration that stands directly in one."""
    scopes: list[str | None] = []
    start = 0
    for match in _STRUCT_OR_BRACE.finditer(code):
        if match[0] == ";" and scopes and scopes[-1]:
            yield scopes[-1], code[start : match.start()]
        elif match[0] == "}":
            del scopes[-1:]
        elif match[0] != ";":
            scopes.append(match[1])
        start = match.end()


def _is_semantic(text: str, constants: Container[str]) -> bool:
    """Whether what follows a member's colon is a semantic or a `packoffset(...)`, and so no width."""
    return (text.isidentifier() and text not in constants) or (text[:1].isalpha() and "(" in text)


def bit_fields(code: str) -> dict[str, list[list[DeclaredBits]]]:
    """`code` is preprocessed HLSL or Slang."""
    constants = dict(_CONSTANT.findall(code))
    found: dict[str, list[list[DeclaredBits]]] = {}
    for struct, member in _members(code):
        runs, type_name = found.setdefault(struct, [[]]), ""
        for declarator in member.split(",") if member.strip() else ():
            match = _DECLARATOR.search(declarator)
            if match is None or _is_semantic(match[3], constants):
                runs.append([])  # An ordinary member, with or without a semantic.
                continue
            type_name = match[1] or type_name
            if not (width := _NUMBER.fullmatch(constants.get(match[3]) or match[3])):
                raise ShaderError(
                    f"the layout cannot tell the width of `{struct}.{match[2]}`; make it a plain number"
                )
            if int(width[1], 0):
                runs[-1].append(DeclaredBits(match[2], int(width[1], 0), type_name.startswith("int")))
            else:
                runs.append([])
    return {name: [run for run in runs if run] for name, runs in found.items() if any(runs)}


def alignments(code: str) -> dict[str, int]:
    """`code` is preprocessed GLSL. Without a word on it, a buffer reference is aligned to 16 bytes."""
    stated = {name: _ALIGNMENT.search(qualifiers) for qualifiers, name in _REFERENCE.findall(code)}
    return {name: int(match[1]) if match else 16 for name, match in stated.items()}


def _whole(semantic: str) -> str:
    """`texcoord` is `TEXCOORD0`."""
    name, index = match.groups() if (match := _SEMANTIC.fullmatch(semantic)) else (semantic, "")
    return f"{name.upper()}{int(index or 0)}"


def semantics(variables: Iterable[tuple[str, str]], texts: Iterable[bytes]) -> dict[str, Semantic]:
    """`variables` has each one's key in `SourceFacts.semantics` and its semantic. `texts` are sources."""
    located = {_whole(each.decode()) for text in texts for each in _LOCATED.findall(text)}
    return {key: Semantic(_whole(text), _whole(text) in located) for key, text in variables if text}
