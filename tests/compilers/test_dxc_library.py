"""When and how workers call DXC's library on Linux. tests/with_dxc runs the real library, under Wine."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.projects import compute
from tests.support.tools import compile_glsl

BY_LIBRARY, BY_PROGRAM = 2, 3
"""The workgroup size in the module that each gives."""


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    """A folder with a program `dxc`, and with the libraries `new` and `old`."""
    folder = tmp_path_factory.mktemp("dxc")
    for size in (BY_LIBRARY, BY_PROGRAM):
        (folder / f"{size}.spv").write_bytes(compile_glsl(compute(size), target="vulkan1.0"))
    source = Path(__file__).parents[1] / "data" / "dxcompiler.cpp"
    command = ["g++", "-std=c++20", "-shared", "-fPIC", f'-DMODULE="{folder}/{BY_LIBRARY}.spv"', source]
    for name, flags in (("new", []), ("old", ["-DOLD_TABLES"])):
        subprocess.run([*command, *flags, "-o", folder / name], check=True)
    copy = f'execlp("cp", "cp", "{folder}/{BY_PROGRAM}.spv", words[count - 1], (char *)0);'
    program = f"#include <unistd.h>\nint main(int count, char **words) {{ {copy} }}"
    subprocess.run(["gcc", "-xc", "-", "-o", folder / "dxc"], input=program, text=True, check=True)
    return folder


@pytest.fixture
def install(workspace, parts):
    """Copies parts to paths in the folder `sdk`, and configures the project for its `bin/dxc`."""

    def install(files, settings=""):
        for path, part in {"bin/dxc": "dxc", **files}.items():
            (workspace.top / "sdk" / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(parts / part, workspace.top / "sdk" / path)
        workspace.write({"a.comp.hlsl": "a.h"}).configure(f"tools.dxc = '../sdk/bin/dxc'\n{settings}")
        return workspace

    return install


def size_after_build(workspace):
    workspace.build_well()
    return workspace.workgroup("a.comp.hlsl.main")


@pytest.mark.parametrize(
    ("files", "settings", "expected"),
    [
        ({"lib/libdxcompiler.so": "new"}, "", BY_LIBRARY),
        ({"bin/libdxcompiler.so": "new"}, "", BY_LIBRARY),
        ({"lib64/libdxcompiler.so": "new"}, "", BY_LIBRARY),
        ({}, "", BY_PROGRAM),
        ({"lib/libdxcompiler.so": "old"}, "", BY_PROGRAM),
        ({"lib/libdxcompiler.so": "2.spv"}, "", BY_PROGRAM),
        ({"lib/libdxcompiler.so": "new", "other/libdxcompiler.so": "new"}, "", BY_PROGRAM),
        ({"lib/libdxcompiler.so": "new"}, "compiler_args.dxc = ['-external', 'mine.so']", BY_PROGRAM),
    ],
)
def test_the_library_stands_in_only_where_it_would_do_the_same(
    install, monkeypatch, files, settings, expected
):
    workspace = install(files, settings)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(workspace.top / "sdk/other"))
    assert size_after_build(workspace) == expected


def test_a_script_beside_a_library_is_run(install, parts):
    workspace = install({"lib/libdxcompiler.so": "new"})
    (workspace.top / "sdk/bin/dxc").write_text(f'#!/bin/sh\nexec {parts}/dxc "$@"')
    assert size_after_build(workspace) == BY_PROGRAM


def test_a_library_that_comes_or_changes_causes_a_rebuild(install):
    assert size_after_build(install({})) == BY_PROGRAM
    assert size_after_build(install({"lib/libdxcompiler.so": "new"})) == BY_LIBRARY
    assert size_after_build(install({"lib/libdxcompiler.so": "old"})) == BY_PROGRAM


def test_includes_are_served_and_tracked_under_any_name(install):
    def texts(files):
        return [message.text for message in workspace.write(files).build_well().diagnostics]

    workspace = install({"lib/libdxcompiler.so": "new"}, "include = ['光 🌈']")
    assert texts({}) == ["no a.h"]
    assert texts({"光 🌈/a.h": "\ufeffgröße\r\n"}) == ["größe"]
    assert workspace.write({"a.h": ""}).build_well().compiled == []


def test_an_include_that_cannot_be_served_is_its_own_error(install):
    (error,) = install({"lib/libdxcompiler.so": "new"}).write({"a.h": b"\0\0\0"}).errors()
    assert error.startswith("a.h:1: error: the file holds NUL bytes")


@pytest.mark.parametrize(
    ("line", "settings", "cause"),
    [
        ("CRASH", "", "crashed (Segmentation fault)"),
        ("HANG", "timeout = 5", "timed out after 5 s (the `timeout` setting)"),
    ],
)
def test_a_crash_or_a_hang_fails_only_its_shader(install, line, settings, cause):
    workspace = install({"lib/libdxcompiler.so": "new"}, settings).write({"0.comp.hlsl": line})
    assert workspace.errors() == [f"0.comp.hlsl:1: error: the compiler {cause}"]
    assert workspace.workgroup("a.comp.hlsl.main") == BY_LIBRARY
