"""`init` accounts for every file: it is built, or is named with the reason, or is a header."""

import json

import pytest

from shader_assets.adopt import clues
from shader_assets.adopt.survey import survey
from shader_assets.adopt.tree import Tree
from tests.adopt.adopting import adopt, modules, settings
from tests.support.projects import compute

TONE = """RWStructuredBuffer<uint> dst;
#ifndef N
#define N 1
#endif
[numthreads(N, 1, 1)] void main() { dst[0] = N; }
"""
THREADS = "[numthreads(1, 1, 1)] void"
PIXEL = "float4 main() : SV_Target { return 1; }\n"
OBJECT = f"""struct Out {{ float4 position : SV_Position; }};
#if defined(COMPILE_CS)
[numthreads(1, 1, 1)] void main() {{}}
#elif defined(COMPILE_VS)
Out main() {{ Out o; o.position = 0; return o; }}
#elif DEPTH_ONLY
void main() {{}}
#elif defined(COMPILE_PS)
{PIXEL}#endif
"""
PAIR = "float4 vs_main() : SV_Position { return 0; }\nfloat4 ps_main() : SV_Target { return 1; }\n"


def wrapper(macro, header):
    return f'#define {macro}\n#include "{header}"\n'


def stages(workspace):
    """The stage in each module's manifest, by the module's name."""
    folder = workspace.root / "build/vulkan1.3/shaders"
    names = (name.removeprefix("vulkan1.3/shaders/") for name in modules(workspace))
    return {
        name: json.loads((folder / f"{name}.json").read_text())["entry_points"][0]["stage"] for name in names
    }


def test_wrappers_and_the_shaders_that_they_include_are_built_for_their_live_stage(workspace):
    files = {
        "toneCS.hlsl": TONE,
        "tone2CS.hlsl": wrapper("N 2", "toneCS.hlsl"),
        "tone3.hlsl": wrapper("MORE", "tone2CS.hlsl"),
        "object.hlsli": OBJECT,
        "a.hlsl": wrapper("COMPILE_VS", "object.hlsli"),
        "objectPS.hlsl": wrapper("COMPILE_PS", "object.hlsli"),
        "objectPS_depth.hlsl": wrapper("DEPTH_ONLY 1", "object.hlsli"),
        "clear.hlsli": "[numthreads(1, 1, 1)] void clear() {}\n",
        "skyPS.hlsl": '#include "clear.hlsli"\n' + PIXEL,
        "pair.hlsli": PAIR,
        "blitVS.hlsl": '#include "pair.hlsli"\n',
        "named.hlsli": "[numthreads(1, 1, 1)] void ENTRY() {}\n",
        "fill.hlsl": wrapper("ENTRY fill", "named.hlsli"),
        "pasted.hlsl": "#define ENTRY(f) [numthreads(1, 1, 1)] void f()\nENTRY(run) {}\n",
        "either.hlsl": f"#ifdef __spirv__\n{THREADS} a() {{}}\n#else\n{THREADS} b() {{}}\n#endif\n",
        "spaced.hlsl": "namespace fx { [numthreads(1, 1, 1)] void blur() {} }\n",
        "spaced2.hlsl": wrapper("MORE", "spaced.hlsl"),
        "fog.glsl": "#if COMPUTE\nlayout(local_size_x = 1) in;\n#endif\nvoid main() { gl_Position.x = 1; }\n",
        "fog2.glsl": "#version 450\n" + wrapper("COMPUTE 0", "fog.glsl"),
    }
    report = adopt(workspace.write(files))
    assert stages(workspace) == {
        "toneCS.hlsl.main": "compute",
        "tone2CS.hlsl.main": "compute",
        "tone3.hlsl.main": "compute",
        "a.hlsl.main": "vertex",
        "objectPS.hlsl.main": "fragment",
        "objectPS_depth.hlsl.main": "fragment",
        "skyPS.hlsl.main": "fragment",
        "blitVS.hlsl.vs_main": "vertex",
        "fill.hlsl.fill": "compute",
        "pasted.hlsl.run": "compute",
        "either.hlsl.a": "compute",
        "spaced.hlsl.fx.blur": "compute",
        "spaced2.hlsl.fx.blur": "compute",
        "fog2.glsl": "vertex",
    }
    assert "HLSL: 13 of 13 shaders built" in report and "skipped" not in report
    assert [workspace.workgroup(f"tone{n}.hlsl.main", "vulkan1.3") for n in ("CS", "2CS", 3)] == [1, 2, 2]
    assert not workspace.build_well().diagnostics


def test_a_new_shader_gets_its_stage_if_it_is_named_like_the_others(workspace):
    files = {"aPS.hlsl": PIXEL, "fx/bPS.hlsl": PIXEL, "brokenPS.hlsl": PIXEL.replace("1", "?")}
    adopt(workspace.write(files | {"otherPS.hlsl": PIXEL.replace("main", "shade"), "mips.hlsl": TONE}))
    assert "otherPS.hlsl.shade" in stages(workspace)
    workspace.write({"newPS.hlsl": PIXEL, "steps.hlsl": TONE}).build_well()
    assert stages(workspace).items() >= {("newPS.hlsl.main", "fragment"), ("steps.hlsl.main", "compute")}


def test_failing_files_stop_nothing_and_a_headers_error_is_told_once(workspace):
    files = {
        "good.hlsl": TONE,
        "body.hlsli": "[numthreads(STEP, FROM_SCRIPT, 1)] void main() {}\n",
        "wide.hlsl": wrapper("STEP 2", "body.hlsli"),
        "wider.hlsl": wrapper("STEP 4", "body.hlsli"),
        "widest.hlsl": wrapper("MORE", "wider.hlsl"),
        "wild.hlsl": wrapper("STEP 8", "body.hlsli"),
        "template.hlsl": "[numthreads(SIZE, 1, 1)] void main() {}\n",
        "filled.hlsl": wrapper("SIZE 2", "template.hlsl"),
        "object.hlsli": OBJECT,
        "dead.hlsl": '#include "object.hlsli"\n',
        "pasted.hlsl": "#define ENTRY(f) [numthreads(1, 1, 1)] void f()\nENTRY(run) { ? }\n",
        "lostPS.hlsl": wrapper("A", "absent.hlsli"),
        "unknown.hlsl": '#include "absent.hlsli"\nENTRY(run) {}\n',
    }
    report = adopt(workspace.write(files))
    assert list(stages(workspace)) == ["filled.hlsl.main", "good.hlsl.main"]
    assert "HLSL: 2 of 10 shaders built" in report
    assert "left out wide.hlsl, wider.hlsl, widest.hlsl and 1 more: " in report
    assert "(body.hlsli:1)\n  the others: wild.hlsl\n" in report and report.count("body.hlsli:1") == 1
    assert "treated template.hlsl as an include file, which cannot be built alone: " in report
    assert "left out dead.hlsl: a false #if hides its entry points" in report
    assert 'left out lostPS.hlsl: cannot find "absent.hlsli"; give `init` its folder with -I' in report
    assert "left out pasted.hlsl: " in report and "left out unknown.hlsl: " in report


def test_a_header_does_not_become_a_shader(workspace):
    out = "struct Out { float4 position : SV_Position; };\n"
    files = {
        "helpers.hlsl": out + "Out unused() { return (Out)0; }\nOut commonVS() { return (Out)0; }\n",
        "more.hlsl": '#include "pair.hlsli"\nfloat one() { return 1; }\n',
        "pair.hlsli": PAIR,
        "lit.hlsl": '#include "helpers.hlsl"\n#include "more.hlsl"\nOut main() { return commonVS(); }\n',
    }
    draft = survey(Tree(workspace.write(files).root), 3)
    assert [(shader.path, shader.stage) for shader in draft.shaders] == [("lit.hlsl", "vertex")]
    assert not draft.left_out


def test_effects_and_pixel_shaders_without_outputs_are_not_overlooked(workspace):
    passes = "SetVertexShader(CompileShader(vs_5_0, vs_main())); PixelShader = compile ps_3_0 ps_main();"
    files = {
        "old.fx": PAIR + f"technique11 T {{ pass P {{ {passes} }} }}\n",
        "unused.fx": "cbuffer C : register(b0) { float c; }\n",
        "depth.hlsl": PAIR + "struct In { float a : A; };\nvoid PSCut(In i) {}\nvoid fixPS(inout In i) {}\n",
    }
    draft = survey(Tree(workspace.write(files).root), 3)
    pair = {"vs_main": "vertex", "ps_main": "fragment"}
    entries = {shader.path: dict(shader.entries) for shader in draft.shaders}
    assert entries == {"old.fx": pair, "depth.hlsl": pair | {"PSCut": "fragment"}}
    assert list(draft.passed_over) == ["unused.fx"]


def test_given_include_folders_come_first_and_are_asked_for(workspace):
    files = {
        "a.comp": compute("SIZE + MORE", '#include "size.h"\n#include "more.h"'),
        "old/size.h": "#define SIZE 1\n",
        "../sdk/inc/size.h": "#define SIZE 2\n",
        "../sdk/inc/more.h": "#define MORE 10\n",
    }
    assert "give `init` its folder with -I (a.comp:" in workspace.write(files).cli("init").stdout
    assert workspace.cli("init", "--force", "-I", "absent").returncode == 2
    assert "1 of 1" in workspace.cli("init", "--force", "-I", str(workspace.top / "sdk/inc")).stdout
    assert settings(workspace)["include"] == ["../sdk/inc"]
    workspace.build_well()
    assert workspace.workgroup("a.comp", "vulkan1.3") == 12


@pytest.mark.parametrize(
    ("name", "stage"),
    [
        ("blurCS.hlsl", "compute"),
        ("objectPS_water.hlsl", "fragment"),
        ("vs_main", "vertex"),
        ("BlendHDRPS.hlsl", "fragment"),
        ("mipChain2DCS_float4.hlsl", "compute"),
        ("objectMS.hlsl", "mesh"),
        ("resolveMS_PS.hlsl", "fragment"),
        ("CAS.hlsl", None),
        ("mips.hlsl", None),
    ],
)
def test_names_suggest_stages(name, stage):
    assert clues.stage_in_name(name) == stage


def test_a_stage_with_one_file_gets_a_pattern_that_a_later_shader_matches(workspace):
    adopt(workspace.write({"litPS.hlsl": PIXEL, "toneCS.hlsl": TONE}))
    assert workspace.write({"skyPS.hlsl": PIXEL}).build_well().diagnostics == []
    assert stages(workspace)["skyPS.hlsl.main"] == "fragment"
