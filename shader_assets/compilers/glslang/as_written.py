"""Reads GLSL without running the preprocessor, where that could only choose statements and put in numbers.

Each run of glslang's preprocessor costs half as much as compiling a small shader. The searches for the signs
of its faults do not need one if they can read each statement as it was written.
"""

import re
from collections.abc import Iterable

from shader_assets.base import memo
from shader_assets.source.directives import CODE, parse

_NUMBER = r"\s+-?\.?\d(?:[eE][-+]|[\w.])*"


def statements(files: Iterable[bytes]) -> bytes | None:
    """Returns the code of some files, in all branches of `#if`, and without comments and directives.

    `files` are a compilation's defines, source and includes. The result is None if the preprocessor may make
    a statement that it lacks: a directive stands inside a statement, or a macro is more than a number.
    """
    parts = []
    for text in files:
        if (part := _code_and_flags(text)) is None:
            return None
        parts.append(part)
    # A macro without a text could part a function's name from its arguments.
    flags = {flag for _, own in parts for flag in own}
    if flags and not all(flags.isdisjoint(_words(code)) for code, _ in parts):
        return None
    return "\n".join(code for code, _ in parts).encode()


@memo.by_text
def _words(code: str) -> frozenset[str]:
    """Returns the distinct words of one file's code."""
    return frozenset(re.findall(r"\w+", code))


@memo.by_text
def _code_and_flags(text: bytes) -> tuple[str, list[str]] | None:
    """Returns one file's part of `statements`, and its macros that have no text, such as an include guard."""
    stretches = [code.text for code in parse(text).having(CODE)]
    macros = [define.definition() for define in parse(text).having("define")]
    are_whole = all(stretch[-1] in ";{}" for stretch in stretches)
    if not (are_whole and all(re.fullmatch(_NUMBER, value) for _, value in macros if value)):
        return None
    return "\n".join(stretches), [name for name, value in macros if not value]
