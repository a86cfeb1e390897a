"""`..` leaves the folder that a link leads to, as it does for every compiler."""

import pytest

import shader_assets
from shader_assets.errors import ConfigError
from tests.support.projects import compute

SLANG = '#include "../size.h"\n[shader("compute")] [numthreads(SIZE, 1, 1)] void run() {}\n'


@pytest.fixture
def linked(workspace):
    workspace.write(
        {
            "../vendor/shaders/a.comp": compute("SIZE", '#include "../size.h"'),
            "../vendor/shaders/b.slang": SLANG,
            "../vendor/size.h": '#include "detail/../detail/seven.h"\n',
            "../vendor/detail/seven.h": "#define SIZE 7\n",
            "size.h": "#define SIZE 1\n",
        }
    )
    (workspace.root / "ext").symlink_to("../vendor/shaders")
    return workspace


@pytest.mark.parametrize("settings", ["", "debug = true"])
def test_an_include_above_a_linked_folder_is_the_one_beside_its_real_place(linked, settings):
    linked.configure(settings).build_well()
    assert (linked.workgroup("ext/a.comp"), linked.workgroup("ext/b.slang.run")) == (7, 7)

    linked.write({"../vendor/detail/seven.h": "#define SIZE 8\n"}).build_well()
    assert (linked.workgroup("ext/a.comp"), linked.workgroup("ext/b.slang.run")) == (8, 8)


def test_a_copy_of_that_include_in_the_project_is_not_taken_for_it(linked):
    copy = (linked.top / "vendor/size.h").read_bytes()
    linked.write({"size.h": copy, "detail/seven.h": "#define SIZE 1\n"}).build_well()
    assert (linked.workgroup("ext/a.comp"), linked.workgroup("ext/b.slang.run")) == (7, 7)


def test_the_depfile_names_the_real_include(linked):
    assert linked.cli("build", "--depfile", "../all.d").returncode == 0
    assert str(linked.top / "vendor/detail/seven.h") in (linked.top / "all.d").read_text()


def test_two_includes_that_a_copy_cannot_tell_apart_are_refused(linked):
    both = compute("SIZE", '#include "size.h"\n#undef SIZE\n#include "ext/../size.h"')
    linked.write({"both.comp": both}).build_well()
    assert linked.workgroup("both.comp") == 7
    assert "differ only by a linked folder" in linked.configure("debug = true").errors()[0]


def test_an_ordinary_parent_folder_is_named_once_and_plainly(workspace):
    workspace.write({"sim/a.comp": compute("SIZE", '#include "../size.h"'), "size.h": "#define SIZE 1\n"})
    workspace.build_well()
    workspace.write({"size.h": "#error no\n"})
    assert workspace.cli("explain").stdout.splitlines()[0].endswith("a.comp.compiled: size.h changed")
    assert workspace.errors()[0].startswith("size.h:1: error:")


def test_a_project_that_is_reached_through_a_link_finds_an_absolute_include_folder(workspace):
    workspace.write({"a.comp": compute("SIZE", "#include <size.h>"), "../lib/size.h": "#define SIZE 3\n"})
    workspace.configure(f"include = ['{workspace.top / 'lib'}']")
    (link := workspace.top / "far/away").parent.mkdir()
    link.symlink_to(workspace.root)
    assert shader_assets.build(link, cache=workspace.cache, jobs=1).ok
    assert workspace.workgroup("a.comp") == 3


def test_a_link_that_leads_nowhere_is_an_error_and_its_outputs_stay(workspace):
    workspace.write({"../drive/a.comp": compute(), "../b.comp": compute(2)})
    (workspace.root / "vendor").symlink_to("../drive")
    (workspace.root / "b.comp").symlink_to("../b.comp")
    workspace.build_well()
    built = workspace.outputs()
    (workspace.top / "b.comp").unlink()
    assert workspace.errors() == [
        "b.comp:1: error: this link leads to no file; mend it, delete it or `exclude` it"
    ]
    (workspace.top / "drive").rename(workspace.top / "unmounted")
    with pytest.raises(ConfigError, match=r"vendor.* led to shaders and now leads nowhere"):
        workspace.build()
    assert workspace.build(check=True).removed == []
    assert workspace.outputs() == built
    (workspace.root / "vendor").unlink()
    assert "vulkan1.3/shaders/vendor/a.comp.spv" in workspace.build().removed
