"""Reads GLSL without running the preprocessor, where that could only choose statements and put in numbers.

Each run of glslang's preprocessor costs half as much as compiling a small shader. The searches for the signs
of its faults do not need one if they can read each statement as it was written.
"""

import re
from collections.abc import Iterable

from shader_assets.source.directives import CODE, parse

_NUMBER = r"\s+-?\.?\d(?:[eE][-+]|[\w.])*"


def statements(files: Iterable[bytes]) -> bytes | None:
    """Returns the code of some files, in all branches of `#if`, and without comments and directives.

    `files` are a compilation's defines, source and includes. The result is None if the preprocessor may make
    a statement that it lacks: a directive stands inside a statement, or a macro is more than a number.
    """
    directives = [directive for text in files for directive in parse(text).directives]
    stretches = [directive.text for directive in directives if directive.word == CODE]
    if not all(stretch[-1] in ";{}" for stretch in stretches):
        return None
    code = "\n".join(stretches)
    macros = (directive.definition() for directive in directives if directive.word == "define")
    # A macro without a text, such as an include guard, could part a function's name from its arguments.
    are_numbers = all(re.fullmatch(_NUMBER, text) if text else name not in code for name, text in macros)
    return code.encode() if are_numbers else None
