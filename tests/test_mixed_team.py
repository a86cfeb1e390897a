"""Windows, under Wine, builds the same outputs as Linux."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.projects import compute, visible_files

pytestmark = pytest.mark.timeout(900)  # Wine is many times slower on a busy machine.
ROOT = Path(__file__).parent.parent
KERNEL = """RWStructuredBuffer<float> o;
[shader("compute")] [numthreads(1, 1, 1)] void main(uint3 i : SV_DispatchThreadID) { o[i.x] = 1; }"""


def build_on_windows(workspace, *arguments):
    command = [
        ROOT / "tools/wine",
        "-m",
        "shader_assets",
        "build",
        "--cache",
        "../cache-on-windows",
        *arguments,
    ]
    done = subprocess.run(command, cwd=workspace.root, input="", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_windows_gives_the_sample_the_bytes_that_linux_does(workspace):
    shutil.copytree(
        ROOT / "shaders", workspace.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("build", ".*")
    )
    # Names beyond the code page, which debug information holds.
    workspace.write({"光/暗.comp": compute("N", '#include "é.h"'), "光/é.h": "#define N 2 // é\n"})
    settings = (
        workspace.root / "shaders.toml"
    ).read_text() + "[sets.names]\nsources = ['光/*']\ndebug = true"
    workspace.configure(f"hlsl.compiler = 'slang'\n{settings}").build_well(
        jobs=2, out=workspace.top / "linux"
    )
    # As git checks the sources out on Windows.
    for path in workspace.root.rglob("*.*"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    build_on_windows(workspace, "--out", "../windows", "--target", "vulkan1.3")
    linux, windows = (visible_files(workspace.top / system / "vulkan1.3") for system in ("linux", "windows"))
    assert len(linux) > 80 and windows == linux


def test_check_names_the_compiler_that_windows_has_used(workspace):
    workspace.write({"a.hlsl": KERNEL, "b.comp": compute()})
    assert build_on_windows(workspace) == "compiled 2 modules, wrote 6 files\n"
    done = workspace.cli("build", "--check")
    assert done.returncode == 1 and "b.comp" not in done.stdout
    assert (
        "note: DXC compiled vulkan1.3/shaders/a.hlsl.main.spv, and this machine would use Slang"
        in done.stderr
    )
    workspace.configure(f"tools.dxc = '{ROOT / 'tools/dxc'}'")
    assert workspace.cli("build", "--check").stdout == "the outputs are current\n"
    done = workspace.write({"a.hlsl": KERNEL.replace("= 1", "= 2")}).cli("build", "--check")
    assert "setting or profile has changed, another build of DXC compiled vulkan1.3/" in done.stderr
