"""`copy_to` puts each module where the engine loads it, and the copy is an output like any other."""

import contextlib
import os

import pytest

from shader_assets.engine import files
from shader_assets.errors import ConfigError
from tests.cli.test_watch import watching
from tests.support.projects import compute, visible_files

BESIDE = "copy_to = '{dir}/{stem}.spv'"
HLSL = "[numthreads(1, 1, 1)] void main() {}"


def copies(workspace):
    found = visible_files(workspace.root).items()
    return {path: data for path, data in found if path.endswith(".spv") and not path.startswith("build/")}


def test_a_copy_is_published_checked_restored_and_removed(workspace):
    workspace.write({"fx/a.comp.glsl": compute(), "b.comp": compute(2)}).configure(BESIDE)
    assert "../fx/a.comp.spv" in workspace.build(check=True).written and not copies(workspace)
    workspace.build_well()
    first = copies(workspace)
    assert first == {
        "fx/a.comp.spv": workspace.module("fx/a.comp.glsl"),
        "b.comp.spv": workspace.module("b.comp"),
    }
    assert [workspace.cli("build").stdout for _ in range(2)] == ["up to date\n"] * 2
    workspace.write({"b.comp.spv": first["fx/a.comp.spv"]})
    assert "../b.comp.spv is not current" in workspace.cli("build", "--check").stdout
    with (workspace.root / "b.comp.spv").open("rb") as held:
        assert workspace.cli("build").stdout == "wrote 1 file\n"
        assert held.read() == first["fx/a.comp.spv"]
    (workspace.root / "fx/a.comp.glsl").unlink()
    workspace.build_well()
    assert copies(workspace) == {"b.comp.spv": first["b.comp.spv"]}
    workspace.configure("").build_well()
    assert not copies(workspace)


def test_every_field_is_filled_and_an_empty_one_takes_its_mark_along(workspace):
    workspace.write({"fx/a.comp.HLSL": HLSL, "b.comp": compute("N"), "c.comp": compute()}).configure(r"""
        copy_to = 'bin\{target}/{set}/{dir}/{name}+{stem}-{stage}_{entry}.{variant}.spv'
        rules = [{ match = "b.comp", variants.N = [4] }, { match = "c.comp", copy_to = false }]
    """)
    workspace.build_well()
    assert sorted(copies(workspace)) == [
        "bin/vulkan1.3/shaders/b.comp+b.comp-comp.N-4.spv",
        "bin/vulkan1.3/shaders/fx/a.comp.HLSL+a.comp-comp_main.spv",
    ]


def test_an_output_folder_behind_a_link_does_not_move_the_copies(workspace):
    (elsewhere := workspace.top / "far/away").mkdir(parents=True)
    workspace.out.symlink_to(elsewhere)
    workspace.write({"a.comp": compute()}).configure(BESIDE).build_well()
    assert list(copies(workspace)) == ["a.comp.spv"]


def test_only_a_module_is_ever_written_over(workspace):
    workspace.write({"a.comp": compute(), "b.comp": compute(2)}).build_well()
    workspace.write({"a.comp.spv": workspace.module("b.comp")}).configure(BESIDE).build_well()
    assert copies(workspace)["a.comp.spv"] == workspace.module("a.comp")
    (error,) = workspace.write({"b.comp.spv": "notes"}).errors()
    assert "b.comp.spv is in the way of an output, and is not a SPIR-V module" in error
    (workspace.root / "b.comp").unlink()
    workspace.build_well()
    assert copies(workspace)["b.comp.spv"] == b"notes"


def test_a_prebuilt_source_is_never_written_over(workspace):
    workspace.write({"a.comp": compute(), "b.comp": compute(2)}).build_well()
    workspace.write({"a.comp.spv": (theirs := workspace.module("b.comp"))})
    workspace.configure(f"{BESIDE}\n[sets.shaders]\nsources = ['a.comp', 'a.comp.spv']")
    assert "its copy would replace the source a.comp.spv" in workspace.errors()[0]
    assert copies(workspace)["a.comp.spv"] == theirs


@pytest.mark.parametrize(
    ("more", "settings"),
    [({"a.comp.hlsl": HLSL}, ""), ({}, "variants.N = [1, 2]"), ({}, "targets = ['vulkan1.1', 'vulkan1.3']")],
)
def test_two_modules_on_one_path_are_an_error(workspace, more, settings):
    workspace.write({"a.comp": compute()} | more).configure(f"{BESIDE}\n{settings}")
    advice = (
        "they are for vulkan1.1 and vulkan1.3, so put {target}"
        if "targets" in settings
        else "tell them apart"
    )
    assert (
        f"written to ../a.comp.spv (from the output folder); {advice} in `copy_to`" in workspace.errors()[0]
    )
    assert not copies(workspace)


@pytest.mark.parametrize("pattern", ["{file}.spv", "{stem.spv", "{0.__class__}", "bin/"])
def test_a_wrong_pattern_is_refused_with_its_line(workspace, pattern):
    with pytest.raises(ConfigError, match=r"shaders\.toml:2: error: copy_to: "):
        workspace.configure(f"\ncopy_to = '{pattern}'").build()


def test_the_watch_follows_copies_and_does_not_take_them_for_modules(workspace):
    workspace.write({"a.comp": compute(), "b.comp": compute(2)}).configure(BESIDE)
    with watching(workspace) as until:
        (workspace.root / "a.comp.spv").unlink()
        until("wrote 1 file")
        (workspace.root / "b.comp").unlink()
        assert until("removed") == "b.comp (vulkan1.3): removed\n"
    assert list(copies(workspace)) == ["a.comp.spv"]


@pytest.mark.parametrize(
    ("system", "refusals", "works"), [("win32", 3, True), ("win32", 99, False), ("linux", 1, False)]
)
def test_on_windows_a_rename_is_tried_again_for_a_moment(tmp_path, monkeypatch, system, refusals, works):
    def replace(source, destination, real=os.replace):
        if len(pauses) < refusals:
            raise PermissionError(13, "it is open")
        real(source, destination)

    pauses = []
    (file := tmp_path / "a.spv").write_bytes(b"old")
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", system)
        patch.setattr("os.replace", replace)
        patch.setattr("time.sleep", pauses.append)
        with contextlib.nullcontext() if works else pytest.raises(PermissionError):
            files.replace_files({str(file): b"new"})
    assert (file.read_bytes(), os.listdir(tmp_path)) == (b"new" if works else b"old", ["a.spv"])
    assert sum(pauses) < 3


def test_a_copy_that_has_become_a_source_stays(workspace):
    workspace.write({"a.comp": compute(), "b.comp": compute(2)}).configure(BESIDE).build_well()
    (workspace.root / "b.comp").unlink()
    workspace.configure(f"{BESIDE}\n[sets.shaders]\nsources = ['*.comp', 'b.comp.spv']").build_well()
    assert "b.comp.spv" in copies(workspace)


def test_a_link_hides_neither_a_source_nor_another_copy(workspace):
    workspace.write({"real/a.comp": compute()}).build_well()
    (workspace.root / "linked").symlink_to("real")
    assert "would both be written" in workspace.configure(BESIDE).errors()[0]
    workspace.write({"real/a.comp.spv": workspace.module("real/a.comp")})
    workspace.configure(
        "copy_to = 'linked/{stem}.spv'\n[sets.shaders]\nsources = ['real/a.comp', 'real/*.spv']"
    )
    assert "would replace the source" in workspace.errors()[0]


def test_a_second_output_folder_or_a_target_on_trial_can_leave_the_copies_alone(workspace):
    workspace.write({"a.comp": compute("N")}).configure(f"{BESIDE}\ndefines.N = 1").build_well()
    first = copies(workspace)
    assert workspace.cli("build", "--out", "../debug", "-DN=2", "--no-copies").returncode == 0
    workspace.build_well(targets=["vulkan1.1"])
    assert copies(workspace) == first
