"""DXIL containers that are written by hand. tests/with_dxc/ has those that DXC writes."""

import struct

import pytest

from shader_assets.dxil import container
from shader_assets.errors import ShaderError
from shader_assets.layout.dxil.reflect import reflect
from shader_assets.layout.dxil.root_signature import root_signature
from shader_assets.layout.model import DescriptorRange, RootParameter
from tests.support.direct3d import packed


def test_parts_are_found_by_name():
    parts = {"SFI0": bytes(8), "PRIV": b"abc", "ILDN": b""}
    assert container.parts(packed(parts)) == parts


@pytest.mark.parametrize(("byte", "is_signed"), [(0, False), (1, False), (2, False), (3, True)])
def test_a_hash_that_bypasses_the_check_is_no_signature(byte, is_signed):
    assert container.is_signed(packed({}, bytes([byte] * 16))) == is_signed


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a DXIL container"),
        (b"DXBC", "its header is malformed"),
        (packed({"DXIL": bytes(40)})[:-4], "gives 84 bytes, and it has 80"),
        (packed({"DXIL": bytes(40)}), "the header of its program is malformed"),
        (packed({"DXIL": struct.pack("<II4sIII", 0, 0, b"DXIL", 0, 16, 4) + b"BC\xc0\xde"}), "its bitcode"),
        (packed({"RDEF": b"", "SHEX": b"", "STAT": bytes(148)}), "DXBC of shader model 5"),
        (packed({"RTS0": b""}), "holds no shader"),
    ],
)
def test_what_is_no_dxil_gets_its_cause(data, cause):
    with pytest.raises(ShaderError, match=cause):
        reflect(data)


def test_a_root_signature_of_version_1_2_has_flags_on_its_samplers():
    sampler = struct.pack("<4If3I2f4I", 0x95, 1, 3, 5, 0.5, 4, 7, 3, 1, 8, 2, 6, 5, 1)
    found = root_signature(struct.pack("<12I", 3, 1, 24, 1, 48, 0x400, 1, 7, 36, 2, 5, 3) + sampler)
    assert (found.version, found.flags) == ("1.2", ("CBV_SRV_UAV_HEAP_DIRECTLY_INDEXED",))
    constants = DescriptorRange(register="b", set=5, binding=2, count=1)
    assert found.parameters == (
        RootParameter(type="constants", visibility="MESH", ranges=(constants,), size=12),
    )
    (only,) = found.static_samplers
    assert (only.filter, only.binding, only.set) == ("COMPARISON_MIN_MAG_MIP_LINEAR", 2, 6)
    assert (only.border_color, only.flags) == ("OPAQUE_BLACK_UINT", ("UINT_BORDER_COLOR",))
