"""Diagnostics, and the exceptions that carry them."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, Self

from msgspec import Struct, structs

Level = Literal["error", "warning", "note"]
_UNPRINTABLE = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
"""Control characters, those that break or reorder a line of text, and surrogates."""


def printable(text: str) -> str:
    r"""For a file's name. A byte that is not UTF-8 becomes `\xe9`, and a line break `\n`.

    It changes just the names that no build accepts. The spaces and joiners of every script stay.
    """
    if text.isprintable():
        return text
    # Python holds such a byte as a surrogate.
    return re.sub(_UNPRINTABLE, lambda found: ascii(found[0])[1:-1].replace(r"\udc", r"\x"), text)


def readable_size(size: int) -> str:
    """For a message: `1.5 GiB`."""
    return f"{size / 2**30:.1f} GiB" if size >= 2**30 else f"{size / 2**20:.1f} MiB" if size else "0 bytes"


def first_few(names: Sequence[str], most: int = 3) -> str:
    """For a message: `a, b, c and 2 more`."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


class Diagnostic(Struct, frozen=True, omit_defaults=True):
    """One message for the user. Paths are relative to the project."""

    text: str
    path: str | None = None
    line: int | None = None
    level: Level = "error"
    included_from: tuple[tuple[str, int], ...] = ()
    """The (path, line) of each `#include` that led to `path`, innermost first."""

    def __str__(self) -> str:
        place = self.path or "shader-assets"
        if self.path and self.line:
            place += f":{self.line}"
        chain = "".join(f"\n{path}:{line}: note: included from here" for path, line in self.included_from)
        return f"{place}: {self.level}: {self.text}{chain}"

    def at(self, path: str) -> Self:
        """This message, placed at the top of `path` unless it has a place already."""
        return structs.replace(self, path=self.path or path, line=self.line or 1)


class ShaderAssetsError(Exception):
    """A failure that the user can act on. It is shown without a traceback."""

    exit_status = 1

    def __init__(
        self, problem: str | Iterable[Diagnostic], path: str | None = None, line: int | None = None
    ) -> None:
        self.diagnostics = (Diagnostic(problem, path, line),) if isinstance(problem, str) else tuple(problem)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class ShaderError(ShaderAssetsError):
    """A shader, a module or a check is at fault. Other shaders still build."""

    @classmethod
    def from_tool(cls, messages: Sequence[Diagnostic], otherwise: str) -> Self:
        """A failed tool's own messages, or `otherwise` if none of them is an error."""
        return cls(messages if any(message.level == "error" for message in messages) else otherwise)


class ToolchainError(ShaderAssetsError):
    """A tool is missing, or could not be installed or started."""


class ConfigError(ShaderAssetsError):
    """A setting or an argument is wrong. Nothing is built."""

    exit_status = 2
