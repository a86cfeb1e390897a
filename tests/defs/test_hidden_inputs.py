"""The sensor, and inputs that no setting names: a tool behind a wrapper, and what a team's own pass uses."""

import sys

from tests.edits.test_tracing import TAKES, changes, set_up, stamp
from tests.support.deployment import Deployment
from tests.support.projects import compute
from tests.tracking.test_wrappers import SHELL, program, upgrade


def test_the_sensor_notices_them(workspace, instance, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(workspace.top / "site")])
    program(workspace.top / "wrapper", f'{SHELL}exec {workspace.top}/sdks/1/glslang "$@"')
    upgrade(workspace, 2)
    rules = (set_up(workspace, {"package": TAKES["package"]}).root / "shaders.toml").read_text()
    workspace.configure(f"cache = '../cache'\ntools.glslang = '../wrapper'\n{rules}")
    deployment = Deployment(workspace.write({"package.comp": compute("N")}), instance)
    deployment.settle()
    workspace.write(changes(2)["package"])
    deployment.settle()
    assert stamp(workspace, "package") == 2
    upgrade(workspace, 3)
    deployment.settle()
    assert workspace.workgroup("package.comp") == 3
