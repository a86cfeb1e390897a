"""A module's interface to host code, and a pipeline's. docs/manifest.md describes each field.

A field with a default is left out of JSON while it has that value. `type_names.parse_type` takes
any `type` string apart.
"""

from typing import Literal

from msgspec import Struct

Access = Literal["read_only", "write_only", "none"]
Scalar = bool | int | float | Literal["nan", "inf", "-inf"]
"""JSON has no numbers for the last three. `float()` reads them."""


class BitField(Struct, frozen=True, omit_defaults=True):
    name: str
    shift: int
    """The number of bits below it."""
    width: int
    signed: bool = False


class Member(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    offset: int
    """From the start of the enclosing struct."""
    size: int
    """For an array, length times stride: 0 for a runtime array. A struct ends at its last byte."""
    type: str
    type_name: str | None = None
    """A struct's name. For a pointer, the name of its target in `Layout.referenced`."""
    array_stride: int | None = None
    """Of the outermost array."""
    inner_strides: tuple[int, ...] = ()
    """Of the further levels of an array of arrays, from the outside in."""
    matrix_stride: int | None = None
    matrix_layout: Literal["column-major", "row-major"] | None = None
    spec_ids: tuple[int, ...] = ()
    """The specialization constants that can change this array's lengths."""
    members: "tuple[Member, ...] | None" = None
    """Of a struct or an array of structs, in declaration order, which need not be by offset."""
    bit_fields: tuple[BitField, ...] = ()
    """Of an integer that the source divides."""

    @property
    def strides(self) -> tuple[int, ...]:
        """One for each of the type's array lengths, from the outside in."""
        return () if self.array_stride is None else (self.array_stride, *self.inner_strides)


def end_of(members: tuple[Member, ...]) -> int:
    """The offset after the last byte of any member."""
    return max([member.offset + member.size for member in members], default=0)


class Image(Struct, frozen=True, kw_only=True, omit_defaults=True):
    dim: str
    sampled_type: str
    format: str | None = None
    arrayed: bool = False
    multisampled: bool = False
    depth: bool = False


class Descriptor(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One variable. Several may share a set and binding."""

    name: str
    set: int
    binding: int
    type: str
    count: int | None
    used: bool
    used_by: tuple[int, ...] | None = None
    """Indexes into `entry_points`, given only where a module has several."""
    spec_ids: tuple[int, ...] = ()
    access: Access | None = None
    image: Image | None = None
    input_attachment_index: int | None = None
    type_name: str | None = None
    size: int | None = None
    members: tuple[Member, ...] | None = None
    unused_members: tuple[str, ...] = ()
    """The members of a used block that no entry point reads or writes."""
    assigned: bool = False
    """Whether `auto_bind` chose its binding."""

    @property
    def where(self) -> str:
        """Its set and binding, as messages spell them."""
        return f"(set {self.set}, binding {self.binding})"


class PushBlock(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The bytes from `offset` to `offset + size`. Its members' offsets count from 0, not from `offset`."""

    name: str
    type_name: str | None = None
    offset: int
    size: int
    used_by: tuple[int, ...] | None = None
    members: tuple[Member, ...]
    unused_members: tuple[str, ...] = ()


class Block(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Memory that no descriptor binds: a buffer reference's target, or a shader record."""

    name: str
    size: int
    members: tuple[Member, ...]
    stride: int | None = None
    """How far a pointer to it steps, if that is not `size` rounded up to its widest scalar."""


class SpecConstant(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: int | None
    """None for a composite: the host sets its parts, which `spec_ids` lists."""
    name: str
    type: str
    size: int
    default: Scalar | tuple[Scalar, ...] | None
    """A composite's scalars in order. None where the value cannot be worked out."""
    spec_ids: tuple[int, ...] = ()


class Variable(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An input or output. Blocks and structs are flattened, with names such as `light.colour`."""

    name: str
    location: int
    type: str
    component: int = 0
    index: int = 0
    """The blend source of a fragment output."""
    arrayed: bool = False
    """Whether the outermost array counts vertices or primitives, and so takes no locations."""
    patch: bool = False
    per_primitive: bool = False
    interpolation: tuple[str, ...] = ()
    spec_ids: tuple[int, ...] = ()
    semantic: str | None = None
    """From HLSL or Slang, in upper case and with its index."""
    located: bool = False
    """Whether a variable with a semantic has a `vk::location`."""
    assigned_as: str | None = None
    """If `auto_bind` chose its location, the name by which GLSL matches it: a block's, not its instance's."""


class Payload(Struct, frozen=True, order=True):
    """What one stage hands to another beside its inputs and outputs."""

    kind: str
    """`ray`, `callable` or `task`."""
    direction: str
    type_name: str
    parts: tuple[tuple[str, str], ...]
    """The path and type of each member that is no struct."""


class Builtin(Struct, frozen=True, order=True):
    direction: Literal["input", "output"]
    name: str
    type: str


class Mode(Struct, frozen=True, order=True, omit_defaults=True):
    name: str
    operands: tuple[int, ...] = ()


class Range(Struct, frozen=True):
    offset: int
    size: int


class EntryPoint(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    stage: str
    workgroup_size: tuple[int, int, int] | None
    spec_ids: tuple[int, ...] = ()
    """The specialization constants that can change the workgroup size."""
    workgroup_size_ids: tuple[int | None, int | None, int | None] | None = None
    """For x, y and z, the id of the constant that is that size."""
    inputs: tuple[Variable, ...]
    outputs: tuple[Variable, ...]
    builtins: tuple[Builtin, ...] = ()
    modes: tuple[Mode, ...] = ()
    payloads: tuple[Payload, ...] = ()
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
    referenced: tuple[Block, ...] = ()
    """What pointers lead to, by distinct name: those in blocks, and those that a body casts to a struct.

    A target that is no struct has one member.
    """
    shader_records: tuple[Block, ...] = ()

    def uses(self, position: int, resource: Descriptor | PushBlock) -> bool:
        """Whether the entry point at `position` reaches one of this layout's resources."""
        if resource.used_by is not None:
            return position in resource.used_by
        if isinstance(resource, Descriptor):
            return resource.used
        return self.entry_points[position].push_constant_range is not None


class PipelineStage(Struct, frozen=True, kw_only=True):
    module: str
    entry: str
    stage: str


class Binding(Struct, frozen=True, kw_only=True):
    """A VkDescriptorSetLayoutBinding."""

    binding: int
    type: str
    count: int | None
    stages: tuple[str, ...]
    stage_flags: int
    names: tuple[str, ...]
    spec_ids: tuple[int, ...]


class SetLayout(Struct, frozen=True, kw_only=True):
    set: int
    bindings: tuple[Binding, ...]


class PushRange(Struct, frozen=True, kw_only=True):
    """A VkPushConstantRange. No stage is in two ranges, and both numbers are multiples of 4."""

    offset: int
    size: int
    stages: tuple[str, ...]
    stage_flags: int


class Pipeline(Struct, frozen=True, kw_only=True):
    stages: tuple[PipelineStage, ...]
    sets: tuple[SetLayout, ...]
    push_ranges: tuple[PushRange, ...]
