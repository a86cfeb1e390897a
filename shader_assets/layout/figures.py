"""The numbers that are measured on each shipped module. Budgets, the report and Dagster all read these."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from shader_assets.layout.model import Layout


class Figure(Struct, frozen=True):
    name: str
    """Its column in the report, and unless they have their own below, its budget and Dagster's name."""
    title: str
    measure: "Callable[[bytes, Layout], int]"
    """From the shipped module and its declared layout. It runs in a worker."""
    combine: Callable[[Iterable[int]], int] = sum
    """Gives one number for several modules."""
    in_bytes: bool = False
    """Whether a budget may have a unit, as in "24 KB"."""
    budget_name: str | None = None
    dagster_name: str | None = None

    @property
    def metadata_key(self) -> str:
        """What Dagster's metadata calls it."""
        return self.dagster_name or self.name


def descriptors_by_type(layout: "Layout") -> Counter[str]:
    """Aliases share a slot, and an unbounded array takes at least one descriptor."""
    counts = Counter[str]()
    for (_, _, kind), count in {(d.set, d.binding, d.type): d.count or 1 for d in layout.descriptors}.items():
        counts[kind] += count
    return counts


def _instructions(spirv: bytes, _: "Layout") -> int:
    from shader_assets.spirv.module import count_instructions

    return count_instructions(spirv)


def _push_bytes(_: bytes, layout: "Layout") -> int:
    return max((block.offset + block.size for block in layout.push_constants), default=0)


FIGURES = (
    Figure("size", "Bytes", lambda spirv, _: len(spirv), in_bytes=True, dagster_name="size_bytes"),
    Figure("instructions", "Instructions", _instructions),
    Figure("descriptors", "Descriptors", lambda _, layout: descriptors_by_type(layout).total(), max),
    Figure("push_bytes", "Push bytes", _push_bytes, max, in_bytes=True, budget_name="push_constant_bytes"),
)
BUDGETS = {figure.budget_name or figure.name: figure for figure in FIGURES}


class GpuFigure(Struct, frozen=True):
    """A number that a driver gives. `gpu/statistics.py` has each driver's name for it."""

    name: str
    title: str
    more_is_better: bool = False
    has_budget: bool = False


GPU_FIGURES = (
    GpuFigure("registers", "Registers", has_budget=True),
    GpuFigure("occupancy", "Occupancy", more_is_better=True, has_budget=True),
    GpuFigure("spills", "Spills", has_budget=True),
    GpuFigure("scratch_bytes", "Scratch bytes"),
    GpuFigure("shared_bytes", "Shared bytes"),
    GpuFigure("instructions", "Instructions"),
    GpuFigure("code_bytes", "Code bytes"),
)
GPU_BUDGETS = {figure.name: figure for figure in GPU_FIGURES if figure.has_budget}


def measure(spirv: bytes, layout: "Layout") -> dict[str, int]:
    return {figure.name: figure.measure(spirv, layout) for figure in FIGURES}
