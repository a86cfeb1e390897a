"""Settings that ask for a result from SPIR-V, where d3d12 is the only target."""

import pytest

from shader_assets.builder import Builder

ASKING = """emit = ["cpp",
        "msl"]
gpus = ["navi21"]
budgets = { size = 9000, registers = 32 }
edits = ["robust-access"]
"""


@pytest.mark.parametrize(
    ("settings", "lines"),
    [
        (f"{ASKING}targets = ['d3d12']", [2, 3, 4, 5]),
        (f"{ASKING}targets = ['d3d12', 'vulkan1.3']", []),
        (f"{ASKING}[sets.a]\ntargets = ['d3d12']\nedits = ['strip']\n[sets.b]", [8]),
        (f"{ASKING}[profiles.p]\ntargets = ['d3d12']\nedits = ['strip']", [8]),
        ("targets = ['d3d12']\ngpus = []\n[[rules]]\nmatch = '*'\nbudgets.registers = 8", [5]),
    ],
)
def test_each_is_told_at_its_line(workspace, monkeypatch, settings, lines):
    monkeypatch.setenv("SHADER_ASSETS_NO_GPUS", "1")
    workspace.write({"a.comp": "#version 450\nvoid main() {}", "shaders.toml": settings})
    profile = "p" if "profiles" in settings else None
    warnings = Builder(workspace.root, cache=workspace.cache, profile=profile).plan().project.warnings
    assert sorted(warning.line for warning in warnings) == lines
    assert all("this does nothing, since" in warning.text for warning in warnings)
