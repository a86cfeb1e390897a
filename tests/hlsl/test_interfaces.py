"""HLSL through Slang has the interface that DXC gives it. tests/with_dxc checks the record against a DXC."""

import json

import pytest

from tests.hlsl.interfaces import differences
from tests.hlsl.support import DATA, Built, cases

CASES = cases("interfaces.txt")
RECORD = DATA / "interfaces.json"


@pytest.fixture(scope="module", params=["", "debug = true"])
def built(tmp_path_factory, request):
    return Built(tmp_path_factory.mktemp("interfaces"), CASES, request.param)


def test_every_case_has_the_recorded_interface(built):
    recorded = json.loads(RECORD.read_text())
    assert recorded.keys() == CASES.keys()
    found = {name: differences(built.layout(name), recorded[name]) for name in CASES}
    assert {name: each for name, each in found.items() if each} == {}


@pytest.mark.parametrize("target", ["vulkan1.0", "vulkan1.1", "vulkan1.2"])
def test_the_passes_give_valid_modules_for_earlier_targets(tmp_path, target):
    names = [
        "one-struct-in-every-buffer.comp",
        "counters.comp",
        "vertex-built-ins.vert",
        "matrix-arrays.comp",
    ]
    built = Built(
        tmp_path, {f"{name}.hlsl": CASES[f"{name}.hlsl"] for name in names}, f'targets = "{target}"'
    )
    assert built.result.ok, built.result.diagnostics
