"""Facts about a layout that the source states and SPIR-V does not, such as bit fields and semantics.

A compiler gives them beside its module, and reflection adds them to the layout.
"""

import re

from msgspec import Struct

COLUMNS_OF_MATRIX = "_MatrixStorage_columns"
"""The name of a struct around an array of vectors that stands for a matrix of HLSL, stored by columns."""
ENTRY_PARAMETERS = "entryPointParams"
"""The name under which Slang gathers an entry point's `uniform` parameters."""

_DXCS_PREFIX = re.compile(r"^type\.(\w+Buffer\w*|PushConstant)\.")
_SLANGS_ADDITIONS = re.compile(
    r"(<.*)?_(std140|std430|natural|scalar|c|default)$|SLANG_ParameterGroup_|SLANG_anonymous_\d+"
)


class DeclaredBits(Struct, frozen=True, array_like=True):
    """A bit field as HLSL or Slang source declares it. `width` is in bits."""

    name: str
    width: int
    is_signed: bool
    """Needed for Slang, which stores all bit fields in unsigned integers."""


class DeclaredStruct(Struct, frozen=True, array_like=True):
    """A struct as HLSL or Slang source declares it, for matching its bit fields to a SPIR-V struct."""

    path: str
    """Its name, after those of the namespaces and structs around it."""
    names: list[str]
    """The names of its members."""
    runs: list[list[DeclaredBits]] | None
    """Its bit fields, in groups of adjacent ones. None if a width is no plain whole number."""


class Semantic(Struct, frozen=True, array_like=True):
    """The HLSL or Slang semantic of a stage's input or output."""

    text: str
    """In upper case and with its index, such as `TEXCOORD0`."""
    is_located: bool
    """Whether it has a `vk::location`."""


class SourceFacts(Struct, frozen=True, omit_defaults=True):
    """All that one module's source says about its layout and its SPIR-V does not."""

    bit_fields: dict[str, list[DeclaredStruct]] = {}
    """The structs that have bit fields, and any others of the same name, by their `source_name`."""
    semantics: dict[str, Semantic] = {}
    """By direction and the variable's name in the module, as in `input uv` or `output colour`.

    If the module has several entry points, the name of the function comes first: `vs input uv`.
    """
    alignments: dict[str, int] = {}
    """The `buffer_reference_align` of each GLSL buffer reference, by its block's name."""
    assigned: dict[str, str] = {}
    """The variables that `auto_bind` numbered, each with the name by which GLSL matches it between stages.

    A key is such as `input uv`, `output colour` or `resource Scene`. A resource that is a block goes by the
    block's name.
    """
    unbounded: tuple[str, ...] = ()
    """The arrays of descriptors that are declared without a length, to most of which glslang gives one.

    From HLSL and Slang, only those with a `vk::binding`.
    """
    raw_types: dict[str, list[tuple[str, str]]] = {}
    """The name and type of each member of the types that the code keeps in raw buffers, by type."""
    derived: tuple[str, ...] = ()
    """For DXIL, where a base looks like a member that is named after its type: the structs that have one."""
    numbered: tuple[str, ...] = ()
    """For DXIL, where `TEXCOORD0` looks like `TEXCOORD`: the semantics that are spelled with their 0."""
    source_names: dict[str, str] = {}
    """For Slang's DXIL: the source's name of a struct or member, by the one in Slang's HLSL."""


def source_path(type_name: str) -> str:
    """Returns the source's name for a SPIR-V struct, by removing what DXC or Slang adds to the name.

    `lights.Spot_std430` gives `lights.Spot`. Only Slang's names have the namespaces.
    """
    return _SLANGS_ADDITIONS.sub("", _DXCS_PREFIX.sub("", type_name))


def is_named_by_slang(type_name: str) -> bool:
    """Returns whether a SPIR-V struct's name has one of Slang's additions, as `Spot_std430` has."""
    return bool(_SLANGS_ADDITIONS.search(type_name))


def source_name(type_name: str) -> str:
    """Returns a SPIR-V struct's source name without namespaces: `lights.Spot_std430` gives `Spot`."""
    return source_path(type_name).rpartition(".")[2]
