"""Makes a differing case smaller, in steps that keep it free of undefined behaviour.

The generator marks each statement that may go, and each expression with its type and its bounds. An
expression gives way only to one of its own parts, or to an input, of the same type and within those bounds.
"""

import ast
import itertools
import re
from typing import NamedTuple

from tests.support.hlsl_programs.programs import CASES, MARKS
from tests.support.hlsl_programs.values import INPUTS, Value, inputs, operand, type_name


class _Span(NamedTuple):
    """A marked part of a case's text, with its marks."""

    start: int
    end: int
    marked: Value | str
    """The expression, or for a statement the name that it declares."""


def _spans(text):
    opened = []
    for mark in MARKS.finditer(text):
        if mark[0] != "»":
            opened.append(mark)
            continue
        first = opened.pop()
        facts = ast.literal_eval(first[0][1:-1])
        marked = facts if isinstance(facts, str) else Value(text[first.end() : mark.start()], *facts)
        yield _Span(first.start(), mark.end(), marked)


def _may_replace(new, old):
    """Returns whether `new` may stand for `old`. An empty scalar type stands for any."""
    is_alike = new.shape == old.shape and (
        not old.scalar or (new.scalar == old.scalar and new.fraction <= old.fraction)
    )
    return is_alike and old.low <= new.low and new.high <= old.high


def _plain_values(old):
    """Returns two values from the input buffers that may stand for `old`, or fewer."""
    values = inputs(old.scalar)[::-1] if old.scalar in INPUTS else []
    if old.shape:
        kind = type_name(old.scalar, old.shape)
        values = [new._replace(text=f"(({kind}){new.text})", shape=old.shape) for new in values]
    return sorted((new for new in values if _may_replace(new, old)), key=lambda new: abs(abs(new.low) - 6))[
        :2
    ]


def _smaller(text):
    """Yields the texts that one step makes of a case's."""
    spans = list(_spans(text))
    for start, end, old in spans:
        before, after = text[:start], text[end:]
        if isinstance(old, str):
            if not (old and re.search(rf"\b{old}(?!\w)", MARKS.sub("", before + after))):
                yield before + after
            continue
        parts = [span.marked for span in spans if start < span.start < end and isinstance(span.marked, Value)]
        for new in [*(part for part in parts if _may_replace(part, old)), *_plain_values(old)]:
            yield f"{before}{old._replace(text=operand(new, old.precedence))}{after}"


def reduced(difference, comparison):
    """Returns a difference in a case that no single step makes shorter. `comparison` is a `Comparison`."""
    tried = set()
    while True:
        (case,) = difference.program.cases.values()
        candidates = {new.code(0): new for new in (case._replace(text=text) for text in _smaller(case.text))}
        codes = iter(
            sorted(
                (code for code in candidates.keys() - tried if len(code) < len(case.code(0))),
                key=lambda code: (len(code), code),
            )
        )
        # One program tries several candidates, as its cases.
        while batch := list(itertools.islice(codes, CASES)):
            tried.update(batch)
            program = difference.program._replace(cases=dict(enumerate(map(candidates.get, batch))))
            if found := comparison.differences(program):
                difference = min(found, key=lambda each: min(each.program.cases))
                break
        else:
            return difference
