"""A build through the server gives what one in its own process gives."""

import os
import shutil

import pytest

from shader_assets.spirv.module import Module
from tests.support.projects import Workspace, compute
from tests.support.resident import ServedWorkspace

WARNED = compute(1, "// a comment that swallows a line \\\n")
STAMPING = """
import os

def stamp(module):
    module.generator = int(os.environ.get("STAMP", {}))
"""


def same_size_and_time(path):
    status = path.stat()
    path.write_bytes(path.read_bytes().replace(b"1", b"2"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


CHANGES = [
    lambda project: None,
    lambda project: same_size_and_time(project.root / "far/n.h"),
    lambda project: same_size_and_time(project.out / "vulkan1.3/shaders/a.comp.json"),
    lambda project: project.write({"../near/n.h": "#define N 3\n", "b.comp": WARNED}),
    lambda project: None,
    lambda project: project.write({"a.comp": "#version 450\nnonsense"}),
    lambda project: None,
    lambda project: project.write({"a.comp": compute(5), "new/光.comp": compute()}),
    lambda project: (project.root / "b.comp").unlink(),
    lambda project: (project.out / "vulkan1.3/shaders_spirv.h").unlink(),
    lambda project: shutil.rmtree(project.cache),
    lambda project: project.configure("out = '../out'\nstrip = 3"),
    lambda project: project.configure("out = '../out'\nstrip = true"),
    lambda project: shutil.rmtree(project.out),
]


def test_the_form_of_messages_holds_for_one_command(project):
    project.write({"a.comp": "#version 450\nnonsense x;"})
    assert project.served("--diagnostics", "msvc").stderr.startswith(f"{project.root / 'a.comp'}(2): error: ")
    assert project.served().stderr.startswith("a.comp:2: error: ")


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_each_change_gives_the_same_output_status_and_files(project, options):
    alone = Workspace(project.top / "alone").copy(project.root)
    alone.out = alone.top / "out"
    for change in [CHANGES[0], *CHANGES]:
        for each in (project, alone):
            change(each)
        ours, theirs = project.served(*options), alone.cli("build", *options)
        assert (ours.returncode, ours.stdout, ours.stderr) == (
            theirs.returncode,
            theirs.stdout,
            theirs.stderr,
        )
        assert project.outputs() == alone.outputs()
    assert len(project.servers.ids()) == 1


def test_an_edit_reaches_a_warm_worker_and_other_commands_know_of_it(project):
    project.served("-j1")
    (worker,) = project.servers.process().children()
    assert project.write({"far/n.h": "#define N 4\n"}).served("-j1").stdout.startswith("compiled 1 module, ")
    assert (project.workgroup("a.comp"), project.servers.process().children()) == (4, [worker])
    assert project.cli("explain").stdout.startswith("nothing to do")


def test_another_build_into_the_same_folder_is_noticed(project):
    project.write({"b.comp": compute("M")})
    for size, options in (2, []), (3, ["--no-server"]), (2, []), (4, []), (2, []):
        assert project.cli("build", f"-DM={size}", *options).returncode == 0
        assert (project.workgroup("b.comp"), project.was_served) == (size, not options)


def test_a_pass_is_loaded_afresh_and_sees_the_callers_environment(project):
    project.configure("out = '../out'\n[[rules]]\nmatch = 'b.comp'\nedits = [{ pass = 'mine:stamp' }]")
    (project.root / "a.comp").unlink()
    for default, variables, stamp in (2, {}, 2), (3, {}, 3), (3, {"STAMP": "4"}, 4), (5, {}, 5):
        done = project.write({"mine.py": STAMPING.format(default)}).served(env=variables)
        assert (done.stderr, Module.parse(project.module("b.comp")).generator) == ("", stamp)


def test_paths_start_at_each_callers_folder_and_the_cache_is_the_callers(project):
    other = ServedWorkspace(project.top / "other", project.servers).write({"c.comp": compute(7)})
    for each in (project, other):
        each.served("--out", "made", "--depfile", "made.d")
        assert (each.root / "made.d").read_text().startswith("made/vulkan1.3/")
        assert (each.cache / "cache.sqlite").exists()
    assert (other.root / "made/vulkan1.3/shaders/c.comp.spv").exists()
    assert len(project.servers.ids()) == 1


def test_a_depfile_and_cmakes_units_cover_the_shaders_that_an_edit_leaves_alone(project):
    library = project.top / "library"
    project.cli("cmake", "configure", library, project.root, f"--out={project.out}")
    for size in (2, 3, 4):
        project.write({"b.comp": compute(size)})
        assert project.cli("cmake", "build", library).returncode == 0 and project.was_served
    served = {name: (library / name).read_bytes() for name in ("stamp.d", "units/0.cpp", "library.json")}
    project.cli("cmake", "build", library, env={"SHADER_ASSETS_SERVER": "0"})
    assert served == {name: (library / name).read_bytes() for name in served}
    assert b"far/n.h" in served["stamp.d"]


def test_wrong_arguments_give_the_usual_error(project):
    done = project.served("--jobs", "none")
    assert (done.returncode, done.stderr) == (2, project.cli("build", "--no-server", "--jobs", "none").stderr)


@pytest.mark.posix
def test_a_depfile_follows_a_folder_that_has_become_a_link(project):
    for _ in range(3):
        project.served("--depfile", "../d")
    (project.top / "sdk").mkdir()
    (project.root / "far").rename(project.top / "sdk/1")
    (project.top / "sdk/current").symlink_to("1")
    (project.root / "far").symlink_to("../sdk/current")
    project.served("--depfile", "../d")
    assert f"{project.top / 'sdk'}:" in (project.top / "d").read_text().splitlines()


def test_a_package_is_found_in_a_folder_that_appears_on_the_search_path(project):
    project.configure("out = '../out'\ninclude = ['far']\nedits = [{ pass = 'mine:stamp' }]")
    project.write({"mine.py": "import number\ndef stamp(module): module.generator = number.N"})
    variables = {"PYTHONPATH": os.pathsep.join(str(project.top / name) for name in ("first", "second"))}
    for folder, stamp in ("second", 2), ("first", 1):
        project.write({f"../{folder}/number.py": f"N = {stamp}"}).served(env=variables)
        assert Module.parse(project.module("b.comp")).generator == stamp


def test_a_depfile_drops_a_header_that_is_not_included_any_more(project):
    for source in compute("N", '#include "n.h"'), compute(1, '#include "../typo/n.h"'), compute(), compute():
        project.write({"a.comp": source}).served("--depfile", "../d")
    served = (project.top / "d").read_text()
    project.cli("build", "--no-server", "--depfile", "../d")
    assert served == (project.top / "d").read_text() and "n.h" not in served


def test_a_cleared_cache_is_noticed_after_another_project_has_filled_it_again(project):
    other = ServedWorkspace(project.top / "other", project.servers).write({"c.comp": compute(7)})
    other.cache = project.cache
    for _ in range(2):
        project.served()
    project.cli("cache", "--clear")
    other.served()
    assert project.served().stdout == "compiled 2 modules\n"
