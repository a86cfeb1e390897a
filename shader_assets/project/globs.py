"""Globs over project paths: `*`, `?`, `**`, `[abc]` and `{a,b}`. A folder's name matches all below it.

`[*]`, `[?]`, `[[]` and `[{]` match those characters themselves.
"""

import re
import string
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Generic, TypeVar

from shader_assets.base.grouping import grouped
from shader_assets.errors import ConfigError

T = TypeVar("T")
_FEW = 4
"""Up to this many globs, trying each is quicker than an index."""
_MOST_SPELLINGS = 64
_TOKEN = re.compile(r"\*\*/|\*\*|\*|\?|\[!?[\w.-]+\]|\[[*?\[{]\]|\{[^{}/]*\}|.", re.DOTALL)
_WAY_OUT = re.compile(r"(?:\.\./)+|(?:[A-Za-z]:)?/+")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", ".": r"\."}


def _translate(pattern: str) -> str:
    """Returns the regular expression for a glob."""

    def piece(token: str) -> str:
        """Returns the regular expression for one wildcard, group or plain character of the glob."""
        if len(token) > 1 and token[0] == "{":
            return f"(?:{'|'.join(map(_translate, token[1:-1].split(',')))})"
        if len(token) > 1 and token[0] == "[":
            return re.escape(token[1]) if token[1] in "*?[{" else token.replace("[!", "[^")
        return _WILDCARDS.get(token) or re.escape(token)

    return "".join(map(piece, _TOKEN.findall(pattern)))


def _spellings(pattern: str) -> list[str]:
    """Returns patterns with no wildcard but `*`, one of which fits any path that a glob matches.

    Braces and brackets are spelled out as long as that gives few patterns, and otherwise become `*`.
    """
    found = [""]
    for token in _TOKEN.findall(pattern):
        if len(token) == 1 and token != "?":
            choices = [token]
        elif token[0] == "{":
            choices = [spelling for choice in token[1:-1].split(",") for spelling in _spellings(choice)]
        elif token[0] == "[" and token[1] != "!" and token.isascii():
            choices = re.findall(_translate(token), string.printable)
        else:
            choices = ["*"]
        if len(found) * len(choices) > _MOST_SPELLINGS:
            choices = ["*"]
        found = [start + choice for start in found for choice in choices]
    return found


def _fold(text: str) -> str:
    """Returns text in a form that is equal for all spellings which `re.IGNORECASE` takes for the same."""
    return text.replace("\u0130", "i").lower().upper()


def escape(path: str) -> str:
    """Returns a glob for a path that may hold wildcard characters: `a[1].frag` gives `a[[]1].frag`."""
    return re.sub(r"[*?\[{]", r"[\g<0>]", path)


def way_out(path: str) -> str:
    """Returns the start of a path or glob that leaves the project's folder: `../../`, `/` or `D:/`, or ""."""
    return found[0] if (found := _WAY_OUT.match(f"{path}/")) else ""


class Glob:
    """A pattern for project paths, such as `post/*.frag`.

    Letter case is ignored unless `match_case` is set, whatever the file system does. An invalid pattern
    raises ConfigError.
    """

    def __init__(self, pattern: str, match_case: bool = False) -> None:
        self._flags = re.DOTALL if match_case else re.DOTALL | re.IGNORECASE
        self.pattern = pattern = "**" if pattern == "." else pattern
        self.start = re.split(r"[*?\[{]", _fold(pattern))[0]
        """The text before the first wildcard, folded."""
        self.extensions = set(re.split(r"[.{},]", pattern.lower().rpartition("/")[2])[1:])
        """The file extensions that it spells out, in lower case: `vs` and `fs` for `**/*.{vs,fs}`."""
        self._is_plain = not match_case and pattern.isascii() and len(self.start) == len(pattern)
        if "[" in pattern:  # Only a range can be invalid. Other globs are compiled if they are ever tried.
            _ = self._regex

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        """The regular expression for the paths that match."""
        # Taken literally too, since file names may hold brackets. Any other glob matches itself anyway.
        literal = f"|{re.escape(self.pattern)}" if "[" in self.pattern or "{" in self.pattern else ""
        try:
            return re.compile(f"(?:{_translate(self.pattern)}{literal})(?:/.*)?", self._flags)
        except re.error as error:
            raise ConfigError(f"{self.pattern} is not a valid glob: {error.msg}") from None

    def matches(self, path: str) -> bool:
        """Returns whether a path fits the pattern, or lies below one that does."""
        if self._is_plain and path.isascii():
            return f"{path.upper()}/".startswith(f"{self.start}/")
        return bool(self._regex.fullmatch(path))

    def fixed_parts(self) -> list[list[str]]:
        """Returns the texts between the wildcards, folded, for each way to read the braces and brackets.

        If a path matches, all the texts of some way stand in `/path/`. `*.{vs,fs}` gives `/` and `.VS/`, and
        `/` and `.FS/`. A pattern with braces or brackets is also taken literally.
        """
        spellings = dict.fromkeys([*_spellings(self.pattern), self.pattern.replace("?", "*")])
        return [_fold(f"/{spelling}/").split("*") for spelling in spellings]

    def is_only(self, path: str) -> bool:
        """Returns whether the pattern is simply this path, so that it names one file."""
        return self.pattern.lower() == path.lower()


class GlobIndex(Generic[T]):
    """Globs, each with a value, among which those that match a path are found without trying them all.

    Each glob is filed under the fixed part that the fewest others share, such as `/post/` for `post/*.frag`,
    and is tried only on paths that hold that text. One with braces or brackets is filed once for each choice.
    """

    def __init__(self, items: Iterable[tuple[Glob, T]]) -> None:
        self._items = list(items)
        self._by_start = grouped(self._items, lambda item: item[0].start)
        self._starts = sorted(self._by_start)
        ways = [glob.fixed_parts() for glob, _ in self._items] if len(self._items) > _FEW else []
        uses = Counter(part for own in ways for part in set().union(*own))
        self._by_part: dict[str, list[int]] = {}
        for number, own in enumerate(ways):
            for parts in own:
                key = min(parts, key=lambda part: (len(part) < 2, uses[part], -len(part)))
                self._by_part.setdefault(key, []).append(number)
        self._lengths = set(map(len, self._by_part))

    def matching(self, path: str) -> list[tuple[Glob, T]]:
        """Returns the globs that match a path, with their values, in the order in which they were given."""
        items = self._items
        if self._by_part:
            text = _fold(f"/{path}/")
            parts = {text[at : at + size] for size in self._lengths for at in range(len(text) - size + 1)}
            numbers = {number for part in self._by_part.keys() & parts for number in self._by_part[part]}
            items = [items[number] for number in sorted(numbers)]
        return [item for item in items if item[0].matches(path)]

    def reaching(self, prefix: str) -> Iterator[tuple[Glob, T]]:
        """Yields the globs that could match a path which starts with `prefix`, such as a folder and its `/`.

        It looks only at the text before the first wildcard, so it may yield one in vain.
        """
        prefix = _fold(prefix)
        for size in range(len(prefix)):
            yield from self._by_start.get(prefix[:size], ())
        at = bisect_left(self._starts, prefix)
        while at < len(self._starts) and self._starts[at].startswith(prefix):
            yield from self._by_start[self._starts[at]]
            at += 1
