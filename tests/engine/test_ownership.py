import os
import shutil
import tempfile
from fnmatch import fnmatch

import pytest

from shader_assets.builder import Builder
from shader_assets.errors import ConfigError
from tests.support.projects import Workspace, compute, visible_files


def test_outputs_go_with_their_shaders_variants_targets_and_sets(workspace):
    workspace.write({"keep/a.comp": compute(), "gone/deep/b.comp": compute()})
    workspace.configure(
        "targets = ['vulkan1.1', 'vulkan1.3']\nvariants = { V = [0, 1] }\n[sets.one]\n[sets.two]"
    )
    workspace.build_well()
    (workspace.root / "gone/deep/b.comp").unlink()
    workspace.configure("variants = { V = [1] }\nemit = []\n[sets.one]").build_well()
    left = {path.relative_to(workspace.out).as_posix() for path in workspace.out.rglob("[!.]*")}
    stem = "vulkan1.3/one/keep/a.comp.V-1"
    assert left == {"vulkan1.3", "vulkan1.3/one", "vulkan1.3/one/keep", f"{stem}.spv", f"{stem}.json"}


def test_files_that_others_wrote_are_never_removed(workspace):
    workspace.write({"a.comp": compute(), "b.comp": compute(2)}).build_well()
    theirs = {
        "notes.txt": b"mine",
        "vulkan1.3/shaders/b.comp.spv": b"replaced by hand",
        "vulkan1.3/shaders/copy.spv": workspace.module("a.comp"),
        "vulkan1.3/shaders/copy.json": workspace.outputs()["vulkan1.3/shaders/a.comp.json"],
    }
    workspace.write({f"build/{path}": data for path, data in theirs.items()})
    (workspace.root / "b.comp").unlink()
    assert workspace.build_well().removed == ["vulkan1.3/shaders/b.comp.json"]
    (workspace.out / ".shader-assets/.ledger").unlink()
    assert workspace.build_well().removed == []
    assert workspace.outputs().items() >= theirs.items()


def test_a_changed_output_is_restored_and_the_rest_are_not_rewritten(workspace):
    workspace.write({"a.comp": compute()}).build_well()
    good = workspace.outputs()
    workspace.write({"build/vulkan1.3/shaders/a.comp.spv": bytes(len(workspace.module("a.comp")))})
    result = workspace.build_well()
    assert (result.written, result.compiled) == (["vulkan1.3/shaders/a.comp.spv"], [])
    assert workspace.outputs() == good


def test_nothing_is_written_outside_the_output_and_cache_folders(workspace):
    workspace.write({"a.comp": compute(), "own.py": "def run(module):\n    print('hello')\n"})
    workspace.configure("debug = true\nedits = ['own:run']")
    (scratch := workspace.top / "tmp").mkdir()
    before = set(workspace.top.rglob("*")), scratch.stat().st_mtime_ns
    done = workspace.cli("build", env={"TMPDIR": str(scratch)})
    assert (done.returncode, done.stderr) == (0, "a.comp:1: note: own:run: hello\n")
    inside = {path for top in (workspace.out, workspace.cache) for path in [top, *top.rglob("*")]}
    assert (set(workspace.top.rglob("*")) - inside, scratch.stat().st_mtime_ns) == before


EVERY_FORMAT = (
    "emit = ['cpp', 'cpp-layout', 'rust', 'glsl', 'cross-reflection']\npipelines = { one = ['a.comp'] }"
)


def test_a_file_of_the_users_where_any_output_goes_is_refused_and_stays(workspace):
    workspace.write({"a.comp": compute()}).configure(f"[sets.fx]\n{EVERY_FORMAT}")
    clean = workspace.clean_outputs()
    assert len(clean) == 10
    with Builder(workspace.root, cache=workspace.cache, jobs=1) as builder:
        for path in clean:
            workspace.write({f"build/{path}": "// by hand\n"})
            (error,) = builder.build().diagnostics
            assert error.text.startswith(f"{workspace.out / path} is in the way of an output")
            assert workspace.outputs()[path] == b"// by hand\n"
            (workspace.out / path).unlink()
            assert builder.build().ok and workspace.outputs() == clean
            shutil.rmtree(workspace.out)


def test_a_module_from_elsewhere_and_a_link_are_the_users_too(workspace):
    workspace.write({"a.comp": compute(1), "b.comp": compute(2)})
    theirs = workspace.clean_outputs()["vulkan1.3/shaders/b.comp.spv"]
    workspace.write({"build/vulkan1.3/shaders/a.comp.spv": theirs})
    (workspace.out / "vulkan1.3/shaders/b.comp.spv").symlink_to("nowhere")
    assert workspace.build().failed == ["a.comp", "b.comp"]
    assert workspace.module("a.comp") == theirs
    assert (workspace.out / "vulkan1.3/shaders/b.comp.spv").is_symlink()


@pytest.mark.parametrize("committed", ["*", "*_spirv.*"])
def test_a_fresh_clone_replaces_its_committed_outputs(workspace, committed):
    workspace.write({"a.comp": compute()}).configure(f"[sets.fx]\n{EVERY_FORMAT}").build_well()
    kept = {f"build/{path}": data for path, data in workspace.outputs().items() if fnmatch(path, committed)}
    shutil.rmtree(workspace.out)
    workspace.write(kept).write({"a.comp": compute(2, "layout(binding = 0) buffer B { int x; };", "x = 1;")})
    assert workspace.build_well().diagnostics == []
    assert workspace.outputs() == workspace.clean_outputs()


def test_a_second_project_is_refused_until_the_first_has_gone(workspace):
    other, out = Workspace(workspace.top / "other").write({"b.comp": compute(2)}), workspace.top / "out"
    workspace.write({"a.comp": compute()}).build_well(out=out)
    first = visible_files(out)
    with pytest.raises(ConfigError, match=f"holds the outputs of the project {workspace.root}"):
        other.build(out=out)
    checked = other.build(out=out, check=True)
    assert (checked.ok, checked.removed) == (False, [])
    assert visible_files(out) == first
    shutil.rmtree(workspace.root)
    other.build_well(out=out)
    assert visible_files(out) == other.clean_outputs()


def test_without_a_ledger_a_project_with_nothing_in_common_is_refused(workspace):
    other, out = Workspace(workspace.top / "other"), workspace.top / "out"
    workspace.write({"a.comp": compute()}).build_well(out=out)
    shutil.rmtree(out / ".shader-assets")
    first = visible_files(out)
    with pytest.raises(ConfigError, match="no shader in common"):
        other.write({"b.comp": compute(2)}).build(out=out)
    assert visible_files(out) == first
    assert workspace.build_well(out=out).written == []


def test_a_copy_of_a_project_with_its_outputs_builds(workspace):
    workspace.write({"a.comp": compute()}).build_well()
    copy = Workspace(workspace.top / "copy").copy(workspace.root).write({"a.comp": compute(2)})
    assert len(copy.build_well().written) == 3


def test_a_damaged_ledger_loses_no_output_and_takes_no_copy_of_a_set(workspace):
    workspace.write({"a.comp": compute(), "b.comp": compute(2)}).build_well()
    shutil.copytree(workspace.out / "vulkan1.3/shaders", workspace.out / "vulkan1.3/backup")
    ledger = workspace.out / ".shader-assets/.ledger"
    ledger.write_text("".join(line for line in ledger.read_text().splitlines(True) if "b.comp" not in line))
    (workspace.root / "b.comp").unlink()
    assert workspace.build_well().removed == ["vulkan1.3/shaders/b.comp.json", "vulkan1.3/shaders/b.comp.spv"]


@pytest.mark.parametrize("name", [".ledger", ".lock"])
@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_something_else_in_place_of_the_bookkeeping_gives_a_build_or_names_it(workspace, name, make):
    workspace.write({"a.comp": compute()}).build_well()
    (workspace.out / ".shader-assets" / name).unlink()
    make(workspace.out / ".shader-assets" / name)
    done = workspace.write({"a.comp": compute(2)}).cli("build")
    assert str(workspace.out) in done.stderr if done.returncode else workspace.workgroup("a.comp") == 2


def test_a_targets_folder_may_be_on_another_disk(workspace):
    workspace.write({"a.comp": compute()}).out.mkdir()
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:
        assert os.stat(other).st_dev != workspace.out.stat().st_dev
        (workspace.out / "vulkan1.3").symlink_to(other)
        workspace.build_well()
        assert workspace.workgroup("a.comp") == 1


def test_a_ledger_without_a_seal_keeps_an_edited_output_and_a_copy_of_a_module(workspace):
    workspace.write({"a.comp": compute(), "b.comp": compute(2)}).configure("emit = ['rust']").build_well()
    made = workspace.outputs()
    theirs = {
        f"vulkan1.3/shaders/a.comp.old{end}": made[f"vulkan1.3/shaders/a.comp{end}"]
        for end in (".spv", ".json")
    }
    theirs["vulkan1.3/shaders.rs"] = made["vulkan1.3/shaders.rs"] + b"// mine"
    workspace.write({f"build/{path}": data for path, data in theirs.items()})
    ledger = workspace.out / ".shader-assets/.ledger"
    lines = ledger.read_text().splitlines(True)
    ledger.write_text("".join(line for line in lines if line[0] == "[" and "b.comp" not in line))
    (workspace.root / "b.comp").unlink()
    workspace.configure("emit = []").write({"a.comp": compute(3)}).build_well()
    assert workspace.outputs() == workspace.clean_outputs() | theirs


def test_what_a_build_with_another_cache_added_is_removed(workspace):
    workspace.write({"a.comp": compute()}).configure("emit = []\nvariants = { A = [0] }").build_well()
    workspace.configure("emit = []\nvariants = { A = [0, 1] }").build_well(cache=workspace.top / "other")
    workspace.configure("emit = []\nvariants = { A = [0] }").build_well()
    assert workspace.outputs() == workspace.clean_outputs()


def test_a_project_behind_a_link_keeps_its_output_folder_when_the_link_moves(workspace):
    other = Workspace(workspace.top / "other").write({"a.comp": compute(2)})
    for each in (workspace.write({"a.comp": compute()}), other):
        (link := workspace.top / "current").unlink(missing_ok=True)
        link.symlink_to(each.root)
        assert workspace.cli("build", link, "--out", "../out").returncode == 0


def test_another_tools_file_in_a_format_that_we_write_too_is_the_users(workspace):
    workspace.write({"a.comp": compute()}).build_well()
    workspace.write({"build/vulkan1.3/shaders/a.comp.cross-reflection.json": '{"entryPoints": []}'})
    assert workspace.configure("emit = ['cross-reflection']").build().failed == ["a.comp"]
