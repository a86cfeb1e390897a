"""Reading what Slang prints."""

import re

from msgspec import structs

from shader_assets.errors import Diagnostic, Level

MACHINE_READABLE = "-enable-machine-readable-diagnostics"
_SLANG_MESSAGE = re.compile(r"^(E\d+)\t([a-z -]+)\t(.*)\t(\d+)\t\d+\t\d+\t\d+\t(.*)", re.MULTILINE)


def diagnostics(log: str) -> list[Diagnostic]:
    """The messages in Slang's machine-readable log."""
    found: list[Diagnostic] = []
    for code, kind, path, line, text in _SLANG_MESSAGE.findall(log):
        if kind == "span" and found:
            # The span's words are the exact ones, such as which identifier is undefined.
            headline = found[-1].text.removeprefix(f"{code}: ")
            if text and text not in headline:
                detail = text if text.startswith(headline) else f"{headline}: {text}"
                found[-1] = structs.replace(found[-1], text=f"{code}: {detail}")
        elif "span" not in kind and "compilation ceased" not in text:
            level: Level = "error" if "error" in kind else "warning" if kind == "warning" else "note"
            found.append(Diagnostic(f"{code}: {text}", path or None, int(line) or None, level))
    return found
