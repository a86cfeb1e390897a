"""Drives and letter case."""

import json
import os
import subprocess

import pytest

from shader_assets.errors import ConfigError
from shader_assets.toolchain import install
from tests.since.conftest import Checkout
from tests.support.projects import compute, visible_files

KERNEL = (
    "RWStructuredBuffer<float> o;\n"
    '[shader("compute")] [numthreads(N, 1, 1)] void main(uint3 i : SV_DispatchThreadID) { o[i.x] = 1; }'
)


def including(header):
    line = f'#include "{header}"\n'
    others = dict.fromkeys(("fx/b.slang", "fx/c.hlsl", "fx/d.hlsl"), line + KERNEL)
    return {"fx/a.comp": compute("N", line)} | others


def workgroups(workspace):
    return [
        workspace.workgroup(f"fx/{name}") for name in ("a.comp", "b.slang.main", "c.hlsl.main", "d.hlsl.main")
    ]


@pytest.mark.parametrize("by", ["setting", "whole path"])
def test_includes_come_from_another_drive(workspace, other_drive, by):
    header = other_drive / "n.h"
    header.write_text("#define N 2\n")
    workspace.write(including("n.h" if by == "setting" else header.as_posix()))
    by_slang = "rules = [{ match = 'fx/d.hlsl', hlsl.compiler = 'slang' }]"
    workspace.configure(f"include = ['{other_drive}']\n{by_slang}").build_well()
    assert workgroups(workspace) == [2, 2, 2, 2]
    header.write_text("#define N 3\n#error stop\n")
    places = {error.partition(": error")[0] for error in workspace.errors()}
    assert places == {f"{header.as_posix()}:2"}


def test_sources_come_from_another_drive(workspace, other_drive):
    files = including("n.h") | {"fx/n.h": "#define N 2\n"}
    workspace.write({str(other_drive / "kit" / name): text for name, text in files.items()})
    by_slang = "rules = [{ match = '**/d.hlsl', hlsl.compiler = 'slang' }]"
    workspace.configure(f"sets.shaders.sources = '{other_drive}\\kit\\fx'\n{by_slang}").build_well()
    assert workgroups(workspace) == [2, 2, 2, 2]


def test_outputs_copies_and_the_cache_go_to_another_drive(workspace, other_drive):
    workspace.write({"a.comp": compute()}).configure(f"copy_to = '{other_drive}\\copies\\{{name}}.spv'")
    workspace.build_well()
    assert visible_files(other_drive / "copies") == {"a.comp.spv": workspace.module("a.comp")}
    far = "--out", other_drive / "out", "--cache", other_drive / "cache"
    workspace.configure("copy_to = 'near/{name}.spv'")
    assert workspace.cli("build", *far, "--depfile", "rule.d").returncode == 0
    targets = (workspace.root / "rule.d").read_text().partition(": ")[0].split()
    assert {"near/a.comp.spv", f"{other_drive.as_posix()}/out/vulkan1.3/shaders/a.comp.spv"} < set(targets)
    assert (workspace.root / "near/a.comp.spv").read_bytes() == workspace.module("a.comp")


def test_selecting_a_file_on_another_drive_is_an_error(workspace, other_drive):
    with pytest.raises(ConfigError, match="no shader or set matches"):
        workspace.write({"a.comp": compute()}).build(select=[str(other_drive / "a.comp")])


def test_diff_since_takes_the_projects_path_in_any_letter_case(tmp_path, other_drive):
    checkout = Checkout(tmp_path)
    checkout.git("config", "core.ignorecase", "true")  # As Git for Windows sets it.
    (other_drive / "far.h").write_text("")
    head = '#include "Generated.h"\n#include "far.h"'
    checkout.configure(f"include = ['{other_drive}']")
    checkout.write({"generated.h": "#define N 2\n", ".gitignore": "generated.h\n"})
    checkout.commit({"a.comp": compute("N", head), "b.comp": compute()})
    checkout.write({"b.comp": compute(4)})
    typed_right = checkout.found(status=1)
    assert "b.comp" in str(typed_right) and "a.comp" not in str(typed_right)
    assert checkout.found(project=str(checkout.root).swapcase(), status=1) == typed_right


def test_a_depfile_has_drives_and_leaves_out_an_output_folder_in_another_letter_case(workspace):
    workspace.write({"a b.comp": compute(), "Out/notes.txt": ""})
    workspace.cli(
        "build", str(workspace.root).upper(), "--out", "out", "--stamp", "../s", "--depfile", "../d"
    )
    lines = (workspace.top / "d").read_bytes().decode().lower().split("\n")
    root = workspace.root.as_posix().lower()
    assert lines[0] == "../s: \\" and f"  {root}/a\\ b.comp \\" in lines
    assert [line for line in lines if f"{root}/out" in line] == []


def test_a_shader_that_is_renamed_to_another_letter_case_keeps_its_outputs(workspace):
    workspace.write({"a.comp": compute()}).build_well()
    os.rename(workspace.root / "a.comp", workspace.root / "A.comp")
    workspace.build_well()
    assert workspace.outputs() == workspace.clean_outputs()


@pytest.mark.parametrize("endings", [".COM;.EXE", ".EXE;", ""])
def test_a_program_is_found_by_its_ending(tmp_path, monkeypatch, endings):
    monkeypatch.setenv("PATHEXT", endings)
    for name in ("tool", "tool.exe"):  # The first is a script for Git's shell.
        (tmp_path / name).write_text("")
    found = [install.find_program(name, tmp_path).path for name in ("tool", "tool.exe")]
    assert found == [str(tmp_path / "tool.exe")] * 2


def test_a_glob_reaches_select_as_it_was_typed(workspace):
    workspace.write({"a.comp": compute(), "b.comp": compute(), "fx/c.comp": compute()})
    done = workspace.cli("explain", "--json", "--select", "*.comp")
    assert done.returncode == 0, done.stderr
    assets = {step["asset"] for step in json.loads(done.stdout)["steps"]}
    assert {"shaders/a.comp.spv", "shaders/b.comp.spv"} < assets


def test_pipes_get_names_in_utf8_and_lines_that_end_in_lf(workspace):
    workspace.write({"光.comp": compute(head="#extension GL_none : warn")})
    options = {"text": False, "stderr": subprocess.STDOUT}
    for command in ("explain", "build"):
        printed = workspace.start(command, **options).communicate(timeout=300)[0]
        assert ("光.comp" if command == "explain" else "光.comp:2: warning").encode() in printed
        assert b"\r" not in printed and b"Traceback" not in printed
