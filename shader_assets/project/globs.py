"""Globs over project paths: `*`, `?`, `**`, `[abc]` and `{a,b}`. A folder's name matches all below it.

`[*]`, `[?]`, `[[]` and `[{]` stand for those characters themselves.
"""

import re

from shader_assets.errors import ConfigError

_TOKEN = re.compile(r"\*\*/|\*\*|\*|\?|\[!?[\w.-]+\]|\[[*?\[{]\]|\{[^{}/]*\}|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", ".": r"\."}


def _translate(pattern: str) -> str:
    def piece(token: str) -> str:
        if len(token) > 1 and token[0] == "{":
            return f"(?:{'|'.join(map(_translate, token[1:-1].split(',')))})"
        if len(token) > 1 and token[0] == "[":
            return re.escape(token[1]) if token[1] in "*?[{" else token.replace("[!", "[^")
        return _WILDCARDS.get(token) or re.escape(token)

    return "".join(map(piece, _TOKEN.findall(pattern)))


class Glob:
    """Letter case is ignored, so that a project means the same on every file system."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern = "**" if pattern == "." else pattern
        # Taken literally too, since file names may hold brackets.
        regex = f"(?:{_translate(pattern)}|{re.escape(pattern)})(?:/.*)?"
        try:
            self.matches = re.compile(regex, re.IGNORECASE | re.DOTALL).fullmatch
        except re.error as error:
            raise ConfigError(f"{pattern} is not a valid glob: {error.msg}") from None
        self._start = re.split(r"[*?\[{]", pattern.lower())[0]
        self._words = set(re.split(r"[.{},]", pattern.lower().rpartition("/")[2])[1:])

    def may_match_below(self, folder: str) -> bool:
        """`folder` ends with `/`."""
        return folder.lower().startswith(self._start) or self._start.startswith(folder.lower())

    def is_only(self, path: str) -> bool:
        return self.pattern.lower() == path.lower()

    def spells_out(self, extension: str) -> bool:
        """Whether the pattern spells out this extension, given in lower case and without its dot."""
        return extension in self._words
