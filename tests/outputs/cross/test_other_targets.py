import json
import re
import struct
import subprocess

import pytest

from shader_assets.compilers.glslang import compiler as glslang
from shader_assets.spirv.target import TARGETS
from shader_assets.toolchain import spirv_tools
from tests.outputs.cross.compilers import layout, link_glsl, webgpu
from tests.support import opengl_drawing
from tests.support.gpu import run_compute
from tests.support.projects import compute, fragment
from tests.support.tools import CONTRACTS, compile_glsl

VERTEX = """#version 450
layout(set = 1, binding = 0) uniform Camera { mat4 to_clip; } camera;
layout(push_constant) uniform Push { vec4 at; } push;
void main() { gl_Position = camera.to_clip * push.at + gl_VertexIndex; }
"""
SAMPLES = fragment(
    "texture(sampler2D(image, how), item.uv)",
    """layout(set = 2, binding = 0) uniform Item { vec2 uv; } item;
    layout(set = 0, binding = 5) uniform texture2D image;
    layout(set = 0, binding = 6) uniform sampler how;""",
)
READS = {
    "a.comp": compute(
        head="layout(binding = 0) buffer B { uint at; uint words[]; };", body="at = words[at];"
    ),
    "b.comp.hlsl": """[[vk::binding(0)]] RWStructuredBuffer<uint> words;
        [numthreads(1, 1, 1)] void main() { words[0] = words[words[0]]; }""",
    "c.slang": """[[vk::binding(0)]] RWStructuredBuffer<uint> words;
        [shader("compute")] [numthreads(1, 1, 1)] void run() { words[0] = words[words[0]]; }""",
}
FOR_OPENGL = b"""#version 450
layout(binding = 3) uniform Item { vec2 uv; }; layout(binding = 3) uniform sampler2D image;
layout(location = 0) out vec4 o; void main() { o = texture(image, uv); }"""


def bindings(spirv):
    return {(d.set, d.binding, d.type) for d in layout(spirv).descriptors}


@pytest.mark.parametrize("settings", ["", 'optimize = "performance"\nstrip = true'])
def test_one_source_builds_for_vulkan_and_for_opengl(workspace, settings):
    edit = 'edits = [{ pass = "decorate", target = "item", set = { DescriptorSet = 0, Binding = 0 } }]'
    workspace.write({"a.vert": VERTEX, "a.frag": SAMPLES}).configure(f"""
        targets = ["vulkan1.1", "opengl4.5"]
        cross.glsl.version = 330
        {settings}
        [sets.shaders]
        sources = ["a.*"]
        pipelines = {{ p = ["a.vert", "a.frag"] }}
        [[sets.shaders.rules]]
        match = "a.frag"
        {edit}""").build_well()
    vertex, pixel = workspace.module("a.vert", "opengl4.5"), workspace.module("a.frag", "opengl4.5")
    for spirv in (vertex, pixel):
        spirv_tools.validate(spirv, "opengl4.5")
    # The fragment stage's edit puts its block first, and the vertex stage makes room.
    assert bindings(pixel) == {(0, 0, "uniform_buffer"), (0, 0, "combined_image_sampler")}
    assert bindings(vertex) == {(0, 1, "uniform_buffer"), (0, 2, "uniform_buffer")}

    folder = workspace.out / "opengl4.5/shaders"
    found = json.loads((folder / "a.vert.glsl.slots.json").read_text())["slots"]
    assert [(slot["name"], slot["slot"]) for slot in found] == [("camera", 1), ("push", 2)]
    texts = {stage: (folder / f"a.{stage}.glsl").read_text() for stage in ("vert", "frag")}
    assert all(text.startswith("#version 450\n") for text in texts.values())
    link_glsl(**texts)
    assert bindings(workspace.module("a.vert", "vulkan1.1")) == {(1, 0, "uniform_buffer")}


def test_slang_builds_for_opengl_under_its_entry_points_names(workspace):
    workspace.write({"a.slang": (CONTRACTS / "faset/overlay.slang").read_text()})
    workspace.configure('targets = ["opengl4.5"]').build_well()
    for entry in ("vertexMain", "fragmentMain"):
        (declared,) = workspace.manifest(f"a.slang.{entry}", "opengl4.5")["entry_points"]
        (shipped,) = layout(workspace.module(f"a.slang.{entry}", "opengl4.5")).entry_points
        assert (shipped.name, shipped.stage) == (declared["name"], declared["stage"])
    text = (workspace.out / "opengl4.5/shaders/a.slang").with_suffix
    link_glsl(
        vert=text(".slang.vertexMain.glsl").read_text(), frag=text(".slang.fragmentMain.glsl").read_text()
    )


def test_webgpu_gets_robust_modules_and_wgsl_from_all_three_languages(workspace):
    workspace.write(READS).configure('targets = ["webgpu"]').build_well()
    for name in ("a.comp", "b.comp.hlsl.main", "c.slang.run"):
        spirv = workspace.module(name, "webgpu")
        entry = layout(spirv).entry_points[0].name
        # Far past the end, which reads the last word.
        after = run_compute(spirv, {(0, 0): struct.pack("4I", 2**20, 1, 2, 42)}, entry=entry)
        assert struct.unpack("4I", after[0, 0])[0] == 42
        module = webgpu().create_shader_module(
            code=(workspace.out / f"webgpu/shaders/{name}.wgsl").read_text()
        )
        webgpu().create_compute_pipeline(layout="auto", compute={"module": module, "entry_point": entry})


def test_a_shader_that_a_target_cannot_have_says_to_use_targets(workspace):
    geometry = "#version 450\nlayout(points) in; layout(points, max_vertices = 1) out; void main() {}"
    unbounded = """#extension GL_EXT_nonuniform_qualifier : require
        layout(binding = 0) uniform sampler2D many[]; layout(location = 0) flat in int i;"""
    workspace.write({"a.geom": geometry, "b.frag": fragment("texture(many[i], vec2(0))", unbounded)})
    errors = sorted(workspace.configure('targets = ["webgpu", "opengl4.5"]').errors())
    assert [(error.split(":")[0], error.partition("; ")[2]) for error in errors] == [
        (name, f"to build {target} without this shader, add a rule for it whose `targets` omit {target}")
        for name, target in [("a.geom", "webgpu"), ("b.frag", "webgpu"), ("b.frag", "opengl4.5")]
    ]
    assert "geometry stage" in errors[0] and "unbounded array of resources (many)" in errors[2]
    assert {"webgpu/shaders/a.geom.spv", "opengl4.5/shaders/a.geom.glsl"} <= set(workspace.outputs())


def test_ray_tracing_is_refused_for_a_target_before_it_is_compiled(workspace):
    workspace.write({"a.rgen": "#version 460\n#extension GL_EXT_ray_tracing : require\nvoid main() {}"})
    (error,) = workspace.configure('targets = ["webgpu", "vulkan1.2"]').errors()
    assert error.startswith("a.rgen:1: error: webgpu has no ray tracing (the raygen stage); to build webgpu")


def prebuilt(workspace, spirv, source, target, more=""):
    settings = (
        f'targets = ["{target}"]\nsource_target = "{source}"\n{more}\n[sets.shaders]\nsources = ["*.spv"]'
    )
    return workspace.write({"a.spv": spirv}).configure(settings)


def test_a_prebuilt_module_is_validated_for_its_source_and_translated(workspace):
    spirv = compile_glsl(SAMPLES, "frag", "vulkan1.3")
    prebuilt(workspace, spirv, "vulkan1.3", "opengl4.5").build_well()
    spirv_tools.validate(workspace.module("a.spv", "opengl4.5"), "opengl4.5")
    (error,) = prebuilt(workspace, spirv, "vulkan1.1", "opengl4.5").errors()
    assert "not valid for vulkan1.1" in error
    prebuilt(workspace, spirv, "vulkan1.1", "opengl4.5", "validate = false").build_well()


def test_a_module_for_opengl_keeps_its_bindings_there(workspace):
    spirv = glslang.compile_text(FOR_OPENGL, "fragment", "opengl4.5", opengl=True).spirv
    prebuilt(workspace, spirv, "opengl4.5", "opengl4.5").build_well()
    assert workspace.module("a.spv", "opengl4.5") == spirv
    assert (workspace.out / "opengl4.5/shaders/a.spv.glsl").read_text().count("layout(binding = 3") == 2


@pytest.mark.parametrize("target", ["vulkan1.3", "webgpu"])
def test_a_pair_with_no_translation_is_an_error_that_names_both(workspace, target):
    spirv = glslang.compile_text(compute().encode(), "compute", "opengl4.5", opengl=True).spirv
    (error,) = prebuilt(workspace, spirv, "opengl4.5", target).errors()
    assert f"there is no translation from opengl4.5 to {target}" in error


@pytest.mark.parametrize("target", ["vulkan1.0", "vulkan1.2", "webgpu"])
@pytest.mark.parametrize(("size", "width"), [("local_size_x = 2", 2), ("local_size_x_id = 7", 3)])
def test_a_module_for_a_newer_vulkan_is_lowered_and_runs_the_same(workspace, target, size, width):
    source = f"""#version 450
        layout({size}) in; layout(binding = 0) buffer B {{ uint words[4]; }}; uint step = 5;
        void main() {{ words[gl_LocalInvocationIndex] = step; }}"""
    allow = 'cross.wgsl.allow = ["spec_constants"]'
    prebuilt(workspace, compile_glsl(source, "comp", "vulkan1.3"), "vulkan1.3", target, allow).build_well()
    spirv = workspace.module("a.spv", target)
    spirv_tools.validate(spirv, TARGETS[target].env)
    after = run_compute(spirv, {(0, 0): bytes(16)}, specialization={7: struct.pack("I", 3)})
    assert struct.unpack("4I", after[0, 0]) == (5,) * width + (0,) * (4 - width)


def test_lowering_declares_the_extensions_for_what_was_core(workspace):
    spirv = compile_glsl(fragment("1); if (gl_FragCoord.x > 1) discard; (1"), "frag", "vulkan1.3")
    prebuilt(workspace, spirv, "vulkan1.3", "vulkan1.1").build_well()
    assert workspace.manifest("a.spv", "vulkan1.1")["extensions"] == ["SPV_EXT_demote_to_helper_invocation"]


@pytest.mark.parametrize(
    ("stage", "body", "reason"),
    [
        (
            "comp",
            "struct S { int a; }; layout(binding = 0) buffer B { S s; }; void main() { S t = s; }",
            "Copy",
        ),
        ("rgen", "#extension GL_EXT_ray_tracing : require\nvoid main() {}", "stage needs SPIR-V 1.4"),
    ],
)
def test_what_an_older_vulkan_lacks_is_an_error_that_names_both(workspace, stage, body, reason):
    spirv = compile_glsl(f"#version 460\n{body}", stage, "vulkan1.2")
    (error,) = prebuilt(workspace, spirv, "vulkan1.2", "vulkan1.1").errors()
    assert "there is no translation from vulkan1.2 to vulkan1.1 for this module" in error and reason in error


def test_host_code_for_opengl_has_no_binding_that_its_modules_lack(workspace):
    kept = "layout(binding = 0) uniform First { vec4 first; } kept;"
    workspace.write({"a.vert": VERTEX.replace("void", f"{kept} void"), "a.frag": SAMPLES})
    workspace.configure("""targets = ["opengl4.5"]
        emit = ["cpp-layout", "rust"]
        sets.shaders.pipelines.p = ["a.vert", "a.frag"]""").build_well()
    for name in ("shaders_layout.h", "shaders.rs"):
        own = (workspace.out / "opengl4.5" / name).read_text().lower().partition("a_frag")[2]
        assert not re.search("set_1|pool_sizes|push_ranges|named_bindings|shared_sets", own)
    shipped = {d.name: d.binding for d in layout(workspace.module("a.vert", "opengl4.5")).descriptors}
    program = f"""#include "shaders_layout.h"
        namespace own = shaders::opengl4_5::layout::a_vert;
        static_assert(own::descriptors::kept::binding == {shipped["kept"]});
        static_assert(own::slot_maps::glsl::camera::uniform_buffer == {shipped["camera"]});
        namespace shaders::opengl4_5::layout::a_vert::descriptors {{ int camera; }}  // It has moved."""
    command = ["g++", "-std=c++17", "-fsyntax-only", "-I", workspace.out / "opengl4.5", "-xc++", "-"]
    subprocess.run(command, input=program, text=True, check=True)


def test_a_hull_shader_from_slang_builds_for_opengl(workspace):
    source = """struct Point { float4 at : SV_Position; float2 uv : UV; };
        struct Levels { float edges[3] : SV_TessFactor; float inside : SV_InsideTessFactor; };
        Levels levels() { return { { 2, 2, 2 }, 2 }; }
        [shader("vertex")] Point first(float4 p : P) { return { p, p.xy }; }
        [shader("hull")] [domain("tri")] [partitioning("integer")] [outputtopology("triangle_cw")]
        [outputcontrolpoints(3)] [patchconstantfunc("levels")]
        Point hull(InputPatch<Point, 3> given, uint n : SV_OutputControlPointID) { return given[2 - n]; }
        [shader("domain")] [domain("tri")]
        float4 last(OutputPatch<Point, 3> given) : SV_Position { return given[0].at + given[1].uv.x; }"""
    workspace.write({"a.slang": source}).configure('targets = ["opengl4.5"]').build_well()
    stages = {"vertex": "first", "tessellation_control": "hull", "tessellation_evaluation": "last"}
    files = workspace.outputs()
    texts = {
        stage: files[f"opengl4.5/shaders/a.slang.{name}.glsl"].decode() for stage, name in stages.items()
    }
    opengl_drawing.link(texts)
