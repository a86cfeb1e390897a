"""HLSL through Slang, against the modules that DXC 1.9.2607 made of the same files."""

import pytest

from tests.hlsl.interfaces import differences, layout_of, record
from tests.hlsl.support import DATA, Built, run
from tests.support.drawing import CLEAR
from tests.support.tools import assemble

SOURCES = {path.name: (path.read_text(), "") for path in sorted((DATA / "recorded").glob("*.hlsl"))}
REFUSED = {"method.comp.hlsl": "must be l-value", "template.comp.hlsl": "`template`"}
BUILDS = [name for name in SOURCES if name not in REFUSED]
# The runner has no images, rays or second blend source.
RUNS = [
    name
    for name in BUILDS
    if not any(word in SOURCES[name][0] for word in ("Texture", " Buffer<", "miss", "vk::index"))
]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Built(tmp_path_factory.mktemp("recorded"), SOURCES)


def dxcs(name):
    return assemble((DATA / "recorded" / name).with_suffix(".dxc.txt").read_text(), "vulkan1.3")


@pytest.mark.parametrize("name", BUILDS)
def test_the_interface_and_device_features_are_dxcs(built, name):
    assert differences(built.layout(name), record(dxcs(name), dxcs(name))) == []
    assert built.messages(name, "warning") == []


@pytest.mark.parametrize("name", RUNS)
def test_a_host_written_for_dxcs_module_gets_the_same_values(built, name):
    layout = layout_of(dxcs(name))
    wanted = run(dxcs(name), layout)
    assert str(CLEAR[0]) not in str(wanted)
    assert run(built.module(name), layout) == wanted


@pytest.mark.parametrize("name", REFUSED)
def test_what_slang_cannot_do_is_refused_with_the_line_and_advice(built, name):
    error = built.messages(name)[0]
    assert error.line == 1
    assert REFUSED[name] in error.text
    assert "`[tools] dxc`" in error.text
