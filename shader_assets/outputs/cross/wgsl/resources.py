"""Rewrites the resources in SPIRV-Cross's HLSL as the Slang that becomes the right WGSL."""

import re
from collections.abc import Collection, Mapping, Sequence

from shader_assets.errors import ShaderError
from shader_assets.layout.model import Descriptor, Image, Member
from shader_assets.layout.slots import SlotMap
from shader_assets.outputs.cross import patterns
from shader_assets.outputs.cross.hlsl import word_buffers
from shader_assets.outputs.cross.hlsl.word_buffers import BlockBinding
from shader_assets.outputs.cross.shader import PreparedShader
from shader_assets.outputs.cross.std140 import is_std140
from shader_assets.outputs.cross.wgsl.arrays import BindingPoint
from shader_assets.outputs.cross.wgsl.usage import Use
from shader_assets.spirv.type_names import parse_type

_DECLARATION = re.compile(
    r"^(?:globallycoherent )?(\w+)(<.*>)? (\w+) : register\(\w(\d+), space(\d+)\)(;?)$", re.M
)
_SIZE_QUERY = r"^uint\d? spv(?:Texture|Image)Size\((\S+) Tex(?s:.*?)^}$"
_FORMATS = {
    f"{channels}{bits}{kind}"
    for channels, bits, kinds in (
        ("Rgba", 8, ("", "Snorm", "i", "ui")),
        ("Rgba", 16, ("f", "i", "ui")),
        *((channels, 32, ("f", "i", "ui")) for channels in ("R", "Rg", "Rgba")),
    )
    for kind in kinds
}
"""The SPIR-V image formats that WebGPU has for storage textures."""
_OPERATIONS = {name: name.lower() for name in ("Add", "And", "Or", "Xor", "Min", "Max", "Exchange")}
"""The method of Slang's `Atomic` for each of HLSL's Interlocked functions."""


def _slang_keeps_layout(members: Sequence[Member]) -> bool:
    """Returns whether Slang's WGSL reads a std140 block with these members correctly.

    Slang ignores packoffset and lays a block out as std140, but only a 4x4 matrix is safe with it, and no
    array of row-major ones.
    """
    for member in members:
        kind = parse_type(member.type)
        # It reads a column of three with its padding as a fourth, and packs columns of two.
        narrow = kind.columns > 1 and (kind.columns, kind.rows) != (4, 4)
        # It loses the order that an array of matrices states.
        transposed = kind.lengths and member.matrix_layout == "row-major"
        if narrow or transposed or not _slang_keeps_layout(member.members or ()):
            return False
    return True


def raw_blocks(shader: PreparedShader) -> list[BlockBinding]:
    """Returns the uniform blocks that must be read as plain words for their members to keep their offsets.

    Each is a set and a binding, or None for the push block. Raises ShaderError if one is an array of blocks.
    """
    blocks: dict[BlockBinding, Sequence[Member]] = {
        (d.set, d.binding): d.members or () for d in shader.descriptors if d.type == "uniform_buffer"
    }
    if push := shader.push_block:
        blocks[None] = push.members
    raw = [point for point, found in blocks.items() if not (is_std140(found) and _slang_keeps_layout(found))]
    for d in shader.descriptors:
        if (d.set, d.binding) in raw and d.count != 1:
            raise ShaderError(
                f"{d.name} is an array of uniform blocks whose layout WGSL cannot state; "
                "declare them one by one, or as storage buffers"
            )
    return raw


def _atomic_methods(name: str) -> str:
    """Returns Slang functions and macros that do a byte buffer's methods on `name`, an array of atomic words.

    They are named `<name>_Load`, `<name>_InterlockedAdd` and so on.
    """
    word = f"{name}[at / 4u]"
    lines = [
        word_buffers.load_functions(name, f"{word}.load()"),
        f"void {name}_Store(uint at, uint v) {{ {word}.store(v); }}",
    ]
    for count in (2, 3, 4):
        stores = " ".join(f"{name}_Store(at + {4 * index}u, v[{index}]);" for index in range(count))
        lines.append(f"void {name}_Store{count}(uint at, uint{count} v) {{ {stores} }}")
    for method, operation in _OPERATIONS.items():
        lines.append(f"#define {name}_Interlocked{method}(at, v, old) old = {name}[(at) / 4u].{operation}(v)")
    lines += [
        f"#define {name}_InterlockedCompareExchange(at, c, v, old) "
        f"old = {name}[(at) / 4u].compareExchange(c, v)",
        f"void {name}_GetDimensions(out uint size) {{ uint s; {name}.GetDimensions(size, s); size *= 4u; }}",
    ]
    return "\n".join(lines)


def _atomic_workgroup(text: str) -> str:
    """Returns the HLSL with each groupshared variable that Interlocked functions use declared `Atomic<>`.

    Macros turn those functions into its methods.
    """
    names = set(re.findall(r"(?<![.\w])Interlocked\w+\((\w+)", text))
    for name in names:
        declaration = rf"^groupshared (u?int) (?={name}\b)"
        text = patterns.replace(text, declaration, r"groupshared Atomic<\1> ", f"the atomic variable {name}")
    macros = [
        f"#define Interlocked{method}(x, v, old) old = x.{op}(v)\n" for method, op in _OPERATIONS.items()
    ]
    macros.append("#define InterlockedCompareExchange(x, c, v, old) old = x.compareExchange(c, v)\n")
    return "".join(macros) + text if names else text


def storage_format(image: Image) -> str:
    """Returns the SPIR-V format that a storage image has in WGSL, which must state one.

    For an image with none, as HLSL's are, it is four 32-bit channels, which lose nothing.
    """
    return image.format or {"int32": "Rgba32i", "uint32": "Rgba32ui"}.get(image.sampled_type, "Rgba32f")


def _texture(kind: str, element: str, descriptor: Descriptor, uses: Collection[Use]) -> str:
    """Returns the Slang type, with attributes, for a texture that HLSL declares as `kind` and `element`.

    Those are such as "RWTexture2D" and "<float4>". A storage image gets its format, and is write-only unless
    `uses` says that it is read. A texture that is compared becomes a depth texture. Raises ShaderError for a
    format that WebGPU lacks.
    """
    if descriptor.image and descriptor.type == "storage_image":
        found = storage_format(descriptor.image)
        if found not in _FORMATS:
            raise ShaderError(f"WebGPU has no storage format {found.lower()}, which {descriptor.name} has")
        # WebGPU can both read and write only a few formats, and HLSL has no word for write-only.
        if descriptor.access == "write_only" or "read" not in uses:
            kind = kind.removeprefix("R")
        return f'[format("{found.lower().replace("snorm", "_snorm")}")] {kind}{element}'
    return f"Depth{kind}" if "compared" in uses else kind + element


def _size_queries(match: re.Match[str]) -> str:
    """Returns SPIRV-Cross's helper function for a texture's size, which `match` found, forced inline.

    It adds an overload for the depth or write-only type that `_texture` may have put in place.
    """
    helper, kind = match[0], match[1]
    other = kind[1:] if kind.startswith("RW") else f"Depth{kind.removesuffix('<float4>')}"
    helpers = [helper, helper.replace(kind, other)] if f"{other} " in match.string else [helper]
    # A parameter would lose the storage format, which in WGSL is part of the type.
    return "\n".join(f"[ForceInline] {version}" for version in helpers)


def rewrite_for_slang(
    text: str, shader: PreparedShader, slots: SlotMap, uses: Mapping[BindingPoint, set[Use]]
) -> str:
    """Returns SPIRV-Cross's HLSL with its resources declared as Slang needs them for WGSL.

    Registers become `vk::binding` attributes, textures get the types that their `uses` call for, and the
    buffers and workgroup variables with atomic operations become atomic. `slots` has the text's registers.
    """
    by_point = {(d.set, d.binding): d for d in shader.descriptors if d.type != "sampler"}
    by_register = {(s.slot + n, s.space): s for s in slots.slots for n in range(s.count or 0)}
    for match in list(_DECLARATION.finditer(text)):
        kind, element, name, number, group, end = match.groups("")
        slot, functions = by_register[int(number), int(group)], ""
        point = slot.set or 0, slot.binding or 0
        own = uses.get(point, ()) if slot.role == "descriptor" and slot.kind != "sampler" else ()
        if "Texture" in kind and point in by_point:
            kind = _texture(kind, element, by_point[point], own)
        elif "atomic" in own:
            kind, functions = "RWStructuredBuffer<Atomic<uint>>", _atomic_methods(name)
            text = patterns.replace(text, rf"(?<![.\w]){name}\.(?=\w+\()", f"{name}_", f"the uses of {name}")
        else:
            kind += element
        if " WTexture" in kind and re.search(rf"(?<![.\w]){name}\[", text):
            store = rf"^( +{name})\[(.*?)\] = (.*);$"
            text = patterns.replace(text, store, r"\1.Store(\2, \3);", f"the stores to {name}")
        text = text.replace(match[0], f"[[vk::binding({number}, {group})]] {kind} {name}{end}\n{functions}")
    if left := re.search(r"^.*: register\(.*", text, re.M):
        raise patterns.unknown(f"the declaration `{left[0]}`")
    if any("measured" in found for found in uses.values()):
        text = patterns.replace(text, _SIZE_QUERY, _size_queries, "the query of an image's size")
    return _atomic_workgroup(text)
