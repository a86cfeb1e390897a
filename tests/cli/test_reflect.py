import hashlib
import json
import subprocess
import sys

from tests.support.tools import CASES, compile_file


def reflect(path):
    return subprocess.run(
        [sys.executable, "-m", "shader_assets", "reflect", path], capture_output=True, text=True
    )


def test_it_prints_the_manifest_of_a_module(tmp_path):
    spirv = compile_file(CASES / "std140-padding/scene.frag")
    (tmp_path / "a.spv").write_bytes(spirv)
    done = reflect(tmp_path / "a.spv")
    found = json.loads(done.stdout)
    assert (done.returncode, done.stderr) == (0, "")
    assert (found["source"], found["spirv_sha256"]) == (None, hashlib.sha256(spirv).hexdigest())
    assert found["descriptors"][0]["size"] == 216


def test_a_file_that_is_no_module_fails_with_one_line():
    done = reflect(CASES / "std140-padding/scene.frag")
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert "scene.frag" in line and "error: malformed SPIR-V at word 0" in line


def test_a_missing_file_is_wrong_usage(tmp_path):
    assert reflect(tmp_path / "missing.spv").returncode == 2
