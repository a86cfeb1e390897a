"""A worker's start-up is in no module's time. The workers here have a clock that shows nothing else."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.projects import fragment

SLANG = '[shader("fragment")] float4 main() : SV_Target { return 1.0; }'
GLSL = {"a.frag": fragment()}
CASES = {
    "glslang": (GLSL, "", [1]),
    "a version in a comment": ({"a.frag": f"// was #version 330\n{fragment()}"}, "", [1]),
    "variants": ({"a.frag": fragment("A")}, "variants.A = [1, 2]", [1, 1]),
    "the optimiser": (GLSL, "optimize = 'performance'", [2]),
    "SPIRV-Cross": (GLSL, "emit = ['msl', 'essl']", [1, 0, 0]),
    "OpenGL": (GLSL, "targets = ['opengl4.5']", [2, 0]),
    "Slang": ({"a.slang": SLANG}, "", [1]),
    "HLSL": ({"a.hlsl": SLANG}, "", [1]),
}


@pytest.mark.parametrize(("files", "settings", "validations"), CASES.values(), ids=CASES)
def test_a_workers_first_module_is_charged_only_for_its_own_work(
    workspace, monkeypatch, files, settings, validations
):
    shutil.copy(Path(__file__).parents[1] / "support/start_up_clock.py", workspace.top / "sitecustomize.py")
    monkeypatch.setenv("PYTHONPATH", str(workspace.top), prepend=os.pathsep)
    outcomes = workspace.write(files).configure(settings).build_well().outcomes
    compiling, *later = [each.record.times for each in outcomes if each.record.times]
    assert set(compiling) == {0}
    assert [seconds for times in later for seconds in times] == validations
