"""The translated HLSL of each operation, compiled back to SPIR-V by DXC."""

import subprocess

import pytest

from tests.outputs.cross.operation_cases import GROUPS
from tests.outputs.cross.test_operations import REFUSED, wrong_results


@pytest.mark.parametrize("group", [group for group in GROUPS if (group, "hlsl") not in REFUSED])
def test_each_operation_gives_lavapipes_value(group, dxc, tmp_path):
    def compile_back(text):
        (tmp_path / "a.hlsl").write_text(text)
        for output, flags in (("a.dxil", []), ("a.spv", ["-spirv"])):
            command = [dxc, *flags, "-T", "cs_6_0", "a.hlsl", "-Fo", output]
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
        return (tmp_path / "a.spv").read_bytes()

    assert wrong_results(group, "hlsl", compile_back=compile_back) == []
