"""The record has all that a build looks at, and tools are known by their bytes."""

import os
import subprocess
import sys
import time

import pytest

from shader_assets.toolchain import install
from shader_assets.tracking.links import PathResolver, ResolvedPath
from shader_assets.tracking.recorder import FILE, FOLDER, Recorder
from tests.support.projects import compute

# Python's own account of what the main process opens and lists, beside the recorder's.
AUDITED = """
import os, sys
from shader_assets.builder import Builder
top, touched = sys.argv[1], set()
sys.addaudithook(lambda event, args: event in ("open", "os.scandir", "os.listdir") and touched.add(args[0]))
with Builder(top + "/project", out=top + "/../out", cache=top + "/../cache") as builder:
    result = builder.run(planned := builder.plan())
recorded = {os.path.realpath(path) for _, path in planned.files.recorder.observations}
touched = {os.path.realpath(os.fsdecode(path)) for path in list(touched) if not isinstance(path, int)}
inside = {path for path in touched if path.startswith(top + "/")}
print(result.ok, sorted(os.path.relpath(path, top) for path in inside), inside - recorded)
"""


@pytest.mark.full
def test_nothing_is_read_past_the_recorder(tmp_path):
    files = {
        "project/fx/a.comp": compute("N", '#include "n.h"'),
        "project/own.py": "def run(module): pass\n",
        "project/shaders.toml": "include = ['../sdk']\nedits = ['own:run']\nemit = ['msl']",
        "sdk/n.h": "#define N 1\n",
    }
    for name, text in files.items():
        (tmp_path / "top" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "top" / name).write_text(text)
    said = subprocess.check_output([sys.executable, "-c", AUDITED, tmp_path / "top"], text=True)
    assert said.startswith("True") and said.endswith("] set()\n")
    assert all(repr(name) in said for name in [*files, "project/fx"])


def test_a_touch_is_no_change_and_an_edit_that_keeps_size_and_time_is_one(tmp_path):
    (file := tmp_path / "a").write_text("1")
    (recorder := Recorder()).read(str(file))
    recorder.listing(str(tmp_path))
    os.utime(file, (1, 1))
    assert recorder.changes() == {}
    file.write_text("2")
    os.utime(file, (1, 1))
    (tmp_path / ".swap").touch()
    assert list(recorder.changes()) == [(FILE, str(file))]
    (tmp_path / "b").touch()
    assert recorder.changes() == {(FOLDER, str(tmp_path)): (("a", FILE),)}


@pytest.mark.parametrize("name", ["bin/dxc", "lib/libdxcompiler.so"])
def test_a_program_is_known_by_its_bytes_and_its_librarys(tmp_path, monkeypatch, name):
    def build_after(file, letter):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).write_bytes(letter * 2**21)
        (tmp_path / file).chmod(0o755)
        os.utime(tmp_path / file, (1, 1))
        time.sleep(0.05)  # Only the hash of a file that has settled is noted.
        return install.find_program("bin/dxc", tmp_path).build

    monkeypatch.setenv("SHADER_ASSETS_HOME", str(tmp_path))
    build_after("bin/dxc", b"a")
    first, second, third = (build_after(name, letter) for letter in (b"a", b"b", b"a"))
    assert first == third != second
    assert list(tmp_path.glob("tool-hashes/*"))


def test_a_resolved_path_names_every_link_and_ends_where_the_system_does(tmp_path):
    (tmp_path / "sdk/v2/inner").mkdir(parents=True)
    for link, target in {
        "sdk/current": "v2/inner",
        "near": f"{tmp_path}/sdk/current",
        "loop": "loop",
    }.items():
        (tmp_path / link).symlink_to(target)
    links = (f"{tmp_path}/near", f"{tmp_path}/sdk/current")
    assert PathResolver().resolve(f"{tmp_path}/near/..") == ResolvedPath(
        os.path.realpath(f"{tmp_path}/near/.."), links
    )
    assert PathResolver().resolve(f"{tmp_path}/near/x/y.h") == ResolvedPath(
        f"{tmp_path}/sdk/v2/inner/x", links, exists=False
    )
    assert not PathResolver().resolve(f"{tmp_path}/loop/a").exists


def test_a_file_in_onedrive_is_no_missing_file(tmp_path, monkeypatch):
    def readlink(path):
        raise ValueError("not a symbolic link")  # As Windows says of such a file.

    monkeypatch.setattr(os, "readlink", readlink)
    assert PathResolver().resolve(str(tmp_path / "a.comp")) == ResolvedPath(str(tmp_path / "a.comp"))
