"""HLSL, for Direct3D and as the way to WGSL."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from msgspec import structs

from shader_assets.errors import ShaderError
from shader_assets.layout.model import Descriptor
from shader_assets.layout.slots import Slot, SlotKind, SlotMap
from shader_assets.outputs.cross import packing, patterns, reserved, spirv_cross
from shader_assets.outputs.cross.hlsl import varyings
from shader_assets.outputs.cross.numbering import Need, Scheme
from shader_assets.outputs.cross.packing import BlockBinding
from shader_assets.outputs.cross.shader import PreparedShader, Translation, configure, need_for
from shader_assets.outputs.cross.spirv_cross import Option
from shader_assets.project.cross_options import HlslOptions
from shader_assets.spirv.enums import Decoration
from shader_assets.spirv.type_names import parse_type

_COUNT, _BASES = "num_workgroups", "base_vertex_and_instance"
_KINDS: dict[str, tuple[SlotKind, ...]] = {
    "uniform_buffer": ("cbv",),
    "storage_image": ("uav",),
    "storage_texel_buffer": ("uav",),
    "sampler": ("sampler",),
    "combined_image_sampler": ("srv", "sampler"),
}
# Bindings that no real module has, for resources that Vulkan does not bind.
_PUSH_AS_BUFFER, _WORKGROUP_COUNT = (0xFFFFFFF0, 0), (0xFFFFFFF0, 1)
_BYTE_BUFFER = re.compile(r"^(?:\w+ )?(RW)?ByteAddressBuffer (\w+)(\[\w*\])? : register\((.*)\);$", re.M)


def _has_spaces(options: HlslOptions) -> bool:
    return options.shader_model >= "5.1"


def scheme(options: HlslOptions) -> Scheme:
    return Scheme("spaces" if _has_spaces(options) else "flat")


def _kinds(descriptor: Descriptor, shader: PreparedShader, options: HlslOptions) -> tuple[SlotKind, ...]:
    if descriptor.type != "storage_buffer":
        return _KINDS.get(descriptor.type, ("srv",))
    place = descriptor.set, descriptor.binding
    views = [
        d for d in shader.layout.descriptors if (d.set, d.binding) == place and d.type == descriptor.type
    ]
    read_only = all(view.access in ("read_only", "none") for view in views)
    return ("srv",) if read_only and not options.storage_buffers_as_uav else ("uav",)


def unbound_needs(shader: PreparedShader, kind: SlotKind) -> Iterator[Need]:
    """The constant buffers that stand for what Vulkan passes without a descriptor."""
    if push := shader.push_block:
        yield Need(name=push.name, role="push_constants", kind=kind)
    if shader.entry and any(builtin.name == "NumWorkgroups" for builtin in shader.entry.builtins):
        yield Need(name=_COUNT, role="auxiliary", kind=kind)


def needs(shader: PreparedShader, options: HlslOptions) -> Iterator[Need]:
    for d in shader.layout.descriptors:
        for kind in _kinds(d, shader, options):
            yield need_for(d, kind)
    yield from unbound_needs(shader, "cbv")
    if options.nonzero_base_vertex and shader.stage == "vertex":
        yield Need(name=_BASES, role="auxiliary", kind="cbv")


def first_uav(shader: PreparedShader, options: HlslOptions) -> int:
    """Before shader model 5.1, render targets and UAVs share their slots."""
    if _has_spaces(options) or shader.entry is None or shader.stage != "fragment":
        return 0
    ends = (
        output.location + output.index + math.prod(length or 1 for length in parse_type(output.type).lengths)
        for output in shader.entry.outputs
    )
    return max(ends, default=0)


def _uniform_sizes(shader: PreparedShader) -> dict[BlockBinding, int]:
    """The size of each block that can be read as plain words."""
    blocks = [d for d in shader.layout.descriptors if d.type == "uniform_buffer" and d.count == 1]
    sizes: dict[BlockBinding, int] = {(d.set, d.binding): d.size or 0 for d in blocks}
    if push := shader.push_block:
        sizes[None] = push.offset + push.size
    return sizes


def _register(slot: Slot, letter: str, options: HlslOptions) -> str:
    return f"{letter}{slot.slot}" + (f", space{slot.space}" if _has_spaces(options) else "")


def _place(slot: Slot) -> BlockBinding:
    return None if slot.set is None or slot.binding is None else (slot.set, slot.binding)


def _bind(compiler: spirv_cross.Compiler, slots: SlotMap, spare: dict[BlockBinding, Slot]) -> None:
    registers: dict[tuple[int, int], dict[SlotKind, tuple[int, int]]] = defaultdict(dict)
    for slot in slots.slots:
        if (slot.role, slot.name) == ("auxiliary", _BASES):
            continue
        unbound = spirv_cross.PUSH_CONSTANTS if slot.role == "push_constants" else _WORKGROUP_COUNT
        registers[_place(slot) or unbound][slot.kind] = slot.space or 0, slot.slot
    for place, slot in spare.items():
        registers[place or _PUSH_AS_BUFFER]["srv"] = slot.space or 0, slot.slot
    if count := compiler.workgroup_count_buffer():
        compiler.decorate(count, Decoration.DescriptorSet, _WORKGROUP_COUNT[0])
        compiler.decorate(count, Decoration.Binding, _WORKGROUP_COUNT[1])
    for where, given in registers.items():
        # A view that only reads shares the UAV of a view that writes, and is merged with it later.
        buffer = given.get("srv") or given.get("uav") or (0, 0)
        given_uav = given.get("uav", buffer)
        compiler.bind_hlsl(where, [given.get("cbv", (0, 0)), given_uav, buffer, given.get("sampler", (0, 0))])


def _compile(
    shader: PreparedShader, options: HlslOptions, slots: SlotMap, raw: Collection[BlockBinding]
) -> str:
    blocks = {_place(s): s for s in slots.slots if s.kind == "cbv" and s.role != "auxiliary"}
    # For now each raw block is a byte buffer, at a register that marks it in the text.
    spare = {place: structs.replace(blocks[place], slot=2**31 + n) for n, place in enumerate(raw)}
    if raw:
        shader = structs.replace(shader, spirv=packing.as_byte_buffers(shader.spirv, raw, _PUSH_AS_BUFFER))
    with shader.compiler(spirv_cross.Backend.HLSL) as compiler:
        _bind(compiler, slots, spare)
        writable = {_place(slot) for slot in slots.slots if slot.kind == "uav"}
        configure(
            compiler,
            options,
            {
                Option.HLSL_SHADER_MODEL: int(options.shader_model.replace(".", "")),
                Option.HLSL_POINT_SIZE_COMPAT: options.point_size_compat,
                Option.HLSL_POINT_COORD_COMPAT: options.point_coord_compat,
                Option.HLSL_SUPPORT_NONZERO_BASE_VERTEX_BASE_INSTANCE: options.nonzero_base_vertex,
                Option.HLSL_ENABLE_16BIT_TYPES: options.enable_16bit_types,
                Option.HLSL_FLATTEN_MATRIX_VERTEX_INPUT_SEMANTICS: True,
            },
        )
        for buffer in compiler.resources(spirv_cross.ResourceType.STORAGE_BUFFER):
            if compiler.binding(buffer.id) in writable:
                compiler.allow_writes(buffer)
        text = compiler.compile()
    reserved.check_resources(text, reserved.HLSL)
    sizes = _uniform_sizes(shader)
    names = {match[4]: match[2] for match in _BYTE_BUFFER.finditer(text)}
    for place, slot in spare.items():
        if name := names.get(_register(slot, "t", options)):
            if f"{name}.Load<" in text:
                raise ShaderError(f"the layout of {slot.name} is not one that a constant buffer can have")
            text = packing.as_constant_buffer(
                text, name, sizes[place], _register(blocks[place], "b", options)
            )
    return _merge_views(text)


def _merge_views(text: str) -> str:
    """Two declarations may not share a register, and all views of a byte buffer are alike."""
    first: dict[str, str] = {}
    for match in list(_BYTE_BUFFER.finditer(text)):
        if (kept := first.setdefault(match[4], match[2])) != match[2]:
            text = text.replace(f"{match[0]}\n", "")
            text = re.sub(rf"(?<![.\w]){match[2]}(?=(\[.*?\])?\.(Load|Store|Interlocked|GetDim))", kept, text)
    return text


def source(
    shader: PreparedShader, options: HlslOptions, slots: SlotMap, raw: Collection[BlockBinding] = ()
) -> str:
    """HLSL with the registers of `slots`. The uniform blocks in `raw` are read as plain words."""
    shader = reserved.avoid(shader, reserved.HLSL)
    try:
        return _compile(shader, options, slots, raw)
    except ShaderError as error:
        if "packoffset" not in str(error):
            raise
    # Some block has a layout that a cbuffer cannot state.
    return _compile(shader, options, slots, list(_uniform_sizes(shader)))


def translate(shader: PreparedShader, options: HlslOptions, slots: SlotMap) -> Translation:
    shader, warnings = varyings.conform(shader)
    text = varyings.order_system_values(source(shader, options, slots), shader)
    text = varyings.spell_centroid(text)
    for slot in slots.slots:
        if (slot.role, slot.name) == ("auxiliary", _BASES):  # The C API cannot give this one a register.
            block = "cbuffer SPIRV_Cross_VertexInfo"
            if "SPIRV_Cross_Base" in text and f"{block}\n" not in text:
                raise patterns.unknown("the base vertex", "SPIRV-Cross declared")
            text = text.replace(f"{block}\n", f"{block} : register({_register(slot, 'b', options)})\n")
    return Translation(text, slots, tuple(warnings))
