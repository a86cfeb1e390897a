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
