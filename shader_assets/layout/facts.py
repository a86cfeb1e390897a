"""What a source says about its layout and SPIR-V does not. Compilers give it, and reflection takes it in."""

import re

from msgspec import Struct

_DXCS_PREFIX = re.compile(r"^type\.(\w+Buffer\w*|PushConstant)\.")
_SLANGS_SUFFIX = re.compile(r"(<.*)?_(std140|std430|natural|scalar|c|default)$")


class DeclaredBits(Struct, frozen=True, array_like=True):
    name: str
    width: int
    is_signed: bool


class Semantic(Struct, frozen=True, array_like=True):
    text: str
    """In upper case and with its index, such as `TEXCOORD0`."""
    is_located: bool
    """Whether a `vk::location` may have placed the variable."""


class SourceFacts(Struct, frozen=True, omit_defaults=True):
    bit_fields: dict[str, list[list[DeclaredBits]]] = {}
    """For each struct, its runs of adjacent bit fields."""
    semantics: dict[str, Semantic] = {}
    """By `input` or `output`, a space, and the variable's name in the module."""
    alignments: dict[str, int] = {}
    """Each `buffer_reference_align`, by its block."""


def source_name(type_name: str) -> str:
    """A struct's own name, without its namespace and what a compiler adds."""
    return _SLANGS_SUFFIX.sub("", _DXCS_PREFIX.sub("", type_name)).rpartition(".")[2]
