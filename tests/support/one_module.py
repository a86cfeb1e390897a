"""A file with five entry points that is both HLSL and Slang, and checks of the one module that it gives."""

import struct

from tests.support.drawing import draw
from tests.support.gpu import run_compute

SOURCE = """
struct Flags { uint low : 4; uint high : 28; };
[[vk::binding(0)]] RWStructuredBuffer<float> io;
[[vk::binding(1)]] StructuredBuffer<Flags> flags;
[[vk::binding(2)]] Texture2D idle;
struct Push { float scale; };
[[vk::push_constant]] ConstantBuffer<Push> push;
float scaled(float x) { return x * push.scale; }
struct Corner { float4 position : SV_Position; float4 value : COLOR1; };
struct Vertex { float4 value : TEXCOORD3; float4 spare : NORMAL; };

[shader("compute")] [numthreads(1, 1, 1)] void twice() { io[0] = scaled(io[0]); }
[shader("compute")] [numthreads(2, 1, 1)] void snap(uint3 id : SV_DispatchThreadID) {
    precise float whole = (io[id.x] + 12582912.0) - 12582912.0;
    io[id.x] = scaled(whole) + flags[0].high;
}
[shader("vertex")] Corner place(Vertex given, uint id : SV_VertexID) {
    Corner corner;
    corner.position = float4(id == 1 ? 3 : -1, id == 2 ? 3 : -1, 0, 1);
    corner.value = given.value;
    return corner;
}
[shader("fragment")] float4 shade(Corner given) : SV_Target1 { return given.value + scaled(1); }
[shader("fragment")] float4 flat() : SV_Target { return 7; }
""".replace('"fragment"', '"pixel"')
ENTRIES = ["twice", "snap", "place", "shade", "flat"]
_TWO = struct.pack("f", 2)


def check_runs(module):
    """Each entry point gives the numbers that its source says. Only a `precise` sum rounds 2.25."""
    buffers = {(0, 0): struct.pack("2f", 2.25, 4.75), (0, 1): struct.pack("I", 0x31)}
    results = (run_compute(module, buffers, push=_TWO, entry=entry)[0, 0] for entry in ENTRIES[:2])
    assert [struct.unpack("2f", data) for data in results] == [(4.5, 4.75), (7, 13)]
    stages = {"vertex": (module, "place"), "fragment": (module, "shade")}
    assert draw(stages, push=_TWO, targets=2)[1] == (3, 4, 5, 6)
    assert draw(stages | {"fragment": (module, "flat")}) == [(7, 7, 7, 7)]


def check_manifest(whole, apart):
    """The manifest `whole` says just what those of the entry points' own modules say."""
    assert whole["entry_points"] == [one["entry_points"][0] for one in apart]
    assert [entry["name"] for entry in whole["entry_points"]] == ENTRIES
    for key in ("descriptors", "push_constants"):
        declared = [[_without_use(item) for item in one[key]] for one in (whole, *apart)]
        assert declared == [declared[0]] * 6
    users = {item["name"]: item["used_by"] for item in whole["descriptors"] + whole["push_constants"]}
    assert users == {"io": [0, 1], "flags": [1], "idle": [], "push": [0, 1, 3]}
    inputs = [[variable["semantic"] for variable in entry["inputs"]] for entry in whole["entry_points"]]
    assert inputs == [[], [], ["TEXCOORD3", "NORMAL0"], ["COLOR1"], []]
    assert "'name': 'high', 'shift': 4, 'width': 28" in str(whole["descriptors"][1])


def _without_use(item):
    return {key: value for key, value in item.items() if key not in ("used", "used_by", "unused_members")}
