import pytest

from shader_assets.builder import Progress
from shader_assets.buildsystems import depfile, stamps
from shader_assets.rebuilder import Projects
from tests.buildsystems.hosts import run, snippet, write
from tests.support.projects import compute

tools = pytest.mark.parametrize(("tool", "file"), [("make", "Makefile"), ("ninja", "build.ninja")])
RAN = "shader-assets build"


@tools
@pytest.mark.full
def test_the_documented_rules_run_a_build_only_after_a_change(tmp_path, tool, file):
    header = "my lib #1 $x é:/size.h"

    def after(changes, ok=True):
        write(tmp_path, changes)
        return run(tmp_path, tool, ok=ok)

    first = {
        file: snippet(tool),
        "shaders/shaders.toml": 'include = ["../my lib #1 $x é:"]\n',
        "shaders/a b.comp": compute("SIZE", '#include "size.h"'),
        header: "#define SIZE 2\n",
    }
    for changes in (
        first,
        {header: "#define SIZE 3\n"},
        {"shaders/size.h": "#define SIZE 4\n"},
        {"shaders/size.h": None},
    ):
        assert "wrote" in after(changes)
        assert RAN not in after({})
    for changes in ({header: None}, {}):
        assert "cannot find the include" in after(changes, ok=False)
    assert not (tmp_path / "build/shaders.stamp").exists()


@tools
@pytest.mark.full
def test_a_name_that_no_depfile_can_hold_is_checked_on_every_build(tmp_path, tool, file):
    name = "shaders/a;touch X;.comp"
    write(tmp_path, {file: snippet(tool), name: compute(1)})
    assert "a depfile cannot name" in run(tmp_path, tool)
    assert "up to date" in run(tmp_path, tool)
    write(tmp_path, {name: compute(2)})
    assert "wrote 3 files" in run(tmp_path, tool)
    assert not list(tmp_path.rglob("X"))


@pytest.mark.full
def test_a_stamp_in_the_project_itself_is_up_to_date_at_once(workspace):
    workspace.write({"a.comp": compute(), "Makefile": "stamp:\n\tfalse\n-include deps/rule.d\n"})
    assert workspace.cli("build", "--stamp", "stamp", "--depfile", "deps/rule.d").returncode == 0
    assert "is up to date" in run(workspace.root, "make")


def test_without_a_stamp_the_outputs_are_the_targets(workspace):
    workspace.write({"a.comp": compute()})
    workspace.cli("build", "--depfile", "rule.d")
    targets, inputs = (workspace.root / "rule.d").read_text().split(":", 1)
    assert sorted(targets.split()) == sorted(f"build/{path}" for path in workspace.outputs())
    assert str(workspace.root / "a.comp") in inputs.split()


def test_a_stamp_that_no_depfile_can_name_is_refused(workspace):
    done = workspace.write({"a.comp": compute()}).cli("build", "--depfile", "rule.d", "--stamp", "a;b")
    assert done.returncode == 2 and "a depfile cannot name 'a;b'" in done.stderr
    assert not (workspace.root / "a;b").exists()


@pytest.mark.parametrize(
    "saved", [{}, {"size.h": "#define SIZE 3\n"}, {"b.comp": compute()}, {"shaders.toml": "half = "}]
)
def test_a_file_saved_during_the_build_leaves_the_rule_out_of_date(workspace, saved):
    workspace.write({"a.comp": compute("SIZE", '#include "size.h"'), "size.h": "#define SIZE 2\n"})
    rule, stamp = workspace.top / "rule.d", workspace.top / "stamp"
    with Projects().open(workspace.root, (), Progress(), jobs=1) as rebuilder:
        result = rebuilder.build()
        workspace.write(saved)
        stamps.record(rebuilder, result, rule, stamp)
        assert (depfile.ALWAYS in rule.read_text()) == bool(saved)
        stamps.record(rebuilder, result, None, stamp)
        assert stamp.exists() != bool(saved)


def test_a_project_below_its_output_folder_has_its_folders_named(workspace):
    workspace.write({"src/a.comp": compute()}).cli("build", "--out", "..", "--depfile", "../rule.d")
    assert f"{workspace.root}/src:" in (workspace.top / "rule.d").read_text().split()


def test_another_builds_output_folder_is_no_input(workspace):
    workspace.write({"a.comp": compute()}).cli("build", "--out", "out/debug")
    workspace.cli("build", "--out", "out/release", "--depfile", "../rule.d")
    assert "out/debug" not in (workspace.top / "rule.d").read_text()
