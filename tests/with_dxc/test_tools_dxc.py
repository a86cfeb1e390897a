"""`tools/dxc` as a program."""

import subprocess

from tests.support.dxc import OURS
from tools.windows.dxc import CRASHED, Dxc

FILES = {"größe.hlsl": '#include "n.h"\n[numthreads(N, 1, 1)] void main() {}', "lib/n.h": "#define N 3"}


def test_it_has_the_outputs_the_messages_and_the_statuses_of_dxc(workspace):
    def dxc(*words):
        done = subprocess.run([OURS, *words], cwd=root, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    root = workspace.write(FILES).root
    assert dxc("--version")[1].startswith("dxcompiler.dll: 1.")
    status, log = dxc("-T", "cs_6_0", root / "größe.hlsl")
    assert (status, log.splitlines()[0]) == (5, f"{root}/größe.hlsl:1:10: fatal error: 'n.h' file not found")
    assert dxc("-spirv", "-Tcs_6_0", f"-I{root}/lib", "größe.hlsl", "-Fo", "a.spv", "-Fca.txt") == (0, "")
    assert (root / "a.spv").read_bytes().startswith(b"\x03\x02\x23\x07")
    assert "LocalSize 3 1 1" in (root / "a.txt").read_text()
    assert dxc("-P", "-Fi", "a.i", "-I", "lib", "größe.hlsl") == (0, "")
    assert "numthreads(3, 1, 1)" in (root / "a.i").read_text()


def test_a_process_that_ends_costs_one_command_and_says_so():
    dxc = Dxc()
    assert dxc.run(["--version"])[0] == 0
    dxc._process.kill()
    dxc._process.wait()
    assert dxc.run(["--version"]) == (CRASHED, b"", "dxc failed : Wine ended with -9\n")
    assert dxc.run(["--version"])[0] == 0
    dxc.close()
