"""Prints a command's messages in the form that `--diagnostics` asks for: GCC's, or Visual Studio's."""

import re
from pathlib import Path

import click

from shader_assets.base import paths
from shader_assets.errors import Diagnostic, printable

_ROOT = "shader_assets.msvc_root"
"""The key, in click's context, of the project's folder. It is there only if the form is Visual Studio's."""
_LIKE_AN_ERROR = r"(?i)((?:^|[\s:])(?:error|warning)(?: \s*[^: ]*)?)\s*:"
"""What makes MSBuild take a line for an error or a warning: that word, perhaps a code, and a colon."""

option = click.option(
    "--diagnostics",
    type=click.Choice(["gcc", "msvc"], case_sensitive=False),
    default="gcc",
    help="The form of messages. The default, gcc, is `file:line: error: text`. For Visual Studio, msvc gives "
    "`file(line): error: text`, with whole paths.",
)


def choose(form: str, root: Path) -> None:
    """Sets the form of the running command's messages, whose paths start at the folder `root`."""
    if form == "msvc":
        click.get_current_context().meta[_ROOT] = root


def _msvc_root() -> Path | None:
    """Returns the project's folder if the running command prints for Visual Studio, or else None."""
    context = click.get_current_context(silent=True)
    return context.meta.get(_ROOT) if context else None


def show(*messages: Diagnostic) -> None:
    """Prints errors, warnings and notes to standard error."""
    root = _msvc_root()
    for message in messages:
        click.echo(for_msvc(message, root) if root else message, err=True)


def say(text: str) -> None:
    """Prints text that is no error or warning, such as a build's summary, to standard output."""
    click.echo("\n".join(map(_harmless, text.splitlines())) if _msvc_root() else text)


def for_msvc(message: Diagnostic, root: Path) -> str:
    r"""Returns a message in MSBuild's canonical form: `C:\game\lit.frag(3): error: text`.

    MSBuild reads each line by itself, so only the first line of an error or a warning has that form.
    """

    def place(path: str | None, line: int | None) -> str:
        """Returns the start of a line: the whole path with any line number, or else the program's name."""
        return printable(paths.whole(root, path)) + (f"({line})" if line else "") if path else "shader-assets"

    first, *rest = message.text.strip().splitlines() or [""]
    head = f"{place(message.path, message.line)}: {message.level}: {first}"
    rest += [f"{place(path, line)}: note: included from here" for path, line in message.included_from]
    return "\n".join([_harmless(head) if message.level == "note" else head, *map(_harmless, rest)])


def _harmless(line: str) -> str:
    """Returns a line with a dash for each colon that would make MSBuild count it as an error or a warning."""
    count = 1
    while count:
        line, count = re.subn(_LIKE_AN_ERROR, r"\1 -", line)
    return line
