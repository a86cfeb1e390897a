"""These tests need a real DXC. Unless SHADER_ASSETS_TEST_DXC names one, they are not collected."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support import stand_ins

_NAMED = os.environ.get("SHADER_ASSETS_TEST_DXC")
collect_ignore_glob = [] if _NAMED else ["*"]


@pytest.fixture(scope="session")
def dxc():
    """The program's path."""
    found = shutil.which(os.path.expanduser(_NAMED))
    assert found, f"SHADER_ASSETS_TEST_DXC is {_NAMED}, which is no program"
    return Path(found).absolute()


@pytest.fixture
def counted(workspace, dxc):
    """A wrapper around that DXC, for `stand_ins.runs`."""
    return stand_ins.script(workspace.top / "bin/dxc", f"os.execv({str(dxc)!r}, [{str(dxc)!r}, *words])")


@pytest.fixture
def project(workspace, counted):
    """Writes files and settings into the workspace, with the wrapper under `[tools]`."""
    return lambda files, settings="": workspace.write(files).configure(f"tools.dxc = '{counted}'\n{settings}")
