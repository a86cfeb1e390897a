"""Reads `PROFILE` and `DEFINES` of the CMake package, which follow CMake's conventions."""

import re
from collections.abc import Iterable

from shader_assets.base.macros import from_words

_LIKE_RELEASE = ("relwithdebinfo", "minsizerel")
"""CMake's further configurations that optimise and define NDEBUG."""


def is_expression(text: str) -> bool:
    """Returns whether an argument has a generator expression, such as `$<CONFIG>`."""
    return "$<" in text


def profiles(names: Iterable[str]) -> dict[str, str]:
    """Returns which of the profiles `names` serves each configuration, by its name in lower case."""
    found = {name.lower(): name for name in names}
    return (dict.fromkeys(_LIKE_RELEASE, found["release"]) if "release" in found else {}) | found


def macros(text: str) -> dict[str, object]:
    """Returns the macros in a CMake list such as `FOG;-DLIGHTS=4`. Empty items are passed over."""
    # CMake puts a backslash before each semicolon that was inside quotes, as in "${list}". So there are two
    # where the user has escaped one, to keep it in a value.
    words = (word.replace("\0", ";") for word in re.split(r"\\?;", text.replace(r"\\;", "\0")))
    return from_words(word.removeprefix("-D") for word in words if word.strip())
