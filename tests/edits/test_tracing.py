"""What a team's own pass takes from the machine, other than through `read`."""

import socket
import sys

import pytest

from shader_assets.builder import Builder
from shader_assets.rebuilder import Rebuilder
from shader_assets.spirv.module import Module
from tests.support.projects import Workspace, compute

PASS = """
import glob, importlib, os, pathlib, shutil, subprocess, sys, tempfile

def optional():
    try:
        import later
    except ImportError:
        return 1
    return later.VALUE

def beside():
    sys.path.insert(0, "helpers")
    import helper
    return helper.VALUE

def program():
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["sh", "tool.sh", f"{folder}/out"], check=True)
        return pathlib.Path(folder, "out").read_text()

def scratch():
    with tempfile.NamedTemporaryFile(dir="."), open("logs/pass.log", "a+") as log:
        log.write("a run")
        subprocess.run("echo a run >> shell.log", shell=True)
        return open("scratch.txt").read()

def assigned():
    found = os.environ.get("OF_THE_PASS", "0")
    os.environ["OF_THE_PASS"] = "5"
    return int(found) + int(os.environ["OF_THE_PASS"]) - 5 + int(open("assigned.txt").read())

def stamp(module, value):
    module.generator = int(eval(value))
"""
TAKES = {
    "file": "open('table.txt').read()",
    "beside": "pathlib.Path(__file__).resolve().with_name('beside.txt').read_text()",
    "outside": "open('../outside.txt').read()",
    "exists": "1 + os.path.exists('flag')",
    "access": "1 + os.access('other flag', os.R_OK)",
    "folder": "len(glob.glob('tables/*'))",
    "package": "importlib.import_module('installed').VALUE",
    "data": "__import__('installed').from_data()",
    "remembered": "__import__('installed').remembered('memo.txt')",
    "optional": "optional()",
    "path": "beside()",
    "program": "program()",
    "argument": "2 - subprocess.run(['test', '-e', 'argument.txt']).returncode",
    "pattern": "1 + len(glob.glob('parts/*/x'))",
    "scratch": "scratch()",
    "assigned": "assigned()",
}
PACKAGE = """
import functools, os, pathlib
from .inner import VALUE
os.environ.setdefault("OF_THE_PACKAGE", "data.txt")
from_data = lambda: pathlib.Path(__file__).with_name(os.environ["OF_THE_PACKAGE"]).read_text()
remembered = functools.cache(lambda path: open(path).read())
"""


def changes(value):
    """For each of TAKES, the files with which it gives `value`, 1 or 2. Python goes by a source's size."""
    code, second = f"VALUE = {value}" + " " * value, value == 2
    return {
        "file": {"table.txt": f"{value}"},
        "beside": {"beside.txt": f"{value}"},
        "outside": {"../outside.txt": f"{value}"},
        "exists": {"flag": ""} if second else {},
        "access": {"other flag": ""} if second else {},
        "folder": {f"tables/{value}": ""},
        "package": {"../site/installed/inner.py": code},
        "data": {"../site/installed/data.txt": f"{value}"},
        "remembered": {"memo.txt": f"{value}"},
        "optional": {"../site/later.py": code} if second else {},
        "path": {"helpers/helper.py": code},
        "program": {"tool.sh": f'echo {value} > "$1"'},
        "argument": {"argument.txt": ""} if second else {},
        "pattern": {f"parts/a/{'x' if second else 'y'}": ""},
        "scratch": {"scratch.txt": f"{value}", "logs/pass.log": ""},
        "assigned": {"assigned.txt": f"{value}"},
    }


def set_up(workspace, takes):
    rules = (
        f'[[rules]]\nmatch = "{name}.comp"\nedits = [{{ pass = "p:stamp", value = "{value}" }}]\n'
        for name, value in takes.items()
    )
    workspace.configure("".join(rules)).write({f"{name}.comp": compute() for name in takes})
    for files in changes(1).values():
        workspace.write(files)
    return workspace.write({"p.py": PASS, "../site/installed/__init__.py": PACKAGE})


def stamp(workspace, name):
    return Module.parse(workspace.module(f"{name}.comp")).generator


@pytest.fixture
def site(workspace, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(workspace.top / "site")])
    monkeypatch.setenv("PYTHONPATH", str(workspace.top / "site"))


@pytest.mark.parametrize("on_disk", [True, False])
def test_each_change_reaches_a_warm_worker_under_watch(workspace, site, on_disk):
    set_up(workspace, TAKES)
    with Builder(workspace.root, cache=workspace.cache, jobs=1) as builder:
        watch, expected = Rebuilder(builder), dict.fromkeys(TAKES, 1)
        watch.files.on_disk = on_disk  # False as on a cluster, or for another revision.
        for name, files in [("", {}), *changes(2).items()] if on_disk else [("", {})]:
            workspace.write(files)
            expected |= {name: 2} if name else {}
            watch.plan(watch.files.recorder.changes())
            assert [str(message) for message in watch.build().diagnostics] == []
            assert {name: stamp(workspace, name) for name in TAKES} == expected
    assert not any(outcome.ran for outcome in workspace.build_well().outcomes)


def test_the_command_line_and_the_depfile(workspace, site):
    set_up(workspace, {"package": TAKES["package"], "variable": "os.getenv('STAMP')"})
    assert workspace.cli("build", env={"STAMP": "1"}).returncode == 0
    workspace.write(changes(2)["package"])
    assert workspace.cli("build", env={"STAMP": "1"}).returncode == 0
    assert stamp(workspace, "package") == 2
    assert workspace.cli("build", "--depfile", "../d", env={"STAMP": "2"}).returncode == 0
    assert stamp(workspace, "variable") == 2
    assert "installed/inner.py" in (workspace.top / "d").read_text()


def test_a_program_is_the_one_that_path_finds_now(workspace, monkeypatch):
    takes = {
        "named": "subprocess.check_output(['mine'])",
        "found": "subprocess.getoutput(shutil.which('mine'))",
    }
    set_up(workspace, takes)
    for folder, value, runs in ("a", 1, True), ("b", 2, True), ("copy", 2, False):
        workspace.write({f"../{folder}/mine": f"#!/bin/sh\necho {value}"})
        (workspace.top / folder / "mine").chmod(0o755)
        monkeypatch.setenv("PATH", str(workspace.top / folder), prepend=":")
        ran = {outcome.step.subject for outcome in workspace.build_well().outcomes if outcome.ran}
        assert ([stamp(workspace, name) for name in takes], "named.comp" in ran) == ([value] * 2, runs)


def test_checkouts_that_share_a_cache_keep_their_own_files(workspace):
    set_up(workspace, takes := {"beside": TAKES["beside"]}).build_well()
    other = set_up(Workspace(workspace.top / "other"), takes).write(changes(2)["beside"])
    other.build_well(cache=workspace.cache)
    assert stamp(other, "beside") == 2


def test_a_connection_is_an_error(workspace):
    with socket.create_server(("127.0.0.1", 0)) as server:
        set_up(workspace, {"a": f"__import__('socket').create_connection({server.getsockname()})"})
        (error,) = workspace.errors()
    assert error.startswith("p.py:") and "it opens a network connection" in error
