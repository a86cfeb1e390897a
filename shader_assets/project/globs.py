"""Globs over project paths: `*`, `?`, `**`, `[abc]` and `{a,b}`. A folder's name matches all below it.

`[*]`, `[?]`, `[[]` and `[{]` match those characters themselves.
"""

import re

from shader_assets.errors import ConfigError

_TOKEN = re.compile(r"\*\*/|\*\*|\*|\?|\[!?[\w.-]+\]|\[[*?\[{]\]|\{[^{}/]*\}|.", re.DOTALL)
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


class Glob:
    """A pattern for project paths. `matches(path)` is true for a path that fits it, or lies below one.

    Letter case is ignored, so that a project means the same on every file system. An invalid pattern raises
    ConfigError.
    """

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern = "**" if pattern == "." else pattern
        # Taken literally too, since file names may hold brackets. Any other glob matches itself anyway.
        literal = f"|{re.escape(pattern)}" if "[" in pattern or "{" in pattern else ""
        regex = f"(?:{_translate(pattern)}{literal})(?:/.*)?"
        try:
            self.matches = re.compile(regex, re.IGNORECASE | re.DOTALL).fullmatch
        except re.error as error:
            raise ConfigError(f"{pattern} is not a valid glob: {error.msg}") from None
        self._start = re.split(r"[*?\[{]", pattern.lower())[0]
        self._words = set(re.split(r"[.{},]", pattern.lower().rpartition("/")[2])[1:])

    def may_match_below(self, folder: str) -> bool:
        """Returns whether a path below `folder`, which ends with `/`, could match, so it must be searched.

        It looks only at the text before the first wildcard, so it may say yes in vain.
        """
        return folder.lower().startswith(self._start) or self._start.startswith(folder.lower())

    def is_only(self, path: str) -> bool:
        """Returns whether the pattern is simply this path, so that it names one file."""
        return self.pattern.lower() == path.lower()

    def spells_out(self, extension: str) -> bool:
        """Returns whether the pattern names this file extension, as `**/*.{vs,fs}` names `vs`.

        `extension` is in lower case and has no dot.
        """
        return extension in self._words
