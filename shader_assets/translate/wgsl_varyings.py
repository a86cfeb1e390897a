"""Gives each location of SPIRV-Cross's HLSL a member of its own: WGSL passes only scalars and vectors."""

import re
from collections.abc import Iterator

_STRUCT = re.compile(r"^struct (\w+)\n\{\n(.*?)\n\};", re.M | re.S)
_FIELD = re.compile(r"(\w+) (\w+)((?:\[\d+\])*);")
_LOCATED = re.compile(r"^    ((?:\w+ )*)(\w+) (\w+)((?:\[\d+\])*) : (TEXCOORD|SV_Target)(\d+);$", re.M)
_MATRIX = re.compile(r"(float|half)(\d)x(\d)")


def _parts(kind: str, lengths: str, structs: dict[str, str]) -> Iterator[tuple[str, str]]:
    """The type at each location of a value, and what selects it, such as `[1].normal`."""
    if lengths:
        length, _, inner = lengths[1:].partition("]")
        for index in range(int(length)):
            yield from ((part, f"[{index}]{path}") for part, path in _parts(kind, inner, structs))
    elif kind in structs:
        for field, name, inner in _FIELD.findall(structs[kind]):
            yield from ((part, f".{name}{path}") for part, path in _parts(field, inner, structs))
    elif matrix := _MATRIX.fullmatch(kind):
        yield from ((matrix[1] + matrix[3], f"[{index}]") for index in range(int(matrix[2])))
    else:
        yield kind, ""


def split(text: str, stage: str) -> str:
    structs = dict(_STRUCT.findall(text))
    for struct, is_output in (("SPIRV_Cross_Input", False), ("SPIRV_Cross_Output", True)):
        body = structs.get(struct, "")
        for match in _LOCATED.finditer(body):
            qualifiers, kind, name, lengths, semantic, first = match.groups()
            members, copies = [], []
            for index, (part, path) in enumerate(_parts(kind, lengths, structs)):
                member = f"{name}_part{index}" if path else name
                # Vulkan asks only the fragment stage to say that an integer is flat.
                flat = is_output and stage == "vertex" and "int" in part
                how = "nointerpolation " if flat else qualifiers
                members.append(f"    {how}{part} {member} : {semantic}{int(first) + index};")
                copies.append(
                    rf"    stage_output.{member} = \1{path};"
                    if is_output
                    else rf"    \1{path} = stage_input.{member};"
                )
            copy = rf"stage_output\.{name} = (.*)" if is_output else rf"(.*) = stage_input\.{name}"
            text = re.sub(rf"^    {copy};$", "\n".join(copies), text, flags=re.M)
            body = body.replace(match[0], "\n".join(members))
        if body:
            text = text.replace(f"{struct}\n{{\n{structs[struct]}", f"{struct}\n{{\n{body}")
    return text
