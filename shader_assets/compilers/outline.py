"""Tells most variants apart in a fraction of the time that starting a compiler's preprocessor takes."""

import hashlib
import re
from functools import lru_cache

from shader_assets.compilers.conditions import Macros
from shader_assets.compilers.inputs import Inputs, Search
from shader_assets.source.text import Read


def outline(search: Search, read: Read) -> str:
    """A hash of the code that is sure to be compiled, and of the macros in it. Equal ones prove nothing."""
    hasher = hashlib.sha256()

    def add(code: str, macros: Macros) -> None:
        used: dict[str, str] = {}
        for text in (texts := [code]):
            for name in sorted(_names(text).intersection(macros).difference(used)):
                if (value := macros[name]) is not None:
                    used[name] = value
                    texts.append(value)
        hasher.update(f"{code}{used}".encode())

    Inputs(search, read, add).add_expected()
    return hasher.hexdigest()


@lru_cache(maxsize=4096)
def _names(code: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", code))
