import os
import sys

import pytest

from shader_assets.toolchain import spirv_tools
from tests.support import dxc
from tests.support.projects import Workspace

os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
# A test that wants a build server has one of its own: see tests/support/resident.py.
os.environ.setdefault("SHADER_ASSETS_SERVER", "0")
# Dagster and pandas load the system's libstdc++, and the toolchain needs its own to be loaded first.
spirv_tools.assemble(b"OpCapability Shader", "spv1.0")
collect_ignore = [] if sys.platform == "win32" else ["windows"]


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture(autouse=True, scope="session")
def _spare_the_users_cache(tmp_path_factory):
    os.environ["SHADER_ASSETS_CACHE"] = str(tmp_path_factory.mktemp("default-cache"))


@pytest.fixture(autouse=True, scope="session")
def _hide_this_machines_dxc(tmp_path_factory):
    dxc.hide_this_machines(tmp_path_factory.mktemp("path"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _without_skipping((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _without_skipping((yield))


def _without_skipping(report):
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"a test may not be skipped: {report.longrepr}"
    return report
