"""A module's interface to host code. docs/manifest.md describes each field."""

from msgspec import Struct


class Member(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    offset: int
    size: int
    type: str
    array_stride: int | None = None
    matrix_stride: int | None = None
    matrix_layout: str | None = None
    spec_ids: tuple[int, ...] = ()
    members: "tuple[Member, ...] | None" = None


class Descriptor(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    set: int
    binding: int
    type: str
    count: int | None
    used: bool
    spec_ids: tuple[int, ...] = ()
    size: int | None = None
    members: tuple[Member, ...] | None = None


class PushBlock(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    offset: int
    size: int
    members: tuple[Member, ...]


class SpecConstant(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: int | None
    name: str
    type: str
    size: int
    default: bool | int | float | None


class Variable(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    location: int
    type: str


class Range(Struct, frozen=True):
    offset: int
    size: int


class EntryPoint(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    stage: str
    workgroup_size: tuple[int, int, int] | None
    inputs: tuple[Variable, ...]
    outputs: tuple[Variable, ...]
    uses: tuple[tuple[int, int], ...]
    push_constant_range: Range | None


class Export(Struct, frozen=True):
    name: str
    offset: int


class Layout(Struct, frozen=True, kw_only=True, omit_defaults=True):
    capabilities: tuple[str, ...]
    extensions: tuple[str, ...]
    entry_points: tuple[EntryPoint, ...]
    descriptors: tuple[Descriptor, ...]
    push_constants: tuple[PushBlock, ...]
    spec_constants: tuple[SpecConstant, ...]
    exports: tuple[Export, ...]
