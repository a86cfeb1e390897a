"""A benchmark's results, and their Markdown table."""

import operator
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

Unit = Literal["s", "ms", "MB", "cores", "compiled"]
_BOUNDS = {"at least": operator.ge, "at most": operator.le, "above": operator.gt, "under": operator.lt}
HEADING = "| Work | shader-assets | Peer | Ratio | Target | Result | Bytes |\n|---|---|---|---|---|---|---|"


class Target(Struct, frozen=True):
    of: Literal["speed-up", "cost", "figure"]
    """The peer's figure over the product's, the product's over the peer's, or the product's alone."""
    bound: Literal["at least", "at most", "above", "under"]
    limit: float


class Row(Struct, frozen=True):
    work: str
    figure: float
    unit: Unit = "s"
    peer: str = ""
    peer_figure: float | None = None
    target: Target | None = None
    differing: list[str] | None = None
    """The modules whose bytes are not the peer's. None if there is nothing to compare."""

    @property
    def ratio(self) -> float | None:
        if not (self.figure and self.peer_figure):
            return None
        inverse = self.target and self.target.of == "speed-up"
        return self.peer_figure / self.figure if inverse else self.figure / self.peer_figure

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return None
        value = self.figure if self.target.of == "figure" else self.ratio
        return value is not None and _BOUNDS[self.target.bound](value, self.target.limit)

    def __str__(self) -> str:
        target, suffix = (
            self.target,
            "times as fast" if self.target and self.target.of == "speed-up" else "times",
        )
        goal = (
            f"{target.bound} {target.limit:g} {self.unit if target.of == 'figure' else suffix}"
            if target
            else ""
        )
        peer = (
            self.peer if self.peer_figure is None else f"{self.peer}: {_figure(self.peer_figure, self.unit)}"
        )
        ratio = "" if self.ratio is None else f"{self.ratio:.2f} {suffix}"
        result = {None: "", True: "met", False: "**missed**"}[self.met]
        same = "" if self.differing is None else "equal"
        if self.differing:
            same = f"**{len(self.differing)} differ**, such as {self.differing[0]}"
        return line([self.work, _figure(self.figure, self.unit), peer, ratio, goal, result, same])


def _figure(value: float, unit: Unit) -> str:
    if unit == "s" and value < 1:
        return f"{1000 * value:.0f} ms"
    return (
        f"{value:,.2f} {unit}" if unit in ("s", "ms", "cores") else f"{value:,.1f} {unit}".replace(".0 ", " ")
    )


def line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
