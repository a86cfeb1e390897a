import pytest

from shader_assets.errors import ToolchainError
from shader_assets.toolchain import install
from shader_assets.toolchain.install import download
from tests.support.projects import compute


def test_the_first_build_installs_the_toolchain(workspace):
    home = workspace.top / "home"
    done = workspace.write({"a.comp": compute()}).cli("build", env={"SHADER_ASSETS_HOME": str(home)})
    assert done.returncode == 0
    assert "Installing glslang and SPIRV-Tools" in done.stderr
    assert len(list(home.glob("toolchain/*/bin/glslang"))) == len(list(home.glob("toolchain/*"))) == 1


def test_a_package_with_another_hash_is_refused(tmp_path):
    head, _, files = install.LOCK.read_text().partition("[files.linux-64]\n")
    name = next(line for line in files.splitlines() if "libgcc" in line).partition(" = ")[0]
    (tmp_path / "lock.toml").write_text(f'{head}[files.linux-64]\n{name} = "{"0" * 64}"\n')
    with pytest.raises(ToolchainError, match=r"(?s)cannot install.*SHADER_ASSETS_TOOLCHAIN"):
        download(tmp_path / "lock.toml", tmp_path / "toolchain")
    assert [path.name for path in tmp_path.iterdir()] == ["lock.toml"]


def test_a_platform_without_locked_files_solves_the_same_versions(tmp_path):
    (tmp_path / "lock.toml").write_text(install.LOCK.read_text().replace("files.linux-64", "files.other"))
    download(tmp_path / "lock.toml", tmp_path / "toolchain")
    assert list(tmp_path.glob("toolchain/conda-meta/glslang-16.6.0-*"))


def test_a_users_own_toolchain_installs_nothing(workspace):
    home = workspace.top / "home"
    env = {"SHADER_ASSETS_HOME": str(home), "SHADER_ASSETS_TOOLCHAIN": str(install.prefix())}
    assert workspace.write({"a.comp": compute(7)}).cli("build", env=env).returncode == 0
    assert workspace.workgroup("a.comp") == 7
    assert not home.exists()


def test_a_folder_without_the_tools_is_named(workspace):
    done = workspace.write({"a.comp": compute()}).cli(
        "build", env={"SHADER_ASSETS_TOOLCHAIN": str(workspace.top)}
    )
    assert done.returncode == 1
    assert f"{workspace.top} has no shared library glslang" in done.stderr
    assert "and no program glslang; check SHADER_ASSETS_TOOLCHAIN" in done.stderr
