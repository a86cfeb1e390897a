"""Writes the prelude's macros and Slang code that give a source's names DXC's meaning."""

import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from shader_assets.compilers.hlsl_by_slang.declarations import Declarations, type_named
from shader_assets.compilers.hlsl_by_slang.source import ORDERS, OWN, PACK_MATRIX
from shader_assets.compilers.unit import HlslOptions
from shader_assets.source.directives import Source

_WIDE = {"half": "float", "min16float": "float", "min10float": "float"}
_WIDE |= {"min16int": "int", "min12int": "int", "min16uint": "uint"}
_NARROW = {name: "half" if wide == "float" else f"{wide}16_t" for name, wide in _WIDE.items()}
_SAME = {"dword": "uint", "float32_t": "float", "float64_t": "double", "int32_t": "int", "uint32_t": "uint"}

_RENAMES = {
    # The passes give the matrix order, and make a tbuffer a storage buffer.
    **dict.fromkeys([*ORDERS, *(PACK_MATRIX + order for order in ORDERS)], ""),
    "sampler": "SamplerState",
    "tbuffer": "cbuffer",
    "TextureBuffer": "ConstantBuffer",
    "shader_record_ext": "shader_record",
    "shader_record_nv": "shader_record",
    "IncrementCounter": f"{OWN}IncrementCounter",
    "DecrementCounter": f"{OWN}DecrementCounter",
}
# The passes handle these too. Slang would refuse some of their forms.
_HIDDEN = ("register", "packoffset", "image_format", "location", "index")
# DXC takes these in any letter case.
_ATTRIBUTES = {"numthreads", "domain", "partitioning", "outputtopology", "outputcontrolpoints", "shader"}
_ATTRIBUTES |= {"patchconstantfunc", "maxtessfactor", "maxvertexcount", "instance", "earlydepthstencil"}

_CODE = Path(__file__).with_suffix(".slang").read_text()
_PARTS = re.findall(r"USES_(\w+)", _CODE)
_OPERATORS = {"+=": "add", "-=": "subtract", "*=": "multiply", "/=": "divide", "%=": "remainder"}


def renames(
    tokens: Sequence[str], found: Declarations, options: HlslOptions, semantics: Iterable[str]
) -> dict[str, str]:
    """Returns the macros that turn a source's keywords, types and attributes into Slang's equivalents.

    `semantics` are system values that Slang is to take for ordinary semantics.
    """
    names = set(tokens)
    macros = {name: value for name, value in _RENAMES.items() if name in names}
    called = {name for before, name, after in zip(tokens, tokens[1:], tokens[2:], strict=False)
              if after == "(" and before not in (":", "::")}  # fmt: skip
    macros |= {f"{name}(...)": OWN + name for name in _HIDDEN if name in names - called}
    # Slang takes only one of these on a variable. They may be a variable's name too.
    named = {name for name, after in itertools.pairwise(tokens) if not after.isidentifier()}
    macros |= {name: "" for name in ("linear", "centroid", "sample") if name in names - named}
    scalars = _SAME | (_NARROW if options.types_16bit else _WIDE)
    for name in sorted(names - found.types.keys()):
        if scalars.get(scalar := type_named(name).name, scalar) != scalar:
            macros[name] = scalars[scalar] + name.removeprefix(scalar)
    for name, attribute in found.attributes:
        if name in _ATTRIBUTES and attribute.spelling != name:
            macros[attribute.spelling] = name
    return macros | {semantic: OWN + semantic for semantic in sorted(semantics)}


def measured_buffers(tokens: Sequence[str]) -> set[str]:
    """Returns the names of the structured buffers whose `GetDimensions` is to be replaced by the prelude's.

    There are none unless the source calls that method. A name that another kind of resource has too is left
    out.
    """
    if "GetDimensions" not in tokens:
        return set()
    text = " ".join(tokens)
    names = set(re.findall(r"\b(?:RW)?StructuredBuffer <[^;(){}]*?> (\w+)", text))
    return names - set(
        re.findall(r"\b(?!(?:RW)?Structured)\w*(?:Texture|Buffer)\w*(?: <[^;(){}]*?>)? (\w+)", text)
    )


def code(tokens: Sequence[str]) -> str:
    """Returns prelude.slang with the parts switched on that a source's tokens use, or else nothing.

    The text leaves no macro behind.
    """
    used = {name for name, after in itertools.pairwise(tokens) if after == "("}
    used |= {name for token, name in _OPERATORS.items() if token in tokens}
    switches = "".join(f"#define USES_{name} 1\n" for name in _PARTS if name in used)
    macros = Source(text := switches + _CODE).macros
    return text + "".join(f"#undef {name}\n" for name in macros) if switches else ""
