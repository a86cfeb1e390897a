"""Pipeline checks that need what a compiler knows of the source."""

import json

import pytest

PIPELINE = "[sets.s]\npipelines.lit = ['{}']".format
STAGES = """
struct VsOut { float4 position : SV_Position; OUTPUTS };
struct PsIn { INPUTS };
[shader("vertex")] VsOut vs() { VsOut o = (VsOut)0; o.position = 1; return o; }
[shader("pixel")] float4 ps(PsIn i) : SV_Target { return i.b.xyxy; }
"""
BOTH = "float2 a : TEXCOORD0; float2 b : TEXCOORD1;"
LOCATED = "[[vk::location(0)]] float2 a : TEXCOORD0; [[vk::location(1)]] float2 b : TEXCOORD1;"


def messages(workspace, name, text):
    result = workspace.write({name: text}).configure(PIPELINE(name)).build()
    return [f"{each.level}: {each.text}" for each in result.diagnostics]


@pytest.mark.parametrize("name", ["a.hlsl", "a.slang"])
@pytest.mark.parametrize(
    ("outputs", "inputs", "level", "words"),
    [
        (BOTH, "float2 b : TEXCOORD1;", "error", "whose TEXCOORD1 is at location 1"),
        (BOTH, "float2 b : texcoord1; float2 a : TEXCOORD;", "error", "whose TEXCOORD1 is at location 1"),
        (BOTH, "float2 b : UV;", "warning", "which has no UV0"),
        (LOCATED, "[[vk::location(0)]] float2 b : TEXCOORD1;", "warning", "whose TEXCOORD1 is at location 1"),
    ],
)
def test_semantics_that_meet_at_the_wrong_location(workspace, name, outputs, inputs, level, words):
    first = messages(workspace, name, STAGES.replace("OUTPUTS", outputs).replace("INPUTS", inputs))[0]
    assert first.startswith(f"{level}: pipeline lit: location 0: ") and words in first


@pytest.mark.parametrize("name", ["a.hlsl", "a.slang"])
@pytest.mark.parametrize(
    ("outputs", "inputs"),
    [(BOTH, "float2 b : texcoord;"), (LOCATED, "[[vk::location(1)]] float2 b : TEXCOORD1;")],
)
def test_semantics_that_meet_rightly(workspace, name, outputs, inputs):
    assert messages(workspace, name, STAGES.replace("OUTPUTS", outputs).replace("INPUTS", inputs)) == []


def own_uniforms(kind, first, second, read):
    return f"""
        [shader("vertex")] float4 vs(uniform {kind} {first}) : SV_Position {{ return {first}{read}; }}
        [shader("fragment")] float4 fs(uniform {kind} {second}) : SV_Target {{ return {second}{read}; }}"""


@pytest.mark.parametrize(("kind", "read"), [("Texture2D", "[int2(0)]"), ("float4", "")])
def test_two_entry_points_own_uniforms_in_one_place(workspace, kind, read):
    (message,) = messages(workspace, "a.slang", own_uniforms(kind, "height", "albedo", read))
    assert message.startswith("error") and "`height`" in message and "`albedo`" in message
    assert messages(workspace, "a.slang", own_uniforms(kind, "height", "height", read)) == []


def test_a_variant_that_differs_only_in_a_semantic_is_checked_and_adds_nothing_to_the_name(workspace):
    text = STAGES.replace("OUTPUTS", BOTH).replace("INPUTS", "float2 b : WANTED;")
    settings = "variants = {{ WANTED = {} }}\n" + PIPELINE("a.slang")
    workspace.write({"a.slang": text}).configure(settings.format(["TEXCOORD0", "UV"])).build_well()
    assert list(json.loads((workspace.out / "vulkan1.3" / "s_pipelines.json").read_text())["pipelines"]) == [
        "lit"
    ]
    (error,) = workspace.configure(settings.format(["TEXCOORD0", "TEXCOORD1"])).errors()
    assert "pipeline lit.WANTED-TEXCOORD1: location 0" in error


def places(workspace):
    return [(each.path, each.line) for each in workspace.build().diagnostics]


@pytest.mark.parametrize("name", ["a.hlsl", "a.slang"])
def test_a_mismatch_is_at_the_input_and_not_at_the_output_of_its_name(workspace, name):
    text = STAGES.replace("OUTPUTS", BOTH).replace("INPUTS", "float2 a : TEXCOORD0;\nfloat3 b : TEXCOORD1;")
    assert places(workspace.write({name: text}).configure(PIPELINE(name))) == [(name, 4)]


def test_a_mismatch_is_at_its_declaration_in_its_variant_and_include(workspace):
    block = "layout(binding = 0) uniform Scene {{\n{} fog;\n}} scene;\n".format
    inputs = "#if WIDE\nlayout(location = 0) in vec3 uv;\n#else\nlayout(location = 1) in vec2 uv;\n#endif\n"
    files = {
        "a.vert": f"#version 450\n{block('float')}layout(location = 0) out vec2 uv;\n"
        "void main() { uv = vec2(scene.fog); }",
        "scene.glsl": f"struct Other {{ int fog; }};\n{block('int')}",
        "a.frag": f'#version 450\n#include "scene.glsl"\n{inputs}'
        "void main() { gl_FragDepth = uv.x + scene.fog; }",
    }
    rule = "\n[[rules]]\nmatch = 'a.frag'\nvariants.WIDE = [0, 1]"
    workspace.write(files).configure(PIPELINE("a.vert', 'a.frag") + rule)
    result = workspace.build()
    found = {(each.path, each.line): each for each in result.diagnostics}
    assert sorted(found) == [("a.frag", 4), ("a.frag", 6), ("scene.glsl", 3)]
    assert "WIDE-1" in found["a.frag", 4].text
    [step] = [outcome.step for outcome in result.outcomes if outcome.status == "failed"]
    assert step.at_fault(found["scene.glsl", 3]) == "a.frag"


def test_a_warning_follows_its_declaration_when_only_the_lines_change(workspace):
    text = STAGES.replace("OUTPUTS", BOTH).replace("INPUTS", "float2 b : UV;")
    workspace.configure(PIPELINE("a.slang"))
    for added in (0, 2):
        assert places(workspace.write({"a.slang": "\n" * added + text})) == [("a.slang", 3 + added)]
