"""Slang for Direct3D 12, with a real DXC."""

import json
import re
import struct

import pytest

from shader_assets.compilers.slang_to_dxil import compiler
from shader_assets.compilers.unit import CompileOptions, CompilerArguments, Unit
from tests.layout.test_raw_types import precompiled
from tests.support import stand_ins
from tests.support.dxc import run_many
from tests.support.gpu import run_compute
from tests.with_dxc.test_dxil import listing, manifest, path

KERNEL = '[shader("compute")] [numthreads(1, 1, 1)] void main(uint3 id : SV_DispatchThreadID)'
ONLY = "targets = ['d3d12']\n"
BOTH = "targets = ['vulkan1.3', 'd3d12']\n"

TYPES = """
namespace fx { struct Spot { float4 x_0; float4 x; float4 y_; float4 a__b; float4 größe; float4x4 view; }; }
struct Rows { row_major float3x4 rows; row_major float4x4 many[2]; };
struct Bits { uint low : 3; int high : 5; float weight; bool on; };
struct Record { uint count; uint2 at; };
struct Pair<T> { T first; T second; };
struct Material { float4 tint; Texture2D albedo; fx::Spot spot; Rows rows; };
"""
NAMES = """
import types;
ParameterBlock<Material> material;
Texture2D material_albedo;
ConstantBuffer<float4> colour;
cbuffer Frame { float4 time_1; }
uniform float4 loose;
StructuredBuffer<float4x4> matrices;
StructuredBuffer<Bits> bits;
ByteAddressBuffer raw;
namespace near { RWBuffer<float> twin; uniform float4 k; }
namespace far { RWBuffer<float> twin; uniform float4 k; }
RWStructuredBuffer<Pair<float>> pairs;
[shader("compute")] [numthreads(1, 1, 1)] void run(uniform float scale, uniform RWTexture2D<float> image) {
    image[uint2(0)] = scale + material.tint.x + material.albedo[uint2(0)].x + material_albedo[uint2(0)].x;
    pairs[0].first = colour.x + time_1.x + loose.x + matrices[0][1][2] + bits[0].high;
    pairs[0].second = raw.Load<Record>(0).count;
    near::twin[0] = far::twin[0] + near::k.x + far::k.x;
}
"""


def shape(members):
    """The members without the suffixes of Slang's layouts."""
    return [
        member
        | {"type_name": re.sub(r"_std\d+$", "", member.get("type_name", ""))}
        | {"members": shape(member.get("members", []))}
        for member in members
    ]


def test_names_and_matrices_are_those_of_vulkan(project):
    settings = BOTH + "emit = ['cpp-layout']\nhlsl.matrices = 'row-major'\nstrip = true"
    workspace = project({"a.slang": NAMES, "types.slang": TYPES}, settings)
    workspace.build_well()
    vulkan, own = workspace.manifest("a.slang.run"), manifest(workspace, "a.slang.run")
    ours = {d["name"]: shape(d.get("members", [])) for d in own["descriptors"]}
    blocks = vulkan["descriptors"] + vulkan["push_constants"]
    assert ours == {d["name"]: shape(d.get("members", [])) for d in blocks}
    assert own["raw_types"] == vulkan["raw_types"] != []
    slots = {d["name"]: (d["register"], d["binding"], d["set"]) for d in own["descriptors"]}
    assert (slots["material.albedo"], slots["material_albedo"]) == (("t", 0, 1), ("t", 0, 0))
    assert own["entry_points"][0]["name"] == "run"
    assert ours["bits"][0]["members"][0]["bit_fields"][1] == {
        "name": "high",
        "shift": 3,
        "width": 5,
        "signed": True,
    }
    headers = {
        target: set(
            re.findall(
                r"struct (?:alignas\(\d+\) )?(\w+)", (workspace.out / target / "shaders_layout.h").read_text()
            )
        )
        for target in ("vulkan1.3", "d3d12")
    }
    wanted = {
        "fx_Spot",
        "Rows",
        "Bits",
        "Pair",
        "Material",
        "Frame",
        "colour",
        "GlobalParams",
        "EntryPointParams",
    }
    assert wanted <= headers["d3d12"] & headers["vulkan1.3"]


DRAW = """
import shared;
#define ROOT "RootFlags(ALLOW_INPUT_ASSEMBLER_INPUT_LAYOUT), " \\
             "CBV(b0)"
struct Varyings { float4 at : SV_Position; float2 uv : TEXCOORD1; };
[RootSignature(R"(RootFlags(ALLOW_INPUT_ASSEMBLER_INPUT_LAYOUT),
                  CBV(b0))")] [shader("vertex")]
Varyings place(float4 position : POSITION) { return { position * scale * SIZE, position.xy }; }
#define PIXEL(name) [shader("fragment")] [RootSignature(ROOT)] float4 name
#if SIZE == 2
PIXEL(shade)(Varyings given) : SV_Target { return given.uv.xyxy; }
#endif
"""


def test_root_signatures_variants_imports_and_pdbs(project):
    files = {"a.slang": DRAW, "shared.slang": "uniform float scale;"}
    workspace = project(
        files, ONLY + "hlsl.shader_model = '6.0'\nvariants.SIZE = [1, 2]\nsymbols_to = 'symbols'"
    )
    assert workspace.build_well().diagnostics == []
    built = sorted(file.name for file in path(workspace, "a").parent.glob("*.dxil"))
    assert built == [f"a.slang.{name}.dxil" for name in ("place.SIZE-1", "place.SIZE-2", "shade.SIZE-2")]
    for name, first in (("place", "position"), ("shade", "given.uv")):
        own = manifest(workspace, f"a.slang.{name}.SIZE-2")
        assert [parameter["type"] for parameter in own["root_signature"]["parameters"]] == ["descriptor"]
        assert own["entry_points"][0]["inputs"][0]["name"] == first
    assert len(list((workspace.root / "symbols/d3d12/shaders").glob("*.pdb"))) == 3
    assert workspace.build_well().compiled == []
    errors = workspace.write({"shared.slang": "cbuffer Own : register(b3) { float scale; }"}).errors()
    assert "is not fully bound in root signature" in "".join(errors)


@pytest.mark.posix
def test_a_named_slangc_and_the_lines_of_debug_information(project, dxc):
    source = f"import shared;\nRWBuffer<float> data;\n{KERNEL} {{\n\n data[0] = twice(scale);\n}}"
    shared = "uniform float scale;\n#define TWO \\\n2\nfloat twice(float x) { return TWO * x; }"
    workspace = project({"fx/a.slang": source, "../größe/shared.slang": shared})
    outside = (workspace.root.parent / "größe").as_posix()
    slangc = stand_ins.slangc(workspace.top / "bin")
    project({}, ONLY + f"tools.slangc = '{slangc}'\ndebug = true\ninclude = ['{outside}']").build_well()
    assert stand_ins.runs(slangc)
    assert [d["name"] for d in manifest(workspace, "fx/a.slang.main")["descriptors"]] == [
        "globalParams",
        "data",
    ]
    code = listing(dxc, path(workspace, "fx/a.slang.main"))
    assert re.search(r"bufferStore.* line:5 ", code) and re.search(r"fmul.* line:4 ", code)
    assert {"a.slang", "shared.slang"} <= set(
        re.findall(r'DIFile\(filename: "[^"]*?(\w+\.slang)"', code.replace("\\5C", "/"))
    )
    assert "data[0] = twice(scale);" in code


RAYS = """
namespace fx { struct Payload { float3 colour; float y_; float y; float a__b; }; }
using namespace fx;
RaytracingAccelerationStructure scene;
RWStructuredBuffer<float3> result;
[shader("raygeneration")] void trace(uniform float gain) {
    Payload payload = {};
    RayDesc ray = {};
    TraceRay(scene, 0, 255, 0, 0, 0, ray, payload);
    result[0] = payload.colour * gain;
}
[shader("raygeneration")] void clear(uniform float3 value) { result[0] = value; }
[shader("miss")] void sky(inout Payload payload) { payload.colour = 1; }
"""


def test_libraries(project):
    files = {
        "one.slang": RAYS,
        "some.slang": RAYS,
        "own.slang": "export float twice(float x) { return 2 * x; }",
    }
    rules = """rules = [
        { match = 'own.slang', library = true },
        { match = 'some.slang', entries = { sky = 'miss', clear = 'raygen' } },
    ]"""
    workspace = project(files, ONLY + f"one_module = true\n{rules}")
    workspace.build_well()
    one = manifest(workspace, "one.slang")
    payloads = {
        e["name"]: [(p["type_name"], p["parts"]) for p in e.get("payloads", [])] for e in one["entry_points"]
    }
    passed = [("Payload", [["colour", "float32x3"], *([name, "float32"] for name in ("y_", "y", "a__b"))])]
    assert payloads == {"trace": passed, "clear": [], "sky": passed}
    blocks = {d["name"]: d["members"][0]["name"] for d in one["descriptors"] if d["register"] == "b"}
    assert blocks == {"trace.entryPointParams": "gain", "clear.entryPointParams": "value"}
    assert {entry["name"] for entry in manifest(workspace, "some.slang")["entry_points"]} == {"sky", "clear"}
    assert [export["name"] for export in manifest(workspace, "own.slang")["exports"]] == ["twice"]


REFUSED = {
    "swizzle": ("", "float4 v = data[0]; v.zw.y = 1; data[0] = v.w;", "swizzle of a swizzle"),
    "atomic": ("RWStructuredBuffer<Atomic<uint>> flags;", "data[0] = flags[0].load();", "plain accesses"),
    "waiting": (
        "",
        "while (flag == 0) {} } groupshared volatile uint flag; void other() {",
        "drops `volatile`",
    ),
    "stub": (
        "[TreatAsDifferentiable] float f(float x) { return 2 * x; }"
        "[Differentiable] float g(float x) { return f(x); }",
        "data[0] = fwd_diff(g)(diffPair(data[0], 1.0)).p;",
        "Slang takes 0",
    ),
    "loops": (
        "",
        "var p = diffPair(data[0], 0.0); bwd_diff(f)(p, 1); data[0] = p.d; }"
        "[Differentiable] float f(float x) {"
        "float s = 0; [MaxIters(2)] for (int i = 0; i < data[1]; i++)"
        "[MaxIters(5)] for (int j = 0; j < data[2]; j++)"
        "s = s * x + x; return s;",
        "equal `[MaxIters]`",
    ),
    "root": ("", "} [RootSignature(1)] void other() {", "must stand before a function, and have a string"),
}


def test_what_slang_or_dxc_cannot_do_is_an_error_at_its_line(project):
    files = {
        f"{name}.slang": f"RWStructuredBuffer<float> data; {head}\n{KERNEL} {{\n{body}\n}}"
        for name, (head, body, _) in REFUSED.items()
    }
    files["inputs.slang"] = (
        'import passes;\n[shader("fragment")] float4 main() : SV_Target { return before.SubpassLoad(); }'
    )
    files["passes.slang"] = "\n\n[[vk::input_attachment_index(0)]] SubpassInput before;"
    errors = {error.partition(":")[0]: error for error in reversed(project(files, ONLY).errors())}
    for name, (_, _, text) in REFUSED.items():
        assert (
            errors[f"{name}.slang"].startswith(f"{name}.slang:3: error:") and text in errors[f"{name}.slang"]
        )
    assert errors["passes.slang"].startswith("passes.slang:3: error: DXC refuses the HLSL that Slang made")
    assert "inputs.slang:1: note:" in errors["passes.slang"]


CONSTANTS = """
import tuning;
#define CONSTANT(id) [[vk::constant_id(id)]]
uniform int first; // No [SpecializationConstant]
uniform int second;
CONSTANT(1) const int WIDTH = 4;
layout(constant_id = 2) const uint A = 100;
[vk::constant_id(3)] uniform int B = 20;
[vk::constant_id(4)]
const int UNSET;
RWBuffer<int> data;
[shader("compute")] [numthreads(WIDTH, 1, 1)] void main() { data[0] = A + B + C + UNSET;
    data[first] = second; }
"""


def test_a_specialization_constant_is_its_default_or_an_error(project, dxc):
    files = {"a.slang": CONSTANTS, "tuning.slang": (tuning := "[SpecializationConstant] const int C = 3;")}
    use = f"RWBuffer<int> data; {KERNEL} {{ data[0] = C; }}"
    workspace = project(files, ONLY)
    assert workspace.build_well().diagnostics == []
    own = manifest(workspace, "a.slang.main")
    assert [member["name"] for member in own["descriptors"][0]["members"]] == ["first", "second"]
    assert own["entry_points"][0]["workgroup_size"] == [4, 1, 1]
    assert re.search(r"bufferStore.*i32 123,", listing(dxc, path(workspace, "a.slang.main")))

    (workspace.root / "types.slang-module").write_bytes(precompiled(tuning))
    spelled = f"#define ID vk::constant_id(1)\n[ID] const int C = 3; {use}"
    errors = workspace.write({"b.slang": spelled, "c.slang": f"\nimport types; {use}"}).errors()
    assert [error.partition(", and")[0] for error in errors] == [
        f"{place}: error: Direct3D has no specialization constants" for place in ("b.slang:1", "c.slang:2")
    ]


def test_one_struct_in_two_layouts_says_which_it_is(project):
    head = """
        struct Light { float weights[2]; }; struct Tint_c { float4 colour; };
        struct Both { Light light; Tint_c tint; };
        RWStructuredBuffer<Light> lights; RWStructuredBuffer<Tint_c> tints; ConstantBuffer<Both> both;
    """
    bodies = {"a": "lights[0] = both.light; tints[0] = both.tint;", "b": "lights[0] = lights[1];"}
    files = {f"{name}.slang": f"{head} {KERNEL} {{ {body} }}" for name, body in bodies.items()}
    workspace = project(files, ONLY + "emit = ['cpp-layout']")
    workspace.build_well()
    header = (workspace.out / "d3d12/shaders_layout.h").read_text()
    sizes = dict(re.findall(r"sizeof\((\w+)\) == (\d+)", header))
    assert (sizes["Light_cbuffer"], sizes["Light_structured"], sizes["Tint_c"]) == ("32", "8", "16")
    assert "Light_2" not in header and "using Light = " in header


MARKS = f"""
struct Item {{ uint value; }};
struct RWTextureInfo {{ float gain; }};
uniform float baseTexture;
uniform RWTextureInfo info;
RWStructuredBuffer<int2x2> pairs;
struct Flags {{ globallycoherent uint ready; }};
struct Handles {{ globallycoherent RWTexture2D<float>.Handle picture; StructuredBuffer<Item>.Handle items; }};
RWStructuredBuffer<Flags> flags;
ConstantBuffer<Handles> handles;
Texture2D<float> textures[];
float rounded(precise float x) {{ return (x + 12582912.0) - 12582912.0; }}
{KERNEL} {{
    flags[0].ready = handles.items[0].value;
    (*handles.picture)[id.xy] = rounded(baseTexture * textures[NonUniformResourceIndex(id.x) + 1][id.xy]);
    pairs[0][0][0] = int(info.gain);
}}
"""


def test_marks_that_slang_or_dxc_would_lose_are_kept(project, dxc):
    unused = (
        f"struct Idle {{ precise float kept; }}; RWBuffer<float> data; {KERNEL} {{ data[0] += data[1]; }}"
    )
    workspace = project({"a.slang": MARKS, "b.slang": unused}, ONLY)
    workspace.build_well()
    code = listing(dxc, path(workspace, "a.slang.main"))
    assert code.count("fadd float") == 2 and "fadd fast" in listing(dxc, path(workspace, "b.slang.main"))
    assert re.search(r"createHandleFromBinding\(.*i32 -1, .*i1 true\)", code)
    assert manifest(workspace, "a.slang.main")["raw_types"] == [
        {"name": "Item", "parts": [["value", "uint"]]}
    ]
    properties = [int(word) for word in re.findall(r"ResourceProperties \{ i32 (\d+)", code)]
    writable, coherent = 1 << 12, 1 << 14
    assert [bool(word & coherent) for word in properties if word & writable] == [True, True, True]


VALUES = f"""
struct Bits {{ uint low : 4; float weight; uint high : 4; }};
struct Tagged<T> {{ T value; uint tag : 4; }};
struct Block {{ float4x4 plain; row_major float4x4 rows; column_major float4x4 columns[2]; }};
RWStructuredBuffer<float> data;
StructuredBuffer<Block> blocks;
StructuredBuffer<float4x4> matrices;
{KERNEL} {{
    Bits bits = {{}};
    bits.low = 3;
    let block = blocks[0];
    data[0] = block.plain[0][1];
    data[1] = block.rows[0][1];
    data[2] = block.columns[1][0][1];
    data[3] = mul(matrices[1], float4(0, 1, 0, 0)).x;
    Tagged<float> tagged = {{}};
    data[4] = bits.low + bits.high + tagged.tag;
}}
"""


@pytest.mark.posix
@pytest.mark.parametrize("by_rows", [False, True])
def test_the_hlsl_computes_what_the_vulkan_module_does(workspace, monkeypatch, by_rows):
    words = ["-matrix-layout-row-major"] * by_rows
    workspace.write({"a.slang": VALUES}).configure(f"compiler_args.slang = {json.dumps(words)}").build_well()
    texts = []
    monkeypatch.setattr(
        compiler, "_by_dxc", lambda _, hlsl, *__: texts.append(hlsl) or compiler.Compiled(b"")
    )
    options = CompileOptions(compiler_args=CompilerArguments(slang=tuple(words)))
    compiler.compile_unit(
        Unit("a.slang", "compute", "d3d12", options, "main", "slang"), b"", {"a.slang": VALUES.encode()}.get
    )
    assert "= (Bits_0)0;" in texts[0] and "= (Tagged_0)0;" in texts[0]
    (workspace.top / "a.hlsl").write_text(texts[0])
    shift = ["-fvk-t-shift", "1", "0"]
    run_many(workspace.top, [["-spirv", "-T", "cs_6_6", *shift, "a.hlsl", "-Fo", "a.spv"]])
    counting = struct.pack("64f", *range(64))
    buffers = {(0, 0): bytes(20), (0, 1): counting, (0, 2): counting}
    for module in ((workspace.top / "a.spv").read_bytes(), workspace.module("a.slang.main")):
        values = struct.unpack("5f", run_compute(module, buffers)[0, 0])
        assert values == ((1, 17, 52, 17, 3) if by_rows else (4, 17, 52, 20, 3))
