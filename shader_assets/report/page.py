"""A report as one HTML page that needs no other file and no network."""

import base64
import hashlib
from collections import Counter
from collections.abc import Sequence
from functools import cache
from operator import itemgetter
from pathlib import Path

import jinja2
from markupsafe import Markup

from shader_assets.base.grouping import grouped
from shader_assets.errors import printable
from shader_assets.report.formats import number
from shader_assets.report.model import GPU_NUMBERS, NUMBERS, Row, natural
from shader_assets.report.tallies import Report, Table


def _histogram(sizes: Sequence[int]) -> list[tuple[int, int]]:
    """The end and the count of bins that double, since a few modules are often a hundred times the rest."""
    counts = Counter(size.bit_length() for size in sizes)
    return [(2**bits, counts[bits]) for bits in range(min(counts), max(counts) + 1)] if counts else []


def _capabilities(report: Report) -> dict[tuple[str, str], list[Row]]:
    """For each target and capability, the rows of the sets that need it."""
    key = itemgetter("target", "capability", "set")
    rows = sorted(report.capabilities_by_target, key=lambda row: list(map(natural, key(row))))
    return grouped(rows, itemgetter("target", "capability"))


def _size(count: int, digits: int = 1) -> str:
    if count < 2**10:
        return f"{count} B"
    return f"{count / 2**10:.{digits}f} KiB" if count < 2**20 else f"{count / 2**20:.{digits}f} MiB"


@cache
def _template() -> jinja2.Template:
    script, style, text = (
        Path(__file__).with_suffix(end).read_text("utf-8") for end in (".js", ".css", ".html")
    )
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"size": _size, "number": number}
    fixed = {
        "NUMBERS": NUMBERS,
        "GPU_NUMBERS": GPU_NUMBERS,
        "script": Markup(script),
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "style": Markup(style),
    }
    return environment.from_string(text, fixed)


def to_html(modules: Table, title: str = "shaders") -> str:
    report = Report.of(modules).in_natural_order()
    return _template().render(
        title=printable(title),
        report=report,
        histogram=_histogram([row["size"] for row in report.built]),
        capabilities=_capabilities(report),
    )
