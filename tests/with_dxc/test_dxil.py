"""DXIL from a real DXC."""

import json
import math
import struct
import subprocess

import pytest

from tests.engine.test_headers import array
from tests.support import stand_ins
from tests.support.tools import WITH_DXC

SOURCE = """
#ifdef __spirv__
#include "vulkan.h"
#else
#include "direct3d.h"
#endif
[[vk::binding(7)]] RWStructuredBuffer<float> result : register(u2);
[shader("compute")] [numthreads(WIDTH, HEIGHT, DEPTH)] void run() { result[0] = 1; }
"""
FILES = {"a.hlsl": SOURCE, "vulkan.h": "#define WIDTH 2", "direct3d.h": "#define WIDTH 3"}
SETTINGS = """
targets = ["vulkan1.3", "d3d12"]
defines.HEIGHT = 1
dxil_defines.HEIGHT = 4
variants.DEPTH = [5, 6]
entry_name = "main"
compiler_args = { dxc = ["-fvk-bind-globals", "1", "2", "-WX"], dxil = ["-Qstrip_reflect"] }
hlsl = { shifts.u = 100, packing = "gl", shader_model = "6.2" }
"""


def path(workspace, name):
    return workspace.out / f"d3d12/shaders/{name}.dxil"


def manifest(workspace, name):
    return json.loads(path(workspace, name).with_suffix(".json").read_bytes())


def listing(dxc, file):
    return subprocess.check_output([dxc, "-dumpbin", file], text=True)


def test_it_is_what_dxc_gives_without_the_settings_for_spirv(project, dxc):
    workspace = project(FILES, SETTINGS)
    assert workspace.build_well().diagnostics == []
    alone = workspace.top / "alone.dxil"
    words = ["-T", "cs_6_2", "-E", "run", "-Qstrip_reflect", "-DHEIGHT=4", "-DDEPTH=6", "a.hlsl"]
    subprocess.run([dxc, *words, "-Fo", alone], cwd=workspace.root, check=True)
    assert path(workspace, "a.hlsl.run.DEPTH-6").read_bytes() == alone.read_bytes()
    assert "NumThreads=(3,4,5)" in listing(dxc, path(workspace, "a.hlsl.run.DEPTH-5"))
    assert workspace.manifest("a.hlsl.run.DEPTH-5")["entry_points"][0]["workgroup_size"] == [2, 1, 5]
    own = manifest(workspace, "a.hlsl.run.DEPTH-5")
    assert own["entry_points"][0]["workgroup_size"] == [3, 4, 5]
    assert [(d["name"], d["register"], d["binding"]) for d in own["descriptors"]] == [("result", "u", 2)]


def test_it_follows_its_own_includes(project):
    workspace = project(FILES, SETTINGS)
    workspace.build_well()
    stale = workspace.write({"direct3d.h": "#define WIDTH 4"}).build(check=True).written
    assert {path.partition("/")[0] for path in stale} == {"d3d12"}
    assert "d3d12/shaders/a.hlsl.run.DEPTH-5.dxil" in stale
    assert workspace.build_well().written == stale
    assert len(workspace.write({"vulkan.h": "#define WIDTH 4"}).build_well().compiled) == 2
    assert workspace.write({"direct3d.h": "\n#error no"}).errors() == [
        "direct3d.h:2: error: no\na.hlsl:5: note: included from here"
    ]


def test_a_ray_tracing_library_has_one_export_and_only_where_the_variant_has_it(project, dxc):
    source = (WITH_DXC / "rt.hlsl").read_text() + '#if V\n[shader("miss")] void Far(inout P p) {}\n#endif'
    workspace = project({"rt.hlsl": source}, "targets = ['d3d12']\nvariants.V = [0, 1]")
    workspace.build_well()
    text = listing(dxc, path(workspace, "rt.hlsl.Miss.V-0"))
    assert ("?Miss@" in text, "Shadow" in text) == (True, False)
    assert [path(workspace, f"rt.hlsl.Far.V-{v}").exists() for v in (0, 1)] == [False, True]


def test_debug_information_is_embedded_and_the_same_in_every_build(project):
    workspace = project(
        {"a.comp.hlsl": "[numthreads(1, 1, 1)] void main() {}"}, "targets = ['d3d12']\ndebug = true"
    )
    assert workspace.build_well().diagnostics == []
    assert b"ILDB" in path(workspace, "a.comp.hlsl.main").read_bytes()
    assert workspace.outputs() == workspace.clean_outputs()


FILL = """cbuffer Params : register(b0) { float gain; };
Texture2D<float> source : register(t0);
RWStructuredBuffer<float> result : register(u0);
[numthreads(1, 1, 1)] void main() { result[0] = gain * source[uint2(0, 0)]; }
"""
D3D12 = "targets = ['d3d12']\n"


def test_sampler_feedback_builds_and_registers_of_each_kind_need_no_shifts(project):
    source = """Texture2D<float4> colour : register(t0); SamplerState linearSampler : register(s0);
        FeedbackTexture2D<SAMPLER_FEEDBACK_MIN_MIP> feedback : register(u0);
        float4 main(float2 uv : UV) : SV_Target {
            feedback.WriteSamplerFeedback(colour, linearSampler, uv);
            return colour.Sample(linearSampler, uv);
        }"""
    workspace = project({"a.frag.hlsl": source}, D3D12)
    assert workspace.build_well().diagnostics == []
    found = manifest(workspace, "a.frag.hlsl.main")["descriptors"]
    assert sorted((d["register"], d["binding"]) for d in found) == [("s", 0), ("t", 0), ("u", 0)]


@pytest.mark.parametrize("name", ["dxc", "dxil"])
def test_dxil_that_would_be_unsigned_is_an_error(project, name):
    workspace = project({"a.comp.hlsl": FILL}, f"{D3D12}compiler_args.{name} = ['-Vd']")
    (error,) = workspace.errors()
    assert f"-Vd in `compiler_args.{name}` keeps DXC from signing it" in error
    assert "move it to `compiler_args.spirv`" in error
    assert not path(workspace, "a.comp.hlsl.main").exists()


def validators_hash(container):
    """The hash that Direct3D checks: MD5's rounds over all that follows it, with a last block of its own."""
    data = container[20:]
    whole, rest = data[: len(data) // 64 * 64], data[len(data) // 64 * 64 :] + b"\x80"
    if len(rest) > 56:
        whole, rest = whole + rest.ljust(64, b"\0"), b""
    state = (0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476)
    for words in struct.iter_unpack(
        "<16I", whole + struct.pack("<I56sI", 8 * len(data), rest, 2 * len(data) | 1)
    ):
        a, b, c, d = state
        for step in range(64):
            mixed, index, shifts = [
                (b & c | ~b & d, step, (7, 12, 17, 22)),
                (d & b | ~d & c, 5 * step + 1, (5, 9, 14, 20)),
                (b ^ c ^ d, 3 * step + 5, (4, 11, 16, 23)),
                (c ^ (b | ~d), 7 * step, (6, 10, 15, 21)),
            ][step // 16]
            total = (a + mixed + words[index % 16] + int(abs(math.sin(step + 1)) * 2**32)) % 2**32
            turned = total << shifts[step % 4] | total >> 32 - shifts[step % 4]
            a, b, c, d = d, (b + turned) % 2**32, b, c
        state = tuple((old + new) % 2**32 for old, new in zip(state, (a, b, c, d), strict=True))
    return struct.pack("<4I", *state)


def test_the_hash_fits_the_content_whatever_is_stripped_or_added(project):
    rules = {
        "plain": "",
        "debug": "debug = true",
        "symbols": "symbols_to = 'symbols'",
        "bare": "strip = true\ncompiler_args.dxil = ['-Qstrip_rootsignature', '-Qstrip_priv']",
        "library": "strip = true\nlibrary = true",
        "newest": "hlsl.shader_model = '6.9'",
    }
    source = FILL.replace(
        "[num", '[shader("compute")] [RootSignature("CBV(b0), UAV(u0), DescriptorTable(SRV(t0))")] [num'
    )
    settings = "".join(f"[[rules]]\nmatch = '{name}.hlsl'\n{rule}\n" for name, rule in rules.items() if rule)
    workspace = project({f"{name}.hlsl": source for name in rules}, D3D12 + settings)
    workspace.build_well()
    modules = [data for name, data in workspace.outputs().items() if name.endswith(".dxil")]
    assert len(set(modules)) == len(rules)
    assert [module[4:20] for module in modules] == list(map(validators_hash, modules))


def test_a_ray_tracing_stage_needs_a_register_on_each_resource_unless_it_is_to_be_linked(project):
    source = """#include "a.h"
        float gain;
        [shader("raygeneration")] void cast() { image[uint2(0, 0)] = gain; }"""
    files = {"a.hlsl": source, "a.h": "// image;\nRWTexture2D<float> image;\nTexture2D unused;"}
    errors = "\n".join(project(files, D3D12).errors())
    assert "a.h:2: error: `image` has no register" in errors
    assert "`$Globals` has no register" in errors
    assert "unused" not in errors
    project(files, f"{D3D12}library = true").build_well()


def test_a_work_graph_is_told_to_be_a_library(project):
    source = """struct Job { float size; };
        RWStructuredBuffer<float> result : register(u0);
        [Shader("node")] [NodeLaunch("thread")]
        void work(ThreadNodeInputRecord<Job> job) { result[0] = job.Get().size; }"""
    settings = f"{D3D12}hlsl.shader_model = '6.8'\n"
    assert "give this file `library = true`" in project({"a.hlsl": source}, settings).errors()[0]
    (workspace := project({}, f"{settings}library = true")).build_well()
    assert manifest(workspace, "a.hlsl")["entry_points"][0]["stage"] == "node"


def test_a_module_without_raw_buffers_or_the_heap_takes_one_run_of_dxc(project, counted):
    header = """struct Light { float at; }; ByteAddressBuffer raw;
        float at() { StructuredBuffer<Light> b = ResourceDescriptorHeap[0];
            return b[0].at + raw.Load<Light>(0).at; }"""
    workspace = project({"a.comp.hlsl": f'#include "a.h"\n{FILL}', "a.h": header}, D3D12)
    workspace.build_well()
    assert len(stand_ins.runs(counted)) == 1
    assert manifest(workspace, "a.comp.hlsl.main")["raw_types"] == []


def test_a_stripped_module_has_no_names_and_the_same_manifest(project):
    def built(settings):
        workspace = project({"a.comp.hlsl": FILL}, D3D12 + settings)
        workspace.build_well()
        found = manifest(workspace, "a.comp.hlsl.main")
        return path(workspace, "a.comp.hlsl.main").read_bytes(), found | {"dxil_sha256": None}

    (whole, before), (stripped, after) = built(""), built("strip = true\ndebug = true")
    assert (b"STAT" in whole, b"STAT" in stripped, b"ILDB" in stripped) == (True, False, False)
    assert after == before


def test_a_pdb_has_the_name_that_its_module_asks_for_and_outlives_an_edit(project, dxc):
    def pdb_of_build(source):
        workspace.write({"a.comp.hlsl": source})
        assert workspace.build_well().diagnostics == []
        text = listing(dxc, path(workspace, "a.comp.hlsl.main"))
        assert b"ILDB" not in path(workspace, "a.comp.hlsl.main").read_bytes()
        return workspace.root / "symbols/d3d12/shaders" / text.partition("shader debug name: ")[2].split()[0]

    workspace = project({}, f"{D3D12}symbols_to = 'symbols'")
    first, second = pdb_of_build(FILL), pdb_of_build(f"// only a comment\n{FILL}")
    assert sorted(first.parent.iterdir()) == sorted([first, second])
    assert all(pdb.read_bytes().startswith(b"Microsoft C/C++ MSF 7.00") for pdb in (first, second))
    assert workspace.build_well(check=True).written == []
    assert workspace.outputs() == workspace.clean_outputs()


def test_an_entry_point_is_found_in_the_code_that_direct3d_gets(project):
    source = """#define KERNEL(name) [numthreads(1, 1, 1)] void name() {}
        #ifdef __spirv__
        KERNEL(forVulkan)
        #elif D3D
        KERNEL(forDirect3d)
        #endif"""
    workspace = project({"a.hlsl": source}, "targets = ['vulkan1.3', 'd3d12']\ndxil_defines.D3D = 1")
    workspace.build_well()
    assert sorted(name for name in workspace.outputs() if name.endswith((".spv", ".dxil"))) == [
        "d3d12/shaders/a.hlsl.forDirect3d.dxil",
        "vulkan1.3/shaders/a.hlsl.forVulkan.spv",
    ]


def test_copies_and_headers_have_the_dxil_and_replace_older_dxil(project):
    settings = """
        targets = ["d3d12"]
        sets.shaders.sources = "../engine"
        variants = [{ name = "" }, { name = "B", defines.B = 1 }]
        copy_to = "bin/{stem}_{variant}.cso"
        header_to = "bin/{stem}_{variant}.h"
        header_variable = "g_p{stem}"
    """
    older = (
        "#if 0\r\n;\r\n#endif\r\n\r\nconst unsigned char g_pfill[] = {\r\n  0x44, 0x58, 0x42, 0x43\r\n};\r\n"
    )
    files = {"../engine/fill.hlsl": "[numthreads(1, 1, 1)] void main() {}", "bin/fill.h": older}
    workspace = project(files | {"bin/fill.cso": b"DXBC of an older build"}, settings)
    workspace.build_well()
    module = path(workspace, "engine/fill.hlsl.main").read_bytes()
    assert (workspace.root / "bin/fill.cso").read_bytes() == module
    assert array(workspace.root / "bin/fill.h") == ("g_pfill", module)


def test_a_specialization_constant_that_is_read_is_an_error_and_the_advice_works(project):
    constants = "#define ID(n) [[vk::constant_id(n)]]\nID(0) const int UNREAD = 2;\n"
    main = "RWBuffer<int> result; float gain; [numthreads(1, 1, 1)] void main() { result[0] = N * gain; }"
    workspace = project({"a.comp.hlsl": f"{constants}ID(1)\nconst int N = 3;\n{main}"}, D3D12)
    (error,) = workspace.errors()
    assert error.startswith("a.comp.hlsl:4: error: `N` is a specialization constant, which Direct3D lacks")
    advised = "#ifdef __spirv__\nID(1)\n#else\nstatic\n#endif\nconst int N = 3;\n"
    workspace.write({"a.comp.hlsl": constants + advised + main}).build_well()
