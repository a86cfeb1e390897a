"""On Windows, the registry lists the Vulkan drivers, and an update needs no restart."""

import json
import winreg

import pytest

from shader_assets.gpu import installed
from shader_assets.tracking.recorder import Recorder

ADAPTER = r"SYSTEM\CurrentControlSet\Control\Class\{4d36e968-e325-11ce-bfc1-08002be10318}\9999"


@pytest.fixture
def adapter():
    with winreg.CreateKey(winreg.HKEY_LOCAL_MACHINE, ADAPTER) as key:
        yield key
    winreg.DeleteKey(winreg.HKEY_LOCAL_MACHINE, ADAPTER)


def test_each_kind_of_driver_update_is_seen(adapter, tmp_path):
    (manifest := tmp_path / "gpu.json").write_text(json.dumps({"ICD": {"library_path": r".\gpu.dll"}}))
    (library := tmp_path / "gpu.dll").write_text("first")
    updates = [
        lambda: winreg.SetValueEx(adapter, "VulkanDriverName", 0, winreg.REG_MULTI_SZ, [str(manifest)]),
        lambda: winreg.SetValueEx(adapter, "DriverVersion", 0, winreg.REG_SZ, "32.0.1"),
        lambda: library.write_text("the second"),
    ]
    for update in updates:
        before = installed.find("device", recorder := Recorder()).build
        update()
        assert recorder.changes() and installed.find("device", Recorder()).build != before


def test_a_chip_is_an_error_that_says_it_needs_linux(workspace):
    workspace.write({"a.comp": "#version 450\nvoid main() {}"}).configure('gpus = ["navi21", "device"]')
    chip, device = workspace.errors()
    assert "on Linux, or build with --no-gpus" in chip and "--no-gpus" in device
