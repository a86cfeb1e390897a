"""DXIL as a format. tests/with_dxc looks into the containers."""

import pytest

from shader_assets.toolchain.dxc import HOW_TO_GET
from tests.support import dxc, stand_ins
from tests.support.projects import compute

HLSL = '#include "a.h"\n[shader("compute")] [numthreads(1, 1, 1)] void run() {}'


def dxil_files(workspace):
    return [path for path in sorted(workspace.outputs()) if path.endswith(".dxil")]


def test_without_a_dxc_it_is_an_error_and_the_module_still_builds(workspace):
    workspace.write({"a.hlsl": HLSL, "a.h": ""}).configure('emit = ["dxil"]')
    assert workspace.errors() == [f"a.hlsl:1: error: DXIL needs a DXC, and none was found; {HOW_TO_GET}"]
    assert workspace.module("a.hlsl.run")


@pytest.mark.full
def test_another_language_must_skip_it(workspace):
    settings = f"tools.dxc = '{dxc.program()}'\nemit = ['dxil']\n"
    workspace.write({"a.hlsl": HLSL, "a.h": "", "b.comp": compute()}).configure(settings)
    (error,) = workspace.errors()
    assert error.startswith("b.comp:1: error: DXIL is compiled from HLSL")
    workspace.configure(f"{settings}[[rules]]\nmatch = 'b.comp'\nskip = ['dxil']").build_well()
    assert dxil_files(workspace) == ["vulkan1.3/shaders/a.hlsl.run.dxil"]


@pytest.mark.full
def test_targets_share_one_compile_and_spirv_settings_cause_none(workspace):
    def dxil_runs(more):
        workspace.configure(
            f"tools.dxc = '{counted}'\nemit = ['dxil']\ntargets = {targets}\n{more}"
        ).build_well()
        return sum("-spirv" not in words for words in stand_ins.runs(counted))

    counted, targets = dxc.wrapper(workspace.top), ["vulkan1.1", "vulkan1.3"]
    workspace.write({"a.hlsl": HLSL, "a.h": ""})
    assert dxil_runs("") == 1
    assert dxil_files(workspace) == [f"{target}/shaders/a.hlsl.run.dxil" for target in targets]
    assert dxil_runs("entry_name = 'main'\nhlsl = { packing = 'gl', shifts.t = 4 }") == 0
    assert dxil_runs("debug = true\nstrip = true") == 0
    assert dxil_runs("dxil_defines.D3D = 1") == 1
