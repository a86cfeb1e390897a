"""The wheel, installed outside the checkout and used on a user's own folder."""

import json
import os
import signal
import site
import socket
import subprocess
import sys
import sysconfig
import urllib.request
import venv
import zipfile
from pathlib import Path

import pytest

from tests.buildsystems.hosts import write
from tests.support.projects import compute, wait_for

CHECKOUT = Path(__file__).parent.parent
CMAKE = """
cmake_minimum_required(VERSION 3.21)
project(game CXX)
find_package(ShaderAssets CONFIG REQUIRED)
shader_assets_add_library(shaders PROJECT .)
"""


class Installed:
    def __init__(self, top):
        self.prefix = top / "an environment"
        self.run(top, sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", top, CHECKOUT)
        (self.wheel,) = top.glob("*.whl")
        venv.create(self.prefix, symlinks=True)
        paths = sysconfig.get_paths("venv", {"base": self.prefix, "platbase": self.prefix})
        self.scripts, self.packages = Path(paths["scripts"]), Path(paths["purelib"])
        self.program = self.scripts / "shader-assets"
        pip = [sys.executable, "-m", "pip", "--python", self.scripts / "python"]
        self.run(top, *pip, "install", "--no-deps", "--no-index", "--no-compile", self.wheel)
        # Python does not read the .pth files in these folders, so an editable install stays out of reach.
        (self.packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))

    def environment(self):
        own = {
            name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "DAGSTER"))
        }
        return own | {"DAGSTER_DISABLE_TELEMETRY": "1"}

    def run(self, folder, *command):
        done = subprocess.run(command, cwd=folder, env=self.environment(), capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def has_imported(self, module):
        """Nothing was compiled on installing, so bytecode shows which copy of a module ran."""
        source = self.packages / "shader_assets" / f"{module}.py"
        return any((source.parent / "__pycache__").glob(f"{source.stem}.*.pyc"))


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return Installed(tmp_path_factory.mktemp("wheel"))


@pytest.fixture
def folder(installed, tmp_path):
    """A user's shaders, after `init`."""
    root = tmp_path / "my shäders"
    write(root, {"fx/blur.comp": compute("SIZE", '#include "size.h"'), "lib/size.h": "#define SIZE 8\n"})
    assert "1 of 1 shader built" in installed.run(root, installed.program, "init")
    return root


def test_the_wheel_holds_the_whole_package_and_nothing_else(installed):
    files = (path for path in (CHECKOUT / "shader_assets").rglob("*") if path.is_file())
    expected = {path.relative_to(CHECKOUT).as_posix() for path in files if "__pycache__" not in path.parts}
    with zipfile.ZipFile(installed.wheel) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
    assert {"shader_assets/spirv/grammar.json", "shader_assets/toolchain/lock.toml"} < expected


def test_init_and_build_run_from_the_installed_copy(installed, folder):
    assert json.loads(installed.run(folder, installed.program, "build", "--json"))["failed"] == []
    manifest = json.loads((folder / "build/vulkan1.3/shaders/fx/blur.comp.json").read_bytes())
    assert manifest["entry_points"][0]["workgroup_size"] == [8, 1, 1]
    assert "are current" in installed.run(
        folder, installed.scripts / "python", "-m", "shader_assets", "build", "--check"
    )
    # The last is imported only by workers.
    assert all(map(installed.has_imported, ["cli/init", "cli/build", "compilers/glslang/api"]))


def test_cmake_finds_the_installed_module_and_its_own_program(installed, folder, tmp_path):
    found = Path(installed.run(folder, installed.program, "cmake").strip())
    module = Path(installed.run(folder, installed.program, "cmake", "--module").strip())
    assert found.is_relative_to(installed.packages) and module.parent == found and module.is_file()
    write(folder, {"CMakeLists.txt": CMAKE})
    tree = tmp_path / "tree"
    installed.run(folder, "cmake", "-G", "Ninja", "-B", tree, f"-DShaderAssets_DIR={found}")
    assert f"SHADER_ASSETS_EXECUTABLE:FILEPATH={installed.program}\n" in (tree / "CMakeCache.txt").read_text()
    installed.run(folder, "cmake", "--build", tree)
    assert b"fx/blur.comp" in (tree / "libshaders.a").read_bytes()


def asset_keys(port):
    query = json.dumps({"query": "{ assetNodes { assetKey { path } } }"}).encode()
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/graphql", query, {"Content-Type": "application/json"}
    )
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as answer:
            return {"/".join(node["assetKey"]["path"]) for node in json.load(answer)["data"]["assetNodes"]}
    except OSError:
        return None


def test_dev_serves_the_users_assets_from_the_installed_copy(installed, folder, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = tmp_path / "dev.log"
    with log.open("wb") as output:
        command = [installed.program, "dev", "--port", str(port)]
        dev = subprocess.Popen(command, cwd=folder, env=installed.environment(), stdout=output, stderr=output)
    try:
        keys = wait_for(lambda: dev.poll() is not None or asset_keys(port), seconds=180)
        assert dev.poll() is None, log.read_text()
    finally:
        dev.send_signal(signal.SIGINT)
        dev.wait(60)
    assert {"source/lib/size.h", "shaders/fx/blur.comp.spv", "shaders/shaders_spirv.cpp"} <= keys
    assert installed.has_imported("defs/workspace")
