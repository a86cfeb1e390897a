"""`one_module` with DXC, judged by running the module and by DXC's own libraries."""

from shader_assets.layout.reflect import reflect
from shader_assets.spirv.module import Module
from tests.support.dxc import run_many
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
