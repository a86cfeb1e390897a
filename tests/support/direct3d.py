"""A small project for the target d3d12, and containers that no compiler made."""

import struct

from tests.support import dxc

BLUR = """#define HEADER "size.h"
#include HEADER
#ifdef D3D
#include "d3d.h"
#endif
cbuffer Params : register(b0) { float gain; float2 offset; };
Texture2D<float> source[2] : register(t3, space1);
RWStructuredBuffer<float> result : register(u1);
[RootSignature("RootConstants(num32BitConstants = 3, b0), "
               "DescriptorTable(SRV(t3, space = 1, numDescriptors = 2), UAV(u1)), StaticSampler(s2)")]
[numthreads(SIZE, 1, 1)] void main(uint id : SV_DispatchThreadID) {
    result[id] = WaveActiveSum(source[1][uint2(id, 0)] * gain + offset.y);
}
"""
FILES = {"blur.comp.hlsl": BLUR, "size.h": "#define SIZE 8", "d3d.h": ""}
BOTH = "['vulkan1.3', 'd3d12']"


def project(workspace, targets="['d3d12']", settings=""):
    """Writes the shader `blur.comp.hlsl` into a workspace, with settings that name the tests' DXC."""
    fixed = f"tools.dxc = '{dxc.program()}'\ncache = '../cache'\ndxil_defines.D3D = 1\n"
    return workspace.write(FILES).configure(f"{fixed}targets = {targets}\n{settings}")


def packed(parts, digest=b"0123456789abcdef"):
    """A container with these parts."""
    start, offsets, body = 32 + 4 * len(parts), [], b""
    for name, content in parts.items():
        offsets.append(start + len(body))
        body += name.encode() + struct.pack("<I", len(content)) + content
    header = struct.pack(f"<HHII{len(parts)}I", 1, 0, start + len(body), len(parts), *offsets)
    return b"DXBC" + digest + header + body
