"""Users' names and compilers' messages for a UI that reads Markdown."""

import re
from collections.abc import Iterable, Sequence

from shader_assets.engine.files import Files
from shader_assets.errors import Diagnostic, first_few

MOST_MESSAGES = 50
_MOST_NAMES = 5
_LONGEST_LINE = 200


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> str:
    fence, pad = _fence(text, 1), " " if "`" in text else ""
    return f"{fence}{pad}{' '.join(text.splitlines())}{pad}{fence}"


def block(text: str) -> str:
    return f"{_fence(text, 3)}\n{text}\n{_fence(text, 3)}"


def plain(text: str) -> str:
    """For a description, which Dagster reads as Markdown. It is quoted only if it could be taken for that."""
    return code(text) if re.search(r"[<\[*`]|\b_|_\b", text) else text


def some(names: Sequence[str]) -> str:
    return first_few(names, _MOST_NAMES)


def lines(items: Iterable[str]) -> str:
    """One a line, up to a number that a person would still read."""
    unique = list(dict.fromkeys(items))
    more = [f"and {len(unique) - MOST_MESSAGES} more"] if len(unique) > MOST_MESSAGES else []
    return "\n".join(unique[:MOST_MESSAGES] + more)


def messages(diagnostics: Iterable[Diagnostic], files: Files) -> str:
    """Each message. The first about a line of source quotes that line."""
    shown: set[tuple[str | None, int | None]] = set()

    def quoted(diagnostic: Diagnostic) -> str:
        path, number = diagnostic.path, diagnostic.line
        if (path, number) in shown:
            return str(diagnostic)
        shown.add((path, number))
        # A message with no line of its own stands at line 1, which then says nothing.
        data = files.read(path) if path and number and number > 1 and files.digest(path) else None
        if not data or not number or not (found := data.splitlines()[number - 1 : number]):
            return str(diagnostic)
        first, *chain = str(diagnostic).split("\n")
        source = found[0].decode(errors="replace").expandtabs(4)[:_LONGEST_LINE]
        return "\n".join([first, f"{number:>5} | {source}", *chain])

    return lines(map(quoted, dict.fromkeys(diagnostics)))
