import pytest

SOURCE = """
struct Between { float4 position : SV_Position; float4x4 view : VIEW; };
cbuffer Camera { float4x4 view; };
[shader("vertex")] Between vs() { Between o; o.position = 1; o.view = view; return o; }
[shader("fragment")] float4 ps(Between i) : SV_Target { return mul(i.view, mul(view, i.position)); }
"""


@pytest.mark.parametrize("name", ["a.slang", "a.hlsl"])
@pytest.mark.parametrize("scalar", ["false", "true"])
def test_a_matrix_between_stages_gives_valid_modules_that_link(workspace, name, scalar):
    settings = (
        f"targets = ['vulkan1.1', 'vulkan1.3']\nscalar_layout = {scalar}\nsets.s.pipelines.p = '{name}'"
    )
    workspace.write({name: SOURCE}).configure(settings).build_well()
