"""Profiles that share `copy_to` or `out`: the files follow the last build that a user started."""

import pytest

from shader_assets.builder import Builder
from shader_assets.errors import ConfigError
from tests.support.projects import compute, visible_files

SETTINGS = """copy_to = "spv/{stem}.{variant}.spv"
warnings = "hide"
[profiles.debug]
defines.SIZE = 2
rules = [{ match = "same.comp", variants.VIEW = [0, 1] }]
[profiles.release]
defines.SIZE = 3
exclude = "probe.comp"
"""


@pytest.fixture
def game(workspace):
    shaders = {"a.comp": compute("SIZE"), "same.comp": compute(), "probe.comp": compute(5)}
    return workspace.write(shaders).configure(SETTINGS)


def modules(game, profile):
    files = visible_files(game.root / f"build-{profile}/vulkan1.3/shaders")
    return {name: data for name, data in files.items() if name.endswith(".spv")}


@pytest.mark.parametrize("size", ["SIZE", "1"])
def test_a_switch_leaves_exactly_the_copies_of_the_new_profile(game, size):
    game.write({"a.comp": compute(size)})
    for turn, profile in enumerate(["debug", "release", "debug", "release"]):
        before = visible_files(game.root / "spv")
        expected = game.build(profile=profile, check=True)
        assert visible_files(game.root / "spv") == before
        result = game.build_well(profile=profile)
        assert visible_files(game.root / "spv") == modules(game, profile)
        assert (result.written, result.removed) == (expected.written, expected.removed)
        assert result.diagnostics == [] and (turn < 2 or result.compiled == [])
        again = game.build_well(profile=profile)
        assert again.written == again.removed == []


def test_a_deleted_shader_loses_its_copy_whichever_profile_wrote_it(game):
    game.build_well(profile="debug")
    game.build_well(profile="release")
    (game.root / "a.comp").unlink()
    assert game.build_well(profile="debug").diagnostics == []
    assert visible_files(game.root / "spv") == modules(game, "debug")


def test_a_switch_spares_a_changed_copy_and_those_of_a_profile_with_its_own_path(game):
    game.build_well(profile="debug")
    game.write({"spv/probe.comp.spv": modules(game, "debug")["a.comp.spv"]}).build_well(profile="release")
    assert (game.root / "spv/probe.comp.spv").exists()
    game.configure(SETTINGS + 'copy_to = "spv/ship/{stem}.spv"')
    for profile in ("debug", "release", "debug", "release"):
        game.build_well(profile=profile)
    shipped = {f"ship/{name}": data for name, data in modules(game, "release").items()}
    assert visible_files(game.root / "spv") == modules(game, "debug") | shipped


def test_a_watch_switches_at_its_start_and_does_not_undo_a_later_switch(game):
    game.build_well(profile="release", out=game.top / "first")
    with game.start("build", "--watch", "--profile", "debug", "-j1") as watch:
        try:
            assert "watching" in watch.stderr.readline()
            assert visible_files(game.root / "spv") == modules(game, "debug")
            game.build_well(profile="release")
            error = next(line for line in watch.stderr if "error" in line)
        finally:
            watch.terminate()
    assert "with --profile release; switch back with `shader-assets build --profile debug`" in error
    assert (game.root / "spv/a.comp.spv").read_bytes() == modules(game, "release")["a.comp.spv"]


def test_dagster_leaves_another_profiles_copies_but_updates_those_that_both_had_alike(game):
    game.configure(SETTINGS.replace("rules =", "# ")).build_well(profile="release")
    with Builder(game.root, cache=game.cache, jobs=1, profile="debug", for_dagster=True) as builder:
        assert builder.build().failed == ["a.comp"]
        game.build_well(profile="debug")
        game.write({"same.comp": compute(9)})
        assert builder.build().ok
    assert visible_files(game.root / "spv") == modules(game, "debug")


def test_a_watch_leaves_an_output_folder_that_another_profile_has_taken_over(game):
    game.configure(SETTINGS.replace("copy_to", "# "))
    game.build_well(profile="release", out=game.out)
    release = visible_files(game.out)
    with game.start("build", "--watch", "--profile", "debug", "--out", game.out, "-j1") as watch:
        try:
            assert "watching" in next(line for line in watch.stderr if "watching" in line or "error" in line)
            assert visible_files(game.out) != release
            game.build_well(profile="release", out=game.out)
            assert "holds the outputs of the profile release; switch back" in watch.stderr.readline()
            assert visible_files(game.out) == release
            game.build_well(profile="debug", out=game.out)
            game.write({"new.comp": compute()})
            assert any("new.comp" in line for line in watch.stdout)
        finally:
            watch.terminate()


def test_dagster_leaves_such_a_folder_however_often_it_tries(game):
    game.build_well(profile="release", out=game.out)
    release = visible_files(game.out)
    with Builder(game.root, out=game.out, cache=game.cache, profile="", for_dagster=True) as builder:
        for _ in range(2):
            with pytest.raises(ConfigError, match="switch back with `shader-assets build` into this folder"):
                builder.build()
    assert visible_files(game.out) == release
