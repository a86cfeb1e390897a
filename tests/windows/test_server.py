"""The build server behind its named pipe."""

import contextlib
import msvcrt
import os
import subprocess
import sys
from multiprocessing import AuthenticationError, connection

import pytest

from tests.support import faults
from tests.support.projects import compute, wait_for
from tests.support.resident import ServedWorkspace, Servers

CTRL_C = """
import ctypes, sys
kernel = ctypes.windll.kernel32
kernel.FreeConsole()
assert kernel.AttachConsole(int(sys.argv[1]))
kernel.SetConsoleCtrlHandler(None, True)
assert kernel.GenerateConsoleCtrlEvent(0, 0)
"""


@pytest.fixture
def project(tmp_path):
    with contextlib.closing(Servers()) as servers:
        yield ServedWorkspace(tmp_path, servers).write({"b.comp": compute(), "faults.py": faults.PASSES})


def test_it_holds_no_pipe_and_refuses_a_wrong_key(project):
    reading, writing = os.pipe()
    os.set_handle_inheritable(handle := msvcrt.get_osfhandle(writing), True)
    project.served(startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]}))
    os.close(writing)
    assert os.read(reading, 1) == b""
    os.close(reading)

    (address,) = project.servers.addresses()
    name, key, server = address.read_text().split()
    with pytest.raises(AuthenticationError):
        connection.Client(name, "AF_PIPE", authkey=key[::-1].encode())
    assert project.write({"b.comp": compute(2)}).served().stdout.startswith("compiled 1 module")
    assert (project.workgroup("b.comp"), project.servers.ids()) == (2, [int(server)])


def test_ctrl_c_stops_its_build(project):
    (project.root / "far").mkdir()
    process, gate = project.held(creationflags=subprocess.CREATE_NO_WINDOW)  # With a console of its own.
    worker, _ = faults.paused(gate)
    subprocess.run(
        [sys.executable, "-c", CTRL_C, str(process.pid)], input="", capture_output=True, check=True
    )
    assert (process.communicate(timeout=120), process.returncode) == (("", ""), 130)
    assert project.was_served
    wait_for(lambda: not faults.is_running(worker))
