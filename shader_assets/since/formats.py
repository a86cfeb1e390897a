"""Renders a `Comparison` as text for a terminal, as Markdown for a pull request, or as JSON."""

import re
from collections.abc import Iterator

import msgspec
from tabulate import tabulate

from shader_assets.errors import printable
from shader_assets.since.model import Comparison
from shader_assets.since.outline import Line, Name, Outline, Section, outline

_DETAILS_IN_TEXT = 20
_LONGEST_COMMENT = 12_000
_LONGEST_NAME = 200
_ROWS_AND_DETAILS = ((10, 5), (5, 3), (2, 1), (0, 0))
"""Limits on the rows of a section and the details of a row. Markdown takes the first that keep it short."""


def to_json(found: Comparison) -> str:
    """Returns the whole comparison as one line of JSON."""
    fields = msgspec.structs.asdict(found)
    del fields["traits"]
    return msgspec.json.encode(fields).decode() + "\n"


def _more(total: int, shown: int, start: str) -> list[str]:
    """Returns the line `and 3 more`, after the prefix `start`, or no line if all items were shown."""
    return [f"{start}and {total - shown:,} more"] if total > shown else []


def _plain(line: Line) -> str:
    """Returns a line's parts joined as plain text, with unprintable characters escaped."""
    return printable("".join(line))


def to_text(found: Comparison) -> str:
    """Returns the comparison as text for a terminal: a heading, the sections, and then the verdict."""
    whole = outline(found)
    lines = [f"{_plain(whole.title)}: {whole.counts}"]
    for section in whole.sections:
        lines += ["", section.title]
        if section.columns:
            cells = [list(map(_plain, row.cells)) for row in section.rows]
            table = tabulate(cells, section.columns, "plain", disable_numparse=True)
            lines += [f"  {line}" for line in table.split("\n")]
            continue
        for row in section.rows:
            lines.append(f"  {_plain(row.cells[0])}")
            lines += [f"    {_plain(line)}" for line in row.below[:_DETAILS_IN_TEXT]]
            lines += _more(len(row.below), _DETAILS_IN_TEXT, "    ")
    return "\n".join([*lines, *[""] * bool(whole.sections), whole.verdict, ""])


def _code_span(name: str) -> str:
    """Returns a name as a Markdown code span, shortened in the middle if it is very long.

    Nothing in a code span is markup, and GitHub makes no mention or link of it.
    """
    if len(text := printable(name)) > _LONGEST_NAME:
        text = f"{text[: _LONGEST_NAME // 2]}…{text[-_LONGEST_NAME // 2 :]}"
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    space = " " if not text or (text.strip(" ") and {text[0], text[-1]} & {"`", " "}) else ""
    return f"{fence}{space}{text}{space}{fence}"


def _markdown(line: Line) -> str:
    """Returns a line's parts joined as Markdown, with each `Name` as a code span."""
    return "".join(_code_span(part) if isinstance(part, Name) else part for part in line)


def _section(section: Section, rows: int, details: int) -> Iterator[str]:
    """Yields a section's lines in Markdown, with at most `rows` rows and `details` lines under each row."""
    yield f"\n#### {section.title}\n"
    if section.columns:
        yield f"| {' | '.join(section.columns)} |\n{'|---' * len(section.columns)}|"
    for row in section.rows[:rows]:
        if section.columns:
            yield "| " + " | ".join(_markdown(cell).replace("|", r"\|") for cell in row.cells) + " |"
        else:
            yield f"- {_markdown(row.cells[0])}"
            yield from (f"  - {_markdown(line)}" for line in row.below[:details])
            yield from _more(len(row.below), details, "  - ")
    yield from _more(len(section.rows), rows, "\n" if section.columns else "- ")


def _comment(whole: Outline, rows: int, details: int) -> str:
    """Returns an outline as Markdown, with at most `rows` rows a section and `details` lines a row."""
    verdict = whole.verdict[0].upper() + whole.verdict[1:]
    lines = (line for section in whole.sections for line in _section(section, rows, details))
    return "\n".join([f"### {_markdown(whole.title)}\n\n**{verdict}.** {whole.counts}.", *lines, ""])


def to_markdown(found: Comparison) -> str:
    """Returns the comparison as Markdown for a pull request, with lists cut to fit 12,000 characters."""
    whole = outline(found)
    comments = (_comment(whole, *caps) for caps in _ROWS_AND_DETAILS)
    return next(comment for comment in comments if len(comment) <= _LONGEST_COMMENT)
