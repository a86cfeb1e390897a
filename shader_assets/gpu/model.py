"""A GPU step's value, and how two of them are compared."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from shader_assets.layout.figures import GPU_FIGURES
from shader_assets.project.module_name import ModuleName

Figures = Mapping[str, int]
"""By a name in `GPU_FIGURES`. One that the driver does not give is absent."""


class NotMeasuredError(Exception):
    """Its text says why a driver can give no figures for a pipeline."""


class Driver(Struct, frozen=True):
    gpu: str
    """As `gpus` names it."""
    description: str
    """The device and the driver's version, for people."""
    build: str
    """Stands for all of the driver and the device that can change a figure."""


class Measurement(Struct, frozen=True, omit_defaults=True):
    """One entry point of a module, in one pipeline."""

    entry: str
    stage: str
    """Both are empty where a reason is about the whole module."""
    pipeline: str | None = None
    """A listed pipeline's name. Otherwise the entry point stands alone, or has a generated partner."""
    program: str = ""
    """The driver's name for the machine code. It may have merged several stages into it."""
    figures: dict[str, int] = {}
    statistics: dict[str, bool | int | float] = {}
    """The driver's own list."""
    reason: str | None = None
    """Why it is not measured."""


class MeasuredModule(Struct, frozen=True):
    """A GPU step's value is a list of these: one for each module and GPU."""

    name: ModuleName
    gpu: str
    driver: str
    """Its `Driver.description`."""
    measurements: tuple[Measurement, ...]

    @property
    def figures(self) -> dict[str, int]:
        """The worst of each, over its entry points and pipelines."""
        return worst(each.figures for each in self.measurements)

    @property
    def reason(self) -> str | None:
        """Why it is not measured, or some of it is not."""
        return "; ".join(dict.fromkeys(each.reason for each in self.measurements if each.reason)) or None


def worst(several: Iterable[Figures]) -> dict[str, int]:
    given = list(several)
    values = {figure: [each[figure.name] for each in given if figure.name in each] for figure in GPU_FIGURES}
    return {f.name: (min if f.more_is_better else max)(found) for f, found in values.items() if found}


def changes(old: Figures, new: Figures) -> dict[str, tuple[int, int]]:
    """The figures that both have, where they differ."""
    names = (figure.name for figure in GPU_FIGURES if figure.name in old and figure.name in new)
    return {name: (old[name], new[name]) for name in names if old[name] != new[name]}


def is_worse(old: Figures, new: Figures) -> bool:
    """Returns whether a module has got worse on a GPU: its occupancy has fallen, or it spills more."""
    moved = changes(old, new)
    occupancy, spills = moved.get("occupancy", (0, 0)), moved.get("spills", (0, 0))
    return occupancy[1] < occupancy[0] or spills[1] > spills[0]


def describe_changes(old: Figures, new: Figures) -> str:
    """Such as `registers 24 to 128, occupancy 32 to 8`. Empty if there are none."""
    titles = {figure.name: figure.title.lower() for figure in GPU_FIGURES}
    return ", ".join(f"{titles[name]} {was} to {now}" for name, (was, now) in changes(old, new).items())
