"""Diagnostics, and the exceptions that carry them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, Self

from msgspec import Struct, structs

Level = Literal["error", "warning", "note"]
_UNPRINTABLE = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
"""Control characters, those that break or reorder a line of text, and surrogates."""


def printable(text: str) -> str:
    r"""Returns a file's name with unprintable characters escaped, for a message.

    A byte that is not UTF-8 becomes `\xe9`, and a line break `\n`. It changes just the names that no build
    accepts. The spaces and joiners of every script stay.
    """
    if text.isprintable():
        return text
    # Python holds such a byte as a surrogate.
    return re.sub(_UNPRINTABLE, lambda found: ascii(found[0])[1:-1].replace(r"\udc", r"\x"), text)


def readable_size(size: int) -> str:
    """Returns a number of bytes in MiB or GiB for a message, as in `1.5 GiB`."""
    return f"{size / 2**30:.1f} GiB" if size >= 2**30 else f"{size / 2**20:.1f} MiB" if size else "0 bytes"


def first_few(names: Sequence[str], most: int = 3) -> str:
    """Joins the first `most` names and counts the rest, for a message: `a, b, c and 2 more`."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


class Diagnostic(Struct, frozen=True, omit_defaults=True):
    """An error, a warning or a note for the user. Paths are relative to the project."""

    text: str
    path: str | None = None
    line: int | None = None
    level: Level = "error"
    included_from: tuple[tuple[str, int], ...] = ()
    """The (path, line) of each `#include` that led to `path`, innermost first."""
    only_for: tuple[tuple[str, ...], ...] = ()
    """The entry points and variants that it is about, as `(("FOG-1",),)`. Empty for the whole shader."""

    def __str__(self) -> str:
        """Returns the message as a compiler prints one, `path:line: level: text`, and its includes."""
        place = self.path or "shader-assets"
        if self.path and self.line:
            place += f":{self.line}"
        chain = "".join(f"\n{path}:{line}: note: included from here" for path, line in self.included_from)
        return f"{place}: {self.level}: {self.text}{chain}"

    def is_about(self, traits: Iterable[str]) -> bool:
        """Returns whether this message holds for the one of its shader's modules that has these traits."""
        return not self.only_for or any(map(set(traits).issuperset, self.only_for))

    def at(self, path: str) -> Self:
        """Returns this message with `path` as its file if it has none, and line 1 if it has no line."""
        return structs.replace(self, path=self.path or path, line=self.line or 1)


AS_ERROR = ' [warnings = "error"]'
"""Ends the text of an error that was a warning."""


class WarningRules(Struct, frozen=True):
    """The settings that say whether warnings are shown, hidden or made errors."""

    warnings: Literal["show", "error", "hide"]
    ignore_warnings: tuple[str, ...]
    """A warning is left out if its text holds one of these, in any letter case."""

    def apply(self, messages: Iterable[Diagnostic]) -> Iterator[Diagnostic]:
        """Yields the messages, with each warning kept, left out or made an error as these rules say."""
        for message in messages:
            if message.level == "warning":
                text = message.text.lower()
                if self.warnings == "hide" or any(words.lower() in text for words in self.ignore_warnings):
                    continue
                if self.warnings == "error":
                    message = structs.replace(message, text=message.text + AS_ERROR, level="error")
            yield message


def without_repeats(messages: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Returns the messages in order, with only the first of each that is repeated.

    A warning about one line is the same whichever shader or variant has included that line.
    """
    found: dict[object, Diagnostic] = {}
    for message in messages:
        is_warning = message.level == "warning" or message.text.endswith(AS_ERROR)
        text = message.text
        if message.included_from:  # A warning that only some variants give ends with their names.
            text = re.sub(r" \[[^\[\]]*\]$", "", text.removesuffix(AS_ERROR))
        key = (message.level, text, message.path, message.line) if is_warning else message
        found.setdefault(key, message)
    return list(found.values())


class ShaderAssetsError(Exception):
    """A failure that the user can act on. It is shown without a traceback.

    `problem` is one message, about `line` of the file `path` if those are given, or else several diagnostics.
    """

    exit_status = 1

    def __init__(
        self, problem: str | Iterable[Diagnostic], path: str | None = None, line: int | None = None
    ) -> None:
        self.diagnostics = (Diagnostic(problem, path, line),) if isinstance(problem, str) else tuple(problem)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class ShaderError(ShaderAssetsError):
    """The failure of one shader, module or check. Other shaders still build."""

    @classmethod
    def from_tool(cls, messages: Sequence[Diagnostic], otherwise: str) -> Self:
        """Returns the error for a failed tool: its own messages, or `otherwise` if none is an error."""
        return cls(messages if any(message.level == "error" for message in messages) else otherwise)


class Crash(ShaderAssetsError):
    """A program has crashed or was killed, which fails its job.

    That says nothing about the shader, so it is no ShaderError, which a caller may work around.
    """


class Outdated(Exception):
    """A worker or the server is unfit to go on, as when code that it has loaded has changed since.

    It ends, and another process does its work.
    """

    exit_status = 75


class ToolchainError(ShaderAssetsError):
    """A tool is missing, or could not be installed or started."""


class ConfigError(ShaderAssetsError):
    """A setting or an argument is wrong. Nothing is built."""

    exit_status = 2
