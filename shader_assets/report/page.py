"""Renders a report as one HTML page that needs no other file and no network."""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from operator import itemgetter
from pathlib import Path

import jinja2
from markupsafe import Markup, escape
from msgspec import Struct

from shader_assets.base.grouping import grouped
from shader_assets.errors import printable
from shader_assets.report.formats import number
from shader_assets.report.model import GPU_NUMBERS, NUMBERS, Row, natural
from shader_assets.report.tallies import Report, Table

_PLACES = {"set": "Set", "target": "Target", "gpu": "GPU"}


class _Places(Struct, frozen=True):
    """A table's columns that say where a module belongs: its set, its target and its GPU."""

    titles: dict[str, str]
    """The title of each, by column."""
    varying: list[str]
    """Those that tell some rows apart. A phone shows only these."""


def _places_of(rows: Sequence[Row], *columns: str) -> _Places:
    """Returns the `_Places` of a table with these rows, given its columns among `_PLACES`."""
    varying = [column for column in columns if len({row[column] for row in rows}) > 1]
    return _Places({column: _PLACES[column] for column in columns}, varying)


def _joined(row: Row, columns: Sequence[str]) -> str:
    """Returns the texts that a row has in these columns, as in `CSMain · FOG-1`."""
    return " · ".join(filter(None, map(row.get, columns)))


@lru_cache(maxsize=4096)
def _breakable(name: str) -> Markup:
    """Returns a name as HTML that may wrap after each `/` and `_`, and so seldom needs to within a word."""
    return Markup(re.sub("[/_]", r"\g<0><wbr>", str(escape(name))))


def _histogram(sizes: Sequence[int]) -> list[tuple[int, int]]:
    """Returns a histogram of module sizes, as each bin's upper limit and its number of modules.

    The limits are powers of two, since a few modules are often a hundred times the size of the rest.
    """
    counts = Counter(size.bit_length() for size in sizes)
    return [(2**bits, counts[bits]) for bits in range(min(counts), max(counts) + 1)] if counts else []


def _capabilities(report: Report) -> dict[tuple[str, str], list[Row]]:
    """Returns the rows of `capabilities_by_target`, sorted, and grouped by target and capability."""
    key = itemgetter("target", "capability", "set")
    rows = sorted(report.capabilities_by_target, key=lambda row: list(map(natural, key(row))))
    return grouped(rows, itemgetter("target", "capability"))


def _gpu_numbers(report: Report) -> dict[str, str]:
    """Returns the title of each GPU figure that some driver has given, by the figure's name."""
    given = (name for name in GPU_NUMBERS if any(row[name] is not None for row in report.gpus))
    return {name: GPU_NUMBERS[name] for name in given}


def _size(count: int, digits: int = 1) -> str:
    """Returns a number of bytes as text in B, KiB or MiB, the last two with `digits` decimals."""
    if count < 2**10:
        return f"{count} B"
    return f"{count / 2**10:.{digits}f} KiB" if count < 2**20 else f"{count / 2**20:.{digits}f} MiB"


@cache
def template() -> jinja2.Template:
    """Returns the page's Jinja template, with its script and style sheet ready to be put inline."""
    here = Path(__file__)
    script, style, text = (here.with_suffix(end).read_text("utf-8") for end in (".js", ".css", ".html"))
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"size": _size, "number": number, "joined": _joined, "breakable": _breakable}
    fixed = {
        "NUMBERS": NUMBERS,
        "places_of": _places_of,
        "script": Markup(script),
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "style": Markup(style),
    }
    return environment.from_string(text, fixed)


def to_html(modules: Table, title: str = "shaders") -> str:
    """Returns the report as one self-contained HTML page, with `title` in its heading."""
    report = Report.of(modules).in_natural_order()
    return template().render(
        title=printable(title),
        report=report,
        histogram=_histogram([row["size"] for row in report.built]),
        capabilities=_capabilities(report),
        gpu_numbers=_gpu_numbers(report),
    )
