"""A tool that changes behind a wrapper script."""

import os
import sys

import pytest

from shader_assets.builder import Builder
from shader_assets.errors import ToolchainError
from shader_assets.rebuilder import Rebuilder
from shader_assets.toolchain import install
from shader_assets.tracking.programs import program_hash
from shader_assets.tracking.recorder import VERSION, Recorder
from tests.support.projects import compute


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    path.chmod(0o755)
    return path


def seen(wrapper):
    """The wrapper's hash, and whether it had to be run for that."""
    found = program_hash(str(wrapper), recorder := Recorder())
    return found, (VERSION, str(wrapper)) in recorder.observations


SHELL = "#!/bin/sh\n"
PLAIN = [
    'exec "TOP/an sdk/bin/dxc" "$@"',
    'echo "$@" >> TOP/log; n=$(cat TOP/count); echo 1$n > TOP/count\nTOP/an\\ sdk/bin/dxc -O3 $*',
    'exec "$(dirname "$0")/../an sdk/bin/dxc" "$@"',
    'HERE="$(cd "$(dirname "$(readlink -f "$0")")" && pwd)" # It\'s here.\n"${HERE}/../current/bin/dxc" "$@"',
    'if [ -x TOP/none/dxc ]; then exec TOP/none/dxc "$@"; fi\nexec ${0%/*}/../current/bin/dxc \\\n "$@"',
    'exec "$SDK/bin/dxc" "$@"',
    '[ -z "$SDK" ] && SDK=TOP/none\nexec "$SDK/bin/dxc" "$@"',
    'exec "${NO_SDK:-TOP/current}/bin/dxc" "$@"',
    'PATH="TOP/current/bin:$PATH" exec env A=1 dxc "$@"',
    '. TOP/settings\nexec "$CHOSEN/bin/dxc" "$@"',
    'exec "TOP/$(cat TOP/choice)/bin/dxc" "$@"',
    'exec TOP/inner "$@"',
    "# shader-assets: runs ../current/bin/dxc\nanything",
]


@pytest.fixture
def sdk(tmp_path, monkeypatch):
    (tmp_path / "current").symlink_to("an sdk")
    (tmp_path / "settings").write_text(f"export CHOSEN='{tmp_path}/current'")
    (tmp_path / "choice").write_text("current\n")
    program(tmp_path / "inner", f'{SHELL}{tmp_path}/current/bin/dxc "$@"')
    monkeypatch.setenv("SDK", str(tmp_path / "an sdk"))
    return program(tmp_path / "an sdk/bin/dxc", b"\0one")


@pytest.mark.parametrize("text", PLAIN)
def test_a_shell_script_is_followed_to_the_tool_and_its_library_without_being_run(tmp_path, sdk, text):
    wrapper = program(tmp_path / "bin/dxc", SHELL + text.replace("TOP", str(tmp_path)))
    first = seen(wrapper)
    program(tmp_path / "log", "a run"), program(tmp_path / "count", "1")
    assert seen(wrapper) == first
    program(sdk, b"\0two")
    second = seen(wrapper)
    program(tmp_path / "an sdk/lib/libdxcompiler.so", b"\0")
    hashes, were_run = zip(first, second, seen(wrapper), strict=True)
    assert (len(set(hashes)), any(were_run)) == (3, False)


def test_a_batch_file(tmp_path):
    text = '@echo off\r\nrem It\'s ours.\r\nset "SDK=%~dp0sdk"\r\n"%SDK%\\dxc.exe" %*\r\n'
    wrapper, hashes = program(tmp_path / "dxc.cmd", text), set()
    for name, data in ("dxc.exe", b"\0one"), ("dxc.exe", b"\0two"), ("dxcompiler.dll", b"\0"):
        program(tmp_path / "sdk" / name, data)
        hashes.add(seen(wrapper))
    assert [was_run for _, was_run in hashes] == [False] * 3


@pytest.mark.parametrize(
    "text", [f'{SHELL}exec "DXC" $FLAGS "$@"', '#!/bin/false\nrun("DXC", getenv("FLAGS"))']
)
def test_a_variable_counts_and_its_value_is_not_stored(tmp_path, sdk, monkeypatch, text):
    wrapper = program(tmp_path / "dxc", text.replace("DXC", str(sdk)))
    before = seen(wrapper)
    monkeypatch.setenv("FLAGS", "/a secret")
    assert program_hash(str(wrapper), recorder := Recorder()) != before[0]
    assert "a secret" not in str(recorder.observations)


def test_the_strings_of_another_language_are_followed(tmp_path, sdk):
    text = f"#!{sys.executable} -IS\nprint('always 1.0')\nreal = {str(sdk)!r}"
    before = seen(wrapper := program(tmp_path / "dxc", text))
    program(sdk, b"\0two")
    assert seen(wrapper)[0] != before[0]


def test_a_wrapper_that_shows_neither_its_tool_nor_a_version_is_an_error(workspace):
    program(workspace.root / "remote", f'{SHELL}case "$1" in -V) eval "$(pick)";; *) exit 1;; esac')
    workspace.write({"a.comp": compute()}).configure("tools.glslang = 'remote'")
    with pytest.raises(ToolchainError, match=r"cannot tell when the tool behind .*remote changes"):
        workspace.build()


def upgrade(workspace, size):
    """Installs a glslang that is told from others by the workgroup size that it gives."""
    text = f'[ "$1" = --version ] && echo {size} && exit\nexec {install.program("glslang")} -DN={size} "$@"'
    program(workspace.top / "sdks/1/glslang", SHELL + text)


@pytest.mark.parametrize("is_plain", [True, False])
def test_an_upgrade_reaches_the_cache_the_depfile_and_the_watch(workspace, is_plain):
    tool = f"{workspace.top}/sdks/1/glslang" if is_plain else f"$(ls {workspace.top}/sdks/*/glslang)"
    program(workspace.top / "wrapper", f'{SHELL}exec {tool} "$@"')
    workspace.write({"a.comp": compute("N")}).configure("tools.glslang = '../wrapper'")
    for size in (2, 3):
        upgrade(workspace, size)
        assert workspace.cli("build").returncode == 0
        assert workspace.workgroup("a.comp") == size
    assert workspace.cli("build", "--depfile", "../d").returncode == 0
    assert (tool if is_plain else "must-run-again") in (workspace.top / "d").read_text()
    assert ("must-run-again" in (workspace.top / "d").read_text()) != is_plain

    with Builder(workspace.root, cache=workspace.cache, jobs=1) as builder:
        (watch := Rebuilder(builder)).plan({})
        assert watch.build().compiled == []
        upgrade(workspace, 4)
        watch.plan(watch.files.recorder.changes())
        assert watch.build().ok
    assert workspace.workgroup("a.comp") == 4


def test_the_programs_of_a_toolchain_may_be_wrappers(tmp_path, sdk, monkeypatch):
    for tool in ("glslang", "spirv-val", "spirv-as", "spirv-opt"):
        program(tmp_path / "real" / tool, b"\0one")
        program(tmp_path / "own/bin" / tool, f'{SHELL}exec {tmp_path}/real/{tool} "$@"')
    monkeypatch.setenv(install.OWN_TOOLCHAIN, os.fspath(tmp_path / "own"))
    monkeypatch.setattr(install, "prefix", lambda: tmp_path / "own")
    identities = {install.identity(Recorder())}
    for real in (tmp_path / "real").iterdir():
        program(real, b"\0two")
        identities.add(install.identity(Recorder()))
    assert len(identities) == 5
