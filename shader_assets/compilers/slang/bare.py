"""Rewrites Slang source so that Slang can keep its unused declarations where it otherwise fails to.

Slang aborts on an array of `ByteAddressBuffer`, and crashes on many pointers that code uses or that an entry
point takes. The bare source declares the same interface without any of those. It is only ever reflected.
"""

import re
from collections.abc import Iterator

from shader_assets.source import lexer

_PARAMETERS = r"\((?:[^()]|\([^()]*\))*+\)"
_NAME = r"(?:[\w>\]*]\s*\b\w+|__init|operator\s*[^\s(]*)\s*(?:<[^(){};]*>\s*)?"
_BODY = rf"(?:{_NAME}{_PARAMETERS}(?:\s*(?::|->|\bwhere\b)[^(){{}};]*)?|\b[gs]et)\s*\{{"
_RESOURCE = r"Texture|Sampler|Buffer\b|ParameterBlock|AccelerationStructure|SubpassInput"


def without_code(code: str) -> str:
    """Returns preprocessed code with empty function bodies, and raw buffers as the type that they become."""
    code = "".join(_without_bodies(code))
    return re.sub(r"\b(RW|RasterizerOrdered|)ByteAddressBuffer\b", r"\1StructuredBuffer<uint>", code)


def _without_bodies(code: str) -> Iterator[str]:
    """Yields the pieces of preprocessed code, with an endless loop for each function's body."""
    position = 0
    while head := re.compile(_BODY).search(code, position):
        yield code[position : head.end()] + " for (;;); "
        depth = 1
        for token in re.compile(rf"{lexer.STRING}|[{{}}]|\Z").finditer(code, head.end()):
            if not (depth := depth + (token[0] == "{") - (token[0] == "}")):
                break
        position = token.start()
    yield code[position:]


def with_global_uniforms(code: str, entry: str, attribute: str) -> str:
    """Returns code in which an entry point's plain `uniform` parameters are a global block instead.

    `attribute` is that block's, such as `vk::push_constant`.
    """
    moved: list[str] = []

    def others(signature: re.Match[str]) -> str:
        """Returns the entry point's signature without those parameters."""
        kept: list[str] = []
        for parameter in re.findall(r"(?:<[^<>]*>|\([^()]*\)|[^,])+", signature[2][1:-1]):
            is_plain = re.search(r"\buniform\b", parameter) and not re.search(_RESOURCE, parameter)
            (moved if is_plain else kept).append(parameter)
        return f"{signature[1]}({','.join(kept)})"

    code = re.sub(rf"(\b{re.escape(entry.rpartition('.')[2])}\s*)({_PARAMETERS})", others, code)
    members = "".join(re.sub(r"\buniform\b", "", parameter) + ";" for parameter in moved)
    block = f"[[{attribute}]] ConstantBuffer<EntryPointParams> entryPointParams;"
    return f"{code}\nstruct EntryPointParams {{ {members} }};\n{block}\n" if moved else code
