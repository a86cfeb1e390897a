"""The data that GPU steps produce, and the functions that combine and compare its figures."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from shader_assets.errors import Diagnostic
from shader_assets.layout.figures import GPU_FIGURES
from shader_assets.project.module_name import ModuleName

Figures = Mapping[str, int]
"""A module's GPU figures, by their names in `GPU_FIGURES`. One that the driver does not give is absent."""

JUDGED = ("occupancy", "spills", "scratch_bytes")
"""The figures that can make a module worse."""


class NotMeasuredError(Exception):
    """A driver can give no figures for a pipeline. The text says why, and becomes a measurement's reason."""


class Driver(Struct, frozen=True, omit_defaults=True):
    """The identity of an opened Vulkan driver and its device, or why it could not be opened."""

    gpu: str
    """Its name in `gpus`."""
    description: str = ""
    """The device and the driver's version, for people."""
    build: str = ""
    """A hash of all about the driver and the device that can change a figure."""
    errors: tuple[Diagnostic, ...] = ()
    """Why it is not open. Nothing is then measured on this GPU."""


class Measurement(Struct, frozen=True, omit_defaults=True):
    """What a driver reports for one entry point of a module in one pipeline, or why it reports nothing."""

    entry: str
    stage: str
    """This and `entry` are empty where `reason` is about the whole module."""
    pipeline: str | None = None
    """A listed pipeline's name. Otherwise the entry point stands alone, or has a generated partner."""
    program: str = ""
    """The driver's name for the machine code. It may have merged several stages into it."""
    figures: dict[str, int] = {}
    """The figures that are common to drivers, by their names in `GPU_FIGURES`."""
    statistics: dict[str, bool | int | float] = {}
    """All of the driver's statistics, under its own names."""
    reason: str | None = None
    """Why the entry point is not measured."""


class MeasuredModule(Struct, frozen=True):
    """All the measurements of one module on one GPU. A GPU step's value is a list of these."""

    name: ModuleName
    gpu: str
    driver: str
    """The device and the driver's version, as in `Driver.description`."""
    measurements: tuple[Measurement, ...]
    build: str = ""
    """The driver's `Driver.build`. Figures can be compared only if this is the same."""
    code: str = ""
    """A hash of the SPIR-V that was measured: the module's, and that of its pipelines' other shaders."""

    @property
    def figures(self) -> dict[str, int]:
        """The worst value of each figure, over the module's entry points and pipelines."""
        return worst(measurement.figures for measurement in self.measurements)

    @property
    def reason(self) -> str | None:
        """Why the module or some of its entry points are not measured, or None if all of them are."""
        reasons = filter(None, (measurement.reason for measurement in self.measurements))
        return "; ".join(dict.fromkeys(reasons)) or None


def worst(several: Iterable[Figures]) -> dict[str, int]:
    """Returns the worst value of each figure among several sets of figures.

    That is the lowest occupancy, and the highest of the others. A figure that no set has is absent.
    """
    given, found = list(several), dict[str, int]()
    for figure in GPU_FIGURES:
        if values := [figures[figure.name] for figures in given if figure.name in figures]:
            found[figure.name] = min(values) if figure.more_is_better else max(values)
    return found


def changes(old: Figures, new: Figures) -> dict[str, tuple[int, int]]:
    """Returns the old and the new value of each figure that both sides have, where the two differ."""
    names = (figure.name for figure in GPU_FIGURES if figure.name in old and figure.name in new)
    return {name: (old[name], new[name]) for name in names if old[name] != new[name]}


def judged_figures(figures: Figures) -> dict[str, int]:
    """Returns those of a module's figures that can make it worse, which are those in `JUDGED`.

    Where a driver gives no occupancy, the registers stand in for it, since they are what limits it.
    """
    names = JUDGED if "occupancy" in figures else ("registers", *JUDGED)
    return {name: figures[name] for name in names if name in figures}


def is_worse(old: Figures, new: Figures) -> bool:
    """Returns whether a module has got worse on a GPU: one of its `judged_figures` has, whatever the rest do.

    A figure that either side lacks does not count.
    """
    judged = judged_figures({name: new[name] for name in new if name in old})
    limit = worst([old, new])
    return any(limit[name] != old[name] for name in judged)


def describe_changes(old: Figures, new: Figures) -> str:
    """Returns the changed figures in words, as in `registers 24 to 128, occupancy 32 to 8`, or "" if none."""
    titles = {figure.name: figure.title.lower() for figure in GPU_FIGURES}
    return ", ".join(f"{titles[name]} {was} to {now}" for name, (was, now) in changes(old, new).items())
