"""The debug twins of `symbols_to` as assets."""

from tests.support.deployment import Deployment, edit
from tests.support.projects import compute


def test_the_sensor_adds_a_twin_after_an_edit(workspace, instance):
    workspace.write({"a.comp": compute(1)}).configure('debug = "source"\nsymbols_to = "symbols"')
    deployment = Deployment(workspace, instance)
    assert all(result.success for result in deployment.settle())
    edit(workspace, "a.comp", "= 1", "= 2")
    assert all(result.success for result in deployment.settle())
    assert len(list((workspace.root / "symbols").rglob("*.spv"))) == 2
    assert (workspace.out / "vulkan1.3/shaders_symbols.h").exists()
    assert not deployment.unsynced()
