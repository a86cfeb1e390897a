"""The modules that a real DXC gives through a build."""

import re
import struct
import subprocess
from pathlib import Path

import pytest

from benchmarks.bench import Bench
from benchmarks.scenarios import SCENARIOS
from shader_assets.layout.reflect import reflect
from shader_assets.spirv.module import Module
from shader_assets.spirv.target import TARGETS
from tests.edits.support import call, signatures
from tests.support import stand_ins
from tests.support.dxc import wrapper
from tests.support.gpu import run_compute
from tests.support.tools import WITH_DXC, disassemble

VULKAN = [name for name in TARGETS if name.startswith("vulkan")]
REGISTERS = """
cbuffer Scale : register(b0) { float scale; };
StructuredBuffer<float> given : register(t0);
RWStructuredBuffer<float> result : register(u0);
SamplerState spare : register(s1, space2);
[numthreads(1, 1, 1)] void main() { result[0] = given[0] * scale; }
"""
UNUSED = """
[[vk::binding(0)]] Texture2D albedo;
[[vk::binding(1)]] SamplerState smooth;
[[vk::binding(2)]] RWStructuredBuffer<double> spare;
[[vk::binding(3)]] RWTexture1D<float> ramp;
float4 main(float2 uv : UV, float3 unread : NORMAL, float4 at : SV_Position) : SV_Target {
    return albedo.Sample(smooth, uv);
}
"""
RAYS = """
struct P { float x; };
[[vk::binding(0)]] RWStructuredBuffer<double> sums;
export float helper(float x) { return x; }
[shader("miss")] void Miss(inout P p) { p.x = 1; }
[shader("compute")] [numthreads(2, 1, 1)] void Clear() { sums[0] = 0; }
#if SHADOWS
[shader("miss")] void Shadow(inout P p) { sums[0] += p.x; }
#endif
"""


def given(*names):
    return {name: (WITH_DXC / name).read_bytes() for name in names}


def entry_points(workspace, name):
    return [entry.string(2) for entry in Module.parse(workspace.module(name)).entry_points]


def slots(manifest):
    return {each["name"]: (each["set"], each["binding"]) for each in manifest["descriptors"]}


@pytest.mark.parametrize(
    ("setting", "names"),
    [
        ("", ["VSMain", "Miss", "Shadow"]),
        ("entry_name = 'source'", ["VSMain", "Miss", "Shadow"]),
        ("entry_name = 'main'", ["main"] * 3),
    ],
)
def test_each_module_has_one_entry_point_under_the_name_asked_for(project, setting, names):
    workspace = project(given("named.hlsl", "rt.hlsl"), setting)
    assert workspace.build_well().diagnostics == []
    modules = ("named.hlsl.VSMain", "rt.hlsl.Miss", "rt.hlsl.Shadow")
    assert [entry_points(workspace, each) for each in modules] == [[name] for name in names]
    assert [workspace.manifest(each)["entry_points"][0]["name"] for each in modules] == names


@pytest.mark.parametrize("setting", ["", "debug = true"])
def test_a_ray_tracing_module_keeps_nothing_of_the_files_other_entry_points(project, setting):
    workspace = project({"a.hlsl": RAYS}, f"variants.SHADOWS = [0, 1]\n{setting}")
    workspace.build_well()
    assert len([path for path in workspace.outputs() if path.endswith(".spv")]) == 5
    assert signatures(workspace.module("a.hlsl.Miss.SHADOWS-1")) == ["Miss()"]
    miss, shadow = (workspace.manifest(f"a.hlsl.{name}.SHADOWS-1") for name in ("Miss", "Shadow"))
    assert [each["descriptors"][0]["used"] for each in (miss, shadow)] == [False, True]
    assert ["Float64" in each["capabilities"] for each in (miss, shadow)] == [False, True]


@pytest.mark.parametrize(
    ("attribute", "message"),
    [
        ("", "no function main has a [shader] attribute"),
        ('[shader("callable")]', "marked as a callable shader"),
    ],
)
def test_a_ray_tracing_entry_point_needs_the_attribute_of_its_stage(project, attribute, message):
    source = f"struct P {{ float x; }};\n{attribute} void main(inout P p) {{}}"
    (error,) = project({"a.hlsl": source}, "entries.main = 'miss'").errors()
    assert message in error


def test_the_cultmath_settings_of_the_manual_work_for_every_vulkan(project):
    manual = (Path(__file__).parents[2] / "docs/reference/drop-ins.md").read_text()
    settings = re.search(r"```toml\n(library = true.*?)```", manual, re.DOTALL)[1]
    workspace = project(given("library.hlsl"), f"targets = {VULKAN}\n{settings}")
    assert workspace.build_well().diagnostics == []
    for target in VULKAN:
        spirv = workspace.module("library.hlsl", target)
        assert Module.parse(spirv).version == (1, TARGETS[target].spirv)
        assert signatures(spirv) == ["ramp(x)", "ramp(x)", "weight(sites, count)"]
        essl = workspace.outputs()[f"{target}/shaders/library.hlsl.essl"].decode()
        assert "sites[cultmath_max_sites]" in essl
        assert not re.search("inout|w00", essl)
    assert call(workspace.module("library.hlsl"), "w000_ramp", numbers=[0.25, 3], times=2) == [0.15625, 1]


def test_one_run_gives_dxcs_own_module_and_a_manifest_with_the_unused_declarations(project, counted, dxc):
    workspace = project({"a.frag.hlsl": UNUSED})
    workspace.build_well()
    assert len(stand_ins.runs(counted)) == 1
    alone = workspace.top / "alone.spv"
    words = ["-spirv", "-fspv-target-env=vulkan1.3", "-T", "ps_6_6", "a.frag.hlsl", "-Fo", alone]
    subprocess.run([dxc, *words], cwd=workspace.root, check=True)
    assert reflect(Module.parse(workspace.module("a.frag.hlsl.main"))) == reflect(
        Module.parse(alone.read_bytes())
    )
    manifest = workspace.manifest("a.frag.hlsl.main")
    assert [each["used"] for each in manifest["descriptors"]] == [True, True, False, False]
    assert [each["location"] for each in manifest["entry_points"][0]["inputs"]] == [0, 1]


@pytest.mark.parametrize("argument", ["-fspv-preserve-bindings", "-fspv-debug=vulkan-with-source", "-O0"])
def test_with_arguments_that_keep_more_the_bytes_are_dxcs(project, counted, dxc, argument):
    workspace = project({"a.frag.hlsl": UNUSED}, f"compiler_args.dxc = ['{argument}']")
    workspace.build_well()
    subprocess.run([dxc, *stand_ins.runs(counted)[-1]], cwd=workspace.root, check=True)
    assert workspace.module("a.frag.hlsl.main") == (workspace.root / ".output").read_bytes()


def test_registers_clash_without_shifts_and_compute_with_them(project):
    assert "is used both as" in project({"a.comp.hlsl": REGISTERS}).errors()[0]
    workspace = project({}, "hlsl.shifts = { t = 1, s = 10, b = 2, u = 3 }")
    workspace.build_well()
    found = slots(workspace.manifest("a.comp.hlsl.main"))
    assert found == {"given": (0, 1), "Scale": (0, 2), "result": (0, 3), "spare": (2, 11)}
    buffers = {(0, 1): struct.pack("f", 3), (0, 2): struct.pack("4f", 5, 0, 0, 0), (0, 3): bytes(4)}
    after = run_compute(workspace.module("a.comp.hlsl.main"), buffers, uniforms=[(0, 2)])
    assert struct.unpack("f", after[0, 3]) == (15,)


@pytest.mark.parametrize(
    "unused",
    [
        "Texture2D spare[2][3];",
        "struct S { float a; [[vk::offset(6)]] float b; }; StructuredBuffer<S> spare;",
    ],
)
def test_the_manifest_has_an_unused_declaration_that_vulkan_would_refuse(project, unused):
    source = f"RWStructuredBuffer<uint> dst;\n{unused}\n[numthreads(1, 1, 1)] void main() {{ dst[0] = 1; }}"
    workspace = project({"a.comp.hlsl": source})
    assert not [message for message in workspace.build_well().diagnostics if "manifest" in message.text]
    assert slots(workspace.manifest("a.comp.hlsl.main")) == {"dst": (0, 0), "spare": (0, 1)}


def test_a_used_declaration_that_vulkan_refuses_is_an_error(project):
    source = "Texture2D maps[2][3];\nfloat4 main() : SV_Target { return maps[1][2].Load(0); }"
    (error,) = project({"a.frag.hlsl": source}).errors()
    assert error.startswith("a.frag.hlsl:1: error: ")
    assert "VUID-StandaloneSpirv-UniformConstant-04655" in error


def test_a_dxc_that_cannot_keep_unused_declarations_is_an_error(workspace):
    refuse = "if '-fspv-preserve-interface' in words: sys.exit('Unknown argument: -fspv-preserve-interface')"
    workspace.write({"a.frag.hlsl": UNUSED}).configure(f"tools.dxc = '{wrapper(workspace.top, refuse)}'")
    assert workspace.errors() == [
        "a.frag.hlsl:1: error: the compiler failed: Unknown argument: -fspv-preserve-interface"
    ]


@pytest.mark.parametrize("end", ["os.kill(os.getpid(), 9)", "sys.exit(137)"])
@pytest.mark.parametrize("flag", ["-Fo", "-P"])
def test_a_dxc_that_is_killed_once_leaves_nothing_in_the_cache(workspace, flag, end):
    source = """#define BITS 3
        struct S { uint a : BITS; };
        RWStructuredBuffer<S> dst;
        StructuredBuffer<uint> spare;
        [numthreads(1, 1, 1)] void main() { dst[0].a = 1; }"""
    once = f"if {flag!r} in words and not os.path.exists(mark := f'{{here}}.killed'):\n os.mkdir(mark); {end}"
    workspace.write({"a.comp.hlsl": source}).configure(f"tools.dxc = '{wrapper(workspace.top, once)}'")
    assert workspace.errors() == ["a.comp.hlsl:1: error: dxc crashed (Killed)"]
    assert workspace.build_well().diagnostics == []
    dst, spare = workspace.manifest("a.comp.hlsl.main")["descriptors"]
    assert (spare["name"], "bit_fields" in str(dst)) == ("spare", True)


@pytest.mark.parametrize(
    ("setting", "offsets"),
    [
        ("", [0, 4, 16, 48]),
        ("hlsl.packing = 'gl'", [0, 16, 32, 64]),
        ("hlsl.packing = 'dx'", [0, 4, 16, 36]),
        ("hlsl.packing = 'scalar'", [0, 4, 16, 24]),
        ("scalar_layout = true", [0, 4, 16, 24]),
    ],
)
def test_packing(project, setting, offsets):
    source = "cbuffer B { float a; float3 b; float c[2]; float d; };\nfloat4 main() : SV_Target { return d; }"
    workspace = project({"a.frag.hlsl": source}, setting)
    workspace.build_well()
    (block,) = workspace.manifest("a.frag.hlsl.main")["descriptors"]
    assert [member["offset"] for member in block["members"]] == offsets


@pytest.mark.parametrize(
    ("setting", "shown"),
    [
        ("hlsl.matrices = 'row-major'", "ColMajor"),
        ("hlsl.types_16bit = true", "OpTypeFloat 16"),
        ("hlsl.shader_model = '6.2'", "OpSource HLSL 620"),
        ("hlsl.version = 2018", "%float_2018"),
        ("compiler_args.dxc = ['-fvk-invert-y']", "OpFNegate"),
    ],
)
def test_an_option_changes_the_module(project, setting, shown):
    source = """cbuffer B { float4x4 m; half h; };
        float4 main(float4 p : P) : SV_Position { return mul(m, p) * h + __HLSL_VERSION; }"""
    for settings in ("", setting):
        workspace = project({"a.vert.hlsl": source}, settings)
        workspace.build_well()
        assert (shown in disassemble(workspace.module("a.vert.hlsl.main"))) == bool(settings)


def test_equal_variants_compile_once(project):
    source = """#define ON(x) x
        #define WIDE (N * 2)
        #if ON(DEEP)
        #define DEPTH 2
        #else
        #define DEPTH 1
        #endif
        [numthreads(WIDE, 1, DEPTH)] void main() {}"""
    workspace = project({"a.comp.hlsl": source}, "variants = { N = [1, 2], DEEP = [0, 1, 2], IDLE = [0, 1] }")
    assert len(workspace.build_well().compiled) == 4
    for n, deep in ((1, 0), (2, 1), (2, 2)):
        (entry,) = workspace.manifest(f"a.comp.hlsl.main.DEEP-{deep}.IDLE-1.N-{n}")["entry_points"]
        assert entry["workgroup_size"] == [2 * n, 1, 2 if deep else 1]


def test_variants_that_differ_only_in_a_pragma_are_not_equal(project):
    source = """#if V
        #pragma pack_matrix(row_major)
        #endif
        cbuffer B { float4x4 m; };
        float4 main() : SV_Target { return m[0]; }"""
    workspace = project({"a.frag.hlsl": source}, "variants.V = [0, 1, 2]")
    assert len(workspace.build_well().compiled) == 2
    texts = [disassemble(workspace.module(f"a.frag.hlsl.main.V-{v}")) for v in range(3)]
    assert ["ColMajor" in text for text in texts] == [False, True, True]


def test_a_variants_own_error_is_not_lost_among_its_equals(project):
    source = "#if N == 2\n#error not two\n#endif\n[numthreads(1, 1, 1)] void main() {}"
    assert project({"a.comp.hlsl": source}, "variants.N = [1, 2, 3]").errors() == [
        "a.comp.hlsl:2: error: not two [N-2]"
    ]


def test_the_benchmark_compares_with_ninja(tmp_path, dxc):
    cold, _ = SCENARIOS["dxc"](Bench(tmp_path, None, runs=1, jobs=2, count=4, axes=1, dxc=str(dxc)))
    assert cold.work.startswith("Cold, HLSL by DXC (4 modules, generated; ")
