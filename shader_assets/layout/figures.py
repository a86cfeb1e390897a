"""The figures: the numbers that are measured on each edited module, by us or by a GPU's driver.

Budgets, the report and Dagster all follow the tables here. The table of GPU figures is not in `gpu/`, because
the settings need its names in every project.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from shader_assets.layout.model import Layout


class Figure(Struct, frozen=True):
    """A number that is measured on each module without a GPU, such as its size in bytes."""

    name: str
    """Its column in the report. Also its name in `budgets` and in Dagster, unless those are given below."""
    title: str
    measure: "Callable[[bytes, Layout], int]"
    """Computes it from the edited module, which may be DXIL, and its declared layout. It runs in a worker."""
    combine: Callable[[Iterable[int]], int] = sum
    """Gives one number for several modules."""
    in_bytes: bool = False
    """Whether a budget may have a unit, as in "24 KB"."""
    budget_name: str | None = None
    dagster_name: str | None = None

    @property
    def metadata_key(self) -> str:
        """The figure's key in the metadata of a Dagster asset."""
        return self.dagster_name or self.name


def descriptors_by_type(layout: "Layout") -> Counter[str]:
    """Returns how many descriptors of each type a module declares.

    An array counts its length, or 1 if it is unbounded. Aliases of one binding count once.
    """
    from shader_assets.layout.model import NO_REGISTER

    slots = {
        (found.slot, found.name if found.binding == NO_REGISTER else "", found.type): found.count or 1
        for found in layout.as_compiled().descriptors
    }
    counts = Counter[str]()
    for (_, _, kind), count in slots.items():
        counts[kind] += count
    return counts


def _instructions(spirv: bytes, _: "Layout") -> int:
    """Returns the number of SPIR-V instructions in a module."""
    from shader_assets.spirv.module import count_instructions

    return count_instructions(spirv)


def _push_bytes(_: bytes, layout: "Layout") -> int:
    """Returns the offset in bytes at which a module's push constants end, or 0 if it has none.

    For DXIL it returns the size of all the root constants in the module's root signature.
    """
    if layout.root_signature:
        return sum(parameter.size or 0 for parameter in layout.root_signature.parameters)
    return max((block.offset + block.size for block in layout.push_constants), default=0)


FIGURES = (
    Figure("size", "Bytes", lambda spirv, _: len(spirv), in_bytes=True, dagster_name="size_bytes"),
    Figure("instructions", "Instructions", _instructions),
    Figure("descriptors", "Descriptors", lambda _, layout: descriptors_by_type(layout).total(), max),
    Figure("push_bytes", "Push bytes", _push_bytes, max, in_bytes=True, budget_name="push_constant_bytes"),
)
BUDGETS = {figure.budget_name or figure.name: figure for figure in FIGURES}
"""The figures by their names in the setting `budgets`."""


class GpuFigure(Struct, frozen=True):
    """A number that a GPU's driver gives for a module. `gpu/statistics.py` has each driver's name for it."""

    name: str
    title: str
    more_is_better: bool = False
    has_budget: bool = False
    in_bytes: bool = False
    """Whether a budget may have a unit, as in "4 KB"."""


GPU_FIGURES = (
    GpuFigure("registers", "Registers", has_budget=True),
    GpuFigure("occupancy", "Occupancy", more_is_better=True, has_budget=True),
    GpuFigure("spills", "Spills", has_budget=True),
    GpuFigure("scratch_bytes", "Scratch bytes", has_budget=True, in_bytes=True),
    GpuFigure("shared_bytes", "Shared bytes"),
    GpuFigure("instructions", "Instructions"),
    GpuFigure("code_bytes", "Code bytes"),
)
GPU_BUDGETS = {figure.name: figure for figure in GPU_FIGURES if figure.has_budget}
"""The GPU figures that the setting `budgets` can limit, by name."""


def measure(module: bytes, layout: "Layout", **known: int) -> dict[str, int]:
    """Returns the value of each of `FIGURES` for one module, by name. Those in `known` are not measured."""
    return {
        figure.name: known[figure.name] if figure.name in known else figure.measure(module, layout)
        for figure in FIGURES
    }
