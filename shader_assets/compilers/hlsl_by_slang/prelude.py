"""Gives a source's names DXC's meaning: by renaming them, and by Slang code that goes before the source."""

import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from shader_assets.compilers.hlsl_by_slang.declarations import ORDERS, OWN, PACK_MATRIX, type_named
from shader_assets.compilers.hlsl_by_slang.scalars import aliases
from shader_assets.compilers.hlsl_by_slang.scanner import Scanner
from shader_assets.compilers.unit import HlslOptions
from shader_assets.source.directives import Source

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


def renamed(scanner: Scanner, options: HlslOptions, semantics: Iterable[str]) -> list[str]:
    """Returns a source's tokens, with its keywords, types and attributes as Slang's equivalents.

    A token that Slang is not to see becomes empty, so that each keeps its index.

    `semantics` are system values that Slang is to take for ordinary semantics.
    """
    tokens, found = scanner.tokens, scanner.found
    names = set(tokens)
    new_names = {name: value for name, value in _RENAMES.items() if name in names}
    called = {name for before, name, after in zip(tokens, tokens[1:], tokens[2:], strict=False)
              if after == "(" and before not in (":", "::")}  # fmt: skip
    hidden = names.intersection(_HIDDEN) - called
    # Slang takes only one of these on a variable. They may be a variable's name too.
    named = {name for name, after in itertools.pairwise(tokens) if not after.isidentifier()}
    new_names |= {name: "" for name in ("linear", "centroid", "sample") if name in names - named}
    scalars = aliases(options.types_16bit)
    for name in sorted(names - found.types.keys()):
        if scalars.get(scalar := type_named(name).name, scalar) != scalar:
            new_names[name] = scalars[scalar] + name.removeprefix(scalar)
    for name, attribute in found.attributes:
        if name in _ATTRIBUTES and attribute.spelling != name:
            new_names[attribute.spelling] = name
    new_names |= {semantic: OWN + semantic for semantic in semantics}
    words = [new_names.get(token, token) for token in tokens]
    for start, token in enumerate(tokens[:-1]):
        if token == "class" and tokens[start - 1] != "enum":  # In Slang it would be a reference.
            words[start] = "struct"
        elif token in hidden and tokens[start + 1] == "(":
            end = scanner.closers.get(start + 1, start) + 1
            words[start:end] = [OWN + token, *[""] * (end - start - 1)]
    return words


def code(tokens: Sequence[str]) -> str:
    """Returns prelude.slang with the parts switched on that a source's tokens use, or else nothing.

    The text leaves no macro behind.
    """
    used = {name for name, after in itertools.pairwise(tokens) if after == "("}
    switches = "".join(f"#define USES_{name} 1\n" for name in _PARTS if name in used)
    macros = Source(text := switches + _CODE).macros
    return text + "".join(f"#undef {name}\n" for name in macros) if switches else ""
