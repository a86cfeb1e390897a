"""Reads a serialized root signature, of version 1.0, 1.1 or 1.2.

Flags and other constants get Direct3D's names without their prefix, such as `DATA_STATIC`.
"""

import math
import struct
from collections.abc import Mapping

from shader_assets.dxil.container import reading
from shader_assets.layout.dxil.resources import REGISTERS, UNBOUNDED
from shader_assets.layout.model import DescriptorRange, RootParameter, RootSignature, StaticSampler

_VERSIONS = {1: "1.0", 2: "1.1", 3: "1.2"}
_FLAGS = {
    0x1: "ALLOW_INPUT_ASSEMBLER_INPUT_LAYOUT",
    0x2: "DENY_VERTEX_SHADER_ROOT_ACCESS",
    0x4: "DENY_HULL_SHADER_ROOT_ACCESS",
    0x8: "DENY_DOMAIN_SHADER_ROOT_ACCESS",
    0x10: "DENY_GEOMETRY_SHADER_ROOT_ACCESS",
    0x20: "DENY_PIXEL_SHADER_ROOT_ACCESS",
    0x40: "ALLOW_STREAM_OUTPUT",
    0x80: "LOCAL_ROOT_SIGNATURE",
    0x100: "DENY_AMPLIFICATION_SHADER_ROOT_ACCESS",
    0x200: "DENY_MESH_SHADER_ROOT_ACCESS",
    0x400: "CBV_SRV_UAV_HEAP_DIRECTLY_INDEXED",
    0x800: "SAMPLER_HEAP_DIRECTLY_INDEXED",
}
_DESCRIPTOR_FLAGS = {
    0x1: "DESCRIPTORS_VOLATILE",
    0x2: "DATA_VOLATILE",
    0x4: "DATA_STATIC_WHILE_SET_AT_EXECUTE",
    0x8: "DATA_STATIC",
    0x10000: "DESCRIPTORS_STATIC_KEEPING_BUFFER_BOUNDS_CHECKS",
}
_SAMPLER_FLAGS = {0x1: "UINT_BORDER_COLOR", 0x2: "NON_NORMALIZED_COORDINATES"}
VISIBILITIES = ("ALL", "VERTEX", "HULL", "DOMAIN", "GEOMETRY", "PIXEL", "AMPLIFICATION", "MESH")
_TABLE, _CONSTANTS = 0, 1
_ROOT_DESCRIPTORS = {2: 2, 3: 0, 4: 1}
"""The class of resource for each type of parameter that is one descriptor."""
_REDUCTIONS = ("", "COMPARISON_", "MINIMUM_", "MAXIMUM_")
_FILTERS = {
    0x00: "MIN_MAG_MIP_POINT",
    0x01: "MIN_MAG_POINT_MIP_LINEAR",
    0x04: "MIN_POINT_MAG_LINEAR_MIP_POINT",
    0x05: "MIN_POINT_MAG_MIP_LINEAR",
    0x10: "MIN_LINEAR_MAG_MIP_POINT",
    0x11: "MIN_LINEAR_MAG_POINT_MIP_LINEAR",
    0x14: "MIN_MAG_LINEAR_MIP_POINT",
    0x15: "MIN_MAG_MIP_LINEAR",
    0x54: "MIN_MAG_ANISOTROPIC_MIP_POINT",
    0x55: "ANISOTROPIC",
}
_ADDRESS_MODES = {1: "WRAP", 2: "MIRROR", 3: "CLAMP", 4: "BORDER", 5: "MIRROR_ONCE"}
_COMPARISONS = (
    "NONE",
    "NEVER",
    "LESS",
    "EQUAL",
    "LESS_EQUAL",
    "GREATER",
    "NOT_EQUAL",
    "GREATER_EQUAL",
    "ALWAYS",
)
_BORDERS = ("TRANSPARENT_BLACK", "OPAQUE_BLACK", "OPAQUE_WHITE", "OPAQUE_BLACK_UINT", "OPAQUE_WHITE_UINT")


def flag_names(flags: int, names: Mapping[int, str]) -> tuple[str, ...]:
    """Returns the name of each bit that is set, from the lowest. One without a name is such as `0x1000`."""
    bits = (1 << shift for shift in range(flags.bit_length()) if flags >> shift & 1)
    return tuple(names.get(bit, hex(bit)) for bit in bits)


def root_signature(data: bytes) -> RootSignature:
    """Returns the root signature in the content of an `RTS0` part. Raises ShaderError."""
    with reading("its root signature"):
        version, count, offset, samplers, samplers_offset, flags = struct.unpack_from("<6I", data)
        rows = _rows(data, "<3I", offset, count)
        if sum(struct.unpack_from("<I", data, at)[0] for kind, _, at in rows if kind == _TABLE) > len(data):
            raise ValueError("tables share their ranges")
        sampler_form = "<4If3I2f3I" + "I" * (version > 2)
        return RootSignature(
            version=_VERSIONS[version],
            flags=flag_names(flags, _FLAGS),
            parameters=tuple(_parameter(data, version > 1, *row) for row in rows),
            static_samplers=tuple(map(_sampler, _rows(data, sampler_form, samplers_offset, samplers))),
        )


def _rows(data: bytes, form: str, offset: int, count: int) -> list[tuple[int, ...]]:
    """Returns the fields of `count` structs that lie one after another."""
    return [struct.unpack_from(form, data, offset + index * struct.calcsize(form)) for index in range(count)]


def _parameter(data: bytes, has_flags: bool, kind: int, visibility: int, offset: int) -> RootParameter:
    """Returns the parameter whose content is at `offset`. Descriptors have flags from version 1.1 on."""
    stages = VISIBILITIES[visibility]
    if kind == _TABLE:
        count, offset = struct.unpack_from("<2I", data, offset)
        ranges = tuple(map(_range, _rows(data, f"<{5 + has_flags}I", offset, count)))
        return RootParameter(type="table", visibility=stages, ranges=ranges)
    if kind == _CONSTANTS:
        first, space, count = struct.unpack_from("<3I", data, offset)
        constants = DescriptorRange(register="b", set=space, binding=first, count=1)
        return RootParameter(type="constants", visibility=stages, ranges=(constants,), size=4 * count)
    first, space, *flags = struct.unpack_from(f"<{2 + has_flags}I", data, offset)
    descriptor = _range((_ROOT_DESCRIPTORS[kind], 1, first, space, *flags, UNBOUNDED))
    return RootParameter(type="descriptor", visibility=stages, ranges=(descriptor,))


def _range(words: tuple[int, ...]) -> DescriptorRange:
    """Returns the range that has these words in a descriptor table."""
    kind, count, first, space, *flags, offset = words
    return DescriptorRange(
        register=REGISTERS[kind],
        set=space,
        binding=first,
        count=None if count == UNBOUNDED else count,
        offset=None if offset == UNBOUNDED else offset,
        flags=flag_names(sum(flags), _DESCRIPTOR_FLAGS),
    )


def _sampler(fields: tuple[int, ...]) -> StaticSampler:
    """Returns the static sampler that has these fields."""
    filter_, u, v, w, bias, anisotropy, comparison, border, least, most, first, space, visibility, *flags = (
        fields
    )
    if not math.isfinite(bias + least + most):
        raise ValueError("JSON has no such number")
    return StaticSampler(
        set=space,
        binding=first,
        visibility=VISIBILITIES[visibility],
        filter=_REDUCTIONS[filter_ >> 7] + _FILTERS[filter_ & 0x7F],
        address=(_ADDRESS_MODES[u], _ADDRESS_MODES[v], _ADDRESS_MODES[w]),
        mip_lod_bias=bias,
        max_anisotropy=anisotropy,
        comparison=_COMPARISONS[comparison],
        border_color=_BORDERS[border],
        min_lod=least,
        max_lod=most,
        flags=flag_names(sum(flags), _SAMPLER_FLAGS),
    )
