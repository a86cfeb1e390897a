"""Carries `[RootSignature("...")]` over to the HLSL that Slang writes. Slang drops that attribute."""

import re
from collections.abc import Sequence

from shader_assets.compilers.slang.attempt import Attempt
from shader_assets.source.lexer import STRING

WARNING = "unknown attribute 'RootSignature'"
_START = r"(?<=[\[,])\s*RootSignature\s*\("
_RAW_STRING = re.compile(r'\bR"(\w*)\((.*?)\)\1"', re.DOTALL)
_ATTRIBUTE = re.compile(
    rf"{_START}(?P<text>(?:\s*{STRING})++)\s*\)(?:{STRING}|[^\]\"])*+\]"
    rf"(?:\s*\[(?:{STRING}|[^\]\"])*+\]|[\s\]])*+"  # The function's further attributes.
    r"[^(){};]*?(?P<function>\w+)\s*(?:<[^(){};<>]*>\s*)?\("
)


def restored(attempt: Attempt, hlsl: str, entries: Sequence[str]) -> str:
    """Returns Slang's HLSL in which each of `entries` has the root signature of its source.

    Raises ShaderError if one is not given as text, or if it cannot be told whose it is.
    """
    if not attempt.mentions("RootSignature"):
        return hlsl
    code = _RAW_STRING.sub(lambda raw: f'"{" ".join(raw[2].split())}"', "\n".join(attempt.code.values()))
    found = list(_ATTRIBUTE.finditer(code))
    if len(found) < len(re.findall(_START, code)):
        raise attempt.error(
            "`[RootSignature]` must stand before a function, and have a string or a macro for one", _START
        )
    for entry in entries:
        if not (own := [match["text"] for match in found if match["function"] == entry]):
            continue
        # The attribute goes on the line of the function's head, which alone is not indented.
        heads = list(re.finditer(rf"(?m)^[^\s#][^=\n]* {entry}\(", hlsl))
        if len(own) > 1 or len(heads) != 1 or len(re.findall(rf"[\w>] +{entry}\s*\([^;{{]*\{{", code)) > 1:
            raise attempt.error(
                f"cannot tell which `[RootSignature]` is that of `{entry}`; give it one, and a name "
                "that no other has",
                rf"\b{entry}\s*[(<]",
            )
        text, at = " ".join(re.findall(STRING, own[0])), heads[0].start()
        hlsl = f"{hlsl[:at]}[RootSignature({text})]{hlsl[at:]}"
    return hlsl
