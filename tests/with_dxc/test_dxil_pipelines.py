"""Pipelines for Direct3D 12: their tables, and the checks that their stages fit."""

import json

ROOT = '[RootSignature("{}")]\n'
OWN_REGISTERS = (
    "CBV(b0, visibility = SHADER_VISIBILITY_VERTEX), CBV(b0, visibility = SHADER_VISIBILITY_PIXEL)"
)


def tables(workspace):
    return json.loads((workspace.out / "d3d12/s_pipelines.json").read_text())["pipelines"]


def test_tables_keep_register_classes_and_each_stages_resources_apart(project):
    source = f"""
    cbuffer Camera : register(b0) {{ float4 eye; }};
    cbuffer Material : register(b0) {{ float4 tint; }};
    StructuredBuffer<float4> both : register(t0);
    {ROOT.format(f"{OWN_REGISTERS}, SRV(t0)")}
    [shader("vertex")] float4 vs() : SV_Position {{ return eye + both[0]; }}
    [shader("pixel")] float4 ps() : SV_Target {{ return tint + both[1]; }}
    """
    workspace = project({"a.hlsl": source}, "targets = ['d3d12']\n[sets.s]\npipelines.p = ['a.hlsl']")
    assert workspace.build_well().diagnostics == []
    pipeline = tables(workspace)["p"]
    assert [
        (b["register"], b["binding"], b["names"], b["stages"]) for b in pipeline["sets"][0]["bindings"]
    ] == [
        ("b", 0, ["Camera"], ["vertex"]),
        ("b", 0, ["Material"], ["fragment"]),
        ("t", 0, ["both"], ["vertex", "fragment"]),
    ]
    assert [p["visibility"] for p in pipeline["root_signature"]["parameters"]] == ["VERTEX", "PIXEL", "ALL"]
