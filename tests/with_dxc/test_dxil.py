"""DXIL from a real DXC."""

import subprocess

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
emit = ["dxil"]
defines.HEIGHT = 1
dxil_defines.HEIGHT = 4
variants.DEPTH = [5, 6]
entry_name = "main"
compiler_args = { dxc = ["-fvk-bind-globals", "1", "2", "-WX"], dxil = ["-Qstrip_reflect"] }
hlsl = { shifts.u = 100, packing = "gl", shader_model = "6.2" }
"""


def path(workspace, name):
    return workspace.out / f"vulkan1.3/shaders/{name}.dxil"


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


def test_it_follows_its_own_includes(project):
    workspace = project(FILES, SETTINGS)
    workspace.build_well()
    stale = workspace.write({"direct3d.h": "#define WIDTH 4"}).build(check=True).written
    assert stale == [f"vulkan1.3/shaders/a.hlsl.run.DEPTH-{depth}.dxil" for depth in (5, 6)]
    assert workspace.build_well().written == stale
    assert len(workspace.write({"vulkan.h": "#define WIDTH 4"}).build_well().compiled) == 2
    assert workspace.write({"direct3d.h": "\n#error no"}).errors() == [
        "direct3d.h:2: error: no\na.hlsl:5: note: included from here"
    ]


def test_a_ray_tracing_library_has_one_export_and_only_where_the_variant_has_it(project, dxc):
    source = (WITH_DXC / "rt.hlsl").read_text() + '#if V\n[shader("miss")] void Far(inout P p) {}\n#endif'
    workspace = project({"rt.hlsl": source}, "emit = ['dxil']\nvariants.V = [0, 1]")
    workspace.build_well()
    text = listing(dxc, path(workspace, "rt.hlsl.Miss.V-0"))
    assert ("?Miss@" in text, "Shadow" in text) == (True, False)
    assert [path(workspace, f"rt.hlsl.Far.V-{v}").exists() for v in (0, 1)] == [False, True]


def test_debug_information_is_embedded_and_the_same_in_every_build(project):
    workspace = project(
        {"a.comp.hlsl": "[numthreads(1, 1, 1)] void main() {}"}, "emit = ['dxil']\ndebug = true"
    )
    assert workspace.build_well().diagnostics == []
    assert b"ILDB" in path(workspace, "a.comp.hlsl.main").read_bytes()
    assert workspace.outputs() == workspace.clean_outputs()
