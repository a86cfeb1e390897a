"""`device` in Dagster's UI and on the report's page, with a shim as the device, and `dev --no-gpus`."""

import re

from playwright.sync_api import expect

from tests.support.browser import PATIENCE_MS, chromium_page
from tests.support.kernels import LARGE, SMALL, intel_as_device, kernel, without_drivers
from tests.support.projects import COMMAND
from tests.support.server import Server

expect.set_options(timeout=PATIENCE_MS)
ASSET = "shaders/k.comp.gpu"


def test_the_machines_gpu_is_shown_and_a_start_without_gpus_needs_no_driver(workspace):
    workspace.write({"k.comp": kernel(LARGE)}).configure('gpus = ["device"]\nbudgets.spills = 1000')
    log = workspace.top / "log"
    with Server([*COMMAND, "dev"], workspace.root, log, intel_as_device()) as server, chromium_page() as page:
        assert server.ended(asset="report")["status"] == "SUCCESS"
        page.goto(f"{server.url}/assets/{ASSET}")
        expect(page.get_by_text("(TGL GT2)").first).to_be_visible()
        spills = page.get_by_role("row").filter(has_text="device_spills").first
        expect(spills).to_contain_text(re.compile(r"[1-9]\d+$"))
        shown = re.findall(r"\d+", spills.inner_text())[-1]
        page.goto(re.search(r"The report is at (\S+)", log.read_text())[1])
        expect(page.locator("#drivers")).to_contain_text("(TGL GT2)")
        expect(page.locator("#gpus").get_by_role("cell", name=shown, exact=True)).to_be_visible()
        known = server.runs()

    workspace.write({"k.comp": kernel(SMALL)})
    with Server(
        [*COMMAND, "dev", "--no-gpus"], workspace.root, log, without_drivers(workspace.top)
    ) as server:
        assert server.ended(known, asset="shaders/k.comp.spv")["status"] == "SUCCESS"
        assert "GPU budgets are not checked" in log.read_text()
        assert "FAILURE" not in {run["status"] for run in server.runs()}
