"""Formats file names and compilers' messages for Dagster's UI, which reads most text as Markdown."""

import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

from shader_assets.base.grouping import grouped
from shader_assets.engine.files import Files
from shader_assets.errors import Diagnostic, first_few
from shader_assets.source.text import narrowed

T = TypeVar("T")
_MOST_LINES = 50
_MOST_NAMES = 5
_LONGEST_LINE = 200
_NARROW = 40
"""The characters of a metadata value that fit on a line in a window of 1280 pixels."""


def _fence(text: str, least: int) -> str:
    """Returns a run of at least `least` backticks that is longer than any run in `text`."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> str:
    """Returns `text` as inline code in Markdown, on one line."""
    fence, pad = _fence(text, 1), " " if "`" in text else ""
    return f"{fence}{pad}{' '.join(text.splitlines())}{pad}{fence}"


def block(text: str) -> str:
    """Returns `text` as a fenced code block in Markdown."""
    return f"{_fence(text, 3)}\n{text}\n{_fence(text, 3)}"


def plain(text: str) -> str:
    """Returns `text` such that Markdown shows it unchanged: as it is, or as code if it looks like markup.

    An array's brackets, as in `lights[4]`, are no markup.
    """
    return code(text) if re.search(r"[<*`]|\[(?!\d*\](?![(:]))|\b_|_\b", text) else text


def some(names: Sequence[str]) -> str:
    """Returns the first five names with commas between, and then how many more there are."""
    return first_few(names, _MOST_NAMES)


def cut_off(items: Sequence[T], most: int, as_item: Callable[[str], T]) -> list[T]:
    """Returns the first `most` items. If there are more, `as_item("and N more")` follows them."""
    return [*items[:most], as_item(f"and {len(items) - most} more")] if len(items) > most else list(items)


def lines(items: Iterable[str]) -> str:
    """Returns the distinct items, one a line, up to the 50 that a person would still read.

    A last line says how many were left out.
    """
    return "\n".join(cut_off(list(dict.fromkeys(items)), _MOST_LINES, str))


def labelled_lines(items: Sequence[tuple[str, str]]) -> str:
    """Returns Markdown with a line for each of the first 50 pairs: a label in bold, and then a text."""
    found = [f"**{plain(label)}**: {plain(text)}" for label, text in items]
    return "  \n".join(cut_off(found, _MOST_LINES, str))


def narrow_list(items: Sequence[str]) -> str:
    """Returns the first 50 items as a list in a Markdown code block, in lines that a metadata value can show.

    Items such as `lit.frag: sun moved` stand under what precedes their colon. The lines are broken here,
    since the UI breaks them at the width of the page's longest path, which may be past the window's edge.
    """
    wrap, found = partial(textwrap.wrap, width=_NARROW, break_on_hyphens=False), []
    parts = (item.partition(": ") for item in cut_off(items, _MOST_LINES, str))
    for heading, group in grouped(parts, lambda part: part[0]).items():
        found += wrap(heading + group[0][1])
        for _, _, detail in group:
            found += wrap(detail, initial_indent="- ", subsequent_indent="  ")
    return block("\n".join(found))


def messages(diagnostics: Iterable[Diagnostic], files: Files) -> str:
    """Returns diagnostics as text, one after another. The first about a line of source quotes that line."""
    shown: set[tuple[str | None, int | None]] = set()

    def quoted(diagnostic: Diagnostic) -> str:
        """Returns one diagnostic as text, with its line of source unless that was shown or cannot be read."""
        path, number = diagnostic.path, diagnostic.line
        if (path, number) in shown:
            return str(diagnostic)
        shown.add((path, number))
        # A message with no line of its own stands at line 1, which then says nothing.
        data = files.read(path) if path and number and number > 1 and files.digest(path) else None
        if not data or not number or not (found := narrowed(data).splitlines()[number - 1 : number]):
            return str(diagnostic)
        first, *chain = str(diagnostic).split("\n")
        source = found[0].decode(errors="replace").expandtabs(4)[:_LONGEST_LINE]
        return "\n".join([first, f"{number:>5} | {source}", *chain])

    return lines(map(quoted, dict.fromkeys(diagnostics)))
