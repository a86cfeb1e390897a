import os
import random
from pathlib import Path

import pytest

from shader_assets.adopt import clues
from shader_assets.adopt.patterns import Globs
from shader_assets.base import git
from shader_assets.cli.workspace_file import text as workspace_text
from shader_assets.project import schema
from shader_assets.project.globs import Glob
from shader_assets.source.directives import Source
from tests.adopt.adopting import adopt, modules, settings
from tests.support.projects import compute, fragment

SNAPSHOTS = Path(__file__).parent / "snapshots"
OLDEST = ("--target", "vulkan1.0")
VERTEX = "#version 450\nvoid main() { gl_Position = vec4(0); }\n"
HLSL_PAIR = """
struct Out { float4 position : SV_Position; };
float4 tint(float4 c) { return c; }
Out VSMain(float3 p : POSITION) { Out o; o.position = float4(p, 1); return o; }
float4 PSMain(Out i) : SV_Target { return tint(i.position); }
"""
SCALAR = """#extension GL_EXT_scalar_block_layout : require
layout(scalar, binding = 0) buffer B { vec3 v[4]; };"""
ENGINE = {
    "common/size.h": "#define SIZE 2\n",
    "common/noise.frag": "float noise() { return 0.5; }\n",
    "common/body.glsl": "void main() { RUN; }\n",
    "forward/lit.frag": fragment("noise()", '#include "noise.frag"'),
    "forward/mesh.VERT": b"\xef\xbb\xbf" + VERTEX.replace("\n", " // caf\xe9\r\n").encode("latin-1"),
    "forward/cull.comp": compute("SIZE", "#include <common\\size.h>"),
    "forward/sweep.comp": '#version 450\n#define RUN barrier()\n#include "../common/body.glsl"\n',
    "forward/packed.comp": compute(1, SCALAR, "v[1] = vec3(1);"),
    "old/blit.vs": VERTEX,
    "old/blit_fs.glsl": fragment(),
    "old/Tool.cs": "class Tool { static void main() {} }\n",
    "old/puzzle.glsl": "#version 450\nvoid main() {}\n",
    "old/unused.vert": "vec4 helper() { return vec4(0); }\n",
    "old/lit.frag.spv": b"stale",
    "dx/sky.vert": "float4 main(float3 p : POSITION) : SV_Position { return float4(p, 1); }\n",
    "dx/sky.frag": "// #version 450\nfloat4 main() : SV_Target { return 1; }\n",
    "pair.hlsl": HLSL_PAIR,
    "slang/lib/tone.slang": "public float4 tone() { return 1; }\n",
    "slang/post.slang": 'import tone;\n[shader("fragment")] float4 post() : SV_Target { return tone(); }\n',
    "linked/a.comp": "#version 450\nuint twice(uint x) { return 2 * x; }\n",
    "linked/b.comp": "#version 450\nuint thrice(uint x) { return 3 * x; }\n",
    "rays/a.rgen": "#version 460\n#extension GL_EXT_ray_tracing : require\nvoid main() {}\n",
    "rays/b.rmiss": "#version 460\n#extension GL_EXT_ray_tracing : require\nvoid main() {}\n",
    "broken/typed.comp": compute(1, "layout(binding = 0) buffer B { ELEMENT data[]; };"),
    "broken/wide.frag": fragment().encode("utf-16-le"),
    "old/plain.frag": "#version 330\nout vec4 c; uniform U { vec4 u; };\nvoid main() { c = u; }",
    "debug/CMakeCache.txt": "",
    "debug/copy.frag": fragment(),
}


def test_a_mixed_tree_builds_with_no_edit(workspace):
    report = adopt(workspace.write(ENGINE))
    config = (workspace.root / "shaders.toml").read_text()
    for name, text in (("shaders.toml", config), ("report.txt", report)):
        if os.environ.get("UPDATE_SNAPSHOTS"):
            (SNAPSHOTS / name).write_text(text)
        assert text == (SNAPSHOTS / name).read_text()
    usual = """dx/sky.frag.main dx/sky.vert.main forward/cull.comp forward/lit.frag forward/mesh.VERT
        forward/packed.comp forward/sweep.comp linked/a.comp linked/b.comp old/blit.vs old/blit_fs.glsl
        old/plain.frag pair.hlsl.PSMain pair.hlsl.VSMain slang/post.slang.post"""
    assert modules(workspace) == [
        *(f"vulkan1.1/shaders/{name}" for name in usual.split()),
        "vulkan1.2/shaders/rays/a.rgen",
        "vulkan1.2/shaders/rays/b.rmiss",
    ]
    assert (workspace.root / "workspace.yaml").read_text() == workspace_text()
    linked = config.partition("\n")[0].removeprefix("#:schema ")
    assert (workspace.root / linked).read_bytes() == schema.text()


def test_each_shader_gets_the_header_nearest_to_it_and_headers_outside_the_folder(workspace):
    shader = compute("SIZE + MORE", '#include "size.h"\n#include "engine/more.h"')
    files = {"../include/engine/more.h": "#define MORE 10\n"}
    for size in (1, 2):
        files |= {f"app{size}/src/a.comp": shader, f"app{size}/inc/size.h": f"#define SIZE {size}\n"}
    adopt(workspace.write(files))
    assert [workspace.workgroup(f"app{size}/src/a.comp", "vulkan1.3") for size in (1, 2)] == [11, 12]
    # No shader would get the header of `app2/inc` from there, and every shader's search would be longer.
    assert settings(workspace)["include"] == ["../include", "app1/inc"]


@pytest.mark.parametrize(
    ("subgroups", "options", "folders"),
    [
        (1, (), "3"),
        (0, OLDEST, "0"),
        (1, OLDEST, "01"),
        (2, OLDEST, "1"),
        (1, ("--target", "Vulkan1.2"), "2"),
    ],
)
def test_the_target_is_the_default_or_the_given_one_unless_shaders_need_more(
    workspace, subgroups, options, folders
):
    later = compute(1, "#extension GL_KHR_shader_subgroup_basic : require", "subgroupBarrier();")
    adopt(workspace.write({f"{n}.comp": later if n < subgroups else compute() for n in range(3)}), *options)
    assert {name.partition("/")[0] for name in modules(workspace)} == {f"vulkan1.{n}" for n in folders}


def test_file_names_stay_text_and_clashing_names_get_sets_of_their_own(workspace):
    good = ["a.comp", "ab.comp", "x-y.comp", "x_y.comp", "x y.comp", "é.comp", "ü.comp", 'q"#].comp']
    bad = [
        "a*.comp",
        "[a].comp",
        "{a,ab}.comp",
        "a?.comp",
        " s.comp",
        "b\\s.comp",
        "c:/d.comp",
        "n\nout = 1.comp",
    ]
    files = dict.fromkeys(good, compute()) | dict.fromkeys(bad, compute(head='#error "\x1b]"'))
    report = adopt(workspace.write(files | {os.fsdecode(b"\xff\xfe.comp"): compute()}))
    assert sorted(name.split("/")[2] for name in modules(workspace)) == sorted(good)
    assert list(settings(workspace)["sets"]) == ["shaders", "shaders_a", "shaders_b"]
    assert "8 of 17 shaders built" in report


def test_names_that_differ_only_in_letters_beyond_ascii_share_a_set(workspace):
    adopt(workspace.write(dict.fromkeys(["水面.comp", "天空.comp"], compute())))
    assert modules(workspace) == ["vulkan1.3/shaders/天空.comp", "vulkan1.3/shaders/水面.comp"]


def test_a_shader_that_only_letter_case_tells_from_a_broken_one_is_reported(workspace):
    report = adopt(workspace.write({"a.comp": compute(), "A.comp": compute(body="?"), "b.comp": compute()}))
    assert "left out a.comp: its name differs only in letter case" in report
    assert modules(workspace) == ["vulkan1.3/shaders/b.comp"]


def test_a_template_with_a_main_is_an_include_and_hlsl_is_found_under_any_usual_name(workspace):
    files = {
        "template.comp": "layout(local_size_x = SIZE) in;\nvoid main() {}\n",
        "user.comp": '#version 450\n#define SIZE 4\n#include "template.comp"\n',
        "Water.FX": '#include "water.hlsli"\n' + HLSL_PAIR,
        "water.hlsli": "cbuffer C : register(b0) { float4 c; }\n",
        "helpers.hlsl": "float4 twice(float4 x) { return 2 * x; }\n",
        "what.hlsl": "void main() {}\n",
    }
    report = adopt(workspace.write(files))
    assert (
        "treated template.comp as an include" in report and "left out what.hlsl: it has no function" in report
    )
    names = ["Water.FX.PSMain", "Water.FX.VSMain", "user.comp"]
    assert modules(workspace) == [f"vulkan1.3/shaders/{name}" for name in names]


def test_shaders_in_a_folder_named_build_move_the_output_folder(workspace):
    adopt(workspace.write({"build/bvh.comp": compute()}))
    assert modules(workspace, "build2") == ["vulkan1.3/shaders/build/bvh.comp"]
    assert (workspace.root / ".gitignore").read_text() == "/build2/\n/build2-debug/\n/build2-release/\n"


def test_the_first_build_finds_its_modules_in_the_cache(workspace):
    workspace.write({"a.comp": compute()}).cli("init")
    assert workspace.build_well().compiled == []


def test_existing_files_are_kept_unless_forced(workspace):
    workspace.write({"a.comp": compute(), "shaders.toml": "not even TOML", "dagster.yml": "ours"})
    done = workspace.cli("init")
    assert done.stdout.splitlines() == [
        "kept shaders.toml, which exists; --force replaces it",
        "wrote workspace.yaml (only for Dagster's own commands)",
    ]
    assert not (workspace.root / ".gitignore").exists()
    workspace.write({"workspace.yaml": "mine"})
    assert workspace.cli("init").stdout.count("kept") == 2
    assert [(workspace.root / name).read_text() for name in ("shaders.toml", "workspace.yaml")] == [
        "not even TOML",
        "mine",
    ]
    assert workspace.cli("init", "--force").stdout.count("wrote") == 3
    assert [file.read_text() for file in workspace.root.glob("dagster.*")] == ["ours"]
    assert workspace.build_well().written


def test_settings_in_another_letter_case_get_no_second_file(workspace):
    workspace.write({"a.comp": compute(), "Shaders.TOML": "not even TOML"})
    assert workspace.cli("init").stdout.startswith("kept Shaders.TOML")
    assert [path.name for path in workspace.root.glob("[sS]haders.*")] == ["Shaders.TOML"]
    assert "1 of 1 shader built" in workspace.cli("init", "--force").stdout
    names = sorted(path.name for path in workspace.root.glob("[sS]haders.*"))
    assert names == ["shaders.schema.json", "shaders.toml"]


def test_defines_reach_the_trials_and_stay_text(workspace):
    workspace.write({"a.comp": compute("SIZE + ON + OCTAL")})
    odd = '"it\'s #}\\n = 1"'
    adopt(workspace, "-DSIZE=(1 + 2)", "-D", "ON", "-DOCTAL=010", "-DEMPTY=", f"-DODD={odd}")
    assert settings(workspace)["defines"] == {
        "SIZE": "(1 + 2)",
        "ON": 1,
        "OCTAL": "010",
        "EMPTY": "",
        "ODD": odd,
    }
    assert workspace.workgroup("a.comp", "vulkan1.3") == 12
    refused = workspace.cli("init", "--force", "-D", "a b=1")
    assert refused.returncode == 2 and "must be an identifier" in refused.stderr


def test_every_file_that_looks_like_a_shader_is_built_or_named(workspace):
    threads = "#define THREADS [numthreads(8, 1, 1)]\nRWStructuredBuffer<float> o;\nTHREADS\n"
    named = {
        "helpers.glsl": "float one() { return 1.0; }\n",
        "base.hlsl": "float4 shade() : SV_Target { return 1; }\n",
        "pair.hlsli": HLSL_PAIR,
        "old.vs": "void main() { gl_Position = vec4(0); }\n",
        "sky.txt": "// The sky.\n" + VERTEX,
        "sky.wgsl": "@compute @workgroup_size(1) fn main() {}\n",
    }
    unnamed = {
        "used.hlsli": "",
        "Tool.cs": "class T { void main() {} }",
        "app.cpp": f'auto s = R"(\n{VERTEX})";',
    }
    source = '#include "base.hlsl"\n#include "used.hlsli"\n' + threads
    source += "void CS(uint3 id : SV_DispatchThreadID) { o[id.x] = 1; }\n"
    wide = HLSL_PAIR.encode("utf-16")
    report = adopt(workspace.write(named | unnamed | {"pass.hlsl": source, "wide.fx": wide}))
    assert workspace.module("wide.fx.PSMain", "vulkan1.3")
    assert workspace.workgroup("pass.hlsl.CS", "vulkan1.3") == 8
    assert [name for name in named | unnamed if f" {name}" in report] == list(named)


def test_an_empty_folder_gets_settings_that_work_for_its_first_shader(workspace):
    report = workspace.cli("init").stdout
    assert "found no shaders" in report and "the target is vulkan1.3, the default" in report
    assert "added /build/, /build-debug/, /build-release/ to .gitignore" in report
    workspace.write({"a.comp": compute()}).build_well()
    assert modules(workspace) == ["vulkan1.3/shaders/a.comp"]
    git.run(workspace.root, "init")
    assert git.run(workspace.root, "ls-files", "--others", "--exclude-standard").decode().split() == [
        ".gitignore",
        "a.comp",
        "dagster.yaml",
        "shaders.schema.json",
        "shaders.toml",
        "workspace.yaml",
    ]
    assert workspace.cli("init", "missing").returncode == 2


@pytest.mark.parametrize(
    ("name", "code", "stage"),
    [
        ("mesh.glsl", "gl_Position = p;", "vertex"),
        ("a.glsl", "gl_Position = p; EmitVertex();", "geometry"),
        ("a.glsl", "layout(local_size_x = 1) in; layout(max_primitives = 1) out;", "mesh"),
        ("BlurFS.glsl", "vec4 clip() { return gl_Position; }", "fragment"),
        ("vertex_skinning.glsl", "layout(local_size_x = 64) in;", "compute"),
        ("a.glsl", "layout(location = 0) out vec4 colour;", "fragment"),
        ("maps.glsl", "void main() {}", None),
    ],
)
def test_glsl_stages_come_from_code_and_names(name, code, stage):
    assert clues.glsl_stage(name, code) == stage


@pytest.mark.parametrize(
    ("code", "entries"),
    [
        (HLSL_PAIR, {"VSMain": "vertex", "PSMain": "fragment"}),
        ("[numthreads(8, 8, 1)]\nvoid blur(uint3 id : SV_DispatchThreadID) {}", {"blur": "compute"}),
        ("void shade(float4 p : SV_Position, out float4 c : SV_Target0) {}", {"shade": "fragment"}),
        ("void DepthPS_main(float4 p : SV_Position) {}", {"DepthPS_main": "fragment"}),
        ("[maxvertexcount(3)] void g(triangle V v[3], inout TriangleStream<V> s) {}", {"g": "geometry"}),
        (
            'P patch() {} [domain("tri")] [outputcontrolpoints(3)] [patchconstantfunc("patch")] V h() {}',
            {"h": "tessellation_control"},
        ),
        ("cbuffer C : register(b0) { float4 c; }\nfloat4 helper(float4 x) { return x; }", {}),
    ],
)
def test_hlsl_entry_points_come_from_attributes_and_semantics(code, entries):
    assert dict(clues.hlsl_entries([Source(code)], code, None)) == entries


def test_globs_match_exactly_the_chosen_files():
    rng = random.Random(1)
    parts = ["a", "b", "*", "[a]", "{a,b}", "?", "a b"]
    for _ in range(300):
        paths = {
            "/".join(rng.choices(parts, k=rng.randint(1, 3))) + rng.choice([".vert", ".frag"])
            for _ in range(9)
        }
        wanted = set(rng.sample(sorted(paths), rng.randint(1, len(paths))))
        globs = [Glob(pattern) for pattern in Globs(paths).cover(wanted)]
        assert {path for path in paths if any(glob.matches(path) for glob in globs)} == wanted


def test_the_hlsl_compiler_is_written_down_only_for_a_tree_with_hlsl(workspace):
    assert "DXC" not in adopt(workspace.write({"a.comp": compute()}))
    assert "hlsl" not in settings(workspace)

    done = workspace.write({"a.comp.hlsl": "[numthreads(1, 1, 1)] void main() {}"}).cli("init", "--force")
    assert 'found no DXC for the HLSL, and added [hlsl] compiler = "slang"' in done.stdout
    assert settings(workspace)["hlsl"] == {"compiler": "slang"}


@pytest.mark.parametrize("shifts_help", [True, False])
def test_shifts_are_added_only_if_they_mend_a_clash(workspace, shifts_help):
    fixed = "" if shifts_help else "[[vk::binding(0)]]"
    source = f"""{fixed} cbuffer A : register(b0) {{ float a; }};
        {fixed} RWStructuredBuffer<float> b : register(u0);
        [numthreads(1, 1, 1)] void main() {{ b[0] = a; }}"""
    report = adopt(workspace.write({"a.comp.hlsl": source, "b.comp": compute()}))
    assert ("added [hlsl] shifts = { t = 0, s = 128, b = 256, u = 384 }" in report) == shifts_help
    assert ("left out a.comp.hlsl: (set 0, binding 0) is used both as" in report) != shifts_help
    shifts = {"shifts": {"t": 0, "s": 128, "b": 256, "u": 384}}
    assert settings(workspace)["hlsl"] == {"compiler": "slang"} | (shifts if shifts_help else {})


def test_stages_that_share_a_name_become_pipelines_if_they_link(workspace):
    reads = fragment("v", "layout(location = 0) in float v;")
    second_pixel = "float4 PSOther() : SV_Target { return 1; }"
    workspace.write(
        {
            **dict.fromkeys(("fx/2d lit.vert", "unwritten.vert", "alone.vert", "süd.vert"), VERTEX),
            **dict.fromkeys(("fx/2d lit.frag", "süd.frag"), fragment()),
            "fx/2d lit.comp": compute(),
            "unwritten.frag": reads,
            "part.tesc": "#version 450\nlayout(vertices = 3) out; void main() {}",
            "part.tese": "#version 450\nlayout(triangles) in; void main() {}",
            "pair.hlsl": HLSL_PAIR,
            "three.hlsl": HLSL_PAIR + second_pixel,
        }
    )
    assert "added 3 pipelines for stages that share a name" in adopt(workspace)
    assert settings(workspace)["sets"]["shaders"]["pipelines"] == {
        "fx_2d_lit": ["fx/2d lit.vert", "fx/2d lit.frag"],
        "pair": ["pair.hlsl:VSMain", "pair.hlsl:PSMain"],
        "su00FCd": ["süd.vert", "süd.frag"],
    }
