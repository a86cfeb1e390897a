"""Reflects the resources that a DXIL program binds to registers, as descriptors."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from msgspec.structs import replace

from shader_assets.dxil.module import Module, Node, Type, tagged
from shader_assets.layout.dxil.members import Field, StructReader, source_name, without_arrays
from shader_assets.layout.model import Descriptor, Image, Member, Register
from shader_assets.layout.reflection.declarations import unique_names

REGISTERS: tuple[Register, ...] = ("t", "u", "b", "s")
"""The letter of each of DXIL's classes of resource."""
UNBOUNDED = 0xFFFFFFFF

_IMAGES = {
    1: ("Texture1D", "1D"),
    2: ("Texture2D", "2D"),
    3: ("Texture2DMS", "2D"),
    4: ("Texture3D", "3D"),
    5: ("TextureCube", "Cube"),
    6: ("Texture1DArray", "1D"),
    7: ("Texture2DArray", "2D"),
    8: ("Texture2DMSArray", "2D"),
    9: ("TextureCubeArray", "Cube"),
    10: ("Buffer", "Buffer"),
    17: ("FeedbackTexture2D", "2D"),
    18: ("FeedbackTexture2DArray", "2D"),
}
"""HLSL's name and SPIR-V's dimension for each of DXIL's shapes that has a format."""
_RAW, _STRUCTURED, _TEXTURE_BUFFER, _ACCELERATION_STRUCTURE = 11, 12, 15, 16
_ELEMENT_TYPE, _STRIDE, _FEEDBACK = 0, 1, 2
_NORMALIZED: dict[int, Literal["unorm", "snorm"]] = {11: "snorm", 12: "unorm", 13: "snorm", 14: "unorm"}
_WORDS = Member(name="member0", offset=0, size=0, type="uint32[]", array_stride=4)
_SCALARS_IN_NAMES = {
    "float16": "half",
    "float32": "float",
    "float64": "double",
    "int16": "short",
    "uint16": "ushort",
    "int32": "int",
    "uint32": "uint",
}
_ELEMENT_SCALAR = re.compile(r"Buffer<(?:vector<|matrix<)?(half|min1\w+)\b")

_Details = dict[str, Any]
"""Some of the fields of a `Descriptor`."""


def descriptors(module: Module, structs: StructReader) -> dict[tuple[int, int], Descriptor]:
    """Returns each resource's descriptor by its class and id, in order of slot and with a unique name."""
    found = sorted(_declared(module, structs), key=lambda pair: (pair[1].slot, pair[1].name))
    names = unique_names(descriptor.name for _, descriptor in found)
    return {key: replace(descriptor, name=name) for (key, descriptor), name in zip(found, names, strict=True)}


def _declared(module: Module, structs: StructReader) -> Iterator[tuple[tuple[int, int], Descriptor]]:
    """Yields each resource's class and id, and its descriptor. DXC has removed those that no code uses."""
    for classes in module.metadata.get("dx.resources", ()):
        for number, register in enumerate(REGISTERS):
            for node in classes[number] or ():
                id_, symbol, name, space, first, count = node[:6]
                type_ = symbol.type.parts[0] if symbol.type.kind == "pointer" else symbol.type
                descriptor = Descriptor(
                    name=name or f"{register}{first}_space{space}",
                    set=space,
                    binding=first,
                    register=register,
                    count=None if count == UNBOUNDED else count,
                    used=True,
                    **_details(structs, register, without_arrays(type_)[0], node),
                )
                yield (number, id_), descriptor


def _details(structs: StructReader, register: Register, type_: Type, node: Node) -> _Details:
    """Returns all that follows from the kind of the resource that `node` declares."""
    if register == "s":
        return {"type": "sampler", "hlsl_type": "SamplerComparisonState" if node[6] == 1 else "SamplerState"}
    if register == "b":
        block = _constants(structs, type_, node[2], "cbuffer", "ConstantBuffer")
        return {"type": "uniform_buffer", "size": node[6], **block}
    shape, properties = node[6], tagged(node[8 if register == "t" else 10])
    prefix = "" if register == "t" else "RasterizerOrdered" if node[9] else "RW"
    if shape == _ACCELERATION_STRUCTURE:
        return {"type": "acceleration_structure", "hlsl_type": "RaytracingAccelerationStructure"}
    if shape in _IMAGES:
        return _image(structs, prefix, shape, properties, 0 if prefix else node[7])
    buffer = {"type": "storage_buffer", "access": None if prefix else "read_only"}
    if shape == _TEXTURE_BUFFER:
        block = _constants(structs, type_, node[2], "tbuffer", "TextureBuffer")
        return buffer | block | {"size": structs.size(type_), "unused_members": ()}
    if shape == _RAW:
        kind = f"{prefix}ByteAddressBuffer"
        return buffer | {"hlsl_type": kind, "type_name": f"type.{kind}", "size": 0, "members": (_WORDS,)}
    block = _structured(structs, type_, {_STRUCTURED: prefix}[shape], properties[_STRIDE])
    return buffer | block | {"size": 0, "counter": bool(prefix and node[8])}


def _image(
    structs: StructReader, prefix: str, shape: int, properties: dict[int, Node], samples: int
) -> _Details:
    """Returns the details of a texture or a typed buffer. `prefix` is such as `RW`."""
    kind, dim = _IMAGES[shape]
    is_feedback = kind.startswith("Feedback")
    types = (
        ("uniform_texel_buffer", "storage_texel_buffer")
        if dim == "Buffer"
        else ("sampled_image", "storage_image")
    )
    scalar = "uint32" if is_feedback else structs.scalar(properties[_ELEMENT_TYPE])
    return {
        "type": types[bool(prefix)],
        "hlsl_type": kind if is_feedback else prefix + kind,
        "image": Image(
            dim=dim,
            sampled_type=scalar,
            arrayed="Array" in kind,
            multisampled="MS" in kind,
            normalized=_NORMALIZED.get(properties.get(_ELEMENT_TYPE, 0)) if prefix else None,
            samples=samples,
        ),
        "feedback": ("min_mip", "mip_region_used")[properties.get(_FEEDBACK, 0)] if is_feedback else None,
    }


def _constants(structs: StructReader, type_: Type, name: str, keyword: str, template: str) -> _Details:
    """Returns the block of a buffer that is declared with `keyword`, or as a `template` of a struct.

    DXC wraps that struct in another, whose one member has the buffer's name.
    """
    if not structs.is_described(type_):
        return {"hlsl_type": keyword}
    first, *others = structs.fields(type_)
    if first.struct and first.name == name and not (others or first.lengths):
        type_name = f"type.{template}.{source_name(first.struct)}"
        return {"hlsl_type": template, "type_name": type_name, "members": structs.constants(first.struct)}
    return {
        "hlsl_type": keyword,
        "type_name": f"type.{name}",
        "members": structs.constants(type_),
        "unused_members": structs.unused(type_),
    }


def _structured(structs: StructReader, type_: Type, prefix: str, stride: int) -> _Details:
    """Returns the block of a structured buffer, whose one member is the array of its elements."""
    kind = source_name(type_)
    if kind not in ("AppendStructuredBuffer", "ConsumeStructuredBuffer"):
        kind = f"{prefix}StructuredBuffer"
    if not structs.is_described(type_):
        return {
            "hlsl_type": kind,
            "members": (replace(_WORDS, type="struct[]", array_stride=stride, members=()),),
        }
    element = structs.packed(type_)[0][0]
    scalars, bracket, lengths = element.type.partition("[")
    array = replace(
        element,
        name="member0",
        size=0,
        type=f"{scalars}[]{bracket}{lengths}",
        array_stride=stride,
        inner_strides=element.strides,
    )
    type_name = f"type.{kind}.{_element_name(structs.fields(type_)[0], type_)}"
    return {"hlsl_type": kind, "type_name": type_name, "members": (array,)}


def _element_name(element: Field, buffer: Type) -> str:
    """Returns what DXC calls a structured buffer's element in SPIR-V, such as `Light` or `v4float`."""
    if element.lengths:
        return ""
    if element.struct:
        return source_name(element.struct)
    scalar = _SCALARS_IN_NAMES.get(element.scalar, element.scalar)
    if spelled := _ELEMENT_SCALAR.search(buffer.name):
        scalar = "" if spelled[1].startswith("min16") else spelled[1]
    counts = [count for count in (element.rows, element.columns) if count > 1]
    return "mat" * (len(counts) > 1) + "v" * (len(counts) == 1) + "v".join(map(str, counts)) + scalar
