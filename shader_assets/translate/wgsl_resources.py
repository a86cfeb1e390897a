"""Restates the resources of SPIRV-Cross's HLSL in the Slang that becomes the right WGSL."""

import re
from collections.abc import Sequence

from shader_assets.errors import ShaderError
from shader_assets.layout.model import Descriptor, Image, Member
from shader_assets.layout.slots import SlotMap
from shader_assets.spirv.type_names import parse_type
from shader_assets.translate import packing
from shader_assets.translate.packing import BlockBinding
from shader_assets.translate.shader import PreparedShader

_DECLARATION = re.compile(
    r"^(?:globallycoherent )?(\w+)(<.*>)? (\w+)(\[\w*\])? : register\(\w(\d+), space(\d+)\)(;?)$", re.M
)
_SIZE_QUERY = re.compile(r"^uint\d? spv(?:Texture|Image)Size\((\S+) Tex.*?^}$", re.M | re.S)
_MATRIX_LOAD = re.compile(r"asfloat\(uint(\d)x(\d)\(")
_FORMATS = {
    f"{channels}{bits}{kind}"
    for channels, bits, kinds in (
        ("Rgba", 8, ("", "Snorm", "i", "ui")),
        ("Rgba", 16, ("f", "i", "ui")),
        *((channels, 32, ("f", "i", "ui")) for channels in ("R", "Rg", "Rgba")),
    )
    for kind in kinds
}
_OPERATIONS = {name: name.lower() for name in ("Add", "And", "Or", "Xor", "Min", "Max", "Exchange")}


def _slang_agrees(members: Sequence[Member]) -> bool:
    """Slang ignores packoffset and lays a block out as std140, but only a 4x4 matrix is safe with it."""
    for member in members:
        kind = parse_type(member.type)
        # It reads a column of three with its padding as a fourth, and packs columns of two.
        narrow = kind.columns > 1 and (kind.columns, kind.rows) != (4, 4)
        # It loses the order that an array of matrices states.
        transposed = kind.lengths and member.matrix_layout == "row-major"
        if narrow or transposed or not _slang_agrees(member.members or ()):
            return False
    return True


def raw_blocks(shader: PreparedShader) -> list[BlockBinding]:
    """The uniform blocks that must be read as plain words for their members to keep their offsets."""
    blocks: dict[BlockBinding, Sequence[Member]] = {
        (d.set, d.binding): d.members or () for d in shader.descriptors if d.type == "uniform_buffer"
    }
    if push := shader.push_block:
        blocks[None] = push.members
    raw = [
        place for place, found in blocks.items() if not (packing.is_std140(found) and _slang_agrees(found))
    ]
    for d in shader.descriptors:
        if (d.set, d.binding) in raw and d.count != 1:
            raise ShaderError(
                f"{d.name} is an array of uniform blocks whose layout WGSL cannot state; "
                "declare them one by one, or as storage buffers"
            )
    return raw


def _atomic_buffer(text: str, name: str) -> tuple[str, str]:
    """The text with calls in place of the byte buffer's methods, and the functions that it calls."""
    word = f"{name}[at / 4u]"
    lines = [
        packing.loads(name, f"{word}.load()"),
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
    return re.sub(rf"(?<![.\w]){name}\.(?=\w+\()", f"{name}_", text), "\n".join(lines)


def _atomic_workgroup(text: str) -> str:
    names = set(re.findall(r"(?<![.\w])Interlocked\w+\((\w+)", text))
    for name in names:
        text = re.sub(rf"^groupshared (u?int) (?={name}\b)", r"groupshared Atomic<\1> ", text, flags=re.M)
    macros = [
        f"#define Interlocked{method}(x, v, old) old = x.{op}(v)\n" for method, op in _OPERATIONS.items()
    ]
    macros.append("#define InterlockedCompareExchange(x, c, v, old) old = x.compareExchange(c, v)\n")
    return "".join(macros) + text if names else text


def storage_format(image: Image) -> str:
    """WGSL must state one. For an image with none, as HLSL's are, it is the one that loses nothing."""
    return image.format or {"int32": "Rgba32i", "uint32": "Rgba32ui"}.get(image.sampled_type, "Rgba32f")


def _texture(kind: str, element: str, name: str, descriptor: Descriptor, text: str) -> tuple[str, str]:
    """A texture's attributes and type."""
    if descriptor.image and descriptor.type == "storage_image":
        found = storage_format(descriptor.image)
        if found not in _FORMATS:
            raise ShaderError(f"WebGPU has no storage format {found.lower()}, which {descriptor.name} has")
        # WebGPU can both read and write only a few formats, and HLSL has no word for write-only.
        is_read = re.search(rf"^ +\S.*(?<![.\w]){name}\[", text, re.M)
        if descriptor.access == "write_only" or not is_read:
            kind = kind.removeprefix("R")
        return f'[format("{found.lower().replace("snorm", "_snorm")}")] ', kind + element
    compared = re.search(rf"\b{name}(\[\w+\])?\.(Sample|Gather)Cmp", text)
    return "", f"Depth{kind}" if compared else kind + element


def _size_queries(match: re.Match[str]) -> str:
    """SPIRV-Cross's helper, also for the texture type that `_texture` may have put in place."""
    helper, kind = match[0], match[1]
    other = kind[1:] if kind.startswith("RW") else f"Depth{kind.removesuffix('<float4>')}"
    helpers = [helper, helper.replace(kind, other)] if f"{other} " in match.string else [helper]
    # A parameter would lose the storage format, which in WGSL is part of the type.
    return "\n".join(f"[ForceInline] {each}" for each in helpers)


def _float_matrices(text: str) -> str:
    """A matrix is loaded as one of integers and then cast, and WGSL has no such matrices."""
    helpers = []
    for rows, columns in sorted(set(_MATRIX_LOAD.findall(text))):
        for kind, count in ((f"uint{columns}", int(rows)), ("uint", int(rows) * int(columns))):
            parameters = ", ".join(f"{kind} p{index}" for index in range(count))
            floats = ", ".join(f"asfloat(p{index})" for index in range(count))
            matrix = f"float{rows}x{columns}"
            helpers.append(f"{matrix} spv_{matrix}({parameters}) {{ return {matrix}({floats}); }}\n")
    return "".join(helpers) + _MATRIX_LOAD.sub(r"(spv_float\1x\2(", text)


def restate(text: str, shader: PreparedShader, slots: SlotMap) -> str:
    by_place = {(d.set, d.binding, d.type == "sampler"): d for d in shader.descriptors}
    by_register = {(slot.slot, slot.space): slot for slot in slots.slots}
    declared = {}
    for match in list(_DECLARATION.finditer(text)):
        kind, element, name, array, number, group, end = match.groups("")
        slot, attributes, functions = by_register[int(number), int(group)], "", ""
        descriptor = by_place.get((slot.set or 0, slot.binding or 0, False))
        if "Texture" in kind and descriptor:
            attributes, kind = _texture(kind, element, name, descriptor, text)
            if kind.startswith("WTexture"):
                text = re.sub(
                    rf"^( +{name}(?:\[\w+\])?)\[(.*?)\] = (.*);$", r"\1.Store(\2, \3);", text, flags=re.M
                )
        elif f"{name}.Interlocked" in text:
            kind = "RWStructuredBuffer<Atomic<uint>>"
            text, functions = _atomic_buffer(text, name)
        else:
            kind += element
        names = [name]
        if array:  # WGSL has no arrays of resources, so each element becomes one.
            names = [f"{name}_element{index}" for index in range(slot.count or 0)]
            text = text.replace(match[0], "@" + name)
            text = re.sub(rf"(?<![.\w]){name}\[(\d+)u?\]", rf"{name}_element\1", text)
            if re.search(rf"(?<![.\w@]){name}\b", text):
                raise ShaderError(f"it indexes the array of resources {slot.name} with a variable")
        lines = [
            f"[[vk::binding({slot.slot + index}, {group})]] {attributes}{kind} {each}{end}"
            for index, each in enumerate(names)
        ]
        declared["@" + name if array else match[0]] = "\n".join([*lines, functions])
    text = "\n".join(declared.get(line, line) for line in text.split("\n"))
    text = _SIZE_QUERY.sub(_size_queries, re.sub(r"<[su]norm ", "<", text))
    return _atomic_workgroup(_float_matrices(text))
