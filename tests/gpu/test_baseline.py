"""Judging against accepted figures, with made-up results for what one machine's driver cannot show."""

import random

import pytest

from shader_assets.gpu import baseline
from shader_assets.gpu.model import MeasuredModule, Measurement, is_worse
from shader_assets.project.module_name import ModuleName


def module(occupancy, code, variant="a", gpu="navi21", build="1", reason=None):
    """One module's result on one GPU. With `occupancy` None, it has no figures."""
    measurements = [Measurement("main", "compute", figures={"occupancy": occupancy})] * bool(occupancy)
    if reason or not occupancy:
        measurements.append(Measurement("", "", reason=reason or "refused"))
    return MeasuredModule(
        ModuleName("k", None, variant), gpu, f"Mesa {build}", tuple(measurements), build, code
    )


def warned(*builds):
    """Returns the modules that are warned of after each build. `"accept"` accepts the build before it."""
    known, modules, found = [], [], []
    for build in builds:
        if build == "accept":
            known = baseline.accept(known, modules)
        else:
            modules = build if isinstance(build, list) else [build]
            known = baseline.judge(known, modules)
        assert baseline.judge(known, modules) == known, "a rerun changes the verdict"
        found.append(" ".join(each.module.removeprefix("k.") for each in baseline.warnings(known, modules)))
    return found


GOOD, BAD = module(24, "good"), module(8, "bad")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"occupancy": 24, "scratch_bytes": 0}, {"occupancy": 32, "scratch_bytes": 4}, True),
        ({"occupancy": 24, "spills": 1}, {"occupancy": 24, "spills": 2}, True),
        ({"occupancy": 32, "registers": 8}, {"occupancy": 32, "registers": 24}, False),
        ({"registers": 23}, {"registers": 255}, True),
        ({"registers": 23}, {"registers": 255, "occupancy": 8}, True),
        ({"registers": 255, "instructions": 1}, {"registers": 23, "instructions": 9}, False),
        ({"occupancy": 32}, {"occupancy": 32, "spills": 9}, False),
    ],
)
def test_what_is_worse(old, new, expected):
    assert is_worse(old, new) is expected


def test_a_gain_is_kept_only_once_it_is_accepted():
    better = module(32, "better")
    assert warned(GOOD, better, GOOD, better, "accept", GOOD) == ["", "", "", "", "", "a"]


def test_a_new_driver_alone_gives_no_warning_and_its_figures_count_from_then_on():
    edited = module(32, "edited")
    later = [module(16, "edited", build="2"), module(16, "x", build="2"), module(12, "y", build="2")]
    assert warned(GOOD, edited, *later) == ["", "", "", "", "a"]


def test_a_new_driver_does_not_end_a_warning_even_if_it_does_better():
    later = [module(32, "bad", build="2"), module(32, "still bad", build="2")]
    assert warned(GOOD, BAD, *later, module(4, "good", build="2")) == ["", "a", "a", "a", ""]
    assert warned(GOOD, BAD, *later, "accept") == ["", "a", "a", "a", ""]


def test_a_repair_ends_a_warning_that_the_new_driver_has_confirmed():
    steps = (8, "bad"), (12, "less bad"), (24, "mended"), (16, "bad again")
    later = [module(occupancy, code, build="2") for occupancy, code in steps]
    assert warned(GOOD, BAD, *later) == ["", "a", "a", "a", "", "a"]
    assert warned(GOOD, *later) == ["", "a", "a", "", "a"]


@pytest.mark.parametrize(("others", "own", "expected"), [(48, 32, "b"), (8, 8, "")])
def test_a_new_driver_judges_a_new_variant_beside_what_it_gives_the_others(others, own, expected):
    later = [module(others, "good", build="2"), module(own, "heavy", "b", build="2")]
    assert warned(GOOD, [GOOD, module(8, "heavy", "b")], later) == ["", "b", expected]


def test_an_edit_that_comes_with_a_new_driver_warns_if_the_figures_are_worse():
    assert warned(GOOD, module(8, "bad", build="2"), module(16, "good", build="2")) == ["", "a", ""]
    assert warned(GOOD, module(32, "other", build="2")) == ["", ""]


def test_a_chip_keeps_its_figures_under_another_name_and_another_chip_starts_afresh():
    old, new = module(24, "good", gpu="gfx1100"), module(8, "bad", gpu="navi31")
    assert warned(old, new, module(24, "mended", gpu="gfx1100")) == ["", "a", ""]
    assert warned(GOOD, new) == ["", ""]
    assert warned(old, module(8, "bad", gpu="navi31", build="2")) == ["", "a"]


@pytest.mark.parametrize(
    "gap",
    [[], [module(None, "bad", build="")], [module(9, "bad", gpu="other")], [module(24, "bad", reason="x")]],
    ids=["no result", "a reason", "another GPU", "a part"],
)
def test_missing_figures_neither_end_a_warning_nor_change_what_is_accepted(gap):
    assert warned(GOOD, gap, BAD, gap, BAD, GOOD) == ["", "", "a", "a", "a", ""]
    assert warned(GOOD, BAD, gap, "accept", BAD) == ["", "a", "a", "", ""]


def test_figures_that_were_stored_without_their_code_meet_a_new_driver():
    stored, worse = (baseline.Reading({"occupancy": occupancy}, "an old driver") for occupancy in (24, 12))
    [passing] = baseline.judge([baseline.Standing("k.a", "navi21", stored)], [BAD])
    assert (passing.accepted, passing.worse) == (baseline.Reading.of(BAD), None)
    standing = [baseline.Standing("k.a", "navi21", stored, worse)]
    assert baseline.judge(standing, [GOOD])[0].worse is None
    confirmed = baseline.judge(standing, [BAD])
    assert (confirmed[0].accepted, confirmed[0].worse) == (stored, baseline.Reading.of(BAD))
    assert baseline.judge(confirmed, [module(32, "mended")])[0].worse is None


def test_an_undone_change_is_seen_without_figures():
    assert warned(GOOD, BAD, module(None, "good"), BAD) == ["", "a", "", "a"]


def test_a_module_that_gains_figures_warns_only_if_it_is_new():
    unmeasured, heavy = [GOOD, module(None, "heavy", "b")], [GOOD, module(8, "heavy", "b")]
    assert warned(unmeasured, heavy) == ["", ""]
    assert warned(GOOD, unmeasured, heavy) == ["", "", "b"]
    assert warned(module(32, "good", reason="x"), GOOD, BAD) == ["", "", "a"]


def test_a_warning_follows_a_renamed_variant_and_goes_with_a_removed_one():
    heavy = module(4, "heavy", "b")
    builds = [GOOD, heavy], [BAD, heavy], [heavy], [BAD, heavy], [module(8, "bad", "c"), heavy]
    assert warned(*builds, [module(24, "good", "c"), heavy]) == ["", "a", "", "a", "c", ""]


def test_a_removed_variant_sets_the_limit_for_new_ones_only_until_that_is_accepted():
    both, other = [GOOD, module(4, "heavy", "b")], [GOOD, module(8, "other", "c")]
    assert warned(both, GOOD, other) == ["", "", ""]
    assert warned(both, GOOD, "accept", other) == ["", "", "", "c"]


def test_a_new_variant_that_is_mended_is_accepted_with_its_own_figures():
    builds = ([GOOD, module(occupancy, str(occupancy), "b")] for occupancy in (8, 12, 32, 24))
    assert warned(GOOD, *builds) == ["", "b", "b", "", "b"]


@pytest.mark.parametrize("seed", range(20))
def test_with_edits_drivers_and_gaps_a_warning_stands_just_while_the_bad_edit_does(seed):
    chance, is_bad, driver, builds, expected = random.Random(seed), False, 1, [GOOD], [""]
    for _ in range(40):
        step = chance.choice(["edit", "driver", "gap"])
        is_bad ^= step == "edit"
        # Each driver has its own scale, on which the bad code has a third of the occupancy.
        driver = chance.randrange(1, 5) if step == "driver" else driver
        code, occupancy = ("bad", 8 * driver) if is_bad else ("good", 24 * driver)
        builds.append(module(None if step == "gap" else occupancy, code, build=str(driver)))
        expected.append("a" * is_bad)
    assert warned(*builds) == expected
