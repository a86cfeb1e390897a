"""These tests run a real DXC: `tools/dxc` on Linux, and the built-in one on Windows."""

import sys

import pytest

from tests.support.dxc import program, wrapper


@pytest.fixture(scope="session")
def dxc():
    """The program's path."""
    return program()


@pytest.fixture
def counted(workspace):
    """A wrapper around that DXC, for `stand_ins.runs`."""
    return wrapper(workspace.top / "bin")


@pytest.fixture
def project(workspace, request):
    """Writes files and settings into the workspace. If the test has `counted`, that is its DXC."""
    fixture = "counted" if "counted" in request.fixturenames else "dxc"
    tools = "" if sys.platform == "win32" else f"tools.dxc = '{request.getfixturevalue(fixture)}'\n"
    return lambda files, settings="": workspace.write(files).configure(tools + settings)


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """A folder for `containers.py`, in which tests share what they have compiled."""
    return tmp_path_factory.mktemp("containers")
