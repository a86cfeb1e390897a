"""DXC and Slang give the same files, names, manifests and host code, so a host builds on every machine."""

import json
import random
import re

import pytest

from shader_assets.layout.device import needs_enabling
from tests.hlsl.support import cases, rules, run
from tests.layout.shaders import layout_of
from tests.outputs.hosts import run_cpp
from tests.support import stand_ins
from tests.support.drawing import CLEAR
from tests.support.projects import Workspace
from tests.with_dxc import random_hlsl

RUNS = cases("runs.txt")
CASES = cases("interfaces.txt") | RUNS
for seed in range(12):
    for generate in (random_hlsl.buffers, random_hlsl.stages):
        stage, text, rule = generate(random.Random(seed))
        CASES[f"{generate.__name__}{seed}.{stage}.hlsl"] = text, rule

GAME = """
struct Light { float4 colour; bool on; };
cbuffer Scene : register(b0) { float4x4 view; Light lights[2]; };
float4 tint;
Texture2D albedo : register(t0);
SamplerState smooth : register(s0);
StructuredBuffer<Light> extra : register(t1);
[[vk::constant_id(7)]] const int QUALITY = 2;
struct Vertex { float3 at : POSITION; float2 uv : TEXCOORD0; float3 normal : NORMAL; };
struct Pixel { float4 at : SV_Position; float2 uv : TEXCOORD0; bool lit : LIT; };

[shader("vertex")] Pixel VSMain(Vertex v) {
    Pixel p; p.at = mul(view, float4(v.at, 1)); p.uv = v.uv; p.lit = lights[0].on; return p;
}
[shader("pixel")] float4 PSMain(Pixel p) : SV_Target {
    return albedo.Sample(smooth, p.uv) * (p.lit ? lights[1].colour : tint) + extra[0].colour + ddx(p.uv.x);
}
"""
GAME_SETTINGS = """
hlsl.shifts = { t = 10, s = 20, b = 30, u = 40 }
[sets.game]
sources = "*.hlsl"
pipelines.lit = ["lit.hlsl"]
"""
HOST = """
namespace vertex = game::vulkan1_3::layout::lit_hlsl_VSMain;
namespace pixel = game::vulkan1_3::layout::lit_hlsl_PSMain;
pixel::type_Scene scene{};
scene.lights[1].on = 1u;
pixel::type__Globals globals{};
globals.tint[3] = 1;
vertex::vertex_input::Vertex corner{};
corner.in_var_NORMAL[2] = 1;
std::printf("%s %s ", vertex::entry_point, pixel::entry_point);
std::printf("%u %u %u %u %d %d", vertex::inputs::in_var_TEXCOORD0,
    vertex::vertex_input::stride, pixel::descriptors::_Globals::binding, pixel::descriptors::extra::binding,
    pixel::Specialization{}.QUALITY, int(scene.lights[1].on + globals.tint[3] + corner.in_var_NORMAL[2]));
"""
_WORDS = re.compile(rb"0x[0-9a-f]{8},?\s*|_size(: usize)? = \d+|\d+(?=\] = [\[{]\n    0x)|data::\w+, \d+")
"""Matches the words and the sizes of modules in generated code."""


@pytest.fixture(scope="module")
def build_both(tmp_path_factory, dxc):
    """A function that builds files and settings twice, and returns the workspaces of DXC and of Slang."""

    def build(files, settings):
        workspaces = []
        for choice in (f"tools.dxc = '{dxc}'", "hlsl.compiler = 'slang'"):
            workspace = Workspace(tmp_path_factory.mktemp("project")).write(files)
            workspace.configure(f"{choice}\n{settings}").build_well(jobs=2)
            workspaces.append(workspace)
        return workspaces

    return build


def build_cases(build_both, names, settings=""):
    chosen = {name: CASES[name] for name in names}
    files = {name: text for name, (text, _) in chosen.items()}
    return build_both(files, f'emit = ["cpp", "cpp-layout", "rust"]\n{settings}\n{rules(chosen)}')


@pytest.fixture(scope="module")
def everything(build_both):
    return build_cases(build_both, CASES)


def comparable(path, data):
    """An output without what follows the module's instructions, and means nothing to a host."""
    if path.endswith(".spv"):
        return None
    if not path.endswith(".json"):
        return _WORDS.sub(b"", data).decode().splitlines()
    document = json.loads(data)
    if document["format"] == "shader-assets.manifest":
        del document["spirv_sha256"]
        document["capabilities"] = list(filter(needs_enabling, document["capabilities"]))
    return document


def assert_same_outputs(by_dxc, by_slang, pattern=""):
    wanted, found = by_dxc.outputs(), by_slang.outputs()
    assert found.keys() == wanted.keys()
    for path in filter(re.compile(pattern).search, wanted):
        assert comparable(path, found[path]) == comparable(path, wanted[path]), path


def test_manifests_and_host_code_are_the_same(everything):
    assert_same_outputs(*everything)


def test_diff_finds_no_change_of_layout(everything):
    by_dxc, by_slang = everything
    for old, new in ((by_dxc, by_slang), (by_slang, by_dxc)):
        done = old.cli("diff", old.out, new.out, "--json")
        assert json.loads(done.stdout)["change"] == "code"


@pytest.mark.parametrize("name", RUNS)
def test_a_host_written_for_dxcs_module_gets_the_same_values(everything, name):
    by_dxc, by_slang = (workspace.module(f"{name}.main") for workspace in everything)
    wanted = run(by_dxc, layout_of(by_dxc))
    assert str(CLEAR[0]) not in str(wanted)
    assert run(by_slang, layout_of(by_dxc)) == wanted


@pytest.mark.parametrize(
    "settings",
    ['targets = "vulkan1.0"', 'targets = "vulkan1.1"', "debug = true", "optimize = 'size'\nstrip = true"],
)
def test_they_are_the_same_with_other_settings(build_both, settings):
    names = [
        "one-struct-in-every-buffer.comp",
        "counter-names.comp",
        "vertex-built-ins.vert",
        "combined.frag",
    ]
    names += ["copied-arrays.comp", "raw-vectors.comp", "helper-lane.frag"]
    assert_same_outputs(*build_cases(build_both, [f"{name}.hlsl" for name in names], settings))


def test_dxcs_manifests_list_every_unused_declaration(everything):
    by_dxc, _ = everything
    manifest = by_dxc.manifest("dropped-after-derivatives.frag.hlsl.main")
    assert [each["name"] for each in manifest["entry_points"][0]["inputs"]] == [
        "in.var.TEXCOORD0",
        "in.var.TEXCOORD1",
    ]
    assert [each["name"] for each in manifest["push_constants"] + manifest["referenced"]] == ["push", "Node"]
    assert by_dxc.manifest("unused-record.rmiss.hlsl.main")["shader_records"][0]["name"] == "record"
    assert by_dxc.manifest("constants.comp.hlsl.main")["spec_constants"][-1]["name"] == "IDLE"


def test_a_dropped_input_is_listed_whose_semantic_a_setting_gives(project):
    source = "float4 main(float4 at : SV_Position, float2 uv UV) : SV_Target { return ddx(at); }"
    workspace = project({"a.frag.hlsl": source}, "defines.UV = ': TEXCOORD0'")
    workspace.build_well()
    (entry,) = workspace.manifest("a.frag.hlsl.main")["entry_points"]
    assert [variable["name"] for variable in entry["inputs"]] == ["in.var.TEXCOORD0"]


def test_dxcs_manifests_ask_for_nothing_that_is_not_needed(everything):
    by_dxc, _ = everything
    assert by_dxc.manifest("rays.rgen.hlsl.main")["capabilities"] == ["RayTracingKHR"]
    assert by_dxc.manifest("ray-query.comp.hlsl.main")["capabilities"] == ["RayQueryKHR", "Shader"]
    descriptors = by_dxc.manifest("buffer-as-argument.comp.hlsl.main")["descriptors"]
    assert [each["name"] for each in descriptors] == ["o", "other"]


def test_slang_refuses_a_counter_that_dxc_would_number_after_a_passed_buffer(workspace):
    text = CASES["counter-beside-an-argument.comp.hlsl"][0].replace("[[vk::counter_binding(9)]]", "")
    (error,) = workspace.write({"a.comp.hlsl": text}).configure("hlsl.compiler = 'slang'").errors()
    assert "a.comp.hlsl:1: error: Slang cannot compile `passed`, a second counter without" in error


def test_one_host_is_compiled_against_both_builds(build_both):
    for workspace in build_both({"lit.hlsl": GAME}, f'emit = ["cpp", "cpp-layout"]\n{GAME_SETTINGS}'):
        assert run_cpp(workspace.out, HOST) == b"VSMain PSMain 1 32 0 11 2 3"


def test_passes_slot_maps_and_translations_go_by_the_same_names(build_both):
    settings = f"""
        emit = ["glsl", "msl", "wgsl"]
        entry_name = "main"
        edits = [{{ pass = "decorate", target = "in.var.TEXCOORD0", set = {{ RelaxedPrecision = true }} }}]
        {GAME_SETTINGS}"""
    by_dxc, by_slang = build_both({"lit.hlsl": GAME}, settings)
    assert_same_outputs(by_dxc, by_slang, r"\.json$")


def test_dxc_runs_a_second_time_only_if_it_has_dropped_something(project, counted):
    workspace = project({"lit.hlsl": GAME.replace("[[vk::constant_id(7)]]", "static")}, GAME_SETTINGS)
    workspace.build_well()
    # The pixel shader uses all of its inputs, and DXC keeps the vertex shader's unused one.
    assert ["-fcgl" in words for words in stand_ins.runs(counted)] == [False, False]
