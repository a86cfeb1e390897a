"""`one_module` with DXC, judged by running the module and by DXC's own libraries."""

import json
import struct

from shader_assets.layout.reflect import reflect
from shader_assets.spirv.module import Module
from tests.support.dxc import run_many
from tests.support.gpu import run_compute
from tests.support.one_module import ENTRIES, SOURCE, check_manifest, check_runs

RAYS = """
RaytracingAccelerationStructure scene : register(t0);
RWTexture2D<float4> picture : register(u1);
StructuredBuffer<float4> colours : register(t2);
struct Payload { float4 colour; };
[shader("raygeneration")] void start() {
    RayDesc ray = { float3(0, 0, 0), 0, float3(0, 0, 1), 9 };
    Payload payload = { float4(0, 0, 0, 0) };
    TraceRay(scene, 0, 255, 0, 0, 0, ray, payload);
    picture[DispatchRaysIndex().xy] = payload.colour;
}
[shader("closesthit")] void hit(inout Payload payload, BuiltInTriangleIntersectionAttributes at) {
    payload.colour = colours[PrimitiveIndex()] * at.barycentrics.x;
}
#if SKY
[shader("miss")] void sky(inout Payload payload) { payload.colour = DispatchRaysIndex().x; }
#endif
"""


def test_the_module_runs_and_its_manifest_has_all_that_separate_ones_have(project):
    (workspace := project({"a.hlsl": SOURCE})).build_well()
    apart = [workspace.manifest(f"a.hlsl.{entry}") for entry in ENTRIES]
    assert project({}, "one_module = true").build_well().compiled == []
    check_runs(workspace.module("a.hlsl"))
    check_manifest(workspace.manifest("a.hlsl"), apart)


def test_ray_tracing_stages_are_those_of_dxcs_own_library(project):
    (workspace := project({"a.hlsl": RAYS}, "one_module = true\ndefines.SKY = 1")).build_well()
    words = ["-spirv", "-fspv-target-env=vulkan1.3", "-T", "lib_6_6", "-DSKY", "a.hlsl", "-Fo", "../own.spv"]
    assert run_many(workspace.root, [words])[0][0] == 0
    ours, theirs = (
        reflect(Module.parse(module))
        for module in (workspace.module("a.hlsl"), (workspace.top / "own.spv").read_bytes())
    )
    assert len(ours.entry_points) == 3
    assert (ours.entry_points, ours.descriptors) == (theirs.entry_points, theirs.descriptors)


def test_counters_and_heaps_have_one_binding_each_as_in_dxcs_own_library(project):
    source = """
        RWStructuredBuffer<uint> x, y;
        Texture2D picture;
        #define KERNEL [shader("compute")] [numthreads(1, 1, 1)] void
        KERNEL a() { x[x.IncrementCounter()] = 7; }
        KERNEL b() { y[y.IncrementCounter()] = x[0]; }
        KERNEL c() { SamplerState s = SamplerDescriptorHeap[0]; x[0] = picture.SampleLevel(s, 0, 0).x; }"""
    workspace = project({"a.hlsl": source}, 'one_module = true\ncompiler_args.dxc = ["-fspv-reflect"]')
    workspace.build_well()
    words = ["-spirv", "-fspv-target-env=vulkan1.3", "-T", "lib_6_6", "a.hlsl", "-Fo", "../own.spv"]
    assert run_many(workspace.root, [words])[0][0] == 0
    theirs = reflect(Module.parse((workspace.top / "own.spv").read_bytes())).descriptors
    ours = [
        (d["name"], d["binding"], tuple(d["used_by"])) for d in workspace.manifest("a.hlsl")["descriptors"]
    ]
    assert ours == [(d.name, d.binding, d.used_by) for d in theirs]
    buffers = dict.fromkeys([(0, 0), (0, 1), (0, 3), (0, 4)], bytes(4))
    after = run_compute(workspace.module("a.hlsl"), buffers, entry="b")
    assert struct.unpack("2I", after[0, 3] + after[0, 4]) == (0, 1)


def test_direct3d_gets_dxcs_own_library(project):
    whole = RAYS.replace("#if SKY", "").replace("#endif", "")
    single = '[shader("compute")] [numthreads(1, 1, 1)] void run() {}'
    files = {"all.hlsl": whole, "some.hlsl": whole, "varied.hlsl": RAYS, "single.hlsl": single}
    workspace = project(
        files,
        """one_module = true
        targets = ["d3d12"]
        rules = [
            { match = "some.hlsl", entries = ["start", "sky"] },
            { match = "varied.hlsl", variants.SKY = [0, 1] },
        ]
        sets.shaders.pipelines.rays = ["all.hlsl:start", "all.hlsl:sky"]""",
    )
    workspace.build_well()
    own = {
        "all.hlsl": ["-T", "lib_6_6", "all.hlsl"],
        "some.hlsl": ["-T", "lib_6_6", "-exports", "start;sky", "some.hlsl"],
        "varied.hlsl.SKY-0": ["-T", "lib_6_6", "-DSKY=0", "varied.hlsl"],
        "varied.hlsl.SKY-1": ["-T", "lib_6_6", "-DSKY=1", "varied.hlsl"],
        "single.hlsl": ["-T", "cs_6_6", "-E", "run", "single.hlsl"],
    }
    run_many(workspace.root, [[*words, "-Fo", f"../{name}.dxil"] for name, words in own.items()])
    outputs, listed = workspace.outputs(), []
    for name in own:
        assert outputs[f"d3d12/shaders/{name}.dxil"] == (workspace.top / f"{name}.dxil").read_bytes(), name
        listed.append(sorted(entry["name"] for entry in workspace.manifest(name, "d3d12")["entry_points"]))
    every = ["hit", "sky", "start"]
    assert listed == [every, ["sky", "start"], ["hit", "start"], every, ["run"]]
    (pipeline,) = json.loads(outputs["d3d12/shaders_pipelines.json"])["pipelines"].values()
    assert [(stage["module"], stage["entry"]) for stage in pipeline["stages"]] == [
        ("all.hlsl", "start"),
        ("all.hlsl", "sky"),
    ]


def test_direct3d_takes_no_other_stage_from_a_library(project):
    source = "[numthreads(1, 1, 1)] void a() {}\n[numthreads(1, 1, 1)] void b() {}"
    (error,) = project({"a.hlsl": source}, 'one_module = true\ntargets = ["d3d12"]').errors()
    assert "cannot create a compute shader from one; a rule can set `one_module = false`" in error
