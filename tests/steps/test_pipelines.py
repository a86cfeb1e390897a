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
