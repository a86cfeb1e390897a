"""Slang on a machine where pip did not install it."""

import filecmp
import os
import platform
import shutil
import tomllib
from pathlib import Path

import pytest

from shader_assets.errors import ToolchainError
from shader_assets.toolchain import install, slang_wheel
from shader_assets.tracking.recorder import Recorder
from tests.support.projects import compute

FILES = {
    "a.comp": compute(),
    "b.slang": 'import glsl;\n[shader("fragment")] vec4 main() : SV_Target { return vec4(fract(1.5)); }',
    "c.frag.hlsl": "float4 main() : SV_Target { return 1; }",
}


@pytest.fixture
def bare(workspace):
    """The environment of a machine with an empty home, and a slangpy of some other version."""
    (workspace.top / "site/slangpy").mkdir(parents=True)
    for name in ("__init__.py", "libslang-compiler.so"):
        (workspace.top / "site/slangpy" / name).touch()
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, [f"{workspace.top}/site", os.environ.get("PYTHONPATH")])),
        "SHADER_ASSETS_HOME": str(workspace.top / "home"),
        "SHADER_ASSETS_TOOLCHAIN": str(install.prefix()),
    }


def test_offline_only_its_shaders_fail_and_online_it_installs_itself(workspace, bare):
    offline = bare | {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(workspace.top / "site")}
    done = workspace.write(FILES).cli("build", "-j", "1", env=offline)
    assert done.returncode == 1 and "install shader-assets[slang]" in done.stderr
    assert [path.name for path in workspace.out.rglob("*.spv")] == ["a.comp.spv"]

    done = workspace.cli("build", "-j", "2", env=bare)
    assert done.returncode == 0, done.stderr
    (folder,) = (path for path in (workspace.top / "home/slang").iterdir() if path.is_dir())
    wheel = install.slang_library().parent
    expected = [*wheel.glob("libslang-*.so*"), *wheel.glob("slang-standard-module-*/*/*")]
    assert all(filecmp.cmp(path, folder / path.relative_to(wheel), shallow=False) for path in expected)
    shutil.rmtree(folder)


def test_a_wheel_with_another_hash_is_refused(tmp_path, monkeypatch):
    (tmp_path / f"slangpy-{slang_wheel.VERSION}-py3-none-any.whl").write_bytes(b"another")
    for name in ("PIP_FIND_LINKS", "SHADER_ASSETS_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with pytest.raises(ToolchainError, match="DO NOT MATCH THE HASHES"):
        slang_wheel.downloaded()
    assert not any(path.is_dir() for path in (tmp_path / "slang").iterdir())


def test_a_failed_download_is_not_tried_again_for_the_next_shader(tmp_path, monkeypatch, capsys):
    for name in ("PIP_FIND_LINKS", "SHADER_ASSETS_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    for _ in range(2):
        with pytest.raises(ToolchainError, match=r"(?s)cannot install Slang into .*slangpy.*offline machine"):
            slang_wheel.downloaded()
    assert capsys.readouterr().err == "Installing Slang\n"


def test_an_older_system_gets_advice(tmp_path, monkeypatch):
    monkeypatch.setenv("SHADER_ASSETS_HOME", str(tmp_path))
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", "2.28"))
    with pytest.raises(ToolchainError, match=r"glibc 2\.34 or later.*name a `slangc`"):
        slang_wheel.downloaded()


def test_the_download_and_the_wheel_share_cached_results(monkeypatch):
    assert slang_wheel.installed_by_pip()
    with_wheel = install.identity(Recorder())
    monkeypatch.setattr(slang_wheel, "installed_by_pip", lambda: None)
    assert install.identity(Recorder()) == with_wheel


def test_only_windows_depends_on_the_wheel():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    pin = f"slangpy=={slang_wheel.VERSION}"
    assert project["optional-dependencies"]["slang"] == [pin]
    assert [line for line in project["dependencies"] if "slangpy" in line] == [
        f"{pin}; sys_platform == 'win32' and platform_machine == 'AMD64'"
    ]
