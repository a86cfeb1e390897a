"""Judges a shader's GPU figures against accepted ones, and remembers which modules are worse.

Dagster's check `gpu_cost`, `--watch` and `diff --since` all call `judge`. They differ in what is accepted:
what Dagster has stored, the figures at the start of the watch, or those of the revision.
"""

from collections.abc import Collection, Sequence
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from shader_assets.base.grouping import grouped
from shader_assets.gpu.chips import chip_named
from shader_assets.gpu.model import MeasuredModule, is_worse, judged_figures, worst

NEW_AND_WORSE = "new, and worse than the shader's other modules: "
"""The words before the figures of a standing that `is_new`."""


class Reading(Struct, frozen=True, omit_defaults=True):
    """One module's figures on one GPU, and what gave them. The fields are those of `MeasuredModule`.

    Dagster stores these. Those of release f69898f have only the first two fields.
    """

    figures: dict[str, int]
    driver: str
    build: str = ""
    code: str = ""
    is_partial: bool = False
    """Whether some of the module's entry points or pipelines are not measured."""

    @classmethod
    def of(cls, module: MeasuredModule) -> Self:
        """Returns the reading of a module that a GPU step has just given."""
        return cls(module.figures, module.driver, module.build, module.code, bool(module.reason))

    def has_driver_of(self, other: "Reading") -> bool:
        """Returns whether two readings are from the same build of a driver, for the same chip."""
        return self.build == other.build if self.build and other.build else self.driver == other.driver

    def is_comparable_to(self, other: "Reading") -> bool:
        """Returns whether only a change of code can make this reading's figures differ from another's."""
        return bool(self.figures) and self.has_driver_of(other) and self.is_partial == other.is_partial


class Standing(Struct, frozen=True, omit_defaults=True):
    """How one module stands on one GPU against its accepted figures. Dagster stores these."""

    module: str
    """The module's path in its set."""
    gpu: str
    accepted: Reading
    worse: Reading | None = None
    """The figures that are worse than the accepted ones, for as long as that warning stands."""
    good_code: str = ""
    """The module's `code` when it last passed, where that is not the accepted reading's."""
    is_new: bool = False
    """Whether it is a variant that was never accepted. `accepted` then has the worst of the other ones."""

    @property
    def code(self) -> str:
        """The module's `code` when it was last judged."""
        return self.worse.code if self.worse else self.good_code or self.accepted.code

    def has_passed(self, code: str) -> bool:
        """Returns whether `code` is that of the accepted module, or of the last one that passed."""
        return bool(code) and code in (self.accepted.code, self.good_code)


def judge(known: Sequence[Standing], modules: Sequence[MeasuredModule]) -> list[Standing]:
    """Returns how one shader's modules stand, given its GPU step's value and what the last call returned.

    With nothing `known`, the figures are accepted. The result keeps the variants and GPUs that have gone, so
    that they are judged as before if they come back. `warnings` picks those that matter now.
    """
    codes = {module.name.path: module.code for module in modules}
    readings = {(module.name.path, module.gpu): Reading.of(module) for module in modules}
    found = {}
    for key, old in under_present_names(known, modules).items():
        now = readings.get(key) or Reading({}, "", code=codes.get(old.module, ""))
        is_removed = codes and old.module not in codes
        # A variant that was never accepted starts again with a new driver, beside what that gives the others.
        if not (old.is_new and (is_removed or (now.figures and not now.has_driver_of(old.accepted)))):
            found[key] = _updated(old, now)
    measured = (old for old in found.values() if old.accepted.figures and not old.is_new)
    others = grouped(measured, lambda old: old.gpu)
    limits: dict[str, Reading] = {}
    for (path, gpu), now in readings.items():
        if (path, gpu) in found:
            continue
        if gpu not in others:
            found[path, gpu] = Standing(path, gpu, now)
        elif now.figures:  # A new variant that is not measured is judged when it is.
            limits[gpu] = limits.get(gpu) or _worst_accepted(others[gpu], codes, now)
            found[path, gpu] = _updated(Standing(path, gpu, limits[gpu], is_new=True), now)
    return list(found.values())


def warnings(standings: Sequence[Standing], modules: Sequence[MeasuredModule]) -> list[Standing]:
    """Returns the standings that are worse than accepted, without those of variants that have been removed.

    If no GPU gave any result, nothing is known to be removed.
    """
    present = {module.name.path for module in modules}
    return [found for found in standings if found.worse and (found.module in present or not present)]


def accept(known: Sequence[Standing], modules: Sequence[MeasuredModule]) -> list[Standing]:
    """Returns one shader's standings with today's figures as the accepted ones, and no removed variants.

    Where a module has no figures today, those that it was warned of are accepted.
    """
    today = {(found.module, found.gpu): found for found in judge((), modules)}
    present = {path for path, _ in today}
    for old in judge(known, modules):
        new = today.get((old.module, old.gpu))
        if (old.module in present or not present) and not (new and new.accepted.figures):
            today[old.module, old.gpu] = Standing(old.module, old.gpu, old.worse or old.accepted)
    return list(today.values())


def under_present_names(
    known: Sequence[Standing], modules: Sequence[MeasuredModule]
) -> dict[tuple[str, str], Standing]:
    """Returns the known standings by module and GPU, under the names that those have now.

    A chip is followed from one of its names to another, and a renamed variant by its code.
    """
    paths, gpus = {module.name.path for module in modules}, {module.gpu for module in modules}
    aliases = {chip_named(gpu): gpu for gpu in sorted(gpus - {old.gpu for old in known})}
    found = {}
    for old in known:
        gpu = old.gpu if old.gpu in gpus else aliases.get(chip_named(old.gpu), old.gpu)
        found[old.module, gpu] = replace(old, gpu=gpu)
    new_paths = paths - {old.module for old in known}
    by_code = grouped((m for m in modules if m.name.path in new_paths and m.code), lambda module: module.code)
    for (path, gpu), old in list(found.items()):
        if path not in paths and old.code in by_code:
            del found[path, gpu]
            found |= {(m.name.path, gpu): replace(old, module=m.name.path) for m in by_code[old.code]}
    return found


def _updated(old: Standing, now: Reading) -> Standing:
    """Returns a known module's standing after a new reading, which has no figures if it is not measured."""
    accepted, afresh = old.accepted, Standing(old.module, old.gpu, now)
    if not accepted.figures:
        return afresh if now.figures else old
    looks_worse, is_same_driver = is_worse(accepted.figures, now.figures), now.has_driver_of(accepted)
    # Release f69898f stored no code. Unless a warning stands, a new driver is then taken to have come alone.
    is_migrated = not accepted.code and not old.is_new
    is_only_the_driver = now.figures and not (is_same_driver or old.worse or old.good_code)
    if is_migrated and (now.figures == accepted.figures or is_only_the_driver):
        return afresh
    if now.is_comparable_to(accepted):
        if looks_worse:
            return replace(old, worse=now)
        good_code = "" if now.code == accepted.code else now.code
        return afresh if old.is_new else replace(old, worse=None, good_code=good_code)
    # The driver may be what moved the figures, so they count only for code that has not passed before.
    if not old.has_passed(now.code):
        if looks_worse:
            return replace(old, worse=now)
        # Good figures show a repair only if they come from the driver that gave the bad ones.
        if old.worse and not now.is_comparable_to(old.worse):
            return old
    if not now.figures or (is_same_driver and now.is_partial):
        return replace(old, worse=None)
    return afresh


def _worst_accepted(others: Sequence[Standing], present: Collection[str], now: Reading) -> Reading:
    """Returns what a shader's new variant is judged against: the worst accepted figures of its `others`.

    `now` is the variant's reading. Modules that are not `present` count only if its driver measured them, or
    if there are no others. The result has another driver than `now` if any of those that count has.
    """
    current = [old for old in others if old.module in present or old.accepted.has_driver_of(now)]
    readings = [old.accepted for old in current or others]
    origin = next((reading for reading in readings if not reading.has_driver_of(now)), now)
    figures = judged_figures(worst(reading.figures for reading in readings))
    return Reading(figures, origin.driver, origin.build, is_partial=now.is_partial)
