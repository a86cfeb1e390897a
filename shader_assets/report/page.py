"""The table as one HTML page that needs no other file and no network."""

import base64
import hashlib
import math
from importlib import resources
from itertools import pairwise

import jinja2
import pandas as pd
from markupsafe import Markup
from msgspec import Struct

from shader_assets.report import summaries
from shader_assets.report.formats import all_summaries, number, records
from shader_assets.report.table import NUMBERS

_MOST_BINS = 24


class _Bin(Struct, frozen=True):
    start: int
    end: int
    count: int


def _histogram(sizes: "pd.Series[int]") -> list[_Bin]:
    """Bins that grow by a constant factor, since a few modules are often a hundred times the rest."""
    if sizes.nunique() < 2:
        return []
    least, span, count = int(sizes.min()), (sizes.max() + 1) / sizes.min(), min(_MOST_BINS, sizes.nunique())
    edges = sorted({math.ceil(least * span ** (index / count)) for index in range(count + 1)})
    return [
        _Bin(start, end, int(sizes.between(start, end, inclusive="left").sum()))
        for start, end in pairwise(edges)
    ]


def _size(count: int) -> str:
    if count < 2**10:
        return f"{count} B"
    return f"{count / 2**10:.1f} KiB" if count < 2**20 else f"{count / 2**20:.1f} MiB"


def to_html(modules: pd.DataFrame, title: str = "shaders") -> str:
    files = resources.files(__package__)
    script, style, template = (
        files.joinpath(f"page.{kind}").read_text("utf-8") for kind in ("js", "css", "html")
    )
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"size": _size, "number": number}
    return environment.from_string(template, {"TOP": summaries.TOP, "NUMBERS": NUMBERS}).render(
        title=title,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=Markup(style),
        totals=summaries.totals(modules),
        histogram=_histogram(modules["size"].dropna()),
        apis=records(summaries.reach_totals(modules)),
        modules=records(modules),
        **{name: records(frame) for name, frame in all_summaries(modules).items()},
    )
