"""How the target `d3d12` is planned, and what it refuses. tests/with_dxc looks into the containers."""

import pytest

from shader_assets.errors import ConfigError
from shader_assets.toolchain.dxc import HOW_TO_GET
from tests.support import dxc, stand_ins
from tests.support.projects import compute

HLSL = '[shader("compute")] [numthreads(1, 1, 1)] void run() {}'
BOTH = "targets = ['vulkan1.3', 'd3d12']\n"


def test_without_a_dxc_it_is_an_error_and_other_targets_still_build(workspace):
    workspace.write({"a.hlsl": HLSL}).configure(BOTH)
    assert workspace.errors() == [f"a.hlsl:1: error: d3d12 needs a DXC, and none was found; {HOW_TO_GET}"]
    assert workspace.module("a.hlsl.run")


def test_glsl_is_told_what_to_do(workspace):
    (error,) = workspace.write({"b.comp": compute()}).configure(BOTH).errors()
    assert error.startswith("b.comp:1: error: d3d12 is compiled from HLSL")
    assert "add a rule for it whose `targets` omit d3d12" in error
    assert 'emit = ["hlsl"]' in error
    workspace.configure(f"{BOTH}[[rules]]\nmatch = 'b.comp'\ntargets = ['vulkan1.3']").build_well()


@pytest.mark.parametrize(
    ("setting", "advice"),
    [("emit = ['cpp', 'dxil']", 'add "d3d12"'), ("skip = 'DXIL'", 'give these .* without "d3d12"')],
)
def test_dxil_as_a_format_gives_the_upgrade_step(workspace, setting, advice):
    with pytest.raises(ConfigError, match=f'shaders.toml:1: .*remove "dxil" here, and {advice}'):
        workspace.write({"a.hlsl": HLSL}).configure(setting).build()


@pytest.mark.full
def test_it_needs_no_spirv_and_settings_for_spirv_compile_nothing_again(workspace):
    def runs(more):
        workspace.configure(f"tools.dxc = '{counted}'\ntargets = ['d3d12']\nemit = []\n{more}").build_well()
        return stand_ins.runs(counted)

    counted = dxc.wrapper(workspace.top)
    workspace.write({"a.hlsl": HLSL})
    (words,) = runs("")
    assert "-spirv" not in words
    assert sorted(workspace.outputs()) == [f"d3d12/shaders/a.hlsl.run.{end}" for end in ("dxil", "json")]
    assert not runs("entry_name = 'main'\nhlsl = { packing = 'gl', shifts.t = 4 }\noptimize = 'size'")
    assert not runs("compiler_args.spirv = ['-Vd']")
    assert len(runs("dxil_defines.D3D = 1")) == 1


@pytest.mark.full
def test_formats_that_are_made_from_spirv_go_to_the_other_targets(workspace):
    workspace.write({"a.hlsl": HLSL}).configure(f"tools.dxc = '{dxc.program()}'\n{BOTH}emit = ['msl']")
    workspace.build_well()
    assert [path for path in workspace.outputs() if path.endswith(".msl")] == [
        "vulkan1.3/shaders/a.hlsl.run.msl"
    ]
