"""`.slang` files keep Slang's meaning, without its plain faults."""

import struct

import pytest

from tests.hlsl.support import run
from tests.layout.shaders import layout_of
from tests.support.gpu import run_compute

FRAGMENT = '[shader("fragment")]'
SWAPPED = """struct Out { %s float4 a : SV_Target1; %s float4 b : SV_TARGET; };
[shader("fragment")] Out main() { Out o = { float4(1), float4(2) }; return o; }"""
ARRAY = """struct S { %s; float last; };
StructuredBuffer<S> given; RWStructuredBuffer<float> result;
[shader("compute")] [numthreads(1, 1, 1)] void main() { result[0] = given[0].m[1][0][2]; }"""


@pytest.mark.parametrize(
    ("source", "targets"),
    [
        (SWAPPED % ("", ""), {0: 2, 1: 1}),
        (SWAPPED % ("[[vk::location(0)]]", "[[vk::location(1)]]"), {0: 1, 1: 2}),
        (f"#define TARGET(n) SV_Target##n\n{FRAGMENT} float4 main() : TARGET(1) {{ return 3; }}", {1: 3}),
        (
            f"{FRAGMENT} float4 main(out float4 more : SV_Target1) : SV_Target0 {{ more = 4; return 5; }}",
            {0: 5, 1: 4},
        ),
    ],
)
def test_a_render_target_goes_by_its_number_unless_it_has_a_location(workspace, source, targets):
    workspace.write({"a.slang": source}).build_well()
    layout = layout_of(module := workspace.module("a.slang.main"))
    assert {location: colour[0] for location, colour in run(module, layout).items()} == targets
    listed = workspace.manifest("a.slang.main")["entry_points"][0]["outputs"]
    assert [(each["name"], each["location"]) for each in listed] == [
        (v.name, v.location) for v in layout.entry_points[0].outputs
    ]


def test_fasets_manifest_is_refused_for_targets_that_slang_misplaces(workspace):
    (error,) = workspace.write({"a.slang": SWAPPED % ("", "")}).configure('emit = "faset"').errors()
    assert "misplaces `SV_TargetN`" in error


@pytest.mark.parametrize(
    ("member", "index"),
    [
        ("row_major float2x4 m[2]", 10),
        ("row_major\n float2x4 other, m[2]", 18),
        ("column_major float2x4 m[2]", 12),
        ("float2x4 m[2] /* row_major is not[1] said */", 12),
    ],
)
def test_the_order_of_an_array_of_matrices_is_heeded(workspace, member, index):
    workspace.write({"a.slang": ARRAY % member}).build_well()
    buffers = {(0, 0): struct.pack("40f", *range(40)), (0, 1): bytes(4)}
    assert run_compute(workspace.module("a.slang.main"), buffers)[0, 1] == struct.pack("f", index)


def test_an_order_on_an_array_of_another_type_is_refused(workspace):
    (error,) = workspace.write({"a.slang": "typedef float2x4 M;\n" + ARRAY % "row_major M m[2]"}).errors()
    assert error.startswith("a.slang:2: error: Slang ignores `row_major` on an array")


@pytest.mark.parametrize("settings", ["", 'emit = "faset"'])
@pytest.mark.parametrize("body", ["return missing;", "return 1"])
def test_an_error_in_a_stage_that_is_reflected_has_its_line(workspace, settings, body):
    source = f"{FRAGMENT} float4 main() : SV_Target\n{{ {body} }}"
    error = workspace.write({"a.slang": source}).configure(settings).errors()[0]
    assert error.startswith("a.slang:2: error: E")
