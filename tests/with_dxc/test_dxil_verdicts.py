"""What `diff`, the layout id, the reloaders' terms and the watch make of edits to DXIL."""

import json
import shutil
from functools import cache
from itertools import permutations

import pytest

import shader_assets
from shader_assets.layout.compare_paths import compare_paths
from shader_assets.layout.diff import compare
from shader_assets.layout.files import read_file
from shader_assets.layout.fingerprint import host_interface
from shader_assets.layout.identity import interface_hash
from shader_assets.layout.terms import ModuleTerms
from tests.outputs.reload.test_terms import unmet
from tests.watch.test_running_host import link
from tests.watch.watches import Watch, layout_id
from tests.with_dxc.containers import container

PIXEL = """struct Light { float3 colour; float gap; float power; };
cbuffer Scene : register(b0) { float4 fog; float spare; float time; };
StructuredBuffer<Light> lights : register(t0);
RWStructuredBuffer<uint> hits : register(u1);
Texture2D<float4> image : register(t1);
Texture2D<float4> idle : register(t2);
SamplerState fixed : register(s0);
SamplerState other : register(s1);
[RootSignature("CBV(b0), DescriptorTable(SRV(t0, numDescriptors = 4), UAV(u1)), "
    "StaticSampler(s0), StaticSampler(s1)")]
float4 main(float2 uv : TEXCOORD0) : SV_Target0 {
    hits[0] = 1;
    return fog * time * lights[0].power * image.Sample(fixed, uv) * 2;
}"""
HULL = """struct V { float4 p : SV_Position; };
struct C { float e[3] : SV_TessFactor; float i : SV_InsideTessFactor; };
C constants() { return (C)1; }
[domain("tri")] [partitioning("integer")] [outputtopology("triangle_cw")] [outputcontrolpoints(3)]
[patchconstantfunc("constants")] V main(InputPatch<V, 4> v) { return v[1]; }"""
VERTEX = "float4 main(float4 p : POSITION) : SV_Position { return p; }"
COMPUTE = "RWBuffer<uint> b : register(u0);\n[WaveSize(32)] [numthreads(8, 1, 1)] void main() { b[0] = 1; }"
LIBRARY = """RaytracingAccelerationStructure scene : register(t0);
RWBuffer<float> result : register(u0);
GlobalRootSignature shared_ = { "SRV(t0), DescriptorTable(UAV(u0))" };
RaytracingPipelineConfig depth = { 1 };
struct P { float a; };
[shader("raygeneration")] void gen()
{ P p = (P)0; TraceRay(scene, 0, 1, 0, 0, 0, (RayDesc)0, p); result[0] = p.a; }
[shader("miss")] void missed(inout P p) { p.a = 1; }"""
RESOLVE = """Texture2DMS<float, 4> many : register(t0);
RWTexture2D<float> one : register(u0);
void main(min16float4 a : A, float4 b : B) { one[b.xy] = many.Load(b.xy, 0) * (a.x * a.y); }"""
MESH = """struct V { float4 p : SV_Position; };
[numthreads(1, 1, 1)] [outputtopology("triangle")] void main(out indices uint3 i[1], out vertices V v[3])
{ SetMeshOutputCounts(3, 1); v[0] = (V)1; i[0] = 0; }"""
NODE = """struct R { uint a; float b; };
RWByteAddressBuffer result : register(u0);
[Shader("node")] [NodeLaunch("thread")] [NodeIsProgramEntry]
void first(ThreadNodeInputRecord<R> r) { result.Store(r.Get().a, r.Get().b * 2); }"""
SOURCES = {"ps_6_2": PIXEL, "hs": HULL, "vs": VERTEX, "cs": COMPUTE, "lib": LIBRARY}
SOURCES |= {"ps": RESOLVE, "ms": MESH, "lib_6_8": NODE}

EDITS = [
    ("ps_6_2", "* 2", "* 3", "code", "the code changed"),
    ("ps_6_2", "hits[0] = 1;", "", "compatible", "hits at (u1, space0) is no longer used"),
    ("ps_6_2", "(fixed,", "(other,", "compatible", "the code uses other static samplers"),
    ("ps_6_2", "float time;", "float time; float4 more;", "compatible", "Scene.more was added at 32"),
    ("ps_6_2", "* 2", "* idle[uv]", "breaking", "idle was added at (t2, space0), and the host has to bind"),
    ("ps_6_2", "register(t1)", "register(t3)", "breaking", "image moved from (t1, space0) to (t3, space0)"),
    ("ps_6_2", "float spare;", "", "breaking", "Scene.time moved from 20 to 16"),
    ("ps_6_2", "float power;", "float power; float b;", "breaking", "changed array_stride from 20 to 24"),
    ("ps_6_2", "hits[0] = 1", "hits.IncrementCounter()", "breaking", "hits now needs a counter"),
    ("ps_6_2", "RWStr", "RasterizerOrderedStr", "breaking", "hits changed hlsl_type from RWStructuredBuffer"),
    ("ps_6_2", "TEXCOORD0", "TEXCOORD1", "breaking", "changed semantic from TEXCOORD0 to TEXCOORD1"),
    ("ps_6_2", "SV_Target0", "SV_Target1", "breaking", "SV_Target1 was added at location 1"),
    ("ps_6_2", ") : SV_Target0 {", ", out float b : SV_Target1) : SV_Target0 { b = 1;", "breaking", "added"),
    ("ps_6_2", "* 2", "* WaveActiveSum(uv.x)", "breaking", "check for D3D_SHADER_REQUIRES_WAVE_OPS"),
    ("ps_6_2", '"CBV(b0)', '"RootConstants(num32BitConstants = 6, b0)', "breaking", "RootConstants(24 b"),
    ("ps_6_2", '"CBV(b0)', '"CBV(b9), CBV(b0)', "breaking", "parameter 0 changed from CBV(b0, space0) to"),
    ("ps_6_2", '"CBV(b0)', '"CBV(b0, visibility = SHADER_VISIBILITY_PIXEL)', "breaking", "space0) for PIXEL"),
    ("ps_6_2", '"CBV(b0)', '"CBV(b0, flags = DATA_STATIC)', "breaking", "to CBV(b0, space0, DATA_STATIC)"),
    ("ps_6_2", '"CBV(b0)', '"RootFlags(ALLOW_STREAM_OUTPUT), CBV(b0)', "breaking", "RootFlags changed"),
    ("ps_6_2", "UAV(u1)", "UAV(u1, offset = 9)", "breaking", "UAV(u1, space0, offset=9)"),
    ("ps_6_2", "Sampler(s1", "Sampler(s1, maxLOD = 2", "breaking", "filter=ANISOTROPIC, max_lod=2.0)"),
    ("vs", "float4 main", '[RootSignature("")] float4 main', "breaking", "version was added as 1.1"),
    ("vs", "POSITION)", "POSITION, uint id : SV_VertexID)", "code", "the code changed"),
    ("vs", "POSITION)", "POSITION, float n : NORMAL)", "breaking", "NORMAL was added"),
    ("hs", "<V, 4>", "<V, 3>", "breaking", "mode InputControlPoints of main changed from 4 to 3"),
    ("hs", "integer", "pow2", "code", "the code changed"),
    ("hs", "Factor; };", "Factor; float x : X; };", "breaking", "output out.var.X was added"),
    ("ps", "<float> one", "<unorm float> one", "breaking", "from 2D float32 to 2D unorm float32"),
    ("ps", "float, 4", "float, 8", "breaking", "to 2D multisampled 8x float32"),
    ("ps", " float4 b", " min16float4 b", "breaking", "in.var.B changed min_precision from false to true"),
    ("ms", 'triangle")] void main(out indices uint3', 'line")] void main(out indices uint2',
        "breaking", "mode OutputLinesEXT of main was added"),
    ("lib_6_8", "* 2", "* 3", "code", "the code changed"),
    ("lib_6_8", "uint a; float b;", "float b; uint a;", "breaking", "first has a new or changed payload"),
    ("lib_6_8", "Entry]", 'Entry] [NodeID("other")]', "breaking", "NodeAttributes"),
    ("cs", "(8, 1, 1)", "(4, 1, 1)", "breaking", "changed workgroup size"),
    ("cs", "(32)", "(64)", "breaking", "mode WaveSize of main changed from 32 to 64"),
    ("lib", "{ 1 }", "{ 2 }", "breaking", "subobject depth changed from RaytracingPipelineConfig(1) to"),
    ("lib", '"SRV(t0)', '"CBV(b0), SRV(t0)', "breaking", "root parameter 0 of shared_ changed"),
    ("lib", "float a;", "float a; float b;", "breaking", "gen has a new or changed payload"),
    ("lib", "p.a = 1;", "p.a = result[1];", "breaking", "missed now uses (u0, space0)"),
]  # fmt: skip


read = cache(read_file)


def refusals(old, new):
    """Returns the terms for which a program that was built with one file would not load another."""
    host, module = (ModuleTerms(host_interface(read(p).layout), "a", "d3d12", []) for p in (old, new))
    return unmet(module.asks(), host.offers()) + unmet(host.offers(), module.asks())


def check(old, new, change, detail):
    """Asserts that `diff`, the terms and the layout id agree on the change between two files."""
    verdict, errors = compare_paths(old, new)
    assert (verdict.change, errors) == (change, []), verdict
    assert any(detail in text for text in verdict.details), verdict
    if "was added" not in detail or change != "compatible":
        assert bool(refusals(old, new)) == (change == "breaking")
    ids = {interface_hash(read(path).layout, "a", "d3d12") for path in (old, new)}
    assert (len(ids) == 1) == (detail == "the code changed")


@pytest.mark.parametrize(("profile", "old", "new", "change", "detail"), EDITS, ids=range(len(EDITS)))
def test_each_edit_gets_its_verdict(shared_folder, profile, old, new, change, detail):
    source = SOURCES[profile]
    assert source.count(old) == 1
    files = (container(shared_folder, profile, text) for text in (source, source.replace(old, new)))
    check(*files, change, detail)


def test_terms_refuse_what_is_breaking_between_any_two_edits(shared_folder):
    sources = [PIXEL, *(PIXEL.replace(old, new) for profile, old, new, *_ in EDITS if profile == "ps_6_2")]
    for old, new in permutations([container(shared_folder, "ps_6_2", source) for source in sources], 2):
        if (verdict := compare(read(old), read(new))).change != "compatible":
            assert bool(refusals(old, new)) == (verdict.change == "breaking"), verdict


def test_only_a_higher_shader_model_is_breaking(shared_folder):
    low, high = (container(shared_folder, profile, PIXEL) for profile in ("ps_6_2", "ps_6_6"))
    check(low, high, "breaking", "changed shader model from 6.2 to 6.6")
    check(high, low, "code", "changed shader model from 6.6 to 6.2")


def test_an_unused_member_that_goes_is_breaking_for_the_reloaders_too(shared_folder):
    source = PIXEL.replace("float time;", "float time : packoffset(c1.y);")
    source = source.replace("fog;", "fog : packoffset(c0);").replace("spare;", "spare : packoffset(c1);")
    edited = source.replace("float spare : packoffset(c1);", "")
    check(
        *(container(shared_folder, "ps", text) for text in (source, edited)), "breaking", "spare was removed"
    )


def test_stripped_files_are_compared_without_names_and_what_they_hide_is_unknown(shared_folder):
    def verdict(old, new):
        return compare_paths(old, container(shared_folder, "ps_6_2", new, "-Qstrip_reflect"))[0].change

    swapped = PIXEL.replace("float spare; float time;", "float time; float spare;")
    for arguments in ([], ["-Qstrip_reflect"]):
        old = container(shared_folder, "ps_6_2", PIXEL, *arguments)
        assert verdict(old, swapped) == "unknown"
        assert verdict(old, PIXEL.replace("register(t1)", "register(t3)")) == "breaking"
        assert verdict(old, PIXEL.replace("float power;", "float power; float b;")) == "breaking"
        assert verdict(old, PIXEL.replace("float time;", "float time; float4 more;")) == "breaking"


FILL = """cbuffer C : register(b0) { uint value; };
RWStructuredBuffer<uint> result : register(u1);
[RootSignature("CBV(b0), UAV(u1)")] [numthreads(1, 1, 1)] void main() { result[0] = value; }"""
SWAPPED = FILL.replace("CBV(b0), UAV(u1)", "UAV(u1), CBV(b0)")
MOVED = "root parameter 0 changed from CBV(b0, space0) to UAV(u1, space0)"


def test_the_commands_take_dxil_or_refuse_it_by_name(project):
    workspace = project({"a.comp.hlsl": FILL}, "targets = ['vulkan1.3', 'd3d12']")
    workspace.build_well(out=workspace.root / "old")
    workspace.write({"a.comp.hlsl": SWAPPED}).build_well()
    done = workspace.cli("diff", "old", "build")
    assert (done.returncode, done.stdout.splitlines()[0]) == (1, f"d3d12/shaders/a.comp.hlsl.main: {MOVED}")

    dxil, spirv = (next(workspace.out.rglob(f"*.{suffix}")) for suffix in ("dxil", "spv"))
    cso = shutil.copy(dxil, workspace.root / "a.cso")
    assert compare_paths(next((workspace.root / "old").rglob("*.dxil")), cso)[0].details[0] == MOVED
    assert compare_paths(dxil.with_suffix(".json"), cso)[0].change == "none"
    assert compare_paths(spirv, dxil)[0].details == (
        "the module was SPIR-V and is now DXIL, so their layouts are not compared",
    )
    built = json.loads(dxil.with_suffix(".json").read_text())
    origin = dict.fromkeys(("source", "entry", "target", "variant"))
    assert json.loads(workspace.cli("reflect", cso).stdout) == built | origin
    assert shader_assets.reflect(cso.read_bytes()).root_signature.parameters[0].ranges[0].register == "u"
    for command in (["edit", "-o", "b.spv"], ["cross", "--to", "glsl"]):
        done = workspace.cli(command[0], "a.cso", *command[1:])
        assert (done.returncode, "DXIL" in done.stderr, "a.cso" in done.stderr) == (1, True, True)

    dxil.write_bytes(dxil.read_bytes()[:100])
    verdict, (error,) = compare_paths(workspace.root / "old", workspace.out)
    assert (verdict.change, "the DXIL is damaged" in str(error)) == ("unknown", True)


@pytest.mark.parametrize("arguments", [[], ["-Qstrip_reflect"]])
def test_a_file_from_elsewhere_is_not_blamed_for_what_only_a_source_says(project, shared_folder, arguments):
    source = "ByteAddressBuffer b : register(t0); struct S { float a; };\n"
    source += "float main(float2 uv : TEXCOORD0) : SV_Target0 { return b.Load<S>(0).a; }"
    workspace = project({"a.frag.hlsl": source}, "targets = ['d3d12']\nhlsl.shader_model = '6.6'")
    workspace.build_well()
    elsewhere = container(shared_folder, "ps", source.replace("(0)", "(4)"), *arguments)
    assert compare_paths(elsewhere, next(workspace.out.rglob("*.dxil")))[0].change == "code"


@pytest.mark.parametrize("has_id", [False, True])
def test_the_watch_compares_with_what_the_program_was_built_with(project, has_id):
    def link_program():
        return link(workspace, layout_id(workspace.out / "d3d12/shaders_layout.h") if has_id else "")

    workspace = project(
        {"a.comp.hlsl": FILL},
        "targets = ['d3d12']\nemit = ['cpp-layout']\n[sets.shaders]\npipelines.p = ['a.comp.hlsl']",
    )
    workspace.build_well()
    program = link_program()
    workspace.write({"a.comp.hlsl": FILL.replace("= value", "= 1")}).build_well()
    with Watch(workspace, program) as watch:
        assert watch.behind == {}
        (line,) = watch.save({"a.comp.hlsl": FILL.replace("= value", "= value + 1")})
        assert line.endswith("(d3d12): code only, safe to hot-reload")
        assert MOVED in "".join(watch.save({"a.comp.hlsl": SWAPPED}))
        assert watch.behind == {"a.comp.hlsl.main": "breaking"}
        link_program()
        watch.save({})
        assert watch.behind == {}


def test_dxil_beside_spirv_of_the_same_name_is_a_module_of_its_own(project, shared_folder):
    """That is how the release f69898f wrote it."""
    workspace = project({"a.comp.hlsl": FILL})
    for side, source in (("old", FILL), ("new", SWAPPED)):
        workspace.build_well(out=workspace.top / side)
        beside = workspace.top / side / "vulkan1.3/shaders/a.comp.hlsl.main.dxil"
        shutil.copy(container(shared_folder, "cs", source), beside)
    verdict, _ = compare_paths(workspace.top / "old", workspace.top / "new")
    assert (verdict.change, verdict.details[0]) == ("breaking", f"vulkan1.3/shaders/{beside.name}: {MOVED}")
    assert compare_paths(workspace.top / "old", workspace.top / "old")[0].change == "none"
