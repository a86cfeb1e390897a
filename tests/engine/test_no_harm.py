"""No option, link, read-only folder or second build makes a build harm a file, or misreport what it did."""

import json
import resource
import shutil
from functools import partial

import pytest

import shader_assets
from shader_assets.builder import Builder
from shader_assets.engine.registry import Publisher, Registry
from shader_assets.errors import ConfigError
from tests.engine.test_copies import BESIDE, copies
from tests.support.projects import COMMAND, OBEYING_MODES, Workspace, compute, visible_files


@pytest.fixture
def builder(workspace):
    """Keeps one worker for all the builds of a test."""
    with Builder(workspace.root, cache=workspace.cache, jobs=1) as builder:
        yield builder


def texts(result):
    return "\n".join(map(str, result.diagnostics))


def test_an_option_that_leaves_copies_out_never_removes_them(workspace):
    workspace.write({"a.comp": compute(), "b.comp": compute(2), "c.comp": compute(3)}).configure(BESIDE)
    workspace.build_well()
    first = copies(workspace)
    (workspace.root / "c.comp").unlink()
    workspace.build_well(copies=False)
    assert copies(workspace) == first
    # The copies pass to the steps of the renamed set, of which only one shader is selected.
    result = workspace.configure(f"{BESIDE}\n[sets.renamed]").build_well(select=["a.comp"])
    assert [path for path in result.removed + result.written if path.startswith("..")] == ["../c.comp.spv"]
    assert sorted(copies(workspace)) == ["a.comp.spv", "b.comp.spv"]
    assert "removed ../b.comp.spv\n" in workspace.configure("[sets.renamed]").cli("build").stdout


def test_only_copies_that_a_build_wrote_are_removed_even_after_the_output_folder_is_deleted(
    workspace, builder
):
    workspace.write({"a.comp": compute(), "b.comp": compute(2), "c.comp": compute(3)})
    builder.build()
    workspace.write({"a.comp.spv": workspace.module("a.comp")}).configure(BESIDE)
    assert builder.build().written == ["../b.comp.spv", "../c.comp.spv"]
    shutil.rmtree(workspace.out)
    (workspace.root / "c.comp").unlink()
    assert builder.build().removed == ["../c.comp.spv"]
    done = workspace.configure("").cli("build")
    assert done.stdout == "removed ../b.comp.spv\nremoved 1 file\n"
    assert "a.comp.spv any more, but it stays, since no build into this output folder wrote it" in done.stderr
    assert workspace.cli("build").stderr == "" and list(copies(workspace)) == ["a.comp.spv"]


def test_a_file_that_cannot_be_removed_is_an_error_and_goes_later(workspace):
    workspace.write({"a.comp": compute(), "b.comp": compute(2)}).configure("copy_to = 'game/{name}.spv'")
    workspace.build_well()
    (workspace.root / "b.comp").unlink()
    (workspace.root / "game").chmod(0o555)
    workspace.command = [*OBEYING_MODES, *COMMAND]
    done = workspace.cli("build", "--json")
    (workspace.root / "game").chmod(0o755)
    result = json.loads(done.stdout)
    assert (done.returncode, result["failed"]) == (1, ["../game/b.comp.spv"])
    assert result["removed"] == ["vulkan1.3/shaders/b.comp.json", "vulkan1.3/shaders/b.comp.spv"]
    assert f"cannot remove {workspace.root}/game/b.comp.spv: Permission denied" in done.stderr
    assert workspace.build(check=True).removed == workspace.build_well().removed == ["../game/b.comp.spv"]


@pytest.mark.parametrize("pattern", ["{stem}.spv", "new/deep/{stem}.spv", "../far/{stem}.spv", "x/{stem}"])
def test_a_copy_never_becomes_a_source(workspace, builder, pattern):
    (workspace.top / "far").mkdir()
    (workspace.root / "near").symlink_to("../far")
    sets = "[sets.shaders]\nsources = ['**', '**/*.spv']"
    workspace.write({"a.comp.glsl": compute()}).configure(f"copy_to = '{pattern}'\n{sets}")
    for _ in range(2):
        assert "would become a source" in texts(builder.build())
    workspace.configure(f"copy_to = '{pattern}'\nexclude = ['a.comp.spv', 'new', 'near', 'x']\n{sets}")
    assert len(builder.build().written) == 1
    assert builder.build().written == []


def test_outputs_are_no_sources_through_a_link_in_either_direction(workspace, builder):
    workspace.write({"a.comp": compute()}).configure("[sets.fx]\nsources = ['**', '**/*.spv']")
    (workspace.root / "assets").mkdir()
    workspace.out.mkdir()
    (workspace.out / "vulkan1.3").symlink_to("../assets")
    (workspace.root / "game").symlink_to("build/vulkan1.3/fx")
    (workspace.root / "one.spv").symlink_to("build/vulkan1.3/fx/a.comp.spv")
    assert builder.build().compiled == ["a.comp"]
    assert builder.build().written == []
    (workspace.out / "vulkan1.1").symlink_to("vulkan1.3")
    workspace.configure("targets = ['vulkan1.1', 'vulkan1.3']\n[sets.fx]")
    with pytest.raises(ConfigError, match=r"outputs of both vulkan1\.1/fx and vulkan1\.3/fx"):
        builder.build()


def test_a_link_at_an_outputs_path_is_never_replaced_or_removed(workspace, builder):
    workspace.write({"a.comp": compute(), "b.comp": compute(2), "c.comp": compute(3)}).configure(BESIDE)
    builder.build()
    links = {
        "a.comp.spv": (workspace.root / "a.comp.spv").rename(workspace.top / "moved.spv"),
        "b.comp.spv": workspace.out / "vulkan1.3/shaders/b.comp.spv",
        "c.comp.spv": workspace.top / "moved-too.spv",
    }
    (workspace.root / "c.comp.spv").rename(links["c.comp.spv"])
    (workspace.root / "b.comp.spv").unlink()
    for name, target in links.items():
        (workspace.root / name).symlink_to(target)
    workspace.write({"a.comp": compute(4), "b.comp": compute(5)})
    (workspace.root / "c.comp").unlink()
    assert builder.build(check=True).ok
    result = builder.build()
    assert result.ok and "c.comp.spv any more, but it stays, since it is a link" in texts(result)
    assert all((workspace.root / name).is_symlink() for name in links)
    assert links["a.comp.spv"].read_bytes() == workspace.module("a.comp")

    theirs = links["c.comp.spv"].read_bytes()
    links["b.comp.spv"].unlink()
    links["b.comp.spv"].symlink_to(links["c.comp.spv"])
    (workspace.root / "a.comp.spv").unlink()
    (workspace.root / "a.comp.spv").symlink_to("nowhere")
    result = builder.build()
    assert result.failed == ["a.comp", "b.comp"] and texts(result).count("and is a link to") == 2
    assert links["c.comp.spv"].read_bytes() == theirs


def test_copies_stay_when_their_folder_moves_behind_a_link(workspace, builder):
    workspace.write({"a.comp": compute()}).configure("copy_to = 'game/{name}.spv'")
    builder.build()
    (workspace.root / "game").symlink_to((workspace.root / "game").rename(workspace.root / "moved"))
    assert builder.build().removed == [] and list(copies(workspace)) == ["moved/a.comp.spv"]
    workspace.configure("")
    assert builder.build().removed == ["../moved/a.comp.spv"]


def test_two_builds_never_fight_over_a_copy(workspace):
    settings = "copy_to = '../../game/{name}.spv'\ndefines.N = 1"
    first, other = (Workspace(workspace.top / name).configure(settings) for name in ("first", "other"))
    copy = workspace.top / "game/a.comp.spv"
    first.write({"a.comp": compute("N")}).build_well()
    (error,) = first.errors(out=workspace.top / "debug", defines={"N": 2})
    assert f"belongs to the build of {first.root} into {first.out}; give this build --no-copies" in error
    assert "belongs to the build" in other.write({"a.comp": compute(3)}).errors()[0]
    assert copy.read_bytes() == first.module("a.comp")
    # With the same macros they want the same bytes, as two configurations of CMake do.
    assert (
        "../game/a.comp.spv"
        in first.write({"a.comp": compute(4)}).build_well(out=workspace.top / "b").written
    )
    copy.unlink()
    other.build_well()
    assert f"belongs to the build of {other.root}" in first.errors()[0]


def test_the_list_of_copies_forgets_a_project_that_is_gone(tmp_path, monkeypatch):
    monkeypatch.setenv("SHADER_ASSETS_HOME", str(tmp_path))
    for name in "abc":
        (project := tmp_path / name).mkdir()
        Registry(Publisher(bytes(project / "build"), bytes(project), "")).save([])
        if name == "b":
            project.rmdir()
    assert len(list((tmp_path / "copies").iterdir())) == 2


def test_commands_that_report_publish_and_remove_nothing(workspace):
    workspace.write({"a.comp": compute("N"), "b.comp": compute()}).configure(f"{BESIDE}\ndefines.N = 1")
    workspace.build_well(defines={"N": 4})
    (workspace.root / "b.comp").unlink()
    before = visible_files(workspace.root)
    for options in (["report"], ["explain", "-DN=4", "--no-copies", "-j1"]):
        assert workspace.cli(*options).returncode == 0
    (row,) = json.loads(workspace.cli("report", "--json", "-DN=4").stdout)["modules"]
    assert row["sha256"] == workspace.manifest("a.comp")["spirv_sha256"]
    assert len(shader_assets.report_table(workspace.root, cache=workspace.cache, jobs=1)) == 1
    assert visible_files(workspace.root) == before


def test_a_write_that_fails_midway_leaves_no_partial_file(workspace):
    def limited(size, *arguments):
        limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size))
        # Python would leave half a file of bytecode.
        return workspace.cli(*arguments, preexec_fn=limit, env={"PYTHONDONTWRITEBYTECODE": "1"})

    workspace.write({"a.comp": compute()}).build_well()
    before = visible_files(workspace.write({"old.html": "the last report"}).root)
    for options in (["report", "-o", "old.html"], ["build", "--stamp", "../stamp", "--depfile", "../rule.d"]):
        done = limited(100, *options)
        assert done.returncode == 1 and f"File too large: '{options[-1]}'" in done.stderr
    assert not (workspace.top / "stamp").exists()
    # There is room for the settings, but not for their schema.
    assert "shaders.schema.json: error: cannot write" in limited(10_000, "init", "-j1").stderr
    assert visible_files(workspace.root) == before
