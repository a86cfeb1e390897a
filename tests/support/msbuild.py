"""Reads a tool's output as MSBuild does, by its documented `Origin : Subcategory Category Code : Text`."""

import re

_CANONICAL = re.compile(
    r"""\s*
    (?: (?P<origin> (?:[a-z]:)? [^:]* ) : )?    # A tool, or a file that may have a drive. It may be absent.
    (?: [^:]*? [ ] )?                           # The subcategory
    (?P<category> error | warning )
    (?: [ ]+ [^:\ ]* )? \s* :                   # The code
    (?P<text> .* )""",
    re.IGNORECASE | re.VERBOSE,
)
# MSBuild tries Clang's form second.
_CLANG = re.compile(r"(?P<origin>.*):\d*:\d*: (?P<category>error|warning):(?P<text>.*)", re.IGNORECASE)


def error_list(output):
    """The file or tool, line, category and text of each entry that Visual Studio's Error List would get."""
    entries = []
    for line in re.split(r"[\r\n]", output):
        if found := _CANONICAL.fullmatch(line) or _CLANG.fullmatch(line):
            origin, number = re.fullmatch(
                r"(.*?)(?:\((\d+)[\d,-]*\))?", (found["origin"] or "").strip()
            ).groups()
            entries.append((origin, number and int(number), found["category"].lower(), found["text"].strip()))
    return entries
