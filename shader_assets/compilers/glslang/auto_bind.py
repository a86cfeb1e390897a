"""Finds what `auto_bind` numbers, which a module does not tell from what its source numbers."""

import re
from collections.abc import Iterator

from shader_assets.errors import Diagnostic
from shader_assets.layout.facts import SourceFacts

_TOKEN = re.compile(r'^[ \t]*#.*|"[^"\n]*"|\w+|\S', re.MULTILINE)
_KINDS = {"in": "input", "out": "output", "uniform": "resource", "buffer": "resource"}
_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")


def _statements(tokens: list[str]) -> Iterator[list[str]]:
    """Those that end with `;` outside all brackets. Functions are left out."""
    start, depth, is_function = 0, 0, False
    for index, token in enumerate(tokens):
        if token == "{" and not depth:
            is_function = tokens[index - 1] in (")", "]")
        depth += (token in _OPENING) - (token in _CLOSING)
        if not depth and (token == ";" or (token == "}" and is_function)):
            if token == ";":
                yield tokens[start : index + 1]
            start, is_function = index + 1, False


def _outermost(tokens: list[str]) -> list[str]:
    """Each pair of brackets, with what it holds, becomes the opening one."""
    kept, depth = [], 0
    for token in tokens:
        if not depth:
            kept.append(token)
        depth += (token in _OPENING) - (token in _CLOSING)
    return kept


def _declared(statement: list[str]) -> list[str]:
    words = [token for token in _outermost(statement) if token != "["]
    return [
        words[i - 1] for i, token in enumerate(words) if token in (",", ";") and words[i - 1].isidentifier()
    ]


def assigned(code: str) -> dict[str, str]:
    """For `SourceFacts`, from preprocessed code."""
    found: dict[str, str] = {}
    for statement in _statements([each for each in _TOKEN.findall(code) if "#" not in each]):
        outer = _outermost(statement)
        kind = next((_KINDS[token] for token in outer if token in _KINDS), None)
        stated = r"\bbinding =|\bpush_constant\b" if kind == "resource" else r"\blocation ="
        if kind is None or re.search(stated, " ".join(statement), re.IGNORECASE):
            continue
        names = {name: name for name in _declared(statement) if name not in _KINDS}
        if "{" in outer and "struct" not in outer:
            block = outer[outer.index("{") - 1]
            if kind == "resource":
                names = {block: block}
            elif names:
                names = dict.fromkeys(names, block)
            else:
                members = _statements(statement[statement.index("{") + 1 : -2])
                names = {name: f"{block}.{name}" for member in members for name in _declared(member)}
        found |= {f"{kind} {name}": linked for name, linked in names.items()}
    return found


def unused_warnings(spirv: bytes, facts: SourceFacts) -> tuple[Diagnostic, ...]:
    """glslang numbers only what is used. The rest stands at binding 0, where a host must not bind it."""
    from shader_assets.layout.reflect import reflect
    from shader_assets.spirv.module import Module

    descriptors = reflect(Module.parse(spirv), facts).descriptors
    taken = {each.where for each in descriptors if each.used}
    names = [
        f"`{each.name}`" for each in descriptors if each.assigned and not each.used and each.where in taken
    ]
    text = f"`auto_bind` leaves what is unused at binding 0, which is taken: do not bind {', '.join(names)}"
    return (Diagnostic(text, level="warning"),) if names else ()
