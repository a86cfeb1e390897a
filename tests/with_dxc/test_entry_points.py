import pytest

from tests.support import stand_ins

SOURCE = """
RWStructuredBuffer<uint> dst;
#define KERNEL(n) [NUMTHREADS(n, 1, 1)] void k##n() { dst[0] = n; }
KERNEL(1)
#if __has_include("wide.h")
KERNEL(64)
#endif
"""


def test_dxc_says_which_entry_points_the_macros_make(project, counted):
    workspace = project({"a.hlsl": SOURCE})
    assert workspace.build_well().compiled == ["a.hlsl"]
    workspace.write({"wide.h": ""}).build_well()
    assert (workspace.workgroup("a.hlsl.k1"), workspace.workgroup("a.hlsl.k64")) == (1, 64)
    assert stand_ins.runs(counted)
    workspace.build_well()
    assert stand_ins.runs(counted) == []


@pytest.mark.parametrize("entries", ["main = 'fragment'", "main = 'fragment', other = 'vertex'"])
def test_an_included_main_builds_with_a_shader_model_that_has_no_libraries(project, entries):
    body = "#if PIXEL && __SHADER_TARGET_MINOR == 0\nfloat4 main() : SV_Target { return 1; }\n#endif"
    files = {"flat.hlsl": '#define PIXEL 1\n#include "body.hlsli"', "body.hlsli": body}
    workspace = project(files, f"entries = {{ {entries} }}\nhlsl.shader_model = '6.0'")
    workspace.build_well()
    assert workspace.manifest("flat.hlsl.main")["entry_points"][0]["stage"] == "fragment"


def test_an_included_main_is_looked_for_with_the_macros_of_its_stage(project):
    body = (
        "#if __SHADER_TARGET_STAGE == __SHADER_STAGE_PIXEL\nfloat4 main() : SV_Target { return 1; }\n#endif"
    )
    workspace = project(
        {"flat.hlsl": '#include "body.hlsli"', "body.hlsli": body}, "entries.main = 'fragment'"
    )
    assert workspace.build_well().compiled == ["flat.hlsl"]
