"""The structs that describe a module's interface to host code (`Layout`), and a pipeline's (`Pipeline`).

docs/reference/manifest.md and docs/reference/pipelines-json.md describe each field. A field with a default is
left out of JSON while it has that value. `type_names.parse_type` takes any `type` string apart. The
docstrings of the classes in a manifest become descriptions in manifest.schema.json.
"""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

Access = Literal["read_only", "write_only", "none"]
Register = Literal["b", "t", "u", "s"]
Slot = tuple[int, str, int]
"""Where a descriptor is bound: its set or space, its `Register` or "" in SPIR-V, and its number."""
NO_REGISTER = 0xFFFFFFFF
"""The set and binding of a resource that a DXIL library leaves for a linker to place."""
Scalar = bool | int | float | Literal["nan", "inf", "-inf"]
"""A constant's value. JSON has no numbers for the three strings, and `float()` reads them."""


class BitField(Struct, frozen=True, omit_defaults=True):
    """A bit field that HLSL or Slang source declares inside an integer member."""

    name: str
    shift: int
    """The number of bits below it."""
    width: int
    signed: bool = False

    @property
    def bits(self) -> str:
        """Its place in the integer as messages spell it: `bits 4..32`."""
        return f"bits {self.shift}..{self.shift + self.width}"


class Member(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A member of a block or struct, with its place in memory. Offsets, sizes and strides are in bytes."""

    name: str
    offset: int
    """From the start of the enclosing struct."""
    size: int
    """For an array, length times stride: 0 for a runtime array. A struct ends at its last byte."""
    type: str
    type_name: str | None = None
    """A struct's name. For a pointer, the name of its target in `Layout.referenced`."""
    array_stride: int | None = None
    """The stride of the outermost array."""
    inner_strides: tuple[int, ...] = ()
    """The strides of the further levels of an array of arrays, from the outside in."""
    matrix_stride: int | None = None
    matrix_layout: Literal["column-major", "row-major"] | None = None
    spec_ids: tuple[int, ...] = ()
    """The specialization constants that can change this array's lengths."""
    members: "tuple[Member, ...] | None" = None
    """For a struct or an array of structs: its members in declaration order, which need not be by offset."""
    bit_fields: tuple[BitField, ...] = ()
    """For an integer: the bit fields that the source packs into it."""

    @property
    def strides(self) -> tuple[int, ...]:
        """The stride of each of the member's array levels, from the outside in. Empty for no array."""
        return () if self.array_stride is None else (self.array_stride, *self.inner_strides)


def end_of(members: tuple[Member, ...]) -> int:
    """Returns the offset just past the last byte of any of `members`: their block's size, without padding."""
    return max([member.offset + member.size for member in members], default=0)


class Image(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The image type of a descriptor. `dim` and `format` have SPIR-V's names, such as `2D` and `Rgba8`."""

    dim: str
    sampled_type: str
    format: str | None = None
    arrayed: bool = False
    multisampled: bool = False
    depth: bool = False
    normalized: Literal["unorm", "snorm"] | None = None
    """In DXIL, the modifier of a writable image's element, which the view's format must match."""
    samples: int = 0
    """In DXIL, the number of samples, if the declaration gives it."""


def slot_text(slot: Slot) -> str:
    """Returns a slot as messages spell it: `(set 0, binding 2)`, or `(t3, space1)` for Direct3D."""
    set_, register, binding = slot
    if not register:
        return f"(set {set_}, binding {binding})"
    return "(no register)" if binding == NO_REGISTER else f"({register}{binding}, space{set_})"


class Descriptor(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A variable that the host binds through a descriptor set. Several may share a set and binding."""

    name: str
    set: int
    binding: int
    register: Register | None = None
    """In DXIL, the class of its register. `set` is then the register's space, and `binding` its number."""
    type: str
    hlsl_type: str | None = None
    """In DXIL, its type in HLSL without template arguments, such as `RWStructuredBuffer` or `cbuffer`."""
    count: int | None
    """The number of descriptors, or None for an unbounded array."""
    module_count: int | None = None
    """The length that glslang gave an unbounded array, which covers the code's constant indexes."""
    used: bool
    used_by: tuple[int, ...] | None = None
    """The indexes in `entry_points` of those that use it. Given only where a module has several."""
    spec_ids: tuple[int, ...] = ()
    access: Access | None = None
    """For a storage resource. None means that it is read and written."""
    image: Image | None = None
    input_attachment_index: int | None = None
    type_name: str | None = None
    size: int | None = None
    members: tuple[Member, ...] | None = None
    unused_members: tuple[str, ...] = ()
    """The members of a used block that no entry point reads or writes."""
    assigned: bool = False
    """Whether `auto_bind` chose its binding."""
    heap: Literal["resource", "sampler", "counter"] | None = None
    """For a view of a descriptor heap, which heap that is."""
    counter: bool = False
    """In DXIL, whether the view of a structured buffer needs a counter."""
    feedback: Literal["min_mip", "mip_region_used"] | None = None
    """For a feedback texture, what it records."""

    @property
    def slot(self) -> Slot:
        """Where it is bound, as a key that tells `b0` from `t0`."""
        return self.set, self.register or "", self.binding

    @property
    def where(self) -> str:
        """Its slot as messages spell it: `(set 0, binding 2)` or `(t3, space1)`."""
        return slot_text(self.slot)


class PushBlock(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A block of push constants, which covers the bytes from `offset` to `offset + size`.

    Its members' offsets count from 0, not from `offset`.
    """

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
    """A specialization constant, or a composite that is made of such constants."""

    id: int | None
    """None for a composite: the host sets its parts, which `spec_ids` lists."""
    name: str
    type: str
    size: int
    default: Scalar | tuple[Scalar, ...] | None
    """A composite's scalars in order. None where the value cannot be worked out."""
    spec_ids: tuple[int, ...] = ()


class Variable(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An input or output of a stage. Blocks and structs are flattened, with names such as `light.colour`."""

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
    stream: int = 0
    """In DXIL, the stream of a geometry shader's output."""
    min_precision: bool = False
    """In DXIL, whether its type is one such as `min16float`."""


class Payload(Struct, frozen=True, order=True):
    """Data that ray tracing, task or mesh stages pass to one another, apart from inputs and outputs."""

    kind: str
    """`ray`, `callable` or `task`, or `node` for a record of a work graph."""
    direction: str
    """`output` where the stage sends it, and `input` where the stage receives it."""
    type_name: str
    parts: tuple[tuple[str, str], ...]
    """The path and type of each member that is no struct."""


class Builtin(Struct, frozen=True, order=True, omit_defaults=True):
    """A built-in input or output, such as `FragCoord` in SPIR-V or `SV_Position` in DXIL."""

    direction: Literal["input", "output"]
    name: str
    type: str
    location: int | None = None
    """In DXIL, its register in the signature, if it takes one."""
    component: int = 0
    stream: int = 0
    min_precision: bool = False


class Mode(Struct, frozen=True, order=True, omit_defaults=True):
    """An execution mode of an entry point, such as `LocalSize` with its three operands."""

    name: str
    operands: tuple[int, ...] = ()


class Range(Struct, frozen=True):
    """A range of bytes in the push constants."""

    offset: int
    size: int


class EntryPoint(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An entry point: its stage, its inputs and outputs, and the resources that its code uses."""

    name: str
    stage: str
    workgroup_size: tuple[int, int, int] | None
    spec_ids: tuple[int, ...] = ()
    """The specialization constants that can change the workgroup size."""
    workgroup_size_ids: tuple[int | None, int | None, int | None] | None = None
    """For x, y and z, the id of the specialization constant that is that size."""
    inputs: tuple[Variable, ...]
    outputs: tuple[Variable, ...]
    builtins: tuple[Builtin, ...] = ()
    modes: tuple[Mode, ...] = ()
    payloads: tuple[Payload, ...] = ()
    uses: tuple[tuple[int, int], ...]
    """The set and binding of each descriptor that it uses, in its own code or through calls."""
    registers: tuple[Slot, ...] = ()
    """In DXIL, the slot of each descriptor that it uses. `uses` is empty there."""
    push_constant_range: Range | None
    """The whole of the push block that it uses, or None if it uses none."""

    @property
    def slots(self) -> tuple[Slot, ...]:
        """The slot of each descriptor that it uses, in SPIR-V or DXIL."""
        return self.registers or tuple((set_, "", binding) for set_, binding in self.uses)


class RawType(Struct, frozen=True):
    """A type that HLSL or Slang code keeps in a raw buffer, as with `Load<T>`, or a type inside that."""

    name: str
    parts: tuple[tuple[str, str], ...]
    """The name of each member, and its type as the source spells it."""


class Export(Struct, frozen=True):
    """A function or variable that a library exports, with the word offset of its definition in the module."""

    name: str
    offset: int


class DescriptorRange(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Consecutive registers that a root parameter binds. `set` is their space, and `binding` the first."""

    register: Register
    set: int
    binding: int
    count: int | None
    """None for an unbounded range."""
    offset: int | None = None
    """From the start of its table, in descriptors. None if it follows the range before it."""
    flags: tuple[str, ...] = ()


class RootParameter(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A parameter of a root signature. Unless it is a table, it has one range of one register."""

    type: Literal["table", "constants", "descriptor"]
    visibility: str
    ranges: tuple[DescriptorRange, ...]
    size: int | None = None
    """For root constants, their size in bytes."""


class StaticSampler(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A sampler that a root signature holds. `set` is its register's space, and `binding` the number."""

    set: int
    binding: int
    visibility: str
    filter: str
    address: tuple[str, str, str]
    mip_lod_bias: float
    max_anisotropy: int
    comparison: str
    border_color: str
    min_lod: float
    max_lod: float
    flags: tuple[str, ...] = ()


class RootSignature(Struct, frozen=True, kw_only=True):
    """A root signature of Direct3D 12. The host sets its parameters by their indexes."""

    version: str
    flags: tuple[str, ...]
    parameters: tuple[RootParameter, ...]
    static_samplers: tuple[StaticSampler, ...]


class Subobject(Struct, frozen=True, omit_defaults=True):
    """A part of a ray tracing state object that a DXIL library declares, such as a `TriangleHitGroup`."""

    name: str
    type: str
    values: tuple[int | str, ...] = ()
    """Its fields in the order of HLSL's declaration, unless it is a root signature."""
    root_signature: RootSignature | None = None


class Layout(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All that host code needs to know about one module: a manifest without its origin and hashes."""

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
    features: tuple[str, ...] = ()
    """The features of Vulkan or Direct3D that the code needs, whether or not a capability shows them."""
    raw_types: tuple[RawType, ...] = ()
    shader_model: str | None = None
    """Such as `6.6` for DXIL. None for SPIR-V."""
    root_signature: RootSignature | None = None
    subobjects: tuple[Subobject, ...] = ()

    def as_compiled(self) -> "Layout":
        """Returns this layout with each array of descriptors as long as it is in the module."""
        sized = (replace(d, count=d.module_count or d.count, module_count=None) for d in self.descriptors)
        return replace(self, descriptors=tuple(sized))

    def uses(self, position: int, resource: Descriptor | PushBlock) -> bool:
        """Returns whether the entry point with the index `position` uses one of this layout's resources."""
        if resource.used_by is not None:
            return position in resource.used_by
        if isinstance(resource, Descriptor):
            return resource.used
        return self.entry_points[position].push_constant_range is not None


class PipelineStage(Struct, frozen=True, kw_only=True):
    """One stage of a pipeline: the names of its module, its entry point and its shader stage."""

    module: str
    entry: str
    stage: str


class Binding(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A VkDescriptorSetLayoutBinding or a Direct3D register, with the names that the shaders give it."""

    binding: int
    register: Register | None = None
    """In DXIL, the class of its register. Stages with different resources there get a `Binding` each."""
    type: str
    count: int | None
    stages: tuple[str, ...]
    stage_flags: int
    names: tuple[str, ...]
    spec_ids: tuple[int, ...]
    mutable_types: tuple[str, ...] = ()
    """If `type` is `mutable`, as for a descriptor heap, the types that its descriptors may have."""


class SetLayout(Struct, frozen=True, kw_only=True):
    """The bindings of one descriptor set in a pipeline layout, or of one register space in Direct3D."""

    set: int
    bindings: tuple[Binding, ...]


class PushRange(Struct, frozen=True, kw_only=True):
    """A VkPushConstantRange. No stage is in two ranges, and both numbers are multiples of 4."""

    offset: int
    size: int
    stages: tuple[str, ...]
    stage_flags: int


class Pipeline(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A pipeline's linked stages, with the set layouts and push ranges for its VkPipelineLayout."""

    stages: tuple[PipelineStage, ...]
    sets: tuple[SetLayout, ...]
    push_ranges: tuple[PushRange, ...]
    root_signature: RootSignature | None = None
    """In DXIL, the one that its stages declare. For ray tracing, that is the global one."""
