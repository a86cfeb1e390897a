"""Pipelines for Direct3D 12: their tables, and the checks that their stages fit."""

import json
import random
import re

import pytest

from shader_assets.errors import ShaderAssetsError, ShaderError
from shader_assets.layout.link import link
from tests.support.dxc import run_many
from tests.with_dxc.containers import compiled

ROOT = '[RootSignature("{}")]\n'
OWN_REGISTERS = (
    "CBV(b0, visibility = SHADER_VISIBILITY_VERTEX), CBV(b0, visibility = SHADER_VISIBILITY_PIXEL)"
)


def tables(workspace):
    return json.loads((workspace.out / "d3d12/s_pipelines.json").read_text())["pipelines"]


def test_tables_keep_register_classes_and_each_stages_resources_apart(project):
    source = f"""
    cbuffer Camera : register(b0) {{ float4 eye; }};
    cbuffer Material : register(b0) {{ float4 tint; }};
    StructuredBuffer<float4> both : register(t0);
    {ROOT.format(f"{OWN_REGISTERS}, SRV(t0)")}
    [shader("vertex")] float4 vs() : SV_Position {{ return eye + both[0]; }}
    [shader("pixel")] float4 ps() : SV_Target {{ return tint + both[1]; }}
    """
    workspace = project({"a.hlsl": source}, "targets = ['d3d12']\n[sets.s]\npipelines.p = ['a.hlsl']")
    assert workspace.build_well().diagnostics == []
    pipeline = tables(workspace)["p"]
    assert [
        (b["register"], b["binding"], b["names"], b["stages"]) for b in pipeline["sets"][0]["bindings"]
    ] == [
        ("b", 0, ["Camera"], ["vertex"]),
        ("b", 0, ["Material"], ["fragment"]),
        ("t", 0, ["both"], ["vertex", "fragment"]),
    ]
    assert [p["visibility"] for p in pipeline["root_signature"]["parameters"]] == ["VERTEX", "PIXEL", "ALL"]


def linked(folder, *stages):
    """Returns the errors of a pipeline. Each stage is a profile and a source with the entry point `main`."""
    layouts = compiled(folder, stages)
    try:
        link([(profile, layout) for (profile, _), layout in zip(stages, layouts, strict=True)])
    except ShaderError as error:
        return [f"{found.path}: {found.text}" for found in error.diagnostics]
    return []


def vertex(members, head=""):
    return "vs", f"struct V {{ {members} }};\n{head}V main() {{ return (V)1; }}"


def pixel(members):
    return "ps", f"struct V {{ {members} }};\nfloat4 main(V v) : SV_Target {{ return 1; }}"


POSITION = "float4 p : SV_Position;"
WRITTEN = f"{POSITION} float3 n : NORMAL; float4 t[2] : TEXCOORD;"
ORDER = "; Direct3D needs the same register, so declare the same members in the same order"


@pytest.mark.parametrize(
    ("members", "errors"),
    [
        (WRITTEN, []),
        (f"{POSITION} float2 other : normal0;", []),
        (f"{POSITION} float3 n : NORMAL; float4 a : TEXCOORD0; float4 b : TEXCOORD1;", []),
        (f"{WRITTEN} uint id : SV_PrimitiveID; bool front : SV_IsFrontFace;", []),
        (
            f"{POSITION} float4 n : NORMAL;",
            ["input `NORMAL0` is float32x4, but the output is float32x3 in vs"],
        ),
        (f"{POSITION} uint3 n : NORMAL;", ["input `NORMAL0` is uint32x3, but the output is float32x3 in vs"]),
        (
            f"{POSITION} min16float3 n : NORMAL;",
            ["input `NORMAL0` is minimum-precision float32x3, but the output is float32x3 in vs"],
        ),
        (f"{WRITTEN} uint rate : SV_ShadingRate;", []),
        (
            f"{WRITTEN} uint layer : SV_RenderTargetArrayIndex;",
            ["input `SV_RenderTargetArrayIndex` has no output of its semantic in vs"],
        ),
        (f"{POSITION} float3 n : NORMAL1;", ["input `NORMAL1` has no output of its semantic in vs"]),
        (WRITTEN.replace("[2]", "[3]"), ["input `TEXCOORD0` has no output of its semantic in vs"]),
        (
            "float3 n : NORMAL;",
            [f"input `NORMAL0` is in register 0.xyz, but the output is in register 1.xyz in vs{ORDER}"],
        ),
        (
            f"{WRITTEN} float c : SV_ClipDistance;",
            ["input `SV_ClipDistance` has no output of its semantic in vs"],
        ),
    ],
)
def test_inputs_link_by_semantic_register_mask_and_type(shared_folder, members, errors):
    assert linked(shared_folder, vertex(WRITTEN), pixel(members)) == [f"ps: {text}" for text in errors]


FACTORS = "float e[3] : SV_TessFactor; float i : SV_InsideTessFactor;"
HULL = f"""struct V {{ {POSITION} }};
struct C {{ {FACTORS} float2 c : CENTRE; }};
C constants() {{ return (C)1; }}
[domain("tri")] [partitioning("integer")] [outputtopology("triangle_cw")] [outputcontrolpoints(3)]
[patchconstantfunc("constants")] V main(InputPatch<V, 4> v) {{ return v[1]; }}"""
DOMAIN = f"""struct V {{ {POSITION} }};
struct C {{ {FACTORS} float2 c : CENTRE; }};
[domain("tri")] V main(C c, OutputPatch<V, 3> v) {{ return v[0]; }}"""
GEOMETRY = f"""struct V {{ {POSITION} }};
[maxvertexcount(1)] void main(triangle V v[3], inout PointStream<V> s) {{ s.Append(v[0]); }}"""


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("", "", ""),
        ("OutputPatch<V, 3>", "OutputPatch<V, 4>", "ds: it takes 4 control points, but hs gives 3"),
        ("float2 c : CENTRE;", "", "ds: it lacks the patch constant CENTRE0 of hs"),
        ("float2 c :", "float c :", "ds: input `CENTRE0` is float32, but the output is float32x2 in hs"),
        (
            "triangle V v[3]",
            "line V v[2]",
            "gs: its input primitive is not the triangles that the tessellator",
        ),
    ],
)
def test_tessellation_stages_agree_on_patches(shared_folder, old, new, error):
    later = [("ds", DOMAIN.replace(old, new)), ("gs", GEOMETRY.replace(old, new))]
    errors = linked(shared_folder, vertex(POSITION), ("hs", HULL), *later, pixel(POSITION))
    assert [text[: len(error)] for text in errors] == [error] * bool(error)


def test_a_domain_shader_takes_all_of_each_control_point(shared_folder):
    members = f"{POSITION} float2 uv : UV;"

    def errors(taken):
        hull, domain = HULL.replace(POSITION, members), DOMAIN.replace(POSITION, taken)
        return [
            text.partition(";")[0]
            for text in linked(shared_folder, vertex(members), ("hs", hull), ("ds", domain))
        ]

    assert errors(members) == []
    assert errors(POSITION) == ["ds: it lacks the control point output UV0 of hs"]
    assert errors(f"{POSITION} float uv : UV;") == [
        "ds: input `UV0` is float32, but the output is float32x2 in hs"
    ]


def test_a_pixel_shader_gets_only_the_first_stream_of_a_geometry_shader(shared_folder):
    source = f"""struct V {{ {POSITION} }}; struct W {{ {POSITION} float c : COLOR; }};
    [maxvertexcount(2)] void main(point V v[1], inout PointStream<V> a, inout PointStream<W> b)
    {{ a.Append(v[0]); b.Append((W)1); }}"""
    before = vertex(POSITION), ("gs", source)
    assert linked(shared_folder, *before, pixel(POSITION)) == []
    assert linked(
        shared_folder, *before, pixel(f"{POSITION} float c : COLOR; uint id : SV_PrimitiveID;")
    ) == [
        f"ps: input `{name}` has no output of its semantic in stream 0 of gs"
        for name in ("COLOR0", "SV_PrimitiveID")
    ]


def test_a_mesh_shader_links_by_semantic_alone_and_takes_the_payload_that_is_sent(shared_folder):
    def mesh(members, read):
        return (
            "ms",
            f"""struct P {{ {members} }}; struct V {{ {POSITION} float2 uv : UV; }};
        struct T {{ uint id : ID; }};
        [numthreads(1, 1, 1)] [outputtopology("triangle")] void main(in payload P p, out vertices V v[3],
            out indices uint3 i[1], out primitives T t[1])
        {{ SetMeshOutputCounts(3, 1); v[0] = (V){read}; i[0] = 0; t[0].id = 1; }}""",
        )

    sender = (
        "as",
        "struct P { float a; };\n[numthreads(1, 1, 1)] void main() { P p = {1}; DispatchMesh(1, 1, 1, p); }",
    )
    reader = pixel(f"uint id : ID; float2 uv : UV; {POSITION}")
    assert linked(shared_folder, sender, mesh("float a;", "p.a"), reader) == []
    narrow = pixel("float uv : UV; uint id : SV_PrimitiveID;")
    assert linked(shared_folder, sender, mesh("float2 a;", "p.a.x"), narrow) == [
        "ps: input `UV0` is float32, but the output is float32x2 in ms",
        "ps: input `SV_PrimitiveID` has no output of its semantic in ms",
        "ms: its task payload `P` has float32x2 `a` where as sends float32 `a`",
    ]
    assert linked(shared_folder, sender, mesh("float2 a;", "1")) == [
        "ms: its payload has 8 bytes, but as sends 4"
    ]
    assert linked(shared_folder, sender) == ["as: a pipeline with an amplification stage needs a mesh stage"]


def test_ray_payloads_fit_a_sender_and_the_shader_config(shared_folder):
    raygen = """RaytracingAccelerationStructure scene : register(t0); struct P { float2 a; };
    RaytracingShaderConfig config = { 8, 8 };
    [shader("raygeneration")] void gen() { P p = (P)0; TraceRay(scene, 0, 1, 0, 0, 0, (RayDesc)0, p); }"""
    miss = 'struct P { float2 a; };\n[shader("miss")] void missed(inout P p) { p.a = 1; }'
    assert linked(shared_folder, ("lib", raygen), ("lib", miss)) == []
    assert linked(shared_folder, ("lib", raygen), ("lib", miss.replace("float2", "float3"))) == [
        "lib: its payload has 12 bytes, and the shader config config allows 8",
        "lib: its ray payload `P` has float32x3 `a` where lib sends float32x2 `a`",
    ]


RESOURCES = [
    ("b", "cbuffer C : register({}) {{ float r; }};", "r"),
    ("t", "Texture2D<float> r : register({});", "r[uint2(0, 0)]"),
    ("t", "Buffer<float> r[2] : register({});", "r[1][0]"),
    ("t", "Buffer<float> r[] : register({});", "r[1][0]"),
    ("t", "StructuredBuffer<float> r : register({});", "r[0]"),
    ("u", "RWStructuredBuffer<float> r : register({});", "r.IncrementCounter()"),
    ("u", "RWByteAddressBuffer r : register({});", "r.Load(0)"),
]


def random_root_signature(rng, register):
    kind = {"b": "CBV", "t": "SRV", "u": "UAV"}[register]
    place = f"{register}{rng.choice([0, 1, 1, 1])}, space = {int(rng.random() < 0.1)}"
    seen = f"visibility = SHADER_VISIBILITY_{rng.choice(['ALL', 'ALL', 'PIXEL', 'PIXEL', 'VERTEX'])}"
    table = f"DescriptorTable({kind}({place}, numDescriptors = {rng.choice([1, 2, 'unbounded'])}), {seen})"
    flags = rng.choice(["0"] * 5 + ["DENY_PIXEL_SHADER_ROOT_ACCESS", "DENY_HULL_SHADER_ROOT_ACCESS"])
    return ROOT.format(f"RootFlags({flags}), {rng.choice([table, table, f'{kind}({place}, {seen})'])}")


def test_a_stage_fits_anothers_root_signature_exactly_if_dxc_takes_it_as_its_own(shared_folder):
    rng, seen = random.Random(1), set()
    for register, declaration, value in RESOURCES * 6:
        root, declaration = random_root_signature(rng, register), declaration.format(f"{register}1")
        main = f"float main() : SV_Target {{ return {value}; }}"
        (shared_folder / "own.hlsl").write_text(f"{declaration}\n{root}{main}")
        [(status, log)] = run_many(shared_folder, [["-T", "ps_6_6", "own.hlsl", "-Fo", "own.dxil"]])
        errors = linked(shared_folder, vertex(POSITION, root), ("ps", f"{declaration}\n{main}"))
        assert bool(errors) == bool(status), (root, declaration, errors, log)
        seen.add(re.search("flag|descriptor table|visible only|not in|$", "".join(errors))[0])
    assert len(seen) == 5


def test_errors_have_their_lines_and_follow_each_variant(project):
    files = {
        "a.vert.hlsl": f"""Buffer<float4> points : register(t0);
        {ROOT.format("DescriptorTable(SRV(t0)), CBV(b0, visibility = SHADER_VISIBILITY_VERTEX)")}\
        float4 main() : SV_Position {{ return points[0]; }}""",
        "b.frag.hlsl": """Texture2D<float4> image : register(t0);
        cbuffer Material : register(b0) { float4 tint; };
        struct V { float4 p : SV_Position;
            float2 uv : TEXCOORD; };
        float4 main(V v) : SV_Target { return image[v.uv] * tint; }""",
        "d.frag.hlsl": """float4 main() : SV_Target {
        #if HEAP
            Buffer<float4> any = ResourceDescriptorHeap[0]; return any[0];
        #endif
            return 1; }""",
    }
    pipelines = "".join(f"pipelines.{n} = ['a.vert.hlsl', '{n}.frag.hlsl']\n" for n in "bd")
    rule = "[[sets.s.rules]]\nmatch = 'd.*'\nvariants.HEAP = [0, 1]"
    workspace = project(files, f"targets = ['d3d12']\nhlsl.shader_model = '6.6'\n[sets.s]\n{pipelines}{rule}")
    other = "a.vert.hlsl:main"
    assert sorted(workspace.errors()) == [
        "b.frag.hlsl:1: error: pipeline b: (t0, space0): it is Texture2D `image` here, but Buffer `points` "
        f"in {other}; if they are two resources, give each a root parameter that only its stage sees",
        "b.frag.hlsl:2: error: pipeline b: it uses `Material` at (b0, space0), which the root signature of "
        f"{other} makes visible only to VERTEX",
        f"b.frag.hlsl:4: error: pipeline b: input `TEXCOORD0` has no output of its semantic in {other}",
        "d.frag.hlsl:1: error: pipeline d.HEAP-1: it indexes a descriptor heap, and the root signature of "
        f"{other} lacks the flag CBV_SRV_UAV_HEAP_DIRECTLY_INDEXED",
    ]


def test_a_vertex_shader_with_inputs_needs_the_input_assemblers_flag(shared_folder):
    def errors(flags):
        main = "float4 main(float4 p : POSITION) : SV_Position { return p; }"
        return linked(shared_folder, ("vs", ROOT.format(f"RootFlags({flags})") + main))

    flag = "ALLOW_INPUT_ASSEMBLER_INPUT_LAYOUT"
    assert errors(flag) == []
    assert errors(0) == [f"vs: it has vertex inputs, and its root signature lacks the flag {flag}"]


def test_what_direct3d_takes_at_the_programs_risk_is_a_warning(project):
    constants = ROOT.format("RootConstants(num32BitConstants = 1, b0)")
    buffer = "cbuffer C : register(b0) { float a; float b; };\n"
    files = {
        "a.vert.hlsl": f"{buffer}{constants}float4 main() : SV_Position {{ return a; }}",
        "b.frag.hlsl": f"{buffer}float main() : SV_Target {{ return b; }}",
        "c.frag.hlsl": f"{ROOT.format('CBV(b0)')}float main() : SV_Target {{ return 1; }}",
        "unlisted.frag.hlsl": f"{buffer}{constants}float main() : SV_Target {{ return b; }}",
    }
    pipelines = "".join(f"pipelines.{n} = ['a.vert.hlsl', '{n}.frag.hlsl']\n" for n in "bc")
    workspace = project(files, f"targets = ['d3d12']\n[sets.s]\n{pipelines}")
    other, past = "a.vert.hlsl:main", "gives it 4 bytes of root constants, so `b` is undefined"
    assert sorted((d.path, d.level, d.text) for d in workspace.build_well().diagnostics) == [
        ("b.frag.hlsl", "warning", f"pipeline b: `C` has 8 bytes, and the root signature of {other} {past}"),
        (
            "c.frag.hlsl",
            "warning",
            f"pipeline c: its root signature is not that of {other}: root parameter 0 is CBV(b0, space0) "
            "here, but RootConstants(4 bytes, b0, space0) there; "
            "your program has to pass one that fits all stages",
        ),
        ("unlisted.frag.hlsl", "warning", f"`C` has 8 bytes, and its root signature {past}"),
    ]
    assert ["root_signature" in pipeline for pipeline in tables(workspace).values()] == [True, False]


def test_slang_variants_with_other_vertex_semantics_have_tables_of_their_own(project):
    source = '[shader("vertex")] float4 vs(float4 p : FROM) : SV_Position { return p; }'
    rule = "[[sets.s.rules]]\nmatch = '*'\nvariants.FROM = ['POSITION', 'COLOR']"
    workspace = project(
        {"a.slang": source}, f"targets = ['d3d12']\n[sets.s]\npipelines.p = ['a.slang']\n{rule}"
    )
    workspace.build_well()
    assert sorted(tables(workspace)) == ["p.FROM-COLOR", "p.FROM-POSITION"]


def test_a_forbidden_capability_forbids_its_counterpart_in_dxil(project):
    files = {
        "a.comp.hlsl": "RWStructuredBuffer<double> b;\n[numthreads(1, 1, 1)] void main() { b[0] *= b[1]; }",
        "b.geom.hlsl": GEOMETRY,
    }
    settings = "targets = ['d3d12']\nbudgets.forbidden_capabilities = ['Float64', 'Geometry', 'Int64']"
    assert sorted(error.partition("over budget: ")[2] for error in project(files, settings).errors()) == [
        f"the capability {name} is forbidden (for d3d12)" for name in ("Float64", "Geometry")
    ]


def test_budgets_count_registers_root_constants_and_features_and_name_their_target(project):
    source = f"""cbuffer C : register(b0) {{ float a; }};
    [[vk::binding(1)]] RWByteAddressBuffer written : register(u0);
    [[vk::binding(2)]] ByteAddressBuffer read : register(t0);
    {ROOT.format("RootConstants(num32BitConstants = 5, b0), UAV(u0), SRV(t0)")}
    [numthreads(1, 1, 1)] void main() {{ written.Store(0, WaveActiveSum(read.Load(a))); }}"""
    budgets = "descriptors.storage_buffer = 1\npush_constant_bytes = 16\n"
    budgets += "forbidden_capabilities = ['d3d_shader_requires_wave_ops', 'D3D_SHADER_REQUIRES_DOUBLES']"
    workspace = project({"a.comp.hlsl": source}, f"targets = ['vulkan1.3', 'd3d12']\n[budgets]\n{budgets}")
    assert sorted(error.partition("over budget: ")[2] for error in workspace.errors()) == [
        "2 descriptors (storage_buffer), and the limit is 1",
        "2 descriptors (storage_buffer), and the limit is 1 (for d3d12)",
        "push_constant_bytes is 20, and the limit is 16 (for d3d12)",
        "the capability D3D_SHADER_REQUIRES_WAVE_OPS is forbidden (for d3d12)",
    ]
    workspace = project({}, "budgets.forbidden_capabilities = ['D3D_SHADER_REQUIRES_DOUBLE']")
    with pytest.raises(ShaderAssetsError, match="D3D_SHADER_REQUIRES_DOUBLES"):
        workspace.build()
