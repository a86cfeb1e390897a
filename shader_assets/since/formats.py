"""A `Comparison` as text, Markdown or JSON."""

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
"""Of each list in a comment. The first that keep it short enough are taken."""


def to_json(found: Comparison) -> str:
    return msgspec.json.encode(found).decode() + "\n"


def _more(total: int, shown: int, start: str) -> list[str]:
    return [f"{start}and {total - shown:,} more"] if total > shown else []


def _plain(line: Line) -> str:
    return printable("".join(line))


def to_text(found: Comparison) -> str:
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
    """Nothing in one is markup, and GitHub makes no mention or link of it."""
    if len(text := printable(name)) > _LONGEST_NAME:
        text = f"{text[: _LONGEST_NAME // 2]}…{text[-_LONGEST_NAME // 2 :]}"
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    space = " " if not text or (text.strip(" ") and {text[0], text[-1]} & {"`", " "}) else ""
    return f"{fence}{space}{text}{space}{fence}"


def _marked(line: Line) -> str:
    return "".join(_code_span(part) if isinstance(part, Name) else part for part in line)


def _section(section: Section, rows: int, details: int) -> Iterator[str]:
    yield f"\n#### {section.title}\n"
    if section.columns:
        yield f"| {' | '.join(section.columns)} |\n{'|---' * len(section.columns)}|"
    for row in section.rows[:rows]:
        if section.columns:
            yield "| " + " | ".join(_marked(cell).replace("|", r"\|") for cell in row.cells) + " |"
        else:
            yield f"- {_marked(row.cells[0])}"
            yield from (f"  - {_marked(line)}" for line in row.below[:details])
            yield from _more(len(row.below), details, "  - ")
    yield from _more(len(section.rows), rows, "\n" if section.columns else "- ")


def _comment(whole: Outline, rows: int, details: int) -> str:
    head = f"### {_marked(whole.title)}\n\n**{whole.verdict[0].upper()}{whole.verdict[1:]}.** {whole.counts}."
    return "\n".join([head, *(line for each in whole.sections for line in _section(each, rows, details)), ""])


def to_markdown(found: Comparison) -> str:
    whole = outline(found)
    comments = (_comment(whole, *caps) for caps in _ROWS_AND_DETAILS)
    return next(each for each in comments if len(each) <= _LONGEST_COMMENT)
