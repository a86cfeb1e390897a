"""What a source says about its layout and SPIR-V does not. Compilers give it, and reflection takes it in."""

import re

from msgspec import Struct

_DXCS_PREFIX = re.compile(r"^type\.(\w+Buffer\w*|PushConstant)\.")
_SLANGS_ADDITIONS = re.compile(
    r"(<.*)?_(std140|std430|natural|scalar|c|default)$|SLANG_ParameterGroup_|SLANG_anonymous_\d+"
)


class DeclaredBits(Struct, frozen=True, array_like=True):
    name: str
    width: int
    is_signed: bool
    """For Slang, whose words are all unsigned."""


class DeclaredStruct(Struct, frozen=True, array_like=True):
    path: str
    """Its name, after those of the namespaces and structs around it."""
    names: list[str]
    """Of its members."""
    runs: list[list[DeclaredBits]] | None
    """Of adjacent bit fields. None if a width is no plain whole number."""


class Semantic(Struct, frozen=True, array_like=True):
    text: str
    """In upper case and with its index, such as `TEXCOORD0`."""
    is_located: bool
    """Whether it has a `vk::location`."""


class SourceFacts(Struct, frozen=True, omit_defaults=True):
    bit_fields: dict[str, list[DeclaredStruct]] = {}
    """By `source_name`: the structs that have bit fields, with their namesakes."""
    semantics: dict[str, Semantic] = {}
    """By `input` or `output`, a space, and the variable's name in the module."""
    alignments: dict[str, int] = {}
    """Each `buffer_reference_align`, by its block."""
    assigned: dict[str, str] = {}
    """What `auto_bind` numbered: by `input`, `output` or `resource`, a space, and a variable's name or a
    resource's block. Each has the name by which GLSL matches it between stages."""


def source_path(type_name: str) -> str:
    """A struct's name, without what a compiler adds. Only Slang's has the namespaces."""
    return _SLANGS_ADDITIONS.sub("", _DXCS_PREFIX.sub("", type_name))


def source_name(type_name: str) -> str:
    """A struct's own name."""
    return source_path(type_name).rpartition(".")[2]
