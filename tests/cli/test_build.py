import json
import os
import pty
import shutil
import subprocess
import sys

import pytest

from shader_assets.toolchain import install
from tests.support.projects import compute, fragment, visible_files

BLOCK = "layout(binding = 0) uniform Scene { vec4 sun; vec4 fog; } scene;"
TWO_SETS = """
targets = ["vulkan1.1", "vulkan1.3"]
[sets.fx]
sources = ["fx"]
emit = ["cpp", "cpp-layout", "rust"]
[sets.sim]
sources = ["sim"]
"""


@pytest.fixture
def project(workspace):
    files = {"fx/a.frag": fragment("scene.sun", BLOCK), "fx/b.frag": fragment(), "sim/c.comp": compute()}
    return workspace.write(files).configure(TWO_SETS)


def built(workspace, *arguments):
    return json.loads(workspace.cli("build", "--json", *arguments).stdout)


def test_a_bare_folder_is_one_set_for_vulkan_1_3(workspace):
    assert built(workspace.write({"a.comp": compute()})) == {
        "compiled": ["a.comp"],
        "written": [
            "vulkan1.3/shaders/a.comp.json",
            "vulkan1.3/shaders/a.comp.spv",
            "vulkan1.3/shaders_spirv.cpp",
            "vulkan1.3/shaders_spirv.h",
        ],
        "removed": [],
        "failed": [],
        "diagnostics": [],
    }
    assert workspace.cli("build").stdout == "up to date\n"


def test_a_build_loads_neither_dagster_nor_a_compiler_when_nothing_changed(project):
    def imported():
        log = project.cli("build", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        return {line.rpartition("|")[2].strip() for line in log.splitlines()}

    assert not imported() & {"dagster", "pandas", "rich"}
    (project.root / "fx/b.frag").touch()
    assert not imported() & {"ctypes", "shader_assets.spirv.grammar"}


def test_a_body_edit_leaves_layout_consumers_alone_and_a_layout_edit_does_not(project):
    project.build_well()
    result = project.write({"fx/a.frag": fragment("scene.sun * 2", BLOCK)}).build_well(targets=["vulkan1.3"])
    assert [outcome.step.asset for outcome in result.outcomes if outcome.reason] == [
        *(f"fx/fx/a.frag.{suffix}" for suffix in ["compiled", "spv", "json"]),
        "fx/fx_spirv.cpp",
        "fx/fx.rs",
    ]
    assert "vulkan1.3/fx_spirv.h" not in result.written
    result = project.write({"fx/a.frag": fragment("scene.sun", BLOCK.replace("fog", "haze"))}).build_well()
    assert "vulkan1.3/fx_layout.h" in result.written


def test_target_and_select_narrow_a_build(project):
    assert built(project, "--target", "vulkan1.1", "--select", "fx/a.*")["written"] == [
        "vulkan1.1/fx/fx/a.frag.json",
        "vulkan1.1/fx/fx/a.frag.spv",
    ]
    assert "vulkan1.3/sim_spirv.cpp" in built(project, "--select", "sim")["written"]
    assert built(project)["compiled"] == ["fx/a.frag", "fx/b.frag", "fx/b.frag"]
    assert built(project, "--target", "vulkan1.1", "--select", "sim")["removed"] == []


def test_a_target_that_the_project_does_not_list_is_built_and_kept(workspace):
    workspace.write({"a.comp": compute()}).build_well(targets=["vulkan1.0"])
    workspace.build_well()
    assert {path.partition("/")[0] for path in workspace.outputs()} == {"vulkan1.0", "vulkan1.3"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "vulkan9"], "there is no target vulkan9; the targets are vulkan1.0,"),
        (["--select", "nothing"], "no shader or set matches nothing"),
        (["--select", "[z-a]"], "not a valid glob"),
        (["no-such-folder"], "does not exist"),
        (["fx/a.frag"], "is not a folder"),
        (["release.toml"], "only from a file named shaders.toml"),
        (["-j", "0"], "Invalid value"),
        (["--check", "--watch"], "choose one of"),
    ],
)
def test_wrong_usage_exits_with_2(project, arguments, message):
    done = project.write({"release.toml": ""}).cli("build", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_help_lists_every_command(workspace):
    listed = workspace.cli("--help").stdout
    commands = [
        "build",
        "dev",
        "init",
        "reflect",
        "edit",
        "cross",
        "diff",
        "explain",
        "report",
        "cache",
        "compat",
    ]
    assert [command for command in commands if f"\n  {command} " not in listed] == []


def test_going_back_or_a_second_checkout_compiles_nothing(workspace):
    workspace.write({"a.comp": compute("N", '#include "n.h"')})
    for size in (1, 2):
        workspace.write({"n.h": f"#define N {size}\n"}).build_well()
    assert workspace.write({"n.h": "#define N 1\n"}).build_well().compiled == []
    assert workspace.workgroup("a.comp") == 1
    shutil.copytree(workspace.root, workspace.top / "second", ignore=shutil.ignore_patterns("build"))
    assert built(workspace, workspace.top / "second")["compiled"] == []
    assert visible_files(workspace.top / "second/build") == workspace.outputs()


def test_outputs_are_equal_from_any_folder_and_with_any_j_and_hold_no_absolute_path(project):
    slang = '#include "n.h"\n[shader("compute")] [numthreads(N, 1, 1)] void cs() {}'
    project.write(
        {"sim/d.slang": slang, "sim/e.comp": compute("N", '#include "n.h"'), "lib/n.h": "#define N 2\n"}
    )
    project.configure(f'debug = true\ninclude = ["lib"]\n{TWO_SETS}').build_well()
    moved = shutil.copytree(project.root, project.top / "a b/moved", ignore=shutil.ignore_patterns("build"))
    assert project.cli("build", moved, "-j", "3", "--cache", project.top / "other").returncode == 0
    assert visible_files(moved / "build") == project.outputs()
    assert b"#define N 2" in project.module("sim/e.comp", shader_set="sim")
    for path in filter(os.path.isfile, project.out.rglob("*")):
        assert not any(place in path.read_bytes() for place in [b"/tmp", os.fsencode(project.top)]), path


def test_check_writes_nothing_and_fails_unless_committed_outputs_are_current(project):
    def check():
        before = {path: path.stat().st_mtime_ns for path in project.top.rglob("*")}
        done = project.cli("build", "--check")
        assert {path: path.stat().st_mtime_ns for path in project.top.rglob("*")} == before
        return done.returncode, done.stdout.splitlines()

    assert check()[0] == 1
    project.build_well()
    cached = visible_files(project.cache)
    assert project.cli("build", "--check").returncode == 0
    assert visible_files(project.cache) == cached
    shutil.rmtree(project.out / ".shader-assets")
    shutil.rmtree(project.cache)
    assert check() == (0, ["the outputs are current"])
    with (project.out / "vulkan1.1/fx_layout.h").open("a") as header:
        header.write("// edited by hand")
    assert check() == (1, ["vulkan1.1/fx_layout.h is not current", "the outputs are not current"])
    (project.root / "fx/b.frag").unlink()
    assert "vulkan1.3/fx/fx/b.frag.spv is left over" in check()[1]
    project.build_well()
    assert project.outputs() == project.clean_outputs()


def test_explain_says_what_a_build_then_does(project):
    assert "vulkan1.1/sim/sim/c.comp.compiled: it has not been built here" in project.cli("explain").stdout
    assert not project.out.exists()
    project.write({"sim/c.comp": compute("N", '#include "n.h"'), "sim/n.h": "#define N 1\n"}).build_well()
    assert project.cli("explain").stdout == "nothing to do: everything is up to date\n"

    project.write({"sim/n.h": "#define N 2\n"}).configure(f"{TWO_SETS}strip = true")
    (project.out / "vulkan1.3/fx_layout.h").unlink()
    assert project.cli("explain", "--target", "vulkan1.3").stdout.splitlines() == [
        "vulkan1.3/fx/fx_layout.h: the output vulkan1.3/fx_layout.h is missing or was changed",
        "vulkan1.3/sim/sim/c.comp.compiled: sim/n.h changed",
        "vulkan1.3/sim/sim/c.comp.spv: settings changed: strip",
        "vulkan1.3/sim/sim/c.comp.json: if sim/sim/c.comp.spv changes; if sim/sim/c.comp.compiled changes",
        "vulkan1.3/sim/sim_spirv.cpp: if sim/sim/c.comp.spv changes",
    ]
    explained = {
        f"{s['target']}/{s['asset']}" for s in json.loads(project.cli("explain", "--json").stdout)["steps"]
    }
    assert explained == {outcome.step.id for outcome in project.build_well().outcomes if outcome.reason}


@pytest.mark.parametrize("command", ["build", "explain", "report", "cache"])
def test_a_project_can_be_named_by_its_settings_file(project, command):
    project.configure('cache = "../elsewhere"').cli("build")
    by_file, by_folder = project.cli(command, "shaders.toml"), project.cli(command, ".")
    assert (by_file.returncode, by_file.stdout) == (0, by_folder.stdout)


def test_cache_shows_and_clears(project):
    project.build_well()
    (project.cache / "mine.txt").write_text("not the product's")
    place, size = project.cli("cache").stdout.splitlines()
    assert place == str(project.cache)
    assert size.endswith("MiB of at most 2.0 GiB")
    assert "0 bytes of" in project.cli("cache", "--clear").stdout
    assert [path.name for path in project.cache.iterdir()] == ["mine.txt"]
    result = project.build_well()
    assert (len(result.compiled), result.written) == (6, [])


def test_a_terminal_gets_a_progress_bar(workspace):
    waiting = "import time\ndef run(module):\n    time.sleep(1.5)\n"
    workspace.write({"a.comp": compute(), "slow.py": waiting}).configure('edits = ["slow:run"]')
    ours, theirs = pty.openpty()
    process = workspace.start("build", stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    shown = subprocess.run(["cat"], stdin=ours, capture_output=True).stdout
    assert (process.wait(), b"Building" in shown) == (0, True)


def test_the_python_api_needs_no_main_guard(project):
    script = project.top / "script.py"
    script.write_text(f"import shader_assets\nprint(len(shader_assets.build({str(project.root)!r}).written))")
    assert subprocess.run([sys.executable, script], capture_output=True, text=True).stdout == "24\n"


def test_select_takes_an_absolute_path_as_editors_give_it(workspace):
    workspace.write({"a.comp": compute(1), "b.comp": compute(2)})
    assert workspace.build_well(select=[str(workspace.root / "b.comp")]).compiled == ["b.comp"]


def test_a_tilde_in_a_setting_is_the_home_folder(workspace, monkeypatch):
    workspace.write({"a.comp": compute("SIZE", "#include <size.h>"), "../lib/size.h": "#define SIZE 3\n"})
    monkeypatch.setenv("SHADER_ASSETS_TOOLCHAIN", str(install.prefix()))
    monkeypatch.setenv("HOME", str(workspace.top))
    workspace.configure('include = "~/lib"\nout = "~/made"').build_well()
    assert (workspace.top / "made/vulkan1.3/shaders/a.comp.spv").exists()
